"""A primitive's dimension mapping, from which every sharding rule follows."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

from xpir.ops.tensor import Shape

# For each dimension of one tensor, its factors from major to minor. With none, it is never split.
Labels: TypeAlias = Sequence[tuple[Hashable, ...]]


class Factors(NamedTuple):
    """An op written like an einsum. Dimensions that share a factor are split together.

    `operands` and `results` have an entry for each tensor, in order: a list gives one for each member, and
    an absent operand, an IntArray or a Scalar gives none.
    """

    operands: Sequence[Labels]
    results: Sequence[Labels]
    whole: Sequence[Hashable] = ()  # factors that must not be split
    linear: Sequence[Sequence[int]] = ()  # groups of operands in which the op is jointly linear
    reduce: str = "sum"  # how the parts combine when a factor that no result has is split


def axes(rank: int) -> list[tuple[Hashable, ...]]:
    """One factor for each axis, labelled with its number."""
    return [(axis,) for axis in range(rank)]


def broadcast_axes(shape: Shape, result: Shape) -> list[tuple[Hashable, ...]]:
    """The labels of an operand that is broadcast to a result labelled with `axes`."""
    return [() if size == 1 else (axis,) for axis, size in enumerate(shape, len(result) - len(shape))]
