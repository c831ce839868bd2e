"""Sparse COO and CSR tensors: conversion, elementwise work, rearranging and products. They only run."""

from math import prod
from typing import Any

import numpy as np

from xpir.dialects import catalog
from xpir.errors import UnsupportedError
from xpir.extras import require_extra
from xpir.ops import (
    IntArray,
    Primitive,
    Tensor,
    axis_of,
    op,
    primitive,
    require,
    same,
    same_shape,
    unknown_size,
)
from xpir.ops.dtypes import array_of, is_integer, wide
from xpir.ops.primitives import reshaping
from xpir.ops.sparse import Entries, Sparse
from xpir.ops.tensor import Opaque
from xpir.symbolic import Undecided

_UNARY = "abs asin asinh atan atanh expm1 isnan log1p relu relu6 sin sinh sqrt square tan tanh"
_BINARY = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}


def _both(*patterns: str) -> list[str]:
    """The ops' names, with `*` standing for each layout."""
    return [f"{pattern.replace('*', layout)}_sp" for pattern in patterns for layout in ("coo", "csr")]


class _SparseOp(Primitive):
    """A subclass gives `shaped`, its shape rule, and `compute`, an array or Entries."""

    def shaped(self) -> Any:
        raise NotImplementedError

    def compute(self) -> Any:
        raise NotImplementedError

    @property
    def stem(self) -> str:
        """The dense op's name."""
        return self.name.partition("_coo")[0].partition("_csr")[0]

    def infer(self) -> Any:
        for operand in catalog.signature(f"pd_op.{self.name}").operands:  # pyright: ignore
            given = getattr(self, operand.name)
            if type(given) is Opaque:
                raise Undecided("the shape of this sparse tensor is known only at run time")
            if not operand.mutable:
                layout = given.layout if isinstance(given, Sparse) else "tensor"
                require(
                    layout == operand.container, f"{operand.name} must be a {operand.container}, not {given}"
                )
        out = self.shaped()
        if isinstance(out, Sparse) and out.layout == "csr":
            require(out.ndim in (2, 3), "a CSR tensor is a matrix, or a batch of them")
        return out

    def kernel(self) -> Any:
        out = self.out
        if not isinstance(out, Sparse):
            return self.compute()
        entries = self.compute()
        entries = Entries(entries.indices.astype(out.index_dtype, copy=False), entries.values)
        is_sorted = out.layout == "coo" or (np.diff(entries.offsets(out.shape)) > 0).all()
        out.data = entries if is_sorted else entries.coalesced(out.shape)
        return out


def _require_no_dense_axes(*tensors: Any) -> None:
    if any(isinstance(x, Sparse) and x.rank != x.ndim for x in tensors):
        raise UnsupportedError("this op is not implemented for a sparse tensor that has dense axes")


def _nonzero(array: np.ndarray, rank: int) -> Entries:
    where = np.nonzero((array != 0).any(tuple(range(rank, array.ndim))))
    return Entries(np.array(where, np.int64), array[where])


def _dense(x: Sparse) -> np.ndarray:
    """As in Paddle, the last value of a repeated index wins."""
    values, shape = x.data.values, tuple(map(int, x.shape))
    rows = np.zeros((prod(shape[: x.rank]), *shape[x.rank :]), values.dtype)
    rows[x.data.offsets(shape)] = values
    return rows.reshape(shape)


@primitive("sparse_coo_tensor_sp")
class FromParts(_SparseOp):
    values: Tensor
    indices: Tensor
    shape: tuple[int, ...]

    def shaped(self) -> Sparse:
        require(
            self.indices.ndim == 2 and is_integer(self.indices.dtype), "indices must be a matrix of integers"
        )
        require(self.values.ndim > 0 and min(self.shape, default=-1) >= 0, "it needs values, and every size")
        rank = len(self.shape) - self.values.ndim + 1
        same_shape(self.indices.shape, (rank, self.values.shape[0]), "the sizes of indices and of values")
        same_shape(self.values.shape[1:], self.shape[rank:], "dense sizes")
        return Sparse.make("coo", self.shape, self.values.dtype, rank, self.indices.dtype)

    def compute(self) -> Entries:
        entries = Entries(self.indices.data, self.values.data)
        entries.offsets(self.shape)  # checks the indices
        return entries


