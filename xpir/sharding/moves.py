"""The dense ops with which one rank takes part in a move.

Paddle's collectives act on dimension 0, so shards are dealt onto it first, and joined from it afterwards.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np

from xpir.dialects.placements import REDUCTIONS, Partial, Shard
from xpir.dialects.types import numpy_dtype
from xpir.ops import Shape, Tensor, constant, filled, iota, op, put, scalar
from xpir.ops.dtypes import is_inexact
from xpir.sharding.manifest import WORLD
from xpir.sharding.pieces import Extent, Source, exchange, neutral
from xpir.sharding.routes import Move
from xpir.symbolic import Dim, ceil_div
from xpir.symbolic import product as times

_MAX_RUNS = 8  # more stretches than this are gathered by index, not sliced and joined


class Cut:
    """How one mesh axis cuts a dimension. `dim` turns a size of the whole program into one of this rank's."""

    def __init__(self, shard: Shard, shape: Shape, ranks: int, dim: Callable[[Dim], Dim]) -> None:
        self.axis, self.ranks, self._dim = shard.dim, ranks, dim
        self.blocks, self.unit = dim(shard.blocks), dim(shard.unit)
        self._count = shape[shard.dim] // (shard.blocks * shard.unit)
        self.is_even = self._count % ranks == 0
        self.share = dim(ceil_div(self._count, ranks))

    @property
    def count(self) -> Dim:
        """The units in a block of the whole dimension."""
        return self.share * self.ranks if self.is_even else self._dim(self._count)

    def _shaped(self, shape: Shape, units: Dim) -> Shape:
        return put(shape, self.axis, self.blocks * units * self.unit)

    def _around(self, shape: Shape) -> tuple[Dim, Dim]:
        return times(shape[: self.axis]) * self.blocks, self.unit * times(shape[self.axis + 1 :])

    def _by_units(self, x: Tensor, units: Dim) -> tuple[Tensor, int]:
        """`x` with an axis that counts units, and that axis."""
        if self.blocks == 1 and self.unit == 1:
            return x, self.axis
        outer, inner = self._around(x.shape)
        return x.reshape((outer, units, inner)), 1

    def _take(self, x: Tensor, first: Dim, units: Dim) -> Tensor:
        """These units of each block. Past the end, the last one repeats."""
        view, axis = self._by_units(x, self.count)
        if self.is_even or (isinstance(self.count, int) and first + units <= self.count):
            part = view if units == self.count else view.along(axis, first, first + units)
        else:
            part = op.index_select(view, op.minimum(iota(units) + first, self.count - 1), axis)
        return part if axis == self.axis and view is x else part.reshape(self._shaped(x.shape, units))

    def own(self, x: Tensor, position: int) -> Tensor:
        return self._take(x, position * self.share, self.share)

    def deal(self, x: Tensor) -> tuple[Tensor, Shape]:
        """Every rank's shard, one after another on dimension 0; and the shape of one."""
        local, (outer, inner) = self._shaped(x.shape, self.share), self._around(x.shape)
        x = x if self.is_even else self._take(x, 0, self.ranks * self.share)
        if outer != 1:
            x = x.reshape((outer, self.ranks, self.share * inner)).transpose([1, 0, 2])
        return x.reshape((self.ranks * local[0], *local[1:])), local

    def join(self, dealt: Tensor, local: Shape) -> Tensor:
        """The inverse of `deal`."""
        outer, inner = self._around(local)
        if outer != 1:
            dealt = dealt.reshape((self.ranks, outer, self.share * inner)).transpose([1, 0, 2])
        if not self.is_even:
            dealt = dealt.reshape((outer, self.ranks * self.share, inner)).along(1, 0, self.count)
        return dealt.reshape(self._shaped(local, self.count))

    def masked(self, x: Tensor, position: int, kind: str) -> Tensor:
        """`x` with a value in its padding that leaves the reduction unchanged."""
        if isinstance(self.count, int) and (position + 1) * self.share <= self.count:
            return x
        view, axis = self._by_units(x, self.share)
        is_real = (iota(self.share) + position * self.share < self.count).reshape(
            put((1,) * view.ndim, axis, self.share)
        )
        return op.where(is_real, view, scalar(neutral(kind, numpy_dtype(x.dtype)), x.dtype)).reshape(x.shape)

    def own_indices(self, index: Tensor, position: int, ndim: int) -> tuple[Tensor, Tensor]:
        """Indices into this rank's shard, and which of them are real, as a mask for a tensor of rank `ndim`.

        An index past the whole dimension stays out of range, so that it fails as it does on one device.
        """
        index = index.astype("int64")
        index = op.where(index < 0, index + self.count, index)
        is_valid, local = (index >= 0) & (index < self.count), index - position * self.share
        is_own = is_valid & (local >= 0) & (local < self.share)
        local = op.where(is_own, local, (~is_valid).astype("int64") * self.share)
        return local, is_own if index.ndim == ndim else is_own.on_axis(self.axis, ndim)


