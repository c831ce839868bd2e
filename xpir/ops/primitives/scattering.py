"""Reading and writing with one index for each element, and writing into a slice."""

import operator
from functools import cached_property
from typing import Any

import numpy as np

from xpir.ops import (
    Factors,
    Graph,
    IntArray,
    Loops,
    Primitive,
    Tensor,
    axis_of,
    filled,
    indices_along,
    iota,
    known_same,
    op,
    primitive,
    put,
    require,
    same_shape,
)
from xpir.ops.dtypes import HALVES, highest, is_complex, is_inexact, is_integer, lowest
from xpir.ops.factors import axes
from xpir.ops.primitives.slicing import Slicing, Span, checked_index
from xpir.symbolic import Dim

_WORTH_A_LOOP = 1024  # elements for each pass of a Python loop


class ByElement(Primitive):
    """Off `axis`, each element of `indices` stands for its own place in `arr`."""

    arr: Tensor
    indices: Tensor
    axis: int

    @property
    def along(self) -> int:
        return axis_of(self.axis, self.arr.ndim)

    def for_paddle(self) -> dict[str, int]:
        return {"axis": self.along}

    def check(self) -> None:
        require(is_integer(self.indices.dtype), "the indices must be integers")
        require(self.indices.ndim == self.arr.ndim > 0, "the indices must have the operand's rank")
        for axis, (size, limit) in enumerate(zip(self.indices.shape, self.arr.shape, strict=True)):
            require(axis == self.along or size <= limit, f"the indices reach past axis {axis}")

    @property
    def places(self) -> tuple[np.ndarray, ...]:
        return put(np.indices(self.indices.data.shape, sparse=True), self.along, self.indices.data)

    def labels(self) -> tuple[Any, Any, list[Any]]:
        """Those of `arr`, those of `indices`, and the factors that stay whole."""
        labels = axes(self.arr.ndim)
        uneven = [i for i, size in enumerate(self.arr.shape) if size != self.indices.shape[i]]
        return labels, put(labels, self.along, ("index",)), [i for i in uneven if i != self.along]


@primitive("take_along_axis")
class TakeAlongAxis(ByElement):
    def decompose(self) -> Tensor | None:
        if not is_complex(self.arr.dtype):  # for which Paddle has no kernel
            return None
        return op.complex(
            *[op.take_along_axis(part(self.arr), self.indices, self.axis) for part in (op.real, op.imag)]
        )

    def infer(self) -> Tensor:
        self.check()
        return self.arr.like(self.indices.shape)

    def kernel(self) -> np.ndarray:
        arr, indices = self.arr.data, self.indices.data
        is_shared = arr.ndim == 3 and self.along == 2 and indices.strides[1] == 0
        if is_shared and arr.shape[:2] == indices.shape[:2] and indices[:1].size > _WORTH_A_LOOP:
            # All rows of a matrix read the same columns, which `take` does several times faster.
            return np.stack([matrix.take(rows[0], 1) for matrix, rows in zip(arr, indices, strict=True)])
        return arr[self.places]

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [op.put_along_axis(filled(self.arr.shape, 0, g.dtype), self.indices, g, self.along, "add")]

    def factors(self) -> Factors:
        arr, indices, whole = self.labels()
        return Factors([arr, indices], [indices], whole, [(0,)], indexed=self.along)

    def linalg(self, b: Loops) -> Tensor:
        def element(*i: Any) -> Any:
            index = b.cast(b.read(self.indices, *i), "int64")
            return b.read(
                self.arr, *put(i, self.along, b.select(index < 0, index + self.arr.shape[self.along], index))
            )

        return b.compute(self.out.shape, self.arr.dtype, element)

    def onnx(self, g: Graph) -> Any:
        return g.node("GatherElements", self.arr, self.indices, axis=self.along)


# For each way to combine: NumPy's function, ONNX's name, and the opset that has it.
_COMBINATIONS = {
    "assign": (None, "none", 13),
    "add": (np.add, "add", 16),
    "mul": (np.multiply, "mul", 16),
    "amax": (np.maximum, "max", 18),
    "amin": (np.minimum, "min", 18),
}