@primitive(*_both("dense_to_*"))
class FromDense(_SparseOp):
    x: Tensor
    sparse_dim: int

    def shaped(self) -> Sparse:
        rank = getattr(self, "sparse_dim", self.x.ndim)
        require(0 < rank <= self.x.ndim, f"sparse_dim {rank} does not fit the operand")
        return Sparse.make("csr" if "csr" in self.name else "coo", self.x.shape, self.x.dtype, rank)

    def compute(self) -> Entries:
        return _nonzero(self.x.data, self.out.rank)


@primitive(*_both("*_to_dense"))
class ToDense(_SparseOp):
    x: Sparse

    def shaped(self) -> Tensor:
        return self.x.like()

    def compute(self) -> np.ndarray:
        return _dense(self.x)


@primitive("coo_to_csr_sp", "csr_to_coo_sp", "coalesce_sp", ignores=["sparse_dim"])
class Coalesce(_SparseOp):
    x: Sparse

    def shaped(self) -> Sparse:
        if self.name != "coo_to_csr_sp":
            return self.x.changed(layout="coo")
        _require_no_dense_axes(self.x)
        return self.x.changed(layout="csr")

    def compute(self) -> Entries:
        return self.x.data.coalesced(self.x.shape)


@primitive(*_both("values_*"), "indices_sp")
class Part(_SparseOp):
    x: Sparse

    def shaped(self) -> Tensor:
        x = self.x
        count = unknown_size("entries") if x.data is None else len(x.data.values)
        if self.name == "indices_sp":
            return Tensor((x.rank, count), x.index_dtype)
        return x.like((count, *x.shape[x.rank :]))

    def compute(self) -> np.ndarray:
        return (self.x.data.indices if self.name == "indices_sp" else self.x.data.values).copy()


class _OnValues(_SparseOp):
    """`apply` is a dense op. It changes what is stored, and zeros that are not stored stay zeros."""

    x: Sparse

    def apply(self, values: Tensor) -> Tensor:
        raise NotImplementedError

    def shaped(self) -> Sparse:
        return self.x.changed(
            dtype="bool" if self.stem == "isnan" else getattr(self, "dtype", None) or self.x.dtype
        )

    def compute(self) -> Entries:
        return Entries(
            self.x.data.indices, self.apply(Tensor.of(self.x.data.values)).astype(self.out.dtype).data
        )


@primitive(*_both(*[f"{name}_*" for name in _UNARY.split()]))
class Unary(_OnValues):
    def apply(self, values: Tensor) -> Tensor:
        return getattr(op, self.stem)(values)


@primitive(*_both("scale_*"))
class Scale(_OnValues):
    scale: float
    bias: float
    bias_after_scale: bool

    def apply(self, values: Tensor) -> Tensor:
        return op.scale(values, self.scale, self.bias, self.bias_after_scale)


@primitive(*_both("divide_scalar_*"))
class DivideByScalar(_OnValues):
    scalar: float

    def apply(self, values: Tensor) -> Tensor:
        return values / self.scalar


@primitive(*_both("pow_*"))
class Power(_OnValues):
    factor: float

    def apply(self, values: Tensor) -> Tensor:
        return op.pow(values, self.factor)


@primitive(*_both("leaky_relu_*"))
class LeakyRelu(_OnValues):
    alpha: float

    def apply(self, values: Tensor) -> Tensor:
        return op.leaky_relu(values, self.alpha)


