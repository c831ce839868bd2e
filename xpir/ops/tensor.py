"""The handle on which definitions work, whether it stands for a shape, an array or an op's result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from xpir.errors import ShapeError
from xpir.ops.context import op
from xpir.ops.dtypes import dtype_name
from xpir.symbolic import Dim, Expr, Undecided, product

if TYPE_CHECKING:
    from xdsl.ir import Attribute

Shape: TypeAlias = tuple[Dim, ...]
IntArray: TypeAlias = tuple[Dim, ...]
# A number where it is known, a Dim where it follows from sizes, else a tensor of rank 0.
Scalar: TypeAlias = Any
# What an operand or a result can be: a Tensor, a list of them, or None where it is absent.
Value: TypeAlias = Any
END = 2**31 - 1  # a slice bound past every size


def _operator(name: str, reflected: bool = False) -> Callable[[Any, Any], Tensor]:
    if reflected:
        return lambda self, other: getattr(op, name)(other, self)
    return lambda self, other: getattr(op, name)(self, other)


class Tensor:
    """A shape and a dtype.

    `data` is the contents, where they are known: always when running, and for small constants and sizes
    otherwise (an object array of Dims, if any is symbolic). `value` belongs to the tracer that made it.
    """

    __slots__ = ("data", "dtype", "shape", "value")
    __array_ufunc__ = None  # so that NumPy scalars defer to the reflected operators

    def __init__(self, shape: Sequence[Dim], dtype: str, value: Any = None, data: Any = None) -> None:
        self.shape: Shape = tuple(shape)
        self.dtype = dtype
        self.value = value
        self.data = data

    @staticmethod
    def of(array: Any) -> Tensor:
        array = np.asarray(array)
        return Tensor(array.shape, dtype_name(array.dtype), None, array)

    def like(self, shape: Sequence[Dim] | None = None, dtype: str | None = None) -> Tensor:
        """For shape rules: a result like this tensor, with unknown contents."""
        return Tensor(self.shape if shape is None else shape, dtype or self.dtype)

    def copy(self) -> Tensor:
        return Tensor(self.shape, self.dtype, None, self.data)

    def alias(self) -> Tensor:
        """Another handle on the same value."""
        copy = self.copy()
        copy.value = self.value
        return copy

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return product(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.data is not None and self.data.dtype != object

    def astype(self, dtype: str) -> Tensor:
        return self if dtype == self.dtype else op.cast(self, dtype)

    def reshape(self, shape: Sequence[Dim]) -> Tensor:
        return self if tuple(shape) == self.shape else op.reshape(self, shape)

    def flatten(self) -> Tensor:
        return self.reshape([self.size])

    def on_axis(self, axis: int, rank: int) -> Tensor:
        """All elements on one axis of `rank`, to broadcast along the others."""
        shape: list[Dim] = [1] * rank
        shape[axis] = self.size
        return self.reshape(shape)

    def transpose(self, order: Sequence[int]) -> Tensor:
        return self if list(order) == list(range(self.ndim)) else op.transpose(self, order)

    def expand(self, shape: Sequence[Dim]) -> Tensor:
        return self if tuple(shape) == self.shape else op.expand(self, shape)

    def moveaxis(self, source: int, destination: int) -> Tensor:
        order = list(range(self.ndim))
        order.insert(destination % self.ndim, order.pop(source))
        return self.transpose(order)

    def along(self, axis: int, start: Dim, stop: Dim) -> Tensor:
        """The slice `start:stop` of one axis."""
        return op.slice(self, [axis % self.ndim], [start], [stop], [1], [])

    def __getitem__(self, index: Any) -> Tensor:
        """NumPy's basic indexing: integers, Dims, slices, None and an ellipsis."""
        items = list(index) if isinstance(index, tuple) else [index]
        spare = self.ndim - sum(item is not None and item is not ... for item in items)
        if spare < 0:
            raise ShapeError(f"too many indices for {self}")
        at = next((i for i, item in enumerate(items) if item is ...), len(items))
        items[at : at + 1] = [slice(None)] * spare
        result, axis = self, 0
        for item in items:
            if item is None:
                result = result.reshape((*result.shape[:axis], 1, *result.shape[axis:]))
            elif not isinstance(item, slice):
                result = op.slice(result, [axis], [item], [END if item == -1 else item + 1], [1], [axis])
                continue
            elif item != slice(None):
                step = 1 if item.step is None else item.step
                first, last = (0, END) if step > 0 else (-1, -END)
                start = first if item.start is None else item.start
                stop = last if item.stop is None else item.stop
                if step == 1:
                    result = result.along(axis, start, stop)
                else:
                    result = op.strided_slice(result, [axis], [start], [stop], [step])
            axis += 1
        return result

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", True)
    __pow__, __rpow__ = _operator("elementwise_pow"), _operator("elementwise_pow", True)
    __and__, __or__, __xor__ = _operator("bitwise_and"), _operator("bitwise_or"), _operator("bitwise_xor")
    __lt__, __le__ = _operator("less_than"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater_than"), _operator("greater_equal")
    __matmul__ = _operator("matmul")
    # `==` stays identity, so that handles can be keys: use op.equal.

    def __neg__(self) -> Tensor:
        return self * -1

    def __abs__(self) -> Tensor:
        return op.abs(self)

    def __invert__(self) -> Tensor:
        return op.bitwise_not(self)

    def __bool__(self) -> bool:
        raise Undecided("a tensor has no truth value before the program runs; use cond or op.where")

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(int(self.shape[0])))

    def __repr__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


class Opaque(Tensor):
    """A value that is no dense tensor, such as a tensor array or a stack. Its IR type says what it is."""

    __slots__ = ("type",)

    def __init__(self, type: Attribute, value: Any = None, data: Any = None) -> None:
        super().__init__((), "", value, data)
        self.type = type

    def copy(self) -> Opaque:
        return Opaque(self.type, None, self.data)

    def __repr__(self) -> str:
        return str(self.type)


def tensors_in(value: Value) -> Iterator[Tensor]:
    """The tensors in a value, or in a list or tuple of values."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def map_tensors(function: Callable[[Tensor], Any], value: Value) -> Any:
    """`value` with `function` applied to the tensor that it is, or to each one in the list that it is."""
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, list):
        return [map_tensors(function, item) for item in value]
    return value


def dims_array(dims: Any) -> np.ndarray:
    """Dims as a tensor's `data`: int64 if all are constant."""
    array = np.asarray(dims, object)
    return array.astype(np.int64) if all(isinstance(item, int) for item in array.flat) else array


def has_symbol(value: Any) -> bool:
    """Whether an argument is a symbolic size, or a tuple that holds one."""
    return isinstance(value, Expr) or (isinstance(value, tuple) and any(map(has_symbol, value)))