@primitive("put_along_axis")
class PutAlongAxis(ByElement):
    """Of two values assigned to one place, the later stays."""

    values: Tensor
    reduce: str
    include_self: bool

    def _put(self, arr: Tensor, values: Any, reduce: str = "assign") -> Tensor:
        if not isinstance(values, Tensor):
            values = filled(self.indices.shape, values, arr.dtype)
        return op.put_along_axis(arr, self.indices, values, self.along, reduce)

    def _take(self, arr: Tensor) -> Tensor:
        return op.take_along_axis(arr, self.indices, self.along)

    def decompose(self) -> Tensor | None:
        arr, values, dtype = self.arr, self.values, self.arr.dtype
        if not known_same(values.shape, self.indices.shape) and values.ndim == self.indices.ndim:
            values = values[tuple(slice(size) for size in self.indices.shape)].reshape(self.indices.shape)
        if dtype in HALVES and self.reduce not in ("assign", "amax", "amin"):
            arr, values = arr.astype("float32"), values.astype("float32")
            return op.put_along_axis(
                arr, self.indices, values, self.axis, self.reduce, self.include_self
            ).astype(dtype)
        if self.reduce == "mean":
            total = op.put_along_axis(arr, self.indices, values, self.axis, "add", self.include_self)
            count = op.maximum(self._put(filled(arr.shape, int(self.include_self), dtype), 1, "add"), 1)
            return total / count if is_inexact(dtype) else total // count
        reduce = "mul" if self.reduce == "multiply" else self.reduce
        if not self.include_self and reduce != "assign":
            arr = self._put(arr, {"mul": 1, "amax": lowest(dtype), "amin": highest(dtype)}.get(reduce, 0))
        usual = self.include_self and reduce == self.reduce and values is self.values
        return None if usual else self._put(arr, values, reduce)

    def infer(self) -> Tensor:
        self.check()
        require(self.reduce in _COMBINATIONS, f"there is no reduction {self.reduce!r}")
        same_shape(self.indices.shape, self.values.shape)
        return self.arr.like()

    def kernel(self) -> np.ndarray:
        result, function = self.arr.data.copy(), _COMBINATIONS[self.reduce][0]
        if function is None:
            result[self.places] = self.values.data
        else:
            function.at(result, self.places, self.values.data)
        return result

    def gradient(self, g: Tensor) -> Any:
        if self.reduce == "add":
            return [g, None, self._take(g)]
        if self.reduce == "assign":
            order = indices_along(self.indices.shape, self.along)
            stays = op.equal(self._take(self._put(filled(g.shape, 0, "int64"), order)), order)
            return [self._put(g, 0), None, op.where(stays, self._take(g), 0)]
        if self.reduce == "mul":  # the product of the others, without dividing by zero
            own, given = op.equal(self.arr, 0), op.equal(self.values, 0)
            arr, values = op.where(own, 1, self.arr), op.where(given, 1, self.values)
            scaled, own, given = g * self._put(arr, values, "mul"), own.astype(g.dtype), given.astype(g.dtype)
            zeros = self._put(own, given, "add")
            by_values = op.where(self._take(zeros) > given, 0, self._take(scaled) / values)
            return [op.where(zeros > own, 0, scaled / arr), None, by_values]
        own, given = op.equal(self.arr, self.out), op.equal(self.values, self._take(self.out))
        share = g / self._put(own.astype(g.dtype), given.astype(g.dtype), "add")
        return [op.where(own, share, 0), None, op.where(given, self._take(share), 0)]

    def factors(self) -> Factors:
        arr, indices, whole = self.labels()
        operands = [arr, indices, indices]
        if self.reduce == "add":
            return Factors(operands, [arr], whole, [(0, 2)], indexed=self.along)
        return Factors(operands, [arr], [*whole, self.along, "index"], [(0, 2)] * (self.reduce == "assign"))

    def linalg(self, b: Loops) -> Tensor:
        ways = {"add": operator.add, "mul": operator.mul, "amax": b.maximum, "amin": b.minimum}
        combine = ways.get(self.reduce, lambda _, value: value)
        return b.scatter(self.arr, self.indices, self.values, self.along, combine)

    def onnx(self, g: Graph) -> Any:
        _, reduction, opset = _COMBINATIONS[self.reduce]
        if g.opset < opset:
            return NotImplemented
        options = {} if reduction == "none" else {"reduction": reduction}
        return g.node("ScatterElements", self.arr, self.indices, self.values, axis=self.along, **options)


