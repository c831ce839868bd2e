"""Which elements each rank holds, and which pieces pass between ranks when that changes.

All shards of a tensor have one shape. A short shard is padded by repeating the last unit, so padding is
always valid data (never an index out of range), and only a sum or a product has to mask it.
"""

from collections import Counter
from collections.abc import Mapping
from functools import cache, reduce
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from xpir.dialects.placements import Partial, Replicate, Shard, Sharding
from xpir.dialects.types import numpy_dtype
from xpir.ops import Tensor
from xpir.symbolic import Dim, evaluate, symbols_of

_COMBINE = {
    "sum": np.add,
    "avg": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "prod": np.multiply,
    "any": np.logical_or,
    "all": np.logical_and,
}


NOMINAL_SIZE = 64  # what a dynamic size is costed at, unless the user says otherwise


def at_nominal(size: Dim, nominal: Mapping[str, int]) -> int:
    if isinstance(size, int):
        return size
    return max(0, evaluate(size, {name: nominal.get(name, NOMINAL_SIZE) for name in symbols_of(size)}))


class Extent(NamedTuple):
    """What the cost of moving a tensor depends on. Dynamic dimensions have their nominal size."""

    shape: tuple[int, ...]
    itemsize: int
    dynamic: frozenset[int] = frozenset()
    nominal: tuple[tuple[str, int], ...] = ()

    @staticmethod
    def of(tensor: Tensor, nominal: Mapping[str, int]) -> "Extent":
        dynamic = frozenset(dim for dim, size in enumerate(tensor.shape) if not isinstance(size, int))
        shape = tuple(at_nominal(size, nominal) for size in tensor.shape)
        itemsize = numpy_dtype(tensor.dtype).itemsize if tensor.dtype else 0
        return Extent(shape, itemsize, dynamic, tuple(nominal.items()) if dynamic else ())

    def local_shape(self, sharding: Sharding) -> tuple[int, ...]:
        for axis, (dim, *layout) in sharding.shards() if self.dynamic else ():
            sharding = sharding.placed(
                axis, Shard(dim, *(at_nominal(d, dict(self.nominal)) or 1 for d in layout))
            )
        return sharding.local_shape(self.shape)

    def local_bytes(self, sharding: Sharding) -> int:
        return prod(self.local_shape(sharding)) * self.itemsize


def combine(kind: str, parts: list[np.ndarray]) -> np.ndarray:
    """The value of a partial tensor. The order is fixed, so every run rounds alike."""
    total = np.asarray(reduce(_COMBINE[kind], parts))
    return (total / len(parts) if kind == "avg" else total).astype(parts[0].dtype, copy=False)


def neutral(kind: str, dtype: np.dtype) -> bool | int | float:
    """The value that leaves a reduction unchanged."""
    if kind not in ("max", "min"):
        return kind in ("prod", "all")
    if dtype.kind == "b":
        return kind == "min"
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).min if kind == "max" else np.iinfo(dtype).max)
    return -np.inf if kind == "max" else np.inf


