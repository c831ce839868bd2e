"""A primitive's dimension mapping, from which every sharding rule follows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from math import gcd
from typing import Any, NamedTuple, TypeAlias

from xpir.ops.tensor import Shape
from xpir.symbolic import Dim, product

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
    sizes: Mapping[Hashable, Dim] = {}  # of the factors that share a dimension with others
    # The arguments that change with the sizes, given one rank's shapes: the operands', then the results'.
    resize: Callable[[Sequence[Shape]], dict[str, Any]] | None = None
    # For a gather or a scatter-add: this dimension of the first operand is indexed by the second's elements.
    indexed: int | None = None


def axes(rank: int) -> list[tuple[Hashable, ...]]:
    """One factor for each axis, labelled with its number."""
    return [(axis,) for axis in range(rank)]


def broadcast_axes(shape: Shape, result: Shape) -> list[tuple[Hashable, ...]]:
    """The labels of an operand that is broadcast to a result labelled with `axes`."""
    return [() if size == 1 else (axis,) for axis, size in enumerate(shape, len(result) - len(shape))]


def result_as_shape(shapes: Sequence[Shape]) -> dict[str, Any]:
    """The `resize` of an op whose argument `shape` is that of its result."""
    return {"shape": shapes[-1]}


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    return quotient if b != 0 and (quotient := a // b) * b == a else None


def in_blocks(axis: int, lengths: Sequence[Dim]) -> tuple[Labels, dict[Any, Any]]:
    """Labels and sizes for stretches of one axis that are all made of blocks of one size.

    Splitting each block keeps every boundary, so a slice or a concat along the axis needs no traffic.
    """
    static = [length for length in lengths if isinstance(length, int)]
    if len(static) < len(lengths) or (block := gcd(*static)) < 2:
        return [()] * len(lengths), {}
    labels = [(("blocks", axis, length), axis) if length else () for length in static]
    return labels, {axis: block} | {("blocks", axis, length): length // block for length in static}


def regrouped(before: Shape, after: Shape) -> Factors:
    """The factors of a reshape: both shapes are cut into the pieces that they have in common."""
    labels: list[list[tuple[Hashable, ...]]] = [[()] * len(before), [()] * len(after)]
    rest = [[(axis, size) for axis, size in enumerate(shape) if size != 1] for shape in (before, after)]
    sizes: dict[Hashable, Dim] = {}
    whole: list[Hashable] = []

    def cut(size: Dim, sides: Sequence[int]) -> int:
        sizes[label := len(sizes)] = size
        for side in sides:
            axis, left = rest[side][0]
            labels[side][axis] += (label,)
            rest[side][:1] = [] if left == size else [(axis, left // size)]
        return label

    while rest[0] or rest[1]:
        a, b = (side[0][1] if side else 0 for side in rest)
        if a != 0 and b != 0:
            common = b if exact_quotient(a, b) is not None else a if exact_quotient(b, a) is not None else 1
            if (common := gcd(a, b) if isinstance(a, int) and isinstance(b, int) else common) != 1:
                cut(common, (0, 1))
                continue
        # The shapes part ways here, and meet again after as many elements on each side.
        ends = {product([size for _, size in rest[1][:count]]): count for count in range(1, len(rest[1]))}
        starts = ((n, product([size for _, size in rest[0][:n]])) for n in range(1, len(rest[0])))
        counts = next(((n, ends[size]) for n, size in starts if size in ends), tuple(map(len, rest)))
        whole += [cut(rest[side][0][1], [side]) for side in (0, 1) for _ in range(counts[side])]
    return Factors([labels[0]], [labels[1]], whole, [(0,)], sizes=sizes, resize=result_as_shape)