@primitive("set_value_with_tensor")
class SetSlice(Slicing):
    """`x[slices] = values`. A decreased axis is indexed, and `values` lacks it."""

    values: Tensor
    steps: IntArray
    decrease_axes: tuple[int, ...]
    none_axes: tuple[int, ...]

    @cached_property
    def spans(self) -> dict[int, Span]:
        spans = self.cut(self.steps)
        for axis, start in zip(self.axes, self.starts, strict=True):
            if axis in self.decrease_axes:
                spans[axis] = Span(checked_index(start, self.x.shape[axis]), 1)
        return spans

    @property
    def target(self) -> tuple[Any, ...]:
        return tuple(part.size for axis, part in enumerate(self.all_spans) if axis not in self.decrease_axes)

    @property
    def part(self) -> Tensor:
        """`values` at the rank of `x`."""
        return self.values.reshape([part.size for part in self.all_spans])

    def _set(self, x: Tensor, values: Tensor) -> Tensor:
        return op.set_value_with_tensor(
            x, values, self.starts, self.ends, self.steps, self.axes, self.decrease_axes, []
        )

    def decompose(self) -> Tensor | None:
        if any(axis_of(axis, self.x.ndim) != axis for axis in (*self.axes, *self.decrease_axes)):
            bounds = self.starts, self.ends, self.steps
            return op.set_value_with_tensor(
                self.x, self.values, *bounds, none_axes=self.none_axes, **self.for_paddle()
            )
        values, target = self.values, self.target
        if known_same(values.shape, target) and values.dtype == self.x.dtype and not self.none_axes:
            return None
        indexed: list[Dim | None] = [part.size for part in self.all_spans]
        for axis in reversed(self.none_axes):  # each counts the indexed axes too
            indexed.insert(axis - sum(other < axis for other in self.none_axes), None)
        dropped = [i for i, size in enumerate(indexed) if size is not None]
        dropped = {dropped[axis] for axis in self.decrease_axes}
        shape = [1 if size is None else size for i, size in enumerate(indexed) if i not in dropped]
        shape = [1] * (values.ndim - len(shape)) + shape
        return self._set(self.x, values.astype(self.x.dtype).expand(shape).reshape(target))

    def infer(self) -> Tensor:
        return self.x.like()

    def kernel(self) -> np.ndarray:
        result = self.x.data.copy()
        result[self.slices] = self.values.data.reshape([part.size for part in self.all_spans])
        return result

    def symbolic(self) -> Any:
        return NotImplemented

    def gradient(self, g: Tensor) -> list[Tensor]:
        taken = g
        for axis, (start, size, step) in self.spans.items():
            taken = op.index_select(taken, iota(size) * step + start, axis)
        return [self._set(g, filled(self.target, 0, g.dtype)), taken.reshape(self.target)]

    def factors(self) -> Factors:
        labels = axes(self.x.ndim)
        values = [label for axis, label in enumerate(labels) if axis not in self.decrease_axes]
        return Factors([labels, values], [labels], whole=list(self.spans), linear=[(0, 1)])

    def linalg(self, b: Loops) -> Tensor:
        spans = self.all_spans
        return b.update(self.x, self.part, [s.start for s in spans], [s.step for s in spans])

    def onnx(self, g: Graph) -> Any:
        def write(x: Tensor, spans: list[tuple[int, Span]]) -> Tensor:
            if not spans:
                return self.part
            axis, (start, size, step) = spans[0]
            index = iota(size) * step + start
            inner = write(op.index_select(x, index, axis), spans[1:])
            index = index.on_axis(axis, x.ndim).expand(inner.shape)
            return op.put_along_axis(x, index, inner, axis)

        return write(self.x, list(self.spans.items()))
