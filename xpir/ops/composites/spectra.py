"""Eigenvalues and singular values. The kernels are LAPACK's, and the definitions Jacobi's rotations.

A vector's sign is arbitrary, so the two may differ in it.
"""

from typing import Any

import numpy as np

from xpir.errors import UnsupportedError
from xpir.ops import (
    Factors,
    Primitive,
    Tensor,
    composite,
    filled,
    iota,
    op,
    primitive,
    repeat,
    require,
    scalar,
    while_loop,
)
from xpir.ops.dtypes import HALVES, is_complex, promote
from xpir.ops.factors import axes
from xpir.ops.matrices import adjoint, diagonal_of, identity, matrix_sizes, square_size, transposed
from xpir.symbolic import maximum, minimum

_MOST_SWEEPS = 40  # they converge quadratically, in about ten


def _double(x: Tensor) -> Tensor:
    return x.astype("complex128" if is_complex(x.dtype) else "float64")


def _energy(x: Tensor) -> Tensor:
    return op.sum(op.square(abs(x)), [-2, -1])


def _diagonalized(a: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues of Hermitian matrices, rising, and their vectors. A round turns many planes."""
    size = a.shape[-1]
    index = iota(size)
    is_diagonal = op.equal(index[:, None], index)

    def rotate(k: Tensor, a: Tensor, vectors: Tensor) -> list[Tensor]:
        partner = (k - index) % maximum(size, 1)
        own = op.real(diagonal_of(a))
        link = op.where(op.equal(partner, index), 0, diagonal_of(op.index_select(a, partner, a.ndim - 2)))
        link = (link + op.conj(op.index_select(link, partner, a.ndim - 2))) / 2
        gap = (own - op.index_select(own, partner, a.ndim - 2)) / 2
        reach = abs(gap) + op.sqrt(gap * gap + op.square(abs(link)))
        reach = op.where(reach > 0, reach, 1)
        tangent = link / op.where((gap > 0) | (op.equal(gap, 0) & (index < partner)), reach, -reach).astype(
            a.dtype
        )
        cosine = op.rsqrt(op.square(abs(tangent)) + 1).astype(a.dtype)

        def turned(x: Tensor) -> Tensor:
            return (x + op.index_select(x, partner, x.ndim - 1) * tangent[..., None, :]) * cosine[
                ..., None, :
            ]

        return [turned(adjoint(turned(a))), turned(vectors)]

    def sweep(count: Tensor, a: Tensor, vectors: Tensor) -> list[Tensor]:
        a, vectors = repeat(size, [a, vectors], rotate)
        is_unsettled = op.any(_energy(op.where(is_diagonal, 0, a)) > _energy(a) * 1e-32)
        return [is_unsettled & (count < _MOST_SWEEPS), count + 1, a, vectors]

    start = [scalar(0, "int64"), a, identity(a.shape[:-2], size, size, a.dtype)]
    _, a, vectors = while_loop(scalar(True, "bool"), start, sweep)
    values, order = op.argsort(op.real(diagonal_of(a)), -1)
    return values, op.take_along_axis(vectors, order[..., None, :].expand(a.shape), -1)


@composite(widen=True)
def eigh(x: Tensor, UPLO: str) -> tuple[Tensor, Tensor]:
    require(UPLO in ("L", "U"), f"UPLO must be L or U, not {UPLO!r}")
    size = square_size(x)
    a = _double(x if UPLO == "L" else adjoint(x))
    values, vectors = _diagonalized(op.where(iota(size)[:, None] >= iota(size), a, adjoint(a)))
    return values.astype(op.real(x).dtype), vectors.astype(x.dtype)


@eigh.kernel
def _(x: np.ndarray, UPLO: Any) -> Any:
    return tuple(np.linalg.eigh(x, UPLO))


def _reciprocal_gaps(values: Tensor) -> Tensor:
    """1 / (values[j] - values[i]), and 0 on the diagonal."""
    index = iota(values.shape[-1])
    gaps = values[..., None, :] - values[..., None]
    is_diagonal = op.equal(index[:, None], index)
    return op.where(is_diagonal, 0, 1 / op.where(is_diagonal, 1, gaps))


def _real_only(x: Tensor, name: str) -> None:
    if is_complex(x.dtype):
        raise UnsupportedError(f"pd_op.{name} has no gradient for {x.dtype}")


@eigh.gradient
def _(g: Any, out: Any) -> list[Tensor]:
    """That of a symmetric matrix, whichever triangle was read."""
    values, vectors = out
    _real_only(vectors, "eigh")
    inner = filled(vectors.shape, 0, vectors.dtype) if g[0] is None else op.diag_embed(g[0])
    if g[1] is not None:
        turn = transposed(vectors) @ g[1]
        inner += (turn - transposed(turn)) * 0.5 * _reciprocal_gaps(values)
    return [vectors @ inner @ transposed(vectors)]


@composite()
def eigvalsh(x: Tensor, uplo: str, is_test: bool) -> tuple[Tensor, Tensor | None]:
    values, vectors = op.eigh(x, uplo)
    return values, None if is_test else vectors


def _singular(x: Tensor) -> tuple[Tensor, Tensor]:
    """[[0, x], [x*, 0]] has these values as eigenvalues. Each vector is a left one above a right one."""
    height, width = matrix_sizes(x)
    a, batch, count = _double(x), x.shape[:-2], minimum(height, width)
    top = op.concat([filled((*batch, height, height), 0, a.dtype), a], -1)
    bottom = op.concat([adjoint(a), filled((*batch, width, width), 0, a.dtype)], -1)
    values, vectors = (
        op.flip(part, [-1])[..., :count] for part in _diagonalized(op.concat([top, bottom], -2))
    )
    return abs(values).astype(op.real(x).dtype), vectors


@composite(widen=True)
def svd(x: Tensor, full_matrices: bool) -> tuple[Tensor, Tensor, Tensor]:
    values, vectors = _singular(x)
    height, count = x.shape[-2], values.shape[-1]

    def basis(part: Tensor) -> Tensor:
        """Orthonormal, also where a singular value is 0."""
        q, r = op.qr(part, "complete")
        signs = op.where(op.real(diagonal_of(r)) < 0, -1, scalar(1, q.dtype))
        leading = q[..., :count] * signs[..., None, :]
        return (op.concat([leading, q[..., count:]], -1) if full_matrices else leading).astype(x.dtype)

    u, v = basis(vectors[..., :height, :]), basis(vectors[..., height:, :])
    return u, values, adjoint(v)


@svd.kernel
def _(x: np.ndarray, full_matrices: bool) -> Any:
    return tuple(np.linalg.svd(x, full_matrices))


@svd.gradient
def _(g: Any, out: Any, x: Tensor) -> list[Tensor]:
    """The vectors that only complete a basis are arbitrary, and take no part."""
    _real_only(x, "svd")
    s, count = out[1], out[1].shape[-1]
    u, v, gaps = out[0][..., :count], transposed(out[2])[..., :count], _reciprocal_gaps(s * s)

    def through(g: Tensor, own: Tensor, other: Tensor) -> Tensor:
        turn = transposed(own) @ g
        inside = own @ ((turn - transposed(turn)) * gaps * s[..., None, :])
        return (inside + (g - own @ turn) / s[..., None, :]) @ transposed(other)

    parts = [] if g[1] is None else [(u * g[1][..., None, :]) @ transposed(v)]
    if g[0] is not None:
        parts.append(through(g[0][..., :count], u, v))
    if g[2] is not None:
        parts.append(transposed(through(transposed(g[2])[..., :count], v, u)))
    return [op.add_n(parts)]


@composite(widen=True)
def svdvals(x: Tensor) -> Tensor:
    return _singular(x)[0]


@svdvals.gradient
def _(g: Tensor, x: Tensor) -> list[Tensor]:
    u, _, vh = op.svd(x)
    return [(u * g[..., None, :]) @ vh]


@svdvals.kernel
def _(x: np.ndarray) -> np.ndarray:
    return np.linalg.svd(x, compute_uv=False)


@composite()
def eigvals(x: Tensor) -> Tensor:
    return op.eig(transposed(x))[0]  # which gives them in Paddle's order


@primitive("eig")
class Eig(Primitive):
    x: Tensor

    def decompose(self) -> Any:
        return op.eig(self.x.astype("float32")) if self.x.dtype in HALVES else None

    def infer(self) -> tuple[Tensor, Tensor]:
        square_size(self.x)
        vectors = self.x.like(dtype=promote(self.x.dtype, "complex64"))
        return vectors.like(self.x.shape[:-1]), vectors

    def kernel(self) -> tuple[np.ndarray, ...]:
        return tuple(part.astype(self.out[0].dtype) for part in np.linalg.eig(self.x.data))

    def factors(self) -> Factors:
        batch = axes(self.x.ndim - 2)
        return Factors([[*batch, (), ()]], [[*batch, ()], [*batch, (), ()]])
