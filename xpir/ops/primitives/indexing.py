"""Reading and adding at indices that are themselves tensors."""

from typing import Any

import numpy as np

from xpir.ops import (
    Factors,
    Graph,
    Loops,
    Primitive,
    Tensor,
    axis_of,
    filled,
    op,
    primitive,
    put,
    require,
    same_shape,
    unknown_size,
)
from xpir.ops.dtypes import HALVES, is_integer
from xpir.ops.factors import axes


class AlongAxis(Primitive):
    """`index` is a vector of positions on one axis of `x`. A negative one counts from the end."""

    x: Tensor
    index: Tensor
    axis: int

    @property
    def along(self) -> int:
        return axis_of(self.axis, self.x.ndim)

    @property
    def selected(self) -> Tensor:
        require(
            is_integer(self.index.dtype) and self.index.ndim == 1, "the index must be a vector of integers"
        )
        require(self.x.ndim > 0, "a tensor of rank 0 cannot be indexed")
        return self.x.like(put(self.x.shape, self.along, self.index.shape[0]))

    def position(self, b: Loops, i: Any) -> Any:
        index = b.cast(b.read(self.index, i), "int64")
        return b.select(index < 0, index + self.x.shape[self.along], index)


@primitive("index_select")
class IndexSelect(AlongAxis):
    def infer(self) -> Tensor:
        return self.selected

    def kernel(self) -> np.ndarray:
        return np.take(self.x.data, self.index.data, self.axis)

    def symbolic(self) -> Any:
        return self.kernel() if self.index.is_constant else NotImplemented

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [op.index_add(filled(self.x.shape, 0, g.dtype), self.index, g, self.along)]

    def factors(self) -> Factors:
        labels, axis = axes(self.x.ndim), self.along
        return Factors([labels, [("index",)]], [put(labels, axis, ("index",))], linear=[(0,)], indexed=axis)

    def linalg(self, b: Loops) -> Tensor:
        x, axis = self.x, self.along
        return b.compute(
            self.out.shape, x.dtype, lambda *i: b.read(x, *put(i, axis, self.position(b, i[axis])))
        )

    def onnx(self, g: Graph) -> Any:
        return g.node("Gather", self.x, self.index, axis=self.along)


@primitive("index_add")
class IndexAdd(AlongAxis):
    add_value: Tensor

    def decompose(self) -> Tensor | None:
        if self.x.dtype not in HALVES:
            return super().decompose()
        x, values = self.x.astype("float32"), self.add_value.astype("float32")
        return op.index_add(x, self.index, values, self.axis).astype(self.x.dtype)

    def infer(self) -> Tensor:
        same_shape(self.selected.shape, self.add_value.shape)
        return self.x.like()

    def kernel(self) -> np.ndarray:
        result = self.x.data.copy()
        places: Any = (*[slice(None)] * self.along, self.index.data)  # NumPy's stubs omit slices
        np.add.at(result, places, self.add_value.data)
        return result

    def gradient(self, g: Tensor) -> list[Tensor | None]:
        return [g, None, op.index_select(g, self.index, self.along)]

    def factors(self) -> Factors:
        labels, axis = axes(self.x.ndim), self.along
        operands = [labels, [("index",)], put(labels, axis, ("index",))]
        return Factors(operands, [labels], linear=[(0, 2)], indexed=axis)

    def linalg(self, b: Loops) -> Tensor:
        return b.scatter(self.x, self.index, self.add_value, self.along, lambda old, value: old + value)

    def onnx(self, g: Graph) -> Any:
        if g.opset < 16:
            return NotImplemented
        index = self.index.on_axis(self.along, self.x.ndim)
        index = index.expand(self.add_value.shape)
        return g.node("ScatterElements", self.x, index, self.add_value, axis=self.along, reduction="add")


@primitive("nonzero")
class NonZero(Primitive):
    condition: Tensor

    def infer(self) -> Tensor:
        return Tensor([unknown_size("nonzero"), self.condition.ndim], "int64")

    def kernel(self) -> np.ndarray:
        return np.argwhere(self.condition.data).astype(np.int64, copy=False)

    def linalg(self, b: Loops) -> Tensor:
        """The k-th hit is where the running count of hits first passes k."""
        x, size = self.condition, self.condition.size
        counts = op.cumsum(x.astype("bool").astype("int64").reshape([size]), 0)
        b.define(self.out.shape[0], b.read(counts, size - 1, outside=0))

        def coordinate(k: Any, axis: Any) -> Any:
            flat, result = b.search(size, lambda i: b.read(counts, i) <= k), b.scalar(0, "int64")
            for each in reversed(range(x.ndim)):
                flat, result = flat // x.shape[each], b.select(axis == each, flat % x.shape[each], result)
            return result

        return b.compute(self.out.shape, "int64", coordinate)

    def onnx(self, g: Graph) -> Any:
        return g.node("Transpose", g.node("NonZero", self.condition), perm=[1, 0])
