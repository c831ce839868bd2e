"""Reductions over axes, and the running sum."""

import operator
from functools import cached_property, reduce
from typing import Any, ClassVar

import numpy as np

from xpir.ops import (
    Factors,
    Graph,
    IntArray,
    Loops,
    Primitive,
    Scalar,
    Shape,
    Tensor,
    axes_of,
    axis_of,
    filled,
    known,
    op,
    primitive,
    put,
    require,
)
from xpir.ops.dtypes import highest, is_float, is_integer, lowest, wide
from xpir.ops.factors import axes
from xpir.ops.graph import is_pointwise_filter
from xpir.ops.kernels.summation import summed
from xpir.ops.tensor import END
from xpir.symbolic import Dim, maximum, minimum


class Reduction(Primitive):
    x: Tensor
    axis: IntArray
    keepdim: bool
    ufunc: ClassVar[Any]
    on_dims: ClassVar[Any]
    onnx_type: ClassVar[str]

    def initial(self) -> Any:
        raise NotImplementedError

    def combine(self, b: Loops, total: Any, item: Any) -> Any:
        return type(self).on_dims(total, item)

    @cached_property
    def reduced(self) -> tuple[int, ...]:
        return axes_of(self.axis, self.x.ndim)

    @property
    def kept_shape(self) -> Shape:
        return tuple(1 if axis in self.reduced else size for axis, size in enumerate(self.x.shape))

    def spread(self, result: Tensor) -> Tensor:
        """A tensor of the result's shape, ready to broadcast against `x`."""
        return result.reshape(self.kept_shape)

    def infer(self) -> Tensor:
        shape = [size for axis, size in enumerate(self.x.shape) if axis not in self.reduced]
        return self.x.like(self.kept_shape if self.keepdim else shape)

    def flops(self) -> Dim:
        return self.x.size

    def kernel(self) -> np.ndarray:
        data = self.x.data
        return self.ufunc.reduce(
            data, self.reduced, data.dtype, keepdims=self.keepdim, initial=self.initial()
        )

    def symbolic(self) -> Any:
        function = np.frompyfunc(type(self).on_dims, 2, 1)
        data = reduce(lambda x, axis: function.reduce(x, axis, keepdims=True), self.reduced, self.x.data)
        return data.reshape(self.out.shape)

    def factors(self) -> Factors:
        labels = [() if axis in self.reduced else (axis,) for axis in range(self.x.ndim)]
        result = labels if self.keepdim else [label for label in labels if label]
        return Factors([axes(self.x.ndim)], [result], linear=[(0,)] * (self.name == "sum"), reduce=self.name)

    def linalg(self, b: Loops) -> Tensor:
        x, kept = self.x, [axis for axis in range(self.x.ndim) if axis not in self.reduced]
        places = np.argsort([*kept, *self.reduced]).tolist()
        total = b.reduce(
            [x.shape[axis] for axis in kept],
            x.dtype,
            [x.shape[axis] for axis in self.reduced],
            self.initial(),
            lambda total, item: self.combine(b, total, item),
            lambda i, r: b.read(x, *[(*i, *r)[place] for place in places]),
        )
        return b.reshape(total, self.out.shape)

    def onnx(self, g: Graph) -> Any:
        if self.name == "sum" and is_pointwise_filter(self.x) and self.reduced[0] < 2:
            flat = self.x.reshape(self.x.shape[:2])
            return op.sum(flat, [axis for axis in self.reduced if axis < 2]).reshape(self.out.shape)
        if self.name in ("sum", "prod") and self._may_exceed_doubles(g):
            return self._by_scans()
        return reduce_node(g, self.onnx_type, self.x, self.reduced, self.keepdim)

    def _may_exceed_doubles(self, g: Graph) -> bool:
        """ONNX Runtime reduces integers in doubles, which round and saturate. Sizes and counts are safe."""
        if not is_integer(self.x.dtype) or self.x.data is not None:
            return False
        return g.narrowed(self.x, "bool") is None

    def _by_scans(self) -> Tensor:
        x = self.x
        for axis in self.reduced:
            if not known(x.shape[axis] > 0):
                x = op.concat([filled(put(x.shape, axis, 1), self.initial(), x.dtype), x], axis)
            x = (op.cumsum(x, axis) if self.name == "sum" else op.cumprod(x, axis)).along(axis, -1, END)
        return x.reshape(self.out.shape)


def reduce_node(g: Graph, op_type: str, x: Any, reduced: tuple[int, ...], keepdim: bool) -> Any:
    if not reduced:
        return x
    if g.opset >= 18 or op_type == "ReduceSum":
        return g.node(op_type, x, g.sizes(reduced), keepdims=keepdim)
    return g.node(op_type, x, axes=reduced, keepdims=keepdim)


