"""The ops through which the ranks of a sharded program talk. A ring is a list of ranks."""

from contextvars import ContextVar
from typing import Any

import numpy as np

from xpir.dialects.placements import REDUCTIONS
from xpir.dialects.types import numpy_dtype
from xpir.errors import UnsupportedError
from xpir.ops import Primitive, Tensor, divide_exactly, primitive, require, unknown_size

# The running rank's xpir.runtime.collectives.Communicator.
COMMUNICATOR: ContextVar[Any] = ContextVar("communicator")
_STREAMS = ["use_calc_stream"]


class Collective(Primitive):
    ring_id: int

    @property
    def ranks(self) -> Any:
        if (communicator := COMMUNICATOR.get(None)) is None:
            raise UnsupportedError(
                f"{self.name} needs the other ranks: run the folder that `xpir shard` wrote"
            )
        return communicator


@primitive("all_reduce")
class AllReduce(Collective):
    x: Tensor
    reduce_type: int

    def infer(self) -> Tensor:
        require(0 <= self.reduce_type < len(REDUCTIONS), f"there is no reduction {self.reduce_type}")
        return self.x.like()

    def kernel(self) -> np.ndarray:
        return self.ranks.all_reduce(self.x.data, self.ring_id, REDUCTIONS[self.reduce_type])


@primitive("all_gather")
class AllGather(Collective):
    x: Tensor
    nranks: int

    def infer(self) -> Tensor:
        require(self.x.ndim > 0 and self.nranks > 0, "it needs a tensor of rank 1 or more, and some ranks")
        return self.x.like((self.x.shape[0] * self.nranks, *self.x.shape[1:]))

    def kernel(self) -> np.ndarray:
        return self.ranks.all_gather(self.x.data, self.ring_id)


@primitive("reduce_scatter")
class ReduceScatter(Collective):
    x: Tensor
    nranks: int

    def infer(self) -> Tensor:
        require(self.x.ndim > 0 and self.nranks > 0, "it needs a tensor of rank 1 or more, and some ranks")
        return self.x.like((divide_exactly(self.x.shape[0], self.nranks), *self.x.shape[1:]))

    def kernel(self) -> np.ndarray:
        return self.ranks.reduce_scatter(self.x.data, self.ring_id)


@primitive("all_to_all")
class AllToAll(Collective):
    x: Tensor

    def infer(self) -> Tensor:
        require(self.x.ndim > 0, "it needs a tensor of rank 1 or more")
        return self.x.like()

    def kernel(self) -> np.ndarray:
        return self.ranks.all_to_all(self.x.data, self.ring_id)


@primitive("send_v2", ignores=_STREAMS)
class Send(Collective):
    x: Tensor
    peer: int
    dynamic_shape: bool

    def infer(self) -> tuple[()]:
        return ()

    def kernel(self) -> tuple[()]:
        self.ranks.send(self.x.data, self.ring_id, self.peer, self.dynamic_shape)
        return ()


@primitive("recv_v2", ignores=_STREAMS)
class Receive(Collective):
    out_shape: tuple[int, ...]
    dtype: str
    peer: int
    dynamic_shape: bool

    def infer(self) -> Tensor:
        require(self.dynamic_shape or -1 not in self.out_shape, "a dynamic size needs dynamic_shape")
        return Tensor([unknown_size("received") if d == -1 else d for d in self.out_shape], self.dtype)

    def kernel(self) -> np.ndarray:
        shape = None if self.dynamic_shape else self.out_shape
        return self.ranks.receive(shape, numpy_dtype(self.dtype), self.ring_id, self.peer)
