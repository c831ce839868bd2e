"""Diagonals and triangles."""

import numpy as np

from xpir.ops import (
    Scalar,
    Tensor,
    axis_of,
    composite,
    constant,
    filled,
    iota,
    op,
    require,
    same_shape,
    scalar,
)
from xpir.symbolic import Dim, Expr, maximum, minimum, product


def _offsets(rows: Dim, columns: Dim) -> Tensor:
    """The diagonal on which each element of a matrix lies; those above the main one are positive."""
    return iota(columns) - iota(rows)[:, None]


def _with_matrix_last(x: Tensor, first: int, second: int) -> tuple[Tensor, list[int]]:
    """And the order of axes that undoes it."""
    require(x.ndim >= 2, "it needs two axes")
    pair = [axis_of(first, x.ndim), axis_of(second, x.ndim)]
    require(pair[0] != pair[1], "the two axes are the same")
    order = [axis for axis in range(x.ndim) if axis not in pair] + pair
    return x.transpose(order), [order.index(axis) for axis in range(x.ndim)]


def _places(rows: Dim, columns: Dim, offset: int) -> Tensor:
    """Of one diagonal, in the flattened matrix."""
    length = maximum(minimum(rows + min(offset, 0), columns - max(offset, 0)), 0)
    return iota(length) * (columns + 1) + (offset if offset >= 0 else -offset * columns)


@composite()
def tril(x: Tensor, diagonal: int) -> Tensor:
    require(x.ndim >= 2, "it needs two axes")
    return op.where(_offsets(*x.shape[-2:]) <= diagonal, x, scalar(0, x.dtype))


@composite()
def triu(x: Tensor, diagonal: int) -> Tensor:
    require(x.ndim >= 2, "it needs two axes")
    return op.where(_offsets(*x.shape[-2:]) >= diagonal, x, scalar(0, x.dtype))


@composite()
def diagonal(x: Tensor, offset: int, axis1: int, axis2: int) -> Tensor:
    x, _ = _with_matrix_last(x, axis1, axis2)
    *batch, rows, columns = x.shape
    return op.index_select(x.reshape((*batch, rows * columns)), _places(rows, columns, offset), len(batch))


@composite()
def fill_diagonal_tensor(x: Tensor, y: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    x, undo = _with_matrix_last(x, dim1, dim2)
    *batch, rows, columns = x.shape
    places = _places(rows, columns, offset)
    if not batch and y.ndim == 2:  # Paddle's Python layer passes a vector as a row
        y = y.reshape([y.size])
    shape = same_shape((*batch, places.size), y.shape, "the diagonal and its values")
    written = op.put_along_axis(x.reshape((*batch, rows * columns)), places.expand(shape), y, len(batch))
    return written.reshape(x.shape).transpose(undo)


@composite()
def diag_embed(input: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    require(input.ndim >= 1, "it needs an axis")
    size = input.shape[-1] + abs(offset)
    matrices = op.fill_diagonal_tensor(
        filled((*input.shape[:-1], size, size), 0, input.dtype), input, offset, -2, -1
    )
    return matrices.transpose(_with_matrix_last(matrices, dim1, dim2)[1])


@composite()
def diag(x: Tensor, offset: int, padding_value: float) -> Tensor:
    require(x.ndim <= 2, "it takes a vector or a matrix")
    if x.ndim == 2:
        return op.diagonal(x, offset)
    size = x.size + abs(offset)
    return op.fill_diagonal_tensor(filled((size, size), padding_value, x.dtype), x.flatten(), offset)


@composite()
def fill_diagonal(x: Tensor, value: float, offset: int, wrap: bool) -> Tensor:
    """With `wrap`, a tall matrix's diagonal starts again after each spare row."""
    require(x.ndim >= 2, "it needs two axes")
    place, columns, step = iota(x.size), x.shape[1], sum(product(x.shape[i + 1 :]) for i in range(x.ndim))
    start = place - offset
    chosen = op.equal(start % step, 0) & op.equal(start // columns, place // columns) & (start >= 0)
    if not wrap:
        chosen &= start < columns * columns
    return op.where(chosen.reshape(x.shape), scalar(value, x.dtype), x)


@composite()
def eye(num_rows: Scalar, num_columns: Scalar, dtype: str) -> Tensor:
    rows, columns = (size if isinstance(size, Expr) else int(size) for size in (num_rows, num_columns))
    return op.equal(_offsets(rows, rows if columns == -1 else columns), 0).astype(dtype)


@composite()
def tril_indices(rows: int, cols: int, offset: int, dtype: str) -> Tensor:
    return constant(np.array(np.tril_indices(rows, offset, cols), dtype))


@composite()
def triu_indices(row: int, col: int, offset: int, dtype: str) -> Tensor:
    return constant(np.array(np.triu_indices(row, offset, col), dtype))
