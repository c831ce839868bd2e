"""Ordering along one axis. NaN counts as the largest value, and ties keep their order."""

from typing import Any

import numpy as np

from xpir.ops import (
    Factors,
    Graph,
    Loops,
    Primitive,
    Scalar,
    Tensor,
    axis_of,
    filled,
    op,
    primitive,
    put,
    require,
)
from xpir.ops.dtypes import is_float
from xpir.ops.factors import axes


def stable_order(data: np.ndarray, axis: int, descending: bool) -> np.ndarray:
    if not descending:
        return np.argsort(data, axis, kind="stable")
    return data.shape[axis] - 1 - np.flip(np.argsort(np.flip(data, axis), axis, kind="stable"), axis)


@primitive("topk", ignores=["sorted"])
class TopK(Primitive):
    x: Tensor
    k: Scalar
    axis: int
    largest: bool

    @property
    def along(self) -> int:
        return axis_of(self.axis, self.x.ndim)

    def decompose(self) -> tuple[Tensor, Tensor] | None:
        return None if self.x.ndim else (self.x, filled((), 0, "int64"))

    def infer(self) -> tuple[Tensor, Tensor]:
        size = self.x.shape[self.along]
        require(self.k >= 0, f"k is {self.k}")
        require(self.k <= size, f"k is {self.k}, but the axis has only {size} elements")
        values = self.x.like(put(self.x.shape, self.along, self.k))
        return values, values.like(dtype="int64")

    def kernel(self) -> tuple[np.ndarray, np.ndarray]:
        order = stable_order(self.x.data, self.along, self.largest).take(range(self.k), self.along)
        return np.take_along_axis(self.x.data, order, self.along), order

    def gradient(self, g: tuple[Tensor, None]) -> list[Tensor]:
        return [
            op.put_along_axis(filled(self.x.shape, 0, self.x.dtype), self.out[1], g[0], self.along, "add")
        ]

    def factors(self) -> Factors:
        labels = axes(self.x.ndim)
        return Factors([labels], [labels, labels], whole=[self.along])

    def linalg(self, b: Loops) -> tuple[Tensor, Tensor]:
        order = b.slice(b.argsort(self.x, self.along, self.largest), [0] * self.x.ndim, self.out[1].shape)
        return op.take_along_axis(self.x, order, self.along), order

    def onnx(self, g: Graph) -> Any:
        if self.k == 0:  # which ONNX's shape inference refuses
            return tuple(filled(result.shape, 0, result.dtype) for result in self.out)
        k = g.sizes([self.k], [self.x])
        return g.node("TopK", self.x, k, axis=self.along, largest=self.largest, outputs=2)


@primitive("argsort", ignores=["stable"])
class ArgSort(TopK):
    descending: bool

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        super().__init__(name, arguments)
        self.k, self.largest = (self.x.shape or [1])[self.along], self.descending


@primitive("argmax", "argmin")
class ArgExtreme(Primitive):
    """The first place of the extreme value."""

    x: Tensor
    axis: Scalar
    keepdims: bool
    flatten: bool
    dtype: str | None

    def decompose(self) -> Tensor | None:
        x, function = self.x, getattr(op, self.name)
        if self.flatten or x.ndim == 0:
            rank = x.ndim if self.flatten else 1
            return function(x.flatten(), 0, dtype=self.dtype).reshape((1,) * rank * self.keepdims)
        return (
            None
            if self.dtype == "int64"
            else function(x, self.axis, self.keepdims).astype(self.dtype or "int64")
        )

    @property
    def along(self) -> int:
        return axis_of(self.axis, self.x.ndim)

    def _without_axis(self, items: Any, filler: Any) -> tuple[Any, ...]:
        return (*items[: self.along], *[filler] * self.keepdims, *items[self.along + 1 :])

    def infer(self) -> Tensor:
        require(self.x.shape[self.along] > 0, "the axis is empty")
        return Tensor(self._without_axis(self.x.shape, 1), "int64")

    def kernel(self) -> np.ndarray:
        return getattr(np, self.name)(self.x.data, self.along, keepdims=self.keepdims)

    def factors(self) -> Factors:
        labels = axes(self.x.ndim)
        return Factors([labels], [self._without_axis(labels, ())], whole=[self.along])

    def linalg(self, b: Loops) -> Tensor:
        x, axis = self.x, self.along
        best = (op.max if self.name == "argmax" else op.min)(x, [axis], True)

        def place(i: Any, r: Any) -> Any:
            item = b.read(x, *put(i, axis, r[0]))
            found = item == b.read(best, *i)
            return b.select(found | (item != item) if is_float(x.dtype) else found, r[0], x.shape[axis])

        return b.reshape(
            b.reduce(best.shape, "int64", [x.shape[axis]], 2**62, b.minimum, place), self.out.shape
        )

    def onnx(self, g: Graph) -> Any:
        op_type = "ArgMax" if self.name == "argmax" else "ArgMin"
        return g.node(op_type, self.x, axis=self.along, keepdims=self.keepdims)
