"""The vocabulary of definitions, besides `op`: checks on sizes, constants and control flow."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from xpir.errors import ShapeError
from xpir.ops.context import current, op
from xpir.ops.dtypes import is_float
from xpir.ops.tensor import Shape, Tensor, Value
from xpir.ops.tracer import Body, Branch
from xpir.symbolic import Dim, Unsatisfiable, equal, maximum


def require(condition: Any, cause: str) -> None:
    """Refuse the call if `condition` is false; if that depends on the inputs' sizes, constrain them."""
    if condition is True:
        return
    scope = current().scope
    try:
        scope.constraints.require(condition, scope.operation)
    except Unsatisfiable:
        raise ShapeError(cause) from None


def require_floats(first: Tensor, *others: Tensor | None) -> None:
    """Those that are present must share the first one's dtype."""
    require(is_float(first.dtype), f"it takes floats, not {first.dtype}")
    for other in others:
        if other is not None:
            require(other.dtype == first.dtype, f"{first.dtype} and {other.dtype} do not mix")


def known(condition: Any) -> bool:
    """Whether `condition` is certain, for every size that the program accepts."""
    return condition if isinstance(condition, bool) else current().scope.constraints.proves(condition)


def known_same(a: Sequence[Dim], b: Sequence[Dim]) -> bool:
    """Whether two shapes are certain to be equal."""
    return len(a) == len(b) and all(x == y or known(equal(x, y)) for x, y in zip(a, b, strict=True))


def _relate(relation: str, a: Dim, b: Dim, complaint: str) -> Dim:
    scope = current().scope
    try:
        return getattr(scope.constraints, relation)(a, b, scope.operation)
    except Unsatisfiable:
        raise ShapeError(complaint) from None


def same(a: Dim, b: Dim, what: str = "sizes") -> Dim:
    """Two sizes that must be equal."""
    return a if a == b else _relate("equate", a, b, f"{what} differ: {a} and {b}")


def same_shape(a: Shape, b: Shape, what: str = "shapes") -> Shape:
    require(len(a) == len(b), f"{what} differ in rank: {len(a)} and {len(b)}")
    return tuple(same(x, y, what) for x, y in zip(a, b, strict=True))


def divide_exactly(a: Dim, b: Dim, what: str = "size") -> Dim:
    return _relate("divide_exactly", a, b, f"{what} {a} is not a multiple of {b}")


def broadcast_shapes(*shapes: Shape) -> Shape:
    def join(a: Dim, b: Dim) -> Dim:
        if a == b or b == 1:
            return a
        return b if a == 1 else _relate("broadcast", a, b, f"sizes {a} and {b} do not broadcast")

    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + tuple(shape) for shape in shapes]
    return tuple(reduce(join, sizes) for sizes in zip(*padded, strict=True))


def unknown_size(stem: str) -> Dim:
    """For shape rules: a size that depends on data."""
    return current().scope.fresh(stem)


def elements(tensor: Tensor) -> list[Any]:
    """The contents of a small tensor of integers, as Dims; of floats, only where they are constant."""
    return current().scope.elements(tensor)


def axis_of(axis: Dim, rank: int) -> int:
    """An axis counted from the front. As in Paddle, a tensor of rank 0 has the axes 0 and -1."""
    axis, span = int(axis), max(rank, 1)
    if not -span <= axis < span:
        raise ShapeError(f"axis {axis} is outside a tensor of rank {rank}")
    return axis % span


def axis_in(x: Tensor, axis: Dim) -> int:
    """As `axis_of`, for an op that needs the axis's size."""
    require(x.ndim > 0, "a tensor of rank 0 has no axis")
    return axis_of(axis, x.ndim)


def axes_of(axes: Sequence[Dim], rank: int) -> tuple[int, ...]:
    """The axes of a reduction, sorted. None at all means every axis."""
    chosen = {axis_of(axis, rank) for axis in axes}
    return tuple(axis for axis in range(rank) if axis in chosen or not chosen)


def scalar(value: Any, dtype: str) -> Tensor:
    """A number, a Dim or a Scalar argument, as a tensor of rank 0."""
    return current().scalar(value, dtype)


def constant(array: np.ndarray) -> Tensor:
    return current().constant(array)


def filled(shape: Sequence[Dim], value: Any, dtype: str) -> Tensor:
    return scalar(value, dtype).expand(shape)


def iota(count: Dim, dtype: str = "int64") -> Tensor:
    """0, 1, ..., count - 1."""
    return op.arange(0, count, 1, "int64").astype(dtype)


def indices_along(shape: Sequence[Dim], axis: int) -> Tensor:
    """Each element's own index on `axis`."""
    return iota(shape[axis]).on_axis(axis, len(shape)).expand(shape)


def round_away(x: Tensor) -> Tensor:
    """C's `round`: halves go away from zero, where `op.round` takes them to the even number."""
    whole = op.trunc(x)
    return op.where(abs(x - whole) >= 0.5, whole + op.sign(x), whole)


def sum_to(g: Tensor, shape: Shape) -> Tensor:
    """Undo a broadcast from `shape` by summing, also where only a run can tell whether a size is 1."""
    if 0 in shape:
        return filled(shape, 0, g.dtype)
    padded = (1,) * (g.ndim - len(shape)) + tuple(shape)
    ones = [axis for axis, size in enumerate(padded) if size == 1 and g.shape[axis] != 1]
    if ones:
        g = op.sum(g, ones, g.dtype, True)
    for axis, size in enumerate(padded):
        if not known(equal(size, g.shape[axis])):
            copies = g.shape[axis] // maximum(size, 1)  # the whole axis, or 1
            g = op.sum(g.reshape((*g.shape[:axis], copies, size, *g.shape[axis + 1 :])), [axis], g.dtype)
    return g.reshape(shape)


def cond(condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
    """Run one of two functions, each of which returns a list of values."""
    return current().cond(condition, if_true, if_false)


def while_loop(condition: Tensor, values: Sequence[Value], body: Body) -> list[Value]:
    """While the condition holds, `condition, *values = body(*values)`. Gives the last values."""
    return current().while_loop(condition, values, body)


def repeat(count: Dim, state: Sequence[Tensor], step: Callable[..., Sequence[Tensor]]) -> list[Tensor]:
    """`state = step(k, *state)` for each `k` below `count`. `k` is a vector of one element."""

    def body(k: Tensor, *values: Tensor) -> list[Tensor]:
        return [k + 1 < count, k + 1, *step(k, *values)]

    if count == 0:  # `step` need not make sense for an empty tensor
        return list(state)
    first = filled([1], 0, "int64")
    return while_loop(first < count, [first, *state], body)[1:]