@primitive(*_both("full_like_*"))
class FullLike(_OnValues):
    value: Any
    dtype: str | None

    def apply(self, values: Tensor) -> Tensor:
        return op.full_like(values, self.value, self.out.dtype)


@primitive(*_both("cast_*"))
class Cast(_OnValues):
    index_dtype: str | None
    value_dtype: str | None

    def shaped(self) -> Sparse:
        x = self.x
        return x.changed(dtype=self.value_dtype or x.dtype, index_dtype=self.index_dtype or x.index_dtype)

    def apply(self, values: Tensor) -> Tensor:
        return values


@primitive("add_coo_dense_sp")
class AddBias(_OnValues):
    y: Tensor

    def shaped(self) -> Sparse:
        if self.y.ndim != 1 or self.x.rank == self.x.ndim:
            raise UnsupportedError("only a vector can be added to a sparse tensor, along a dense last axis")
        same(self.x.shape[-1], self.y.shape[0])
        return self.x.changed()

    def apply(self, values: Tensor) -> Tensor:
        return values + self.y


@primitive(*_both(*[f"{name}_*_*" for name in _BINARY]))
class Binary(_SparseOp):
    """The result stores every place that either operand does; a quotient stores them all, as 0/0 is NaN."""

    x: Sparse
    y: Sparse

    def shaped(self) -> Sparse:
        require((self.x.dtype, self.x.rank) == (self.y.dtype, self.y.rank), "dtypes or sparse axes differ")
        return self.x.changed(shape=same_shape(self.x.shape, self.y.shape))

    def compute(self) -> Entries:
        shape, rank = self.out.shape, self.x.rank
        sides = [each.data.coalesced(shape) for each in (self.x, self.y)]
        places = [side.offsets(shape) for side in sides]
        union = np.arange(prod(shape[:rank])) if self.stem == "divide" else np.union1d(*places)
        spread = np.zeros((2, len(union), *shape[rank:]), sides[0].values.dtype)
        for values, side, place in zip(spread, sides, places, strict=True):
            values[np.searchsorted(union, place)] = side.values
        return sides[0].at(union, shape[:rank], array_of(_BINARY[self.stem](*spread), self.x.dtype))


@primitive(*_both("mask_as_*"))
class MaskAs(_SparseOp):
    x: Tensor
    mask: Sparse

    def shaped(self) -> Sparse:
        return self.mask.changed(shape=same_shape(self.x.shape, self.mask.shape), dtype=self.x.dtype)

    def compute(self) -> Entries:
        return Entries(self.mask.data.indices, self.x.data[tuple(self.mask.data.indices)])


@primitive(*_both("softmax_*"))
class Softmax(_SparseOp):
    """Places that are not stored count as minus infinity."""

    x: Sparse
    axis: int

    def shaped(self) -> Sparse:
        _require_no_dense_axes(self.x)
        axis_of(self.axis, self.x.ndim)
        return self.x.changed()

    def compute(self) -> Entries:
        indices, values = self.x.data
        lines = indices.copy()
        lines[self.axis] = 0
        _, line = np.unique(Entries(lines, values).offsets(self.x.shape), return_inverse=True)
        highest = np.full(len(values), -np.inf)
        np.maximum.at(highest, line, values)
        weights = np.exp(values - highest[line])
        return Entries(indices, (weights / np.bincount(line, weights)[line]).astype(values.dtype))


@primitive(*_both("transpose_*"))
class Transpose(_SparseOp):
    x: Sparse
    perm: tuple[int, ...]

    def shaped(self) -> Sparse:
        _require_no_dense_axes(self.x)
        order = [axis_of(axis, self.x.ndim) for axis in self.perm]
        require(sorted(order) == list(range(self.x.ndim)), f"{list(self.perm)} is no order of the axes")
        return self.x.changed(shape=[self.x.shape[axis] for axis in order])

    def compute(self) -> Entries:
        return Entries(self.x.data.indices[list(self.perm)], self.x.data.values)


