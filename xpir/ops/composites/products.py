"""Products of vectors and matrices."""

from functools import cache, reduce

from xpir.ops import (
    Tensor,
    axis_in,
    broadcast_shapes,
    composite,
    iota,
    known,
    op,
    require,
    same,
    same_shape,
)
from xpir.symbolic import Undecided, either, equal, maximum, product


def _has_rank(rank: int, *operands: Tensor) -> None:
    for x in operands:
        require(x.ndim == rank, f"it takes rank {rank}, not {x}")


@composite()
def bmm(x: Tensor, y: Tensor) -> Tensor:
    _has_rank(3, x, y)
    same(x.shape[0], y.shape[0], "the batch sizes")
    return x @ y


@composite()
def mv(x: Tensor, vec: Tensor) -> Tensor:
    _has_rank(2, x)
    _has_rank(1, vec)
    return x @ vec


@composite(widen=True)
def dot(x: Tensor, y: Tensor) -> Tensor:
    require(x.ndim in (1, 2), f"it takes rank 1 or 2, not {x}")
    same_shape(x.shape, y.shape)
    return op.sum(x * y, [-1], x.dtype)


def _scaled_sum(input: Tensor, made: Tensor, beta: float, alpha: float) -> Tensor:
    """As in BLAS, `input` is not read when beta is 0, so a NaN in it does not spread."""
    same_shape(broadcast_shapes(input.shape, made.shape), made.shape)
    made = op.scale(made, alpha)
    return made + op.scale(input, beta) if beta else made


@composite(widen=True)
def addmm(input: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float) -> Tensor:
    _has_rank(2, x, y)
    return _scaled_sum(input, x @ y, beta, alpha)


@composite(widen=True)
def baddbmm(input: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float) -> Tensor:
    return _scaled_sum(input, op.bmm(x, y), beta, alpha)


@composite(widen=True)
def linear_v2(input: Tensor, weight: Tensor, bias: Tensor, transpose_weight: bool) -> Tensor:
    return op.matmul(input, weight, False, transpose_weight) + bias


@composite(widen=True)
def legacy_matmul(x: Tensor, y: Tensor, transpose_x: bool, transpose_y: bool, alpha: float) -> Tensor:
    return op.scale(op.matmul(x, y, transpose_x, transpose_y), alpha)


@composite()
def matmul_with_flatten(x: Tensor, y: Tensor, x_num_col_dims: int, y_num_col_dims: int) -> Tensor:
    require(0 < x_num_col_dims < x.ndim and 0 < y_num_col_dims < y.ndim, "an operand has too few axes")
    rows, columns = x.shape[:x_num_col_dims], y.shape[y_num_col_dims:]
    left = x.reshape((*rows, product(x.shape[x_num_col_dims:])))
    return (left @ y.reshape((product(y.shape[:y_num_col_dims]), product(columns)))).reshape(rows + columns)


@composite(widen=True)
def bilinear(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    _has_rank(2, x, y)
    _has_rank(3, weight)
    same(x.shape[0], y.shape[0], "the batch sizes")
    same(y.shape[1], weight.shape[2])
    out = op.sum((x @ weight) * y, [2]).transpose([1, 0])
    return out if bias is None else out + bias


@composite()
def kron(x: Tensor, y: Tensor) -> Tensor:
    rank = max(x.ndim, y.ndim)
    x, y = (each.reshape((1,) * (rank - each.ndim) + each.shape) for each in (x, y))
    copies = op.tile(y, x.shape) if rank else y
    for axis, size in enumerate(y.shape):  # one at a time, as all at once would double the rank
        if size != 1:
            x = op.index_select(x, iota(copies.shape[axis]) // maximum(size, 1), axis)
    return x * copies


@composite(widen=True)
def cross(x: Tensor, y: Tensor, axis: int) -> Tensor:
    shape = same_shape(x.shape, y.shape)
    if axis == 9:  # which stands for the first axis of size 3
        axis, *others = [i for i, size in enumerate(shape) if equal(size, 3) is not False] or [0]
        if others and 3 not in shape:
            raise Undecided("which axis is crossed depends on the input's size")
        if not known(equal(shape[axis], 3)) and 3 in shape:
            axis = shape.index(3)
            for size in shape[:axis]:
                require(either(size < 3, size > 3), "which axis is crossed depends on the input's size")
    axis = axis_in(x, axis)
    same(shape[axis], 3, "the axis's size and 3")
    a, b = ([each.along(axis, i, i + 1) for i in range(3)] for each in (x, y))
    return op.concat([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], axis)


@composite(widen=True)
def multi_dot(x: list[Tensor]) -> Tensor:
    """In the cheapest order, where the sizes are known."""
    require(len(x) >= 2, "it takes two or more matrices")
    _has_rank(2, *x[1:-1])
    sizes = [product(x[0].shape[:-1]), *[each.shape[0] for each in x[1:]], product(x[-1].shape[1:])]
    if not all(isinstance(size, int) for size in sizes):
        return reduce(op.matmul, x)

    @cache
    def best(first: int, last: int) -> tuple[int, int]:
        """The cost of multiplying `x[first:last]`, and where to split them."""
        costs = [
            (best(first, at)[0] + best(at, last)[0] + int(sizes[first] * sizes[at] * sizes[last]), at)
            for at in range(first + 1, last)
        ]
        return min(costs, default=(0, first))

    def multiplied(first: int, last: int) -> Tensor:
        at = best(first, last)[1]
        return x[first] if at == first else multiplied(first, at) @ multiplied(at, last)

    return multiplied(0, len(x))
