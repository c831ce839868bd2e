"""Solutions, inverses and determinants. On a singular matrix, kernels stop and exports give inf or NaN."""

from typing import Any

import numpy as np

from xpir.ops import (
    Scalar,
    Tensor,
    broadcast_shapes,
    composite,
    filled,
    iota,
    known_same,
    op,
    require,
    same,
    scalar,
    sum_to,
)
from xpir.ops.composites.factorizations import permuted
from xpir.ops.dtypes import is_complex
from xpir.ops.matrices import adjoint, diagonal_of, identity, matrix_sizes, square_size, transposed
from xpir.symbolic import either, maximum


@composite(widen=True)
def lu_solve(b: Tensor, lu: Tensor, pivots: Tensor, trans: str) -> Tensor:
    require(trans in ("N", "T", "C"), f"trans must be N, T or C, not {trans!r}")
    size = same(square_size(lu), matrix_sizes(b)[0], "the counts of rows")
    if trans == "N":
        b = permuted(b.expand(broadcast_shapes(lu.shape[:-2], b.shape[:-2]) + b.shape[-2:]), pivots)
        return op.triangular_solve(lu, op.triangular_solve(lu, b, False, False, True), True)
    lu = op.conj(lu) if trans == "C" else lu
    solved = op.triangular_solve(lu, op.triangular_solve(lu, b, True, True), False, True, True)
    return transposed(permuted(identity(lu.shape[:-2], size, size, lu.dtype), pivots)) @ solved


@composite(widen=True)
def cholesky_solve(x: Tensor, y: Tensor, upper: bool) -> Tensor:
    lower = adjoint(y) if upper else y
    return op.triangular_solve(adjoint(lower), op.triangular_solve(lower, x, False), True)


def _holds_vectors(x: Any, y: Any) -> bool:
    return y.ndim == 1 or (y.ndim == x.ndim - 1 and known_same(y.shape, x.shape[:-1]))


@composite(widen=True)
def solve(x: Tensor, y: Tensor) -> Tensor:
    """As in Paddle, `y` is a batch of vectors if it has the shape of one column of `x`."""
    if _holds_vectors(x, y):
        return _solved(x, y[..., None])[..., 0]
    if y.ndim == x.ndim - 1:
        differ = [side for a, b in zip(y.shape, x.shape, strict=False) for side in (a < b, a > b)]
        require(either(*differ), "whether the right side holds vectors depends on the inputs' sizes")
    return _solved(x, y)


def _solved(x: Tensor, y: Tensor) -> Tensor:
    square_size(x)
    packed, pivots, _ = op.lu(x)
    return op.lu_solve(y, packed, pivots, "N")


@solve.kernel
def _(x: np.ndarray, y: np.ndarray) -> Any:
    return NotImplemented if y.ndim == 1 or y.shape == x.shape[:-1] else np.linalg.solve(x, y)


@solve.gradient
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Any:
    if _holds_vectors(x, y):
        return NotImplemented
    by_y = op.solve(adjoint(x).expand(g.shape[:-2] + x.shape[-2:]), g)
    return [sum_to(-(by_y @ adjoint(out)), x.shape), sum_to(by_y, y.shape)]


@composite(widen=True)
def inverse(x: Tensor) -> Tensor:
    size = square_size(x)
    return op.solve(x, identity(x.shape[:-2], size, size, x.dtype))


@inverse.kernel
def _(x: np.ndarray) -> np.ndarray:
    return np.linalg.inv(x)


@inverse.gradient
def _(g: Tensor, out: Tensor) -> list[Tensor]:
    return [-(adjoint(out) @ g @ adjoint(out))]


def _determinant_factors(x: Tensor) -> Tensor:
    size = square_size(x)
    packed, pivots, _ = op.lu(x)
    factors = diagonal_of(packed)
    return op.where(op.equal(pivots.astype("int64"), iota(size) + 1), factors, -factors)


@composite(widen=True)
def det(x: Tensor) -> Tensor:
    return op.prod(_determinant_factors(x), [-1], False, False)


@det.kernel
def _(x: np.ndarray) -> np.ndarray:
    return np.linalg.det(x)


