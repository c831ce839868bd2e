"""Collectives, written once over a transport that only passes arrays between pairs of ranks.

Threads and MPI therefore give the same bits, for every dtype, and the count of bytes is a count of what
was really handed over.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xpir.dialects.create import attribute_values, describe, signature_of
from xpir.errors import FormatError
from xpir.sharding.pieces import combine


class Transport(Protocol):
    rank: int

    def swap(self, outgoing: Mapping[int, np.ndarray], senders: Sequence[int]) -> dict[int, np.ndarray]:
        """Send vectors of bytes to some ranks, and wait for one from each of `senders`."""
        ...


def messages_of(module: ModuleOp, rank: int, rings: Sequence[Sequence[int]]) -> dict[int, list[str]]:
    """For each peer, the ops through which this rank's program talks to it. The peer's must match."""
    found: dict[int, list[str]] = {}
    for op in module.ops:
        signature = signature_of(op) if "ring_id" in op.attributes else None
        if signature is None or not signature.has_effects:  # a fused layer names a ring too
            continue
        values = attribute_values(op)
        ring = rings[values["ring_id"]] if 0 <= values["ring_id"] < len(rings) else []
        if rank not in ring or not 0 <= values.get("peer", 0) < len(ring):
            raise FormatError("its ring or its peer is not in the manifest", place=describe(op))
        for peer in [ring[values["peer"]]] if "peer" in values else ring:
            sender = {"pd_op.send_v2": rank, "pd_op.recv_v2": peer}.get(op.name)
            found.setdefault(peer, []).append(op.name if sender is None else f"from {sender}")
    return found


def _bytes(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class Communicator:
    """One rank's end of its rings. A ring is a list of ranks, and a peer is an index into it."""

    def __init__(self, transport: Transport, rings: Sequence[Sequence[int]]) -> None:
        self.transport = transport
        self.rings = rings
        self.bytes_sent = 0

    def _deal(self, ring_id: int, parts: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Give each member its part, and return, flat, what each gave this rank."""
        ring, rank = self.rings[ring_id], self.transport.rank
        outgoing = {peer: _bytes(part) for peer, part in zip(ring, parts, strict=True) if peer != rank}
        self.bytes_sent += sum(part.size for part in outgoing.values())
        received = self.transport.swap(outgoing, list(outgoing))
        own = parts[ring.index(rank)]
        return [own.reshape(-1) if peer == rank else received[peer].view(own.dtype) for peer in ring]

    def all_gather(self, x: np.ndarray, ring_id: int) -> np.ndarray:
        parts = self._deal(ring_id, [x] * len(self.rings[ring_id]))
        return np.concatenate(parts).reshape(len(parts) * len(x), *x.shape[1:])

    def all_to_all(self, x: np.ndarray, ring_id: int) -> np.ndarray:
        return np.concatenate(self._deal(ring_id, np.split(x, len(self.rings[ring_id])))).reshape(x.shape)

    def reduce_scatter(self, x: np.ndarray, ring_id: int) -> np.ndarray:
        parts = np.split(x, len(self.rings[ring_id]))
        return combine("sum", self._deal(ring_id, parts)).reshape(parts[0].shape)

    def all_reduce(self, x: np.ndarray, ring_id: int, kind: str) -> np.ndarray:
        members = len(self.rings[ring_id])
        chunk = combine(kind, self._deal(ring_id, np.array_split(x.reshape(-1), members)))
        return np.concatenate(self._deal(ring_id, [chunk] * members)).reshape(x.shape)

    def send(self, x: np.ndarray, ring_id: int, peer: int, with_shape: bool) -> None:
        receiver = self.rings[ring_id][peer]
        if with_shape:
            self.transport.swap({receiver: _bytes(np.array(x.shape, np.int64))}, [])
        self.bytes_sent += x.nbytes
        self.transport.swap({receiver: _bytes(x)}, [])

    def receive(self, shape: Sequence[int] | None, dtype: np.dtype, ring_id: int, peer: int) -> np.ndarray:
        sender = self.rings[ring_id][peer]
        if shape is None:
            shape = self.transport.swap({}, [sender])[sender].view(np.int64).tolist()
        return self.transport.swap({}, [sender])[sender].view(dtype).reshape(shape)
