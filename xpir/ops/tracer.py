"""What every interpreter of definitions shares: calling an op with Python values, and computing Dims."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import Token
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from xpir.dialects.catalog import REQUIRED, Operand, Signature
from xpir.errors import ShapeError
from xpir.ops.context import ACTIVE, op
from xpir.ops.definition import Arguments, as_returned
from xpir.ops.dtypes import (
    PROMOTING,
    array_of,
    dtype_for,
    dtype_name,
    exceeds_double,
    is_complex,
    is_inexact,
    is_integer,
    promote,
)
from xpir.ops.tensor import Tensor, Value, dims_array, tensors_in
from xpir.symbolic import Constraints, Dim, Expr, interpret

if TYPE_CHECKING:
    from xdsl.ir import Operation

    from xpir.ops.scope import Scope

Branch: TypeAlias = Callable[[], Sequence[Value]]
# From the loop values to the next condition, then the next values.
Body: TypeAlias = Callable[..., Sequence[Value]]

_DIM_OPS = {
    "add": "add",
    "mul": "multiply",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "min": "minimum",
    "max": "maximum",
}


@dataclass
class LoopFacts:
    """What is known of one loop. It is kept between visits, so that nested loops settle quickly."""

    unread: frozenset[int] = frozenset()  # loop values that the body never reads
    varying: set[tuple[int, int]] = field(default_factory=set)  # (value, axis) whose size changes


class Tracer:
    """Inside `with tracer:`, `op` and the tensor operators call it."""

    is_for_paddle = False  # whether Paddle's own kernels may run the calls

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.computed_sizes: ChainMap[Dim, Tensor] = ChainMap()
        self._tokens: list[Token[Tracer]] = []

    def __enter__(self) -> Self:
        self._tokens.append(ACTIVE.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        ACTIVE.reset(self._tokens.pop())

    # What each tracer supplies

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        """One value for each result."""
        raise NotImplementedError

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        raise NotImplementedError

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts | None = None
    ) -> list[Value]:
        raise NotImplementedError

    def source(self, operation: Operation) -> Tensor:
        """The value of an input or a parameter of the program that is being replayed."""
        return self.scope.source(operation)

    def sink(self, operation: Operation, value: Value) -> None:
        """Receive an output of the program that is being replayed."""

    @contextmanager
    def region(self, constraints: Constraints | None = None) -> Iterator[None]:
        """What is learnt or computed in a region holds only there. It starts from `constraints`, if given."""
        outer = self.scope.constraints, self.computed_sizes
        self.scope.constraints, self.computed_sizes = (constraints or outer[0]).child(), outer[1].new_child()
        try:
            yield
        finally:
            self.scope.constraints, self.computed_sizes = outer

    @contextmanager
    def caused_by(self, operation: Operation | None) -> Iterator[None]:
        """Calls inside stand for `operation`."""
        outer, self.scope.operation = self.scope.operation, operation
        try:
            yield
        finally:
            self.scope.operation = outer

    # Calls

    def apply(self, signature: Signature, positional: Sequence[Any], named: Mapping[str, Any]) -> Any:
        """Call an op as Python code does: by position or name, with defaults, and numbers for tensors."""
        names = signature.arguments
        given = dict(zip(names, positional, strict=False))
        if len(positional) > len(names) or any(name in given or name not in names for name in named):
            raise TypeError(f"{signature.name} takes {', '.join(names)}")
        given.update(named)
        arguments = {}
        for operand in signature.operands:
            default = operand.default if operand.mutable else None if operand.optional else REQUIRED
            value = _required(signature, operand.name, given.get(operand.name, default))
            if operand.mutable:
                value = self.attribute(operand, value)
            elif (operand.is_list or operand.is_variadic) and value is not None:
                value = list(value)
            elif not isinstance(value, Tensor) and value is not None:
                value = self._literal(value, [given.get(other.name) for other in signature.operands])
            arguments[operand.name] = value
        if signature.name in PROMOTING:
            first, second = names[len(arguments) - 2 : len(arguments)]
            if arguments[first].dtype != arguments[second].dtype:
                arguments[first], arguments[second] = _promoted(
                    signature, arguments[first], arguments[second]
                )
        for attribute in signature.attributes:
            value = _required(signature, attribute.name, given.get(attribute.name, attribute.default))
            arguments[attribute.name] = tuple(value) if isinstance(value, list | range) else value
        return as_returned(self.call(signature, arguments))

    def attribute(self, operand: Operand, value: Any) -> Any:
        """An IntArray or a Scalar in the one form that definitions see, however it was given."""
        if value is None:
            return None
        if operand.mutable == "IntArray":
            items = value if isinstance(value, Sequence) else [value]
            return tuple(dim for item in items for dim in self._dims(item))
        if not isinstance(value, Tensor):
            return value.item() if isinstance(value, np.generic) else value
        if value.data is None and not is_integer(value.dtype):
            return value
        (item,) = self.scope.elements(value)
        return item

    def _dims(self, item: Any) -> Sequence[Dim]:
        items = self.scope.elements(item) if isinstance(item, Tensor) else [item]
        return [item if isinstance(item, Expr) else int(item) for item in items]

    def _literal(self, value: Any, siblings: list[Any]) -> Tensor:
        """A number takes the dtype of the tensor beside it."""
        if isinstance(value, np.ndarray):
            return self.constant(value)
        dtypes = [tensor.dtype for tensor in tensors_in(siblings)]
        dtype = next((dtype for dtype in dtypes if dtype != "bool"), None)
        if dtype is None:
            dtype = dtype_for(value)
        elif isinstance(value, float) and not is_inexact(dtype) and not value.is_integer():
            raise ShapeError(f"{value} is not an {dtype}; cast the tensor to a float first")
        return self.scalar(value, dtype)

    # Constants and sizes

    def scalar(self, value: Any, dtype: str) -> Tensor:
        """A number, a Dim or a one-element tensor, as a tensor of rank 0."""
        if isinstance(value, Expr):
            value = self.sizes([value])
        if isinstance(value, Tensor):
            return value.reshape(()).astype(dtype)
        if exceeds_double(value):
            return self.constant(array_of(value, dtype))
        return op.full([], float(value), dtype)

    def constant(self, array: np.ndarray) -> Tensor:
        dtype = dtype_name(array.dtype)
        if dtype == "int64":
            return op.full_int_array(array.ravel().tolist(), dtype).reshape(array.shape)
        if dtype not in ("bool", "int32", "float32", "float64", "complex64", "complex128"):
            return self.constant(array.astype(np.int32 if is_integer(dtype) else np.float32)).astype(dtype)
        return op.assign_value(array.shape, dtype, array.ravel().tolist())

    def sizes(self, dims: Sequence[Dim], near: Sequence[Tensor] = ()) -> Tensor:
        """Dims as a vector of int64, computed from the shapes of `near` where they can be."""
        dims = [self.scope.constraints.simplify(dim) for dim in dims]
        if all(isinstance(dim, int) for dim in dims):
            return op.full_int_array(dims, "int64")
        for tensor in near:
            if list(tensor.shape) == dims:
                return op.shape64(tensor)
        if (holder := self.scope.holder(dims)) is not None:
            return holder.astype("int64")
        parts = [self._size(dim, near) for dim in dims]
        vector = parts[0] if len(parts) == 1 else op.concat(parts, 0)
        vector.data = dims_array(dims)
        return vector

    def _size(self, dim: Dim, near: Sequence[Tensor]) -> Tensor:
        def leaf(part: Dim) -> Tensor | None:
            if isinstance(part, int):
                return op.full_int_array([part], "int64")
            if part in self.computed_sizes:
                return self.computed_sizes[part]
            holder = next((tensor for tensor in near if part in tensor.shape), None)
            if holder is not None:
                vector, position = op.shape64(holder), holder.shape.index(part)
            elif (origin := self.scope.origins.get(part)) is None:
                return None
            elif origin.is_element:
                vector, position = (
                    origin.tensor.astype("int64").flatten(),
                    origin.position,
                )
            else:
                vector, position = op.shape64(origin.tensor), origin.position
            return self.computed_sizes.setdefault(part, vector.along(0, position, position + 1))

        size = interpret(dim, leaf, lambda name, a, b: getattr(op, _DIM_OPS[name])(a, b))
        return self.computed_sizes.setdefault(dim, size)


def _promoted(signature: Signature, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Two dtypes that do not mix stay, for the op to refuse."""
    kinds = {is_complex(x.dtype), is_complex(y.dtype)}
    if True not in kinds and not (is_inexact(x.dtype) and is_inexact(y.dtype)):
        return x, y
    if PROMOTING[signature.name] and len(kinds) == 1 and (x.ndim == 0) != (y.ndim == 0):
        dtype = x.dtype if x.ndim else y.dtype
    else:
        dtype = promote(x.dtype, y.dtype)
    return x.astype(dtype), y.astype(dtype)


def _required(signature: Signature, name: str, value: Any) -> Any:
    if value is REQUIRED:
        raise TypeError(f"{signature.name} needs {name}; it takes {', '.join(signature.arguments)}")
    return value
