"""The handle of a sparse tensor. COO and CSR both hold coordinates; CSR's are always in row order."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

import numpy as np

from xpir.dialects.attributes import from_python
from xpir.dialects.types import SparseCooType, SparseCsrType, dtype_of, shape_of, shared, tensor_type
from xpir.errors import InputError
from xpir.ops.tensor import Opaque, Shape


class Entries(NamedTuple):
    """What a sparse tensor stores. Its axes after the first `len(indices)` are dense."""

    indices: np.ndarray
    values: np.ndarray

    def offsets(self, shape: Any) -> np.ndarray:
        """Each entry's place among the sparse axes, in row order."""
        sizes = shape[: len(self.indices)]
        if self.indices.size and ((self.indices < 0).any() or (self.indices.max(1) >= sizes).any()):
            raise InputError(f"an index is outside a sparse tensor of shape {list(shape)}")
        strides = [prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
        if prod(sizes) >= 2**63:
            raise InputError(f"a sparse tensor of shape {list(shape)} has too many places to number")
        return np.array(strides, np.int64) @ self.indices.astype(np.int64)

    def at(self, offsets: np.ndarray, sizes: Any, values: np.ndarray) -> Entries:
        """Other entries, with the same dtype of indices."""
        return Entries(np.array(np.unravel_index(offsets, sizes), self.indices.dtype), values)

    def coalesced(self, shape: Any) -> Entries:
        """In row order, with the values of a repeated index added."""
        offsets, slots = np.unique(self.offsets(shape), return_inverse=True)
        values = np.zeros((len(offsets), *self.values.shape[1:]), self.values.dtype)
        np.add.at(values, slots, self.values)
        return self.at(offsets, shape[: len(self.indices)], values)


class Sparse(Opaque):
    """`shape` and `dtype` are those of the dense tensor that it stands for, and `data` is its Entries."""

    __slots__ = ()

    @staticmethod
    def make(layout: str, shape: Shape, dtype: str, rank: int, index_dtype: str = "int64") -> Sparse:
        """`layout` is "coo" or "csr", and `rank` counts the sparse axes."""
        sizes = [size if isinstance(size, int) else -1 for size in shape]
        whole, values = tensor_type(sizes, dtype), tensor_type((-1, *sizes[rank:]), dtype)
        if layout == "csr":
            vector = tensor_type((-1,), index_dtype)
            type = SparseCsrType(whole, vector, vector, values)
        else:
            counts = from_python((-1, *sizes[rank:]), "IntArray")
            type = SparseCooType.new([whole, counts, tensor_type((rank, -1), index_dtype), values])
        made = Sparse(shared(type))
        made.shape, made.dtype = tuple(shape), dtype
        return made

    def copy(self) -> Sparse:
        copy = Sparse(self.type, None, self.data)
        copy.shape, copy.dtype = self.shape, self.dtype
        return copy

    def changed(self, **changes: Any) -> Sparse:
        """For shape rules: a result that differs in some arguments of `make`."""
        own = {name: getattr(self, name) for name in ("layout", "shape", "dtype", "rank", "index_dtype")}
        return Sparse.make(**own | changes)

    @property
    def layout(self) -> str:
        return "csr" if isinstance(self.type, SparseCsrType) else "coo"

    @property
    def rank(self) -> int:
        return shape_of(self.type.indices)[0] if isinstance(self.type, SparseCooType) else self.ndim

    @property
    def index_dtype(self) -> str:
        type: Any = self.type
        return dtype_of(type.cols if self.layout == "csr" else type.indices)

    def __repr__(self) -> str:
        return f"{self.layout} {self.dtype}[{', '.join(map(str, self.shape))}]"