def held_indices(size: int, shard: Shard, ranks: int, position: int) -> np.ndarray:
    """The indices of a dimension that the rank at `position` holds, padding included."""
    units = np.arange(size).reshape(shard.blocks, size // (shard.blocks * shard.unit), shard.unit)
    share = -(-units.shape[1] // ranks)
    return units[:, np.minimum(position * share + np.arange(share), units.shape[1] - 1)].ravel()


def _owners(size: int, shard: Shard, ranks: int) -> tuple[np.ndarray, np.ndarray]:
    """For each index of a dimension, the position of the rank that owns it, and its index there."""
    count = size // (shard.blocks * shard.unit)
    share = -(-count // ranks)
    block, unit, within = np.indices((shard.blocks, count, shard.unit)).reshape(3, -1)
    owner, local = np.divmod(unit, max(share, 1))
    return owner, (block * share + local) * shard.unit + within


def share_of(array: np.ndarray, sharding: Sharding, rank: int) -> np.ndarray:
    """What `rank` holds of a whole array."""
    mesh = sharding.mesh
    for placement, ranks, position in zip(
        sharding.placements, mesh.shape, mesh.coordinates(rank), strict=True
    ):
        if isinstance(placement, Shard):
            indices = held_indices(array.shape[placement.dim], placement, ranks, position)
            array = array.take(indices, placement.dim)
        elif isinstance(placement, Partial) and position and placement.kind in ("sum", "prod"):
            array = np.full_like(array, neutral(placement.kind, array.dtype))
    return array


def holders(sharding: Sharding) -> list[int]:
    """The ranks whose shares together give the whole tensor."""
    copied = [axis for axis, placement in enumerate(sharding.placements) if isinstance(placement, Replicate)]
    mesh = sharding.mesh
    return [rank for rank in mesh.ranks if not any(mesh.coordinates(rank)[axis] for axis in copied)]


def assemble(shares: Mapping[int, np.ndarray], sharding: Sharding, sizes: Mapping[int, int]) -> np.ndarray:
    """The whole array, from the shares of its `holders` and the whole size of each split dimension."""
    parts = [shares[rank] for rank in holders(sharding)]
    for placement, ranks in zip(sharding.placements[::-1], sharding.mesh.shape[::-1], strict=True):
        groups = [parts[start : start + ranks] for start in range(0, len(parts), ranks)]
        if isinstance(placement, Partial):
            parts = [combine(placement.kind, group) for group in groups]
        elif isinstance(placement, Shard):
            dim = placement.dim
            owner, local = _owners(sizes[dim], placement, ranks)
            order = owner * parts[0].shape[dim] + local
            parts = [np.concatenate(group, dim).take(order, dim) for group in groups]
    return parts[0]


class Source(NamedTuple):
    """A part of one dimension, as the ranks at one position hold it."""

    position: int
    indices: np.ndarray | None  # None for all that they hold


class Receipt(NamedTuple):
    """How one rank gets its new share: a grid of pieces, joined and then put in order."""

    sources: list[list[Source]]  # for each dimension
    senders: list[int]  # for each cell of that grid, in row-major order
    orders: list[np.ndarray | None]  # for each dimension; None if joining leaves it right


def _split_of(sharding: Sharding, dim: int) -> tuple[Shard, int, int | None]:
    """The shard, the number of ranks and the mesh axis. An unsplit dimension is a shard on one rank."""
    for axis, shard in sharding.shards():
        if shard.dim == dim:
            return shard, sharding.mesh.shape[axis], axis
    return Shard(dim), 1, None


def can_exchange(extent: Extent, before: Sharding, after: Sharding) -> bool:
    """Whether sending pieces from rank to rank can do the move. Pieces of dynamic size cannot be cut."""
    if (partials := before.partials()) != after.partials() or 0 in extent.shape:
        return False
    if partials and before.mesh.shape != after.mesh.shape:
        return False
    return all(_split_of(before, dim)[:2] == _split_of(after, dim)[:2] for dim in extent.dynamic)


@cache
def _sources(
    size: int, old: tuple[Shard, int], new: tuple[Shard, int], position: int
) -> tuple[list[Source], np.ndarray | None]:
    if old == new:
        return [Source(position, None)], None
    owner, local = _owners(size, *old)
    wanted = held_indices(size, *new, position)
    keys, order = np.unique(owner[wanted] * size + local[wanted], return_inverse=True)
    sources = [Source(int(each), keys[keys // size == each] % size) for each in np.unique(keys // size)]
    return sources, None if np.array_equal(order, np.arange(len(wanted))) else order


@cache
def exchange(extent: Extent, before: Sharding, after: Sharding) -> tuple[dict[int, Receipt], Counter[int]]:
    """The receipt of each rank of the new mesh, and the bytes that each rank sends."""
    splits = [(_split_of(before, dim), _split_of(after, dim)) for dim in range(len(extent.shape))]
    held = extent.local_shape(before)
    axes = [old[2] for old, _ in splits] + [axis for axis, _ in before.partials()]
    copies: dict[tuple[int, ...], list[int]] = {}
    for rank in before.mesh.ranks:
        at = before.mesh.coordinates(rank)
        copies.setdefault(tuple(0 if axis is None else at[axis] for axis in axes), []).append(rank)

    receipts, sent = {}, Counter()
    for receiver in after.mesh.ranks:
        at = after.mesh.coordinates(receiver)
        found = [
            _sources(size, old[:2], new[:2], 0 if new[2] is None else at[new[2]])
            for size, (old, new) in zip(extent.shape, splits, strict=True)
        ]
        receipt = receipts[receiver] = Receipt([each for each, _ in found], [], [order for _, order in found])
        term = tuple(at[axis] for axis, _ in after.partials())
        for cell in product(*receipt.sources):
            able = copies[(*(source.position for source in cell), *term)]
            sender = receiver if receiver in able else min(able, key=sent.__getitem__)
            receipt.senders.append(sender)
            if sender != receiver:
                sizes = (
                    all if s.indices is None else len(s.indices) for s, all in zip(cell, held, strict=True)
                )
                sent[sender] += prod(sizes) * extent.itemsize
    return receipts, sent