@det.gradient
def _(g: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
    """As in Paddle, it is 0 at a singular matrix."""
    scale, size = op.conj(out)[..., None, None], x.shape[-1]
    regular = op.where(op.equal(scale, 0), identity((), size, size, x.dtype), x)
    return [g[..., None, None] * scale * adjoint(op.inverse(regular))]


@composite(widen=True)
def slogdet_v2(x: Tensor) -> tuple[Tensor, Tensor]:
    factors = _determinant_factors(x)
    sizes = abs(factors)
    signs = (
        factors / op.where(sizes > 0, sizes, 1).astype(x.dtype) if is_complex(x.dtype) else op.sign(factors)
    )
    return op.prod(signs, [-1], False, False), op.sum(op.log(sizes), [-1])


@slogdet_v2.kernel
def _(x: np.ndarray) -> Any:
    return tuple(np.linalg.slogdet(x))


@slogdet_v2.gradient
def _(g: Any, x: Tensor) -> Any:
    if is_complex(x.dtype):
        return NotImplemented
    return [None if g[1] is None else g[1][..., None, None] * transposed(op.inverse(x))]


@composite(widen=True)
def slogdet(x: Tensor) -> Tensor:
    sign, logarithm = op.slogdet_v2(x)
    return op.stack([sign, logarithm.astype(sign.dtype)], 0)


@composite(widen=True)
def matrix_power(x: Tensor, n: int) -> Tensor:
    size = square_size(x)
    if n <= 1:
        return (
            op.matrix_power(op.inverse(x), -n)
            if n < 0
            else x
            if n
            else identity(x.shape[:-2], size, size, x.dtype)
        )
    even = op.matrix_power(x @ x, n // 2)
    return even @ x if n % 2 else even


def _usual_rtol(x: Tensor) -> Tensor:
    precision = np.finfo(x.dtype)
    return scalar(maximum(*matrix_sizes(x)), precision.dtype.name) * float(precision.eps)


def _rank(x: Tensor, hermitian: bool, atol: Scalar, rtol: Scalar) -> Tensor:
    """How many singular values pass both tolerances."""
    values = abs(op.eigvalsh(x, "L", True)[0]) if hermitian else op.svdvals(x)
    atol, rtol = (tol.astype(values.dtype) if isinstance(tol, Tensor) else tol for tol in (atol, rtol))
    return op.sum(values > op.maximum(op.max(values, [-1]) * rtol, atol)[..., None], [-1], "int64")


@composite(widen=True)
def matrix_rank(x: Tensor, tol: float, use_default_tol: bool, hermitian: bool) -> Tensor:
    return _rank(x, hermitian, *((0, _usual_rtol(x)) if use_default_tol else (tol, 0)))


@composite(widen=True)
def matrix_rank_tol(x: Tensor, atol_tensor: Tensor, use_default_tol: bool, hermitian: bool) -> Tensor:
    return _rank(x, hermitian, atol_tensor, _usual_rtol(x) if use_default_tol else 0)


@composite(widen=True)
def matrix_rank_atol_rtol(x: Tensor, atol: Tensor, rtol: Tensor | None, hermitian: bool) -> Tensor:
    if rtol is None:  # the usual one holds only where atol is 0
        rtol = op.where(atol > 0, 0, _usual_rtol(x))
    return _rank(x, hermitian, atol, rtol)


@composite(widen=True)
def lstsq(x: Tensor, y: Tensor, rcond: Scalar, driver: str) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The shortest best solution, the residuals if there are spare rows, the rank and the singular values."""
    require(driver in ("gels", "gelsy", "gelsd", "gelss"), f"there is no driver {driver!r}")
    height, width = matrix_sizes(x)
    same(height, matrix_sizes(y)[0], "the counts of rows")
    u, s, vh = op.svd(x)
    cutoff = scalar(0 if driver == "gels" else rcond, s.dtype)
    counts = s > s[..., :1] * op.where(cutoff < 0, float(np.finfo(s.dtype).eps), cutoff)
    weights = op.where(counts, 1 / op.where(counts, s, 1), 0).astype(x.dtype)
    solution = adjoint(vh) @ (weights[..., None] * (adjoint(u) @ y))
    has_residuals = driver != "gelsy" and bool(height > width)
    residuals = op.sum(op.square(abs(x @ solution - y)), [-2]) if has_residuals else filled([0], 0, s.dtype)
    return solution, residuals, op.sum(counts, [-1], "int32"), s
