"""Constants, ranges and shapes."""

import math
from typing import Any

import numpy as np

from xpir.ops import (
    Factors,
    Graph,
    IntArray,
    Loops,
    Primitive,
    Scalar,
    Tensor,
    composite,
    filled,
    op,
    primitive,
    require,
    scalar,
)
from xpir.ops.dtypes import array_of, is_integer, wide
from xpir.ops.factors import axes, result_as_shape
from xpir.ops.tensor import dims_array
from xpir.symbolic import Expr, ceil_div, maximum, product


@primitive("full")
class Full(Primitive):
    shape: tuple[int, ...]
    value: Scalar
    dtype: str

    def infer(self) -> Tensor:
        require(all(size >= 0 for size in self.shape), f"a size in {list(self.shape)} is negative")
        return Tensor(self.shape, self.dtype)

    def kernel(self) -> np.ndarray:
        return np.full(self.shape, array_of(self.value, self.dtype))

    def factors(self) -> Factors:
        return Factors([], [axes(len(self.shape))], resize=result_as_shape)

    def linalg(self, b: Loops) -> Tensor:
        return b.full(self.shape, array_of(self.value, self.dtype).item(), self.dtype)

    def onnx(self, g: Graph) -> Any:
        return g.node("Expand", array_of(self.value, self.dtype), g.sizes(self.shape))


@primitive("assign_value")
class Literal(Primitive):
    shape: tuple[int, ...]
    values: tuple[Any, ...]
    dtype: str

    def infer(self) -> Tensor:
        require(len(self.values) == product(self.shape), f"{len(self.values)} values do not fill the shape")
        return Tensor(self.shape, self.dtype)

    def kernel(self) -> np.ndarray:
        return array_of(self.values, self.dtype).reshape(self.shape)

    def linalg(self, b: Loops) -> Tensor:
        return b.constant(self.kernel())

    def onnx(self, g: Graph) -> Any:
        return g.node("Identity", self.kernel())


@primitive("full_int_array")
class IntLiteral(Literal):
    value: tuple[int, ...]

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        super().__init__(name, arguments)
        self.values, self.shape = self.value, (len(self.value),)


@composite("assign_value_", ignores=["output"])
def assign_value_in_place(shape: tuple[int, ...], dtype: str, values: tuple[Any, ...]) -> Tensor:
    return op.assign_value(shape, dtype, values)


@composite()
def full_with_tensor(value: Tensor, shape: IntArray, dtype: str) -> Tensor:
    return filled(shape, value, dtype)


@composite()
def full_like(x: Tensor, value: Scalar, dtype: str | None) -> Tensor:
    return filled(x.shape, value, dtype or x.dtype)


def _truncated(bound: Scalar) -> Scalar:
    if isinstance(bound, Tensor):
        return bound.astype("int64")
    return int(bound) if isinstance(bound, float) else bound


@primitive("arange")
class Range(Primitive):
    start: Scalar
    end: Scalar
    step: Scalar
    dtype: str

    def decompose(self) -> Tensor | None:
        """Every range is an affine map of 0, 1, 2, ..."""
        if self.dtype == "int64" and (self.start, self.step) == (0, 1) and isinstance(self.end, int | Expr):
            return None
        bounds = self.start, self.end, self.step
        if is_integer(self.dtype) and not all(isinstance(x, int | Expr) for x in bounds):
            return op.arange(*map(_truncated, bounds), self.dtype)
        require(self.step != 0, "the step is 0")
        dtype = "int64" if is_integer(self.dtype) else wide(self.dtype)
        steps = op.arange(0, self._count(), 1, "int64").astype(dtype)
        return (steps * scalar(self.step, dtype) + scalar(self.start, dtype)).astype(self.dtype)

    def _count(self) -> Any:
        bounds: list[Scalar] = [
            int(x) if isinstance(x, float) and x.is_integer() else x
            for x in (self.start, self.end, self.step)
        ]
        start, end, step = bounds
        if all(isinstance(bound, int | Expr) for bound in bounds):
            return ceil_div(end - start, step)
        if not any(isinstance(bound, Tensor | Expr) for bound in bounds):
            return math.ceil((end - start) / step)
        start, end, step = (scalar(bound, "float64") for bound in bounds)
        return op.ceil((end - start) / step).astype("int64")

    def infer(self) -> Tensor:
        return Tensor([maximum(self.end, 0)], "int64")

    def kernel(self) -> np.ndarray:
        return np.arange(self.end, dtype=np.int64)

    def linalg(self, b: Loops) -> Tensor:
        return b.compute(self.out.shape, "int64", lambda i: i)

    def onnx(self, g: Graph) -> Any:
        return g.node("Range", np.array(0, np.int64), scalar(self.end, "int64"), np.array(1, np.int64))


@composite()
def range_v2(start: Scalar, end: Scalar, step: Scalar, dtype: str) -> Tensor:
    """As `arange`, but it includes the end. Whether a last step fits is decided in the result's dtype."""
    require(step != 0, "the step is 0")
    working = "int64" if is_integer(dtype) else wide(dtype)
    start, end, step = (scalar(bound, working) for bound in (start, end, step))
    steps = op.arange(0, ((end - start) / step + 1).astype("int64"), 1, "int64")
    return (steps.astype(working) * step + start).astype(dtype)


@primitive("shape64")
class ShapeOf(Primitive):
    input: Tensor

    def infer(self) -> Tensor:
        return Tensor([self.input.ndim], "int64", data=dims_array(self.input.shape))

    def kernel(self) -> np.ndarray:
        return np.array(self.input.shape, np.int64)

    def linalg(self, b: Loops) -> Tensor:
        return b.concat([b.full([1], size, "int64") for size in self.input.shape], 0)

    def onnx(self, g: Graph) -> Any:
        return g.node("Shape", self.input)


@composite()
def shape(input: Tensor) -> Tensor:
    return op.shape64(input).astype("int32")


@composite()
def numel(x: Tensor) -> Tensor:
    return scalar(x.size, "int64")
