"""Tensor arrays: lists that grow as the program runs. An array's `data` is a list of NumPy arrays.

Members may differ in shape, so what is read from an array keeps its stored type.
"""

from typing import Any

import numpy as np

from xpir.dialects.types import TensorArrayType, dtype_of, tensor_type
from xpir.errors import InputError
from xpir.ops import Graph, IntArray, Primitive, Scalar, Tensor, cond, op, primitive, require, scalar
from xpir.ops.context import current
from xpir.ops.tensor import Opaque
from xpir.symbolic import Undecided


def _is_array(value: Any) -> bool:
    return isinstance(value, Opaque) and isinstance(value.type, TensorArrayType)


def _like(array: Opaque, members: list[Any] | None = None) -> Opaque:
    require(_is_array(array), f"it takes a tensor array, not {array}")
    return Opaque(array.type, None, members)


def _member(array: Opaque, index: int) -> np.ndarray:
    if not 0 <= index < len(array.data):
        raise InputError(f"index {index} is outside an array of {len(array.data)} tensors")
    if array.data[index] is None:
        raise InputError(f"nothing was written at index {index} of the array")
    return array.data[index]


class _Read(Primitive):
    def infer(self) -> Any:
        require(any(map(_is_array, self.__dict__.values())), "it takes a tensor array")
        raise Undecided("the shapes in a tensor array are known only at run time")


@primitive("create_array")
class Create(Primitive):
    dtype: str

    def infer(self) -> Opaque:
        return Opaque(TensorArrayType(tensor_type((), self.dtype or "undefined")))

    def kernel(self) -> Opaque:
        return _like(self.out, [])

    def onnx(self, g: Graph) -> Any:
        """For a Python list, Paddle gives the dtype only in the stored type."""
        dtype = self.dtype or dtype_of(current().scope.operation.results[0].type)  # pyright: ignore
        return g.node("SequenceEmpty", dtype=dtype) if g.opset >= 14 else NotImplemented


@primitive("array_write_")
class Write(Primitive):
    array: Opaque
    x: Tensor
    i: Scalar

    def infer(self) -> Opaque:
        return _like(self.array)

    def kernel(self) -> Opaque:
        if self.i < 0:
            raise InputError(f"an array has no index {self.i}")
        members = self.array.data  # the op is in place, and a copy would make a loop of writes quadratic
        members += [None] * (self.i + 1 - len(members))
        members[self.i] = self.x.data
        return _like(self.array, members)

    def onnx(self, g: Graph) -> Any:
        """A sequence has no holes, so a write past its end stops the run."""
        array, i = self.array, scalar(self.i, "int64")

        def inserted(sequence: Any) -> list[Opaque]:
            return [Opaque(array.type, g.node("SequenceInsert", sequence, self.x, i))]

        is_taken = i < Tensor((), "int64", g.node("SequenceLength", array))
        return cond(is_taken, lambda: inserted(g.node("SequenceErase", array, i)), lambda: inserted(array))[0]


@primitive("assign_array")
class Copy(Primitive):
    x: Opaque

    def infer(self) -> Opaque:
        return _like(self.x)

    def kernel(self) -> Opaque:
        return _like(self.x, list(self.x.data))

    def onnx(self, g: Graph) -> Any:
        return g.node("Identity", self.x)


@primitive("slice_array")
class Slice(Primitive):
    input: Opaque
    starts: IntArray
    ends: IntArray

    def infer(self) -> Opaque:
        require(len(self.starts) == len(self.ends) == 1, "it takes one start and one end")
        return _like(self.input)

    def kernel(self) -> Opaque:
        return _like(self.input, self.input.data[self.starts[0] : self.ends[0]])

    def onnx(self, g: Graph) -> Any:
        """A sequence cannot be sliced, so members are erased from both ends."""
        length = Tensor((), "int64", g.node("SequenceLength", self.input))
        bounds = [scalar(bound, "int64") for bound in (*self.starts, *self.ends)]
        start, end = (op.minimum(op.maximum(op.where(x < 0, x + length, x), 0), length) for x in bounds)
        front = g.repeat(length - end, self.input, lambda rest: g.node("SequenceErase", rest))
        return g.repeat(
            op.minimum(start, end), front, lambda rest: g.node("SequenceErase", rest, np.int64(0))
        )


@primitive("array_length")
class Length(Primitive):
    x: Opaque

    def infer(self) -> Tensor:
        _like(self.x)
        return Tensor((1,), "int64")

    def kernel(self) -> np.ndarray:
        return np.array([len(self.x.data)], np.int64)

    def onnx(self, g: Graph) -> Any:
        return Tensor((), "int64", g.node("SequenceLength", self.x))[None]


@primitive("array_read")
class Read(_Read):
    array: Opaque
    i: Scalar

    def kernel(self) -> np.ndarray:
        return _member(self.array, self.i)

    def onnx(self, g: Graph) -> Any:
        return g.node("SequenceAt", self.array, scalar(self.i, "int64"))


@primitive("slice_array_dense")
class Index(_Read):
    input: Opaque
    starts: IntArray

    def kernel(self) -> np.ndarray:
        (index,) = map(int, self.starts)
        return _member(self.input, index + len(self.input.data) * (index < 0))

    def onnx(self, g: Graph) -> Any:
        return g.node("SequenceAt", self.input, scalar(self.starts[0], "int64"))


@primitive("array_pop")
class Pop(_Read):
    array: Opaque
    index: int

    def kernel(self) -> tuple[Opaque, np.ndarray]:
        member = _member(self.array, self.index + len(self.array.data) * (self.index < 0))
        del self.array.data[self.index]
        return _like(self.array, self.array.data), member

    def onnx(self, g: Graph) -> Any:
        return tuple(
            g.node(kind, self.array, np.int64(self.index)) for kind in ("SequenceErase", "SequenceAt")
        )


@primitive("array_to_tensor")
class Join(_Read):
    x: Opaque
    axis: int
    use_stack: bool

    def kernel(self) -> tuple[np.ndarray, np.ndarray]:
        members = [_member(self.x, index) for index in range(max(len(self.x.data), 1))]
        joined = (np.stack if self.use_stack else np.concatenate)(members, self.axis)
        sizes = [member.shape[self.axis] if self.axis < member.ndim else 1 for member in members]
        return joined, np.array(sizes, np.int32)

    def onnx(self, g: Graph) -> Any:
        return g.node("ConcatFromSequence", self.x, axis=self.axis, new_axis=self.use_stack)
