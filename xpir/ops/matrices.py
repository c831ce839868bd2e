"""What the linear algebra ops share. The last two axes of a tensor hold its matrices."""

from collections.abc import Sequence

from xpir.ops import Tensor, iota, op, require, same
from xpir.ops.dtypes import is_inexact
from xpir.symbolic import Dim


def matrix_sizes(x: Tensor) -> tuple[Dim, Dim]:
    require(x.ndim >= 2, f"it takes matrices, not {x}")
    require(is_inexact(x.dtype), f"it takes floats, not {x.dtype}")
    return x.shape[-2], x.shape[-1]


def square_size(x: Tensor) -> Dim:
    return same(*matrix_sizes(x), "the counts of rows and columns")


def transposed(x: Tensor) -> Tensor:
    return x.moveaxis(-1, -2)


def adjoint(x: Tensor) -> Tensor:
    return op.conj(transposed(x))


def identity(batch: Sequence[Dim], rows: Dim, columns: Dim, dtype: str) -> Tensor:
    return op.equal(iota(rows)[:, None], iota(columns)).astype(dtype).expand((*batch, rows, columns))


def diagonal_of(x: Tensor) -> Tensor:
    return op.diagonal(x, 0, x.ndim - 2, x.ndim - 1)


def row(x: Tensor, k: Tensor) -> Tensor:
    return op.index_select(x, k, x.ndim - 2)


def column(x: Tensor, k: Tensor) -> Tensor:
    return op.index_select(x, k, x.ndim - 1)
