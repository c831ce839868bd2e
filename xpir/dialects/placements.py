"""Meshes and placements as plain values: how a tensor lies on a grid of ranks."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from math import prod
from typing import Any, NamedTuple

from xpir.errors import VerifyError

REDUCTIONS = ("sum", "max", "min", "prod", "avg", "any", "all")
"""The kinds of partial value, in the order of Paddle's codes."""


class Mesh(NamedTuple):
    """A grid of ranks, in row-major order, with a name for each axis."""

    shape: tuple[int, ...]
    ranks: tuple[int, ...]
    names: tuple[str, ...]

    @staticmethod
    def of(*, first_rank: int = 0, **sizes: int) -> "Mesh":
        """A mesh of consecutive ranks: `Mesh.of(dp=2, mp=4)`."""
        ranks = range(first_rank, first_rank + prod(sizes.values()))
        return Mesh(tuple(sizes.values()), tuple(ranks), tuple(sizes))

    def check(self) -> None:
        if not self.shape or min(self.shape) < 1:
            raise VerifyError(f"a mesh needs axes of positive size, not {list(self.shape)}")
        if len(self.ranks) != prod(self.shape):
            raise VerifyError(f"a mesh of shape {list(self.shape)} cannot hold {len(self.ranks)} ranks")
        if len(set(self.ranks)) != len(self.ranks) or min(self.ranks) < 0:
            raise VerifyError(f"a mesh's ranks must be distinct and not negative: {list(self.ranks)}")
        if not len(set(self.names)) == len(self.names) == len(self.shape):
            raise VerifyError(f"each axis of a mesh needs a name of its own, found {list(self.names)}")

    def coordinates(self, rank: int) -> tuple[int, ...]:
        return _coordinates(self)[rank]

    def group(self, rank: int, axis: int) -> tuple[int, ...]:
        """The ranks that differ from `rank` along `axis` alone, in order."""
        stride = prod(self.shape[axis + 1 :])
        first = self.ranks.index(rank) - self.coordinates(rank)[axis] * stride
        return self.ranks[first : first + self.shape[axis] * stride : stride]

    def __str__(self) -> str:
        axes = ",".join(f"{name}={size}" for name, size in zip(self.names, self.shape, strict=True))
        return axes if self.ranks == tuple(range(len(self.ranks))) else f"{axes} on ranks {list(self.ranks)}"


@cache
def _coordinates(mesh: Mesh) -> dict[int, tuple[int, ...]]:
    return dict(zip(mesh.ranks, product(*map(range, mesh.shape)), strict=True))


class Replicate(NamedTuple):
    """Every rank along the axis holds the same values."""


class Shard(NamedTuple):
    """Each rank along the axis holds one stretch of dimension `dim`.

    The dimension may be seen as `blocks` equal blocks that are each split (a fused QKV weight has three),
    and as units of `unit` elements that are never cut (the heads of an attention layer).
    """

    dim: int
    blocks: Any = 1  # an int, or a symbolic size
    unit: Any = 1


class Partial(NamedTuple):
    """The tensor is the reduction of what the ranks along the axis hold."""

    kind: str = "sum"


Placement = Replicate | Shard | Partial
REPLICATE = Replicate()


class Sharding(NamedTuple):
    """One placement for each axis of a mesh."""

    mesh: Mesh
    placements: tuple[Placement, ...]

    @staticmethod
    def replicated(mesh: Mesh) -> "Sharding":
        return Sharding(mesh, (REPLICATE,) * len(mesh.shape))

    @staticmethod
    def from_dims_mapping(
        mesh: Mesh, mapping: Sequence[int | Sequence[int]], partials: Iterable[tuple[int, str]] = ()
    ) -> "Sharding":
        """`mapping` has, for each dimension, -1, a mesh axis, or (axis, blocks, unit)."""
        placed: list[tuple[int, Placement]] = []
        for dim, entry in enumerate(mapping):
            axis, *layout = [entry] if isinstance(entry, int) else entry
            if axis != -1 or layout:
                placed.append((axis, Shard(dim, *layout)))
        placements = list(Sharding.replicated(mesh).placements)
        for axis, placement in [*placed, *((axis, Partial(kind)) for axis, kind in partials)]:
            if not 0 <= axis < len(placements):
                raise VerifyError(f"mesh {mesh} has no axis {axis}")
            if placements[axis] != REPLICATE:
                both = f"{placements[axis]} and {placement}"
                raise VerifyError(f"mesh axis {mesh.names[axis]} cannot be both {both}")
            placements[axis] = placement
        return Sharding(mesh, tuple(placements))

    def check(self, rank: int) -> None:
        """Raises VerifyError unless a tensor with `rank` dimensions can lie this way."""
        self.mesh.check()
        if len(self.placements) != len(self.mesh.shape):
            raise VerifyError(f"mesh {self.mesh} needs a placement for each axis, not {len(self.placements)}")
        split = set()
        for _, shard in self.shards():
            if not 0 <= shard.dim < rank:
                raise VerifyError(f"a tensor with {rank} dimensions has no dimension {shard.dim} to split")
            if shard.dim in split:
                raise VerifyError(f"two mesh axes split dimension {shard.dim}")
            if any(isinstance(size, int) and size < 1 for size in shard[1:]):
                raise VerifyError(f"the blocks and unit of {shard} must be positive")
            split.add(shard.dim)
        for _, kind in self.partials():
            if kind not in REDUCTIONS:
                raise VerifyError(f"unknown reduction {kind!r}; use one of {', '.join(REDUCTIONS)}")

    def shards(self) -> list[tuple[int, Shard]]:
        return [(axis, each) for axis, each in enumerate(self.placements) if type(each) is Shard]

    def partials(self) -> list[tuple[int, str]]:
        return [(axis, each.kind) for axis, each in enumerate(self.placements) if type(each) is Partial]

    def dims_mapping(self, rank: int) -> tuple[int | tuple[int, int, int], ...]:
        mapping: list[int | tuple[int, int, int]] = [-1] * rank
        for axis, shard in self.shards():
            mapping[shard.dim] = axis if shard == Shard(shard.dim) else (axis, shard.blocks, shard.unit)
        return tuple(mapping)

    def placed(self, axis: int, placement: Placement) -> "Sharding":
        return Sharding(self.mesh, (*self.placements[:axis], placement, *self.placements[axis + 1 :]))

    def local_shape(self, shape: Sequence) -> tuple:
        """The shape that every rank holds: short shards are padded. Sizes may be symbolic, or -1."""
        local = list(shape)
        for axis, (dim, blocks, unit) in self.shards():
            if local[dim] != -1:
                ranks = self.mesh.shape[axis]
                local[dim] = (local[dim] // (blocks * unit) + (ranks - 1)) // ranks * (blocks * unit)
        return tuple(local)

    def describe(self, rank: int) -> str:
        """The short form that reports use: `[dp,-,mp]`, `[-,-] sum over mp`."""
        dims = ["-"] * rank
        for axis, (dim, blocks, unit) in self.shards():
            notes = [f"{blocks} blocks"] * (blocks != 1) + [f"units of {unit}"] * (unit != 1)
            dims[dim] = self.mesh.names[axis] + (f"({', '.join(notes)})" if notes else "")
        partials = "".join(f" {kind} over {self.mesh.names[axis]}" for axis, kind in self.partials())
        return f"[{','.join(dims)}]{partials}"