@primitive(*_both("reshape_*"))
class Reshape(_SparseOp):
    x: Sparse
    shape: IntArray

    def shaped(self) -> Sparse:
        _require_no_dense_axes(self.x)
        shape = reshaping.Reshape("reshape", {"x": self.x.like(), "shape": self.shape}).out.shape
        return self.x.changed(shape=shape, rank=len(shape))

    def compute(self) -> Entries:
        return self.x.data.at(self.x.data.offsets(self.x.shape), self.out.shape, self.x.data.values)


def _matrix(x: Any) -> Any:
    """For a product: a batch of sparse matrices lies along one diagonal, and dense ones are stacked."""
    *batch, rows, columns = x.shape
    if not isinstance(x, Sparse):
        return x.data.reshape(prod(batch) * rows, columns).astype(wide(x.dtype), copy=False)
    block, row, column = np.unravel_index(x.data.offsets(x.shape), (prod(batch), rows, columns))
    parts = x.data.values.astype(wide(x.dtype)), (block * rows + row, block * columns + column)
    return require_extra("scipy.sparse", "sparse").csr_array(
        parts, (prod(batch) * rows, prod(batch) * columns)
    )


def _product_shape(x: Tensor, y: Tensor) -> tuple[Any, ...]:
    _require_no_dense_axes(x, y)
    require(x.ndim == y.ndim >= 2 and x.dtype == y.dtype, "it takes matrices of one rank and one dtype")
    same(x.shape[-1], y.shape[-2], "the inner sizes")
    return *same_shape(x.shape[:-2], y.shape[:-2], "batch sizes"), x.shape[-2], y.shape[-1]


@primitive(*_both("matmul_*_dense", "matmul_*_*", "addmm_*_dense", "addmm_*_*"))
class Product(_SparseOp):
    x: Sparse
    y: Tensor
    input: Tensor
    alpha: float
    beta: float

    def shaped(self) -> Tensor:
        shape = _product_shape(self.x, self.y)
        if self.stem == "addmm":
            _require_no_dense_axes(self.input)
            shape = same_shape(shape, self.input.shape)
        return self.x.changed(shape=shape) if isinstance(self.y, Sparse) else self.y.like(shape)

    def compute(self) -> Any:
        result, shape = _matrix(self.x) @ _matrix(self.y), self.out.shape
        if self.stem == "addmm":
            result = result * self.alpha + _matrix(self.input) * self.beta
        if not isinstance(self.y, Sparse):
            return array_of(result, self.x.dtype).reshape(shape)
        result = result.tocoo()
        offsets = result.row.astype(np.int64) * shape[-1] + result.col % max(shape[-1], 1)
        return self.x.data.at(offsets, shape, array_of(result.data, self.x.dtype)).coalesced(shape)


@primitive(*_both("mv_*"))
class MatrixVector(_SparseOp):
    x: Sparse
    vec: Tensor

    def shaped(self) -> Tensor:
        return self.vec.like(_product_shape(self.x, self.vec.like((*self.vec.shape, 1)))[:-1])

    def compute(self) -> np.ndarray:
        return array_of(_matrix(self.x) @ self.vec.data.astype(wide(self.x.dtype)), self.x.dtype)


@primitive("masked_matmul_sp")
class MaskedProduct(_SparseOp):
    x: Tensor
    y: Tensor
    mask: Sparse

    def shaped(self) -> Sparse:
        return self.mask.changed(
            shape=same_shape(_product_shape(self.x, self.y), self.mask.shape), dtype=self.x.dtype
        )

    def compute(self) -> Entries:
        *batch, row, column = indices = self.mask.data.indices
        rows, columns = self.x.data[(*batch, row)], self.y.data.swapaxes(-1, -2)[(*batch, column)]
        return Entries(indices, (rows * columns).sum(-1, rows.dtype))