@primitive("sum")
class Sum(Reduction):
    dtype: str | None
    ufunc, on_dims, onnx_type = np.add, operator.add, "ReduceSum"

    def initial(self) -> Any:
        return 0

    def decompose(self) -> Tensor | None:
        dtype = self.dtype or ("int64" if self.x.dtype in ("bool", "int32") else self.x.dtype)
        if dtype == self.x.dtype == wide(dtype) != "bool":
            return None
        inner = "int64" if dtype == "bool" else wide(dtype)
        return op.sum(self.x.astype(dtype).astype(inner), self.axis, inner, self.keepdim).astype(dtype)

    def kernel(self) -> np.ndarray:
        return summed(self.x.data, self.reduced).reshape(self.out.shape)

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [self.spread(g).expand(self.x.shape)]


@primitive("prod")
class Product(Reduction):
    reduce_all: bool
    ufunc, on_dims, onnx_type = np.multiply, operator.mul, "ReduceProd"

    def initial(self) -> Any:
        return 1

    def decompose(self) -> Tensor | None:
        if not self.reduce_all and self.x.dtype == wide(self.x.dtype):
            return None
        axis = () if self.reduce_all else self.axis
        return op.prod(self.x.astype(wide(self.x.dtype)), axis, self.keepdim, False).astype(self.x.dtype)

    def gradient(self, g: Tensor) -> list[Tensor]:
        """The product of the others, without dividing by zero."""
        is_zero = op.equal(self.x, 0)
        nonzero, zeros = op.where(is_zero, 1, self.x), is_zero.astype(self.x.dtype)
        others = op.prod(nonzero, self.reduced, True, False) / nonzero
        other_zeros = op.sum(zeros, self.reduced, None, True) - zeros
        return [op.where(other_zeros > 0, 0, self.spread(g) * others)]


class Extreme(Reduction):
    def gradient(self, g: Tensor) -> list[Tensor]:
        """As in Paddle, tied elements share the gradient."""
        is_extreme = op.equal(self.x, self.spread(self.out))
        return [op.where(is_extreme, self.spread(g) / op.sum(is_extreme, self.reduced, g.dtype, True), 0)]

    def onnx(self, g: Graph) -> Any:
        """ONNX Runtime passes over a NaN. The sum of magnitudes is NaN only if an element is."""
        extreme = super().onnx(g)
        if not is_float(self.x.dtype) or not self.reduced:
            return extreme
        total = reduce_node(g, "ReduceL1", self.x, self.reduced, self.keepdim)
        return g.node("Where", g.node("IsNaN", total), total, extreme)


@primitive("max")
class Max(Extreme):
    ufunc, on_dims, onnx_type = np.maximum, maximum, "ReduceMax"

    def initial(self) -> Any:
        return lowest(self.x.dtype)

    def combine(self, b: Loops, total: Any, item: Any) -> Any:
        return b.maximum(total, item)


@primitive("min")
class Min(Extreme):
    ufunc, on_dims, onnx_type = np.minimum, minimum, "ReduceMin"

    def initial(self) -> Any:
        return highest(self.x.dtype)

    def combine(self, b: Loops, total: Any, item: Any) -> Any:
        return b.minimum(total, item)


@primitive("cumsum")
class RunningSum(Primitive):
    x: Tensor
    axis: Scalar
    flatten: bool
    exclusive: bool
    reverse: bool

    def decompose(self) -> Tensor | None:
        x = self.x
        if self.flatten or x.ndim == 0:
            flat = op.cumsum(x.flatten(), 0, False, self.exclusive, self.reverse)
            return flat if self.flatten else flat.reshape(())
        axis = axis_of(self.axis, x.ndim)
        if wide(x.dtype) != x.dtype:
            return op.cumsum(x.astype("float32"), axis, False, self.exclusive, self.reverse).astype(x.dtype)
        if self.reverse:
            return op.flip(op.cumsum(op.flip(x, [axis]), axis, False, self.exclusive), [axis])
        if self.exclusive:
            shifted = op.pad(x, [int(i == 2 * axis) for i in range(2 * x.ndim)], 0)
            return op.cumsum(shifted.along(axis, 0, x.shape[axis]), axis)
        return None

    def infer(self) -> Tensor:
        require(self.x.dtype != "bool", "it does not take bool")
        return self.x.like()

    def kernel(self) -> np.ndarray:
        return np.cumsum(self.x.data, self.axis, self.x.data.dtype)

    symbolic = kernel

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [op.cumsum(g, self.axis, reverse=True)]

    def factors(self) -> Factors:
        labels = [axes(self.x.ndim)]
        return Factors(labels, labels, whole=[self.axis % self.x.ndim], linear=[(0,)])

    def linalg(self, b: Loops) -> Tensor:
        return b.cumulate(self.x, self.axis % self.x.ndim, operator.add)

    def onnx(self, g: Graph) -> Any:
        return g.node("CumSum", self.x, np.array(self.axis, np.int64))
