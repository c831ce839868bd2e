"""Triangular and orthogonal factors of matrices, made a column a step so that every engine has them."""

from typing import Any

import numpy as np

from xpir.ops import (
    Tensor,
    broadcast_shapes,
    composite,
    filled,
    iota,
    op,
    repeat,
    require,
    same,
    sum_to,
)
from xpir.ops.dtypes import is_complex
from xpir.ops.matrices import (
    adjoint,
    column,
    diagonal_of,
    identity,
    matrix_sizes,
    row,
    square_size,
    transposed,
)
from xpir.symbolic import minimum


def _swapped(x: Tensor, k: Tensor, other: Tensor) -> Tensor:
    """Row `k` of each matrix changes places with its row `other`."""
    rows = iota(x.shape[-2])[:, None]
    order = op.where(op.equal(rows, k), other, op.where(op.equal(rows, other), k, rows))
    return op.take_along_axis(x, order.expand(x.shape), -2)


@composite(widen=True)
def lu(x: Tensor, pivot: bool) -> tuple[Tensor, Tensor, Tensor]:
    """As LAPACK gives it: both factors in one matrix, then swaps and the first zero pivot, counted from 1."""
    height, width = matrix_sizes(x)
    count, rows, columns = minimum(height, width), iota(height)[:, None], iota(width)

    def eliminate(k: Tensor, a: Tensor, swaps: Tensor) -> list[Tensor]:
        if pivot:
            entries = column(a, k)
            size = abs(op.real(entries)) + abs(op.imag(entries)) if is_complex(a.dtype) else abs(entries)
            best = op.argmax(op.where(rows >= k, size, -1), a.ndim - 2, True)
            a, swaps = _swapped(a, k, best), op.where(op.equal(iota(count), k), best[..., 0], swaps)
        head = column(row(a, k), k)
        ratios = column(a, k) / op.where(op.equal(head, 0), 1, head)
        below = op.where(op.equal(columns, k), ratios, a - ratios * row(a, k))
        return [op.where((rows > k) & (columns >= k), below, a), swaps]

    packed, swaps = repeat(count, [x, iota(count).expand((*x.shape[:-2], count))], eliminate)
    first_zero = op.min(op.where(op.equal(diagonal_of(packed), 0), iota(count), count), [-1])
    return (
        packed,
        (swaps + 1).astype("int32"),
        op.where(first_zero < count, first_zero + 1, 0).astype("int32"),
    )


def permuted(x: Tensor, pivots: Tensor) -> Tensor:
    """`x` after the swaps of rows that `lu` made."""
    swaps = pivots.astype("int64")[..., None, :] - 1
    return repeat(pivots.shape[-1], [x], lambda k, a: [_swapped(a, k, column(swaps, k))])[0]


@composite(ignores=["unpack_ludata", "unpack_pivots"])
def lu_unpack(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    height, width = matrix_sizes(x)
    count = minimum(height, width)
    lower = op.tril(x[..., :count], -1) + identity((), height, count, x.dtype)
    return (
        transposed(permuted(identity(x.shape[:-2], height, height, x.dtype), y)),
        lower,
        op.triu(x[..., :count, :], 0),
    )


@composite(widen=True)
def triangular_solve(x: Tensor, y: Tensor, upper: bool, transpose: bool, unitriangular: bool) -> Tensor:
    size = same(square_size(x), matrix_sizes(y)[0], "the counts of rows")
    a, upper = transposed(x) if transpose else x, upper != transpose
    rows = iota(size)[:, None]

    def substitute(step: Tensor, b: Tensor) -> list[Tensor]:
        k = size - 1 - step if upper else step
        solved = row(b, k) if unitriangular else row(b, k) / row(column(a, k), k)
        rest = op.where(rows < k if upper else rows > k, b - column(a, k) * solved, b)
        return [op.where(op.equal(rows, k), solved, rest)]

    return repeat(size, [y.expand(broadcast_shapes(x.shape[:-2], y.shape[:-2]) + y.shape[-2:])], substitute)[
        0
    ]


@triangular_solve.gradient
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor, upper: bool, transpose: bool, unitriangular: bool) -> Any:
    if is_complex(x.dtype):
        return NotImplemented
    by_y = op.triangular_solve(x, g, upper, not transpose, unitriangular)
    by_x = -(out @ transposed(by_y) if transpose else by_y @ transposed(out))
    by_x = op.triu(by_x, int(unitriangular)) if upper else op.tril(by_x, -int(unitriangular))
    return [sum_to(by_x, x.shape), sum_to(by_y, y.shape)]


@composite(widen=True)
def cholesky(x: Tensor, upper: bool) -> Tensor:
    """Where a matrix is not positive definite the kernel stops, and the exports give NaN."""
    size = square_size(x)
    rows, columns = iota(size)[:, None], iota(size)

    def eliminate(k: Tensor, a: Tensor) -> list[Tensor]:
        entries = op.where(rows >= k, column(a, k), 0)
        entries /= op.sqrt(op.real(row(entries, k))).astype(a.dtype)
        return [op.where(op.equal(columns, k), entries, a - entries * adjoint(entries))]

    (lower,) = repeat(size, [adjoint(x) if upper else x], eliminate)
    return adjoint(op.tril(lower, 0)) if upper else op.tril(lower, 0)


@cholesky.kernel
def _(x: np.ndarray, upper: bool) -> np.ndarray:
    return np.linalg.cholesky(x, upper=upper)


@cholesky.gradient
def _(g: Tensor, out: Tensor, upper: bool) -> Any:
    """As in Paddle, it is symmetric."""
    if is_complex(g.dtype):
        return NotImplemented
    lower, g = (transposed(out), transposed(g)) if upper else (out, g)
    inner = transposed(lower) @ op.tril(g, 0)
    half = op.triangular_solve(lower, (op.tril(inner, 0) + transposed(op.tril(inner, -1))) * 0.5, False, True)
    return [op.triangular_solve(lower, transposed(half), False, True)]


@composite(widen=True)
def qr(x: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    """Householder's reflections, with LAPACK's signs."""
    require(mode in ("reduced", "complete", "r"), f"there is no mode {mode!r}")
    height, width = matrix_sizes(x)
    rows, count = iota(height)[:, None], minimum(height, width)

    def reflect(k: Tensor, q: Tensor, r: Tensor) -> list[Tensor]:
        head, tail = row(column(r, k), k), op.where(rows > k, column(r, k), 0)
        real, beside = (
            op.real(head),
            op.sum(op.real(tail * op.conj(tail)), [-2], None, True) + op.square(op.imag(head)),
        )
        is_done = op.equal(beside, 0)
        length = op.sqrt(op.where(is_done, 1, beside) + real * real)
        beta = op.where(real < 0, length, -length).astype(x.dtype)
        v = op.where(op.equal(rows, k), 1, tail / (head - beta))
        tau = op.where(is_done, 0, (beta - head) / beta)
        return [q - (q @ v) * tau * adjoint(v), r - v * op.conj(tau) * (adjoint(v) @ r)]

    q, r = repeat(count, [identity(x.shape[:-2], height, height, x.dtype), x], reflect)
    if mode == "complete":
        return q, op.triu(r, 0)
    return q[..., :count] if mode == "reduced" else filled([0], 0, x.dtype), op.triu(r[..., :count, :], 0)


@qr.kernel
def _(x: np.ndarray, mode: Any) -> Any:
    x = x + 0  # a -0.0 would turn its column round
    return (np.empty(0, x.dtype), np.linalg.qr(x, mode)) if mode == "r" else tuple(np.linalg.qr(x, mode))