def nothing(shape: Shape, dtype: str, kind: str) -> Tensor:
    return filled(shape, neutral(kind, numpy_dtype(dtype)), dtype)


def along_axis(x: Tensor, move: Move, position: int, ring: int, cut: Callable[[Shard], Cut]) -> Tensor:
    axis = move.axis
    old: Any = move.before.placements[axis]
    new: Any = move.after.placements[axis]
    ranks = move.before.mesh.shape[axis]
    if ranks == 1:
        return x
    match move.kind:
        case "slice":
            return cut(new).own(x, position)
        case "all_reduce":
            return op.all_reduce(x, ring, REDUCTIONS.index(old.kind))
        case "all_gather":
            return cut(old).join(op.all_gather(x, ring, ranks), x.shape)
        case "all_to_all":
            dealt, local = cut(new).deal(x)
            return cut(old).join(op.all_to_all(dealt, ring), local)
        case "reduce_scatter":
            return _reduce_scatter(*cut(new).deal(x), old, ring, ranks)
    if not isinstance(old, Shard):
        return nothing(x.shape, x.dtype, new.kind) if position and new.kind in ("sum", "prod") else x
    before, after = (put(x.shape, 0, count * x.shape[0]) for count in (position, ranks - 1 - position))
    own = x * ranks if new.kind == "avg" else x
    parts = [
        own if shape is None else nothing(shape, x.dtype, new.kind)
        for shape in (before, None, after)
        if shape is None or shape[0] != 0
    ]
    return cut(old).join(op.concat(parts, 0), x.shape)


def _reduce_scatter(dealt: Tensor, local: Shape, partial: Partial, ring: int, ranks: int) -> Tensor:
    if partial.kind in ("sum", "avg"):
        total = op.reduce_scatter(dealt, ring, ranks).reshape(local)
        return (
            total if partial.kind == "sum" else total / ranks if is_inexact(total.dtype) else total // ranks
        )
    # Paddle's reduce_scatter only sums. This sends as much.
    terms = op.all_to_all(dealt, ring).reshape((ranks, times(local)))
    reduce = getattr(op, partial.kind)
    return (reduce(terms, [0], False, False) if partial.kind == "prod" else reduce(terms, [0])).reshape(local)


def _select(x: Tensor, axis: int, indices: np.ndarray | None) -> Tensor:
    if indices is None:
        return x
    edges = [0, *(np.flatnonzero(np.diff(indices) != 1) + 1).tolist(), len(indices)]
    if len(edges) > _MAX_RUNS + 1:
        return op.index_select(x, constant(indices), axis)
    runs = [(int(indices[start]), int(indices[end - 1]) + 1) for start, end in pairwise(edges)]
    return _joined([x if run == (0, x.shape[axis]) else x.along(axis, *run) for run in runs], axis)


def _joined(parts: Sequence[Tensor], axis: int) -> Tensor:
    return parts[0] if len(parts) == 1 else op.concat(list(parts), axis)


def by_exchange(x: Tensor | None, whole: Tensor, extent: Extent, move: Move, rank: int) -> Tensor | None:
    """`x` is None on a rank that only receives; the result is None on one that only sends.

    All ranks take the pieces in one order, so none waits for ever, even where a send blocks.
    """
    held, is_dynamic = move.before.local_shape(whole.shape), bool(extent.dynamic)

    def piece(cell: Sequence[Source]) -> Tensor:
        part: Any = x
        for axis, source in enumerate(cell):
            part = _select(part, axis, source.indices)
        return part

    receipts, pieces = exchange(extent, move.before, move.after)[0], []
    for receiver, receipt in receipts.items():
        for sender, cell in zip(receipt.senders, product(*receipt.sources), strict=True):
            if sender == rank == receiver:
                pieces.append(piece(cell))
            elif sender == rank:
                op.send_v2(piece(cell), WORLD, receiver, True, is_dynamic)
            elif receiver == rank:
                sizes = (
                    size if s.indices is None else len(s.indices) for s, size in zip(cell, held, strict=True)
                )
                shape = [size if isinstance(size, int) else -1 for size in sizes]
                pieces.append(op.recv_v2(shape, whole.dtype, sender, WORLD, True, is_dynamic))
    if rank not in receipts:
        return None
    sources, _, orders = receipts[rank]
    for axis in reversed(range(whole.ndim)):
        step = len(sources[axis])
        rows = (pieces[start : start + step] for start in range(0, len(pieces), step))
        pieces = [_select(_joined(row, axis), axis, orders[axis]) for row in rows]
    return pieces[0]
