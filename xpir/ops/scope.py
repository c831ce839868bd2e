"""The symbols of one program: where each is born, and what is known of them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from xdsl.dialects.builtin import NoneType, TensorType, TupleType
from xdsl.ir import Attribute, Operation

from xpir.dialects.types import dtype_of, shape_of
from xpir.errors import ShapeError
from xpir.ops.dtypes import is_integer
from xpir.ops.interface import input_name
from xpir.ops.tensor import Opaque, Tensor, Value, dims_array, tensors_in
from xpir.symbolic import Constraints, Dim, Undecided, symbol, symbols_of

MAX_DATA = 64  # contents are followed for tensors of up to this many elements


class Origin(NamedTuple):
    """A symbol is a dimension of a tensor, or one of its elements."""

    tensor: Tensor
    position: int
    is_element: bool = False


class Scope:
    def __init__(self) -> None:
        self.constraints = Constraints()
        self.origins: dict[Dim, Origin] = {}
        self.symbols: list[Dim] = []  # in order of birth
        self.operation: Operation | None = None  # the one being traced: constraints name it as their cause
        self.inferred: dict[Any, list[Value]] = {}
        self._counts: dict[str, int] = {}
        self._names: set[str] = set()

    def fresh(self, stem: str, lower: int | None = 0, number: int | None = None) -> Dim:
        """A new symbol, which is a size unless `lower` is None. Its name is a Python identifier."""
        stem = re.sub(r"\W|^(?=\d)", "_", stem, flags=re.ASCII)
        while number is None or f"{stem}_{number}" in self._names:
            number = self._counts[stem] = self._counts.get(stem, -1) + 1
        name = f"{stem}_{number}"
        self._names.add(name)
        self.symbols.append(symbol(name, None, None) if lower is None else symbol(name, lower))
        return self.symbols[-1]

    def elements(self, tensor: Tensor) -> list[Any]:
        """The contents, flat. Integers that only a run can tell get symbols."""
        if tensor.data is None:
            count = self.constraints.simplify(tensor.size)
            if not isinstance(count, int) or count > MAX_DATA or not is_integer(tensor.dtype):
                raise Undecided(f"the contents of {tensor} are known only at run time")
            symbols = [self.fresh("value", None) for _ in range(count)]
            self.origins |= {item: Origin(tensor, i, True) for i, item in enumerate(symbols)}
            tensor.data = dims_array(symbols).reshape([self.constraints.simplify(d) for d in tensor.shape])
        return tensor.data.ravel().tolist()

    def holder(self, dims: Sequence[Dim]) -> Tensor | None:
        """The vector from which exactly these Dims were read, if there is one."""
        origin = self.origins.get(dims[0]) if dims else None
        is_whole = origin and origin.is_element and origin.tensor.data.tolist() == list(dims)
        return origin.tensor if origin and is_whole else None

    def adopt(self, results: Value, born: int, arguments: Value = (), stem: str = "size") -> None:
        """Tie the symbols born since `len(symbols)` was `born` to `results`, which alone outlive the call."""
        visible = list(tensors_in(arguments))
        orphans = {
            str(item)
            for item in self.symbols[born:]
            if item not in self.origins or not any(self.origins[item].tensor is x for x in visible)
        }
        places = [(tensor, axis) for tensor in tensors_in(results) for axis in range(tensor.ndim)]
        adopted = set()
        for tensor, axis in places:
            if (name := str(tensor.shape[axis])) in orphans and name not in adopted:
                adopted.add(name)
                self.origins[tensor.shape[axis]] = Origin(tensor, axis)
        orphans -= adopted
        renamed: dict[Dim, Dim] = {}
        for tensor, axis in places:
            if symbols_of(size := tensor.shape[axis]) & orphans:
                if size not in renamed:
                    renamed[size] = self.fresh(stem)
                    self.origins[renamed[size]] = Origin(tensor, axis)
                tensor.shape = (*tensor.shape[:axis], renamed[size], *tensor.shape[axis + 1 :])
        for tensor in tensors_in(results):
            if tensor.data is None or tensor.is_constant:
                continue
            if any(symbols_of(item) & orphans for item in tensor.data.flat):
                tensor.data = None

    def stored(self, type: Attribute, stem: str, is_input: bool = False) -> Value:
        """A value of which only the IR type is known."""
        if isinstance(type, NoneType):
            return None
        if isinstance(type, TupleType):
            return [self.stored(member, stem) for member in type.types]
        if not isinstance(type, TensorType):
            return Opaque(type)
        return self.unknown(shape_of(type), dtype_of(type), stem, is_input)

    def unknown(self, shape: tuple[Dim, ...], dtype: str, stem: str, is_input: bool = False) -> Tensor:
        """A tensor with a symbol for each -1. An input's is named after its axis, and is at least 1."""
        tensor = Tensor((), dtype)
        for axis, size in enumerate(shape):
            if size == -1:
                size = self.fresh(stem, 1, axis) if is_input else self.fresh(stem)
                self.origins[size] = Origin(tensor, axis)
            elif isinstance(size, int) and size < 0:
                raise ShapeError(f"a size cannot be {size}")
            tensor.shape += (size,)
        return tensor

    def source(self, operation: Operation) -> Tensor:
        name = input_name(operation)
        return self.stored(operation.results[0].type, name or "parameter", name is not None)
