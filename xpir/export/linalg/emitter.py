"""Makes upstream ops as xDSL ops, in nested scopes that never compute the same thing twice."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    UNKNOWN_LOC,
    DenseArrayBase,
    IntegerAttr,
    LocationAttr,
    TensorType,
    UnregisteredOp,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xpir.dialects import types
from xpir.errors import UnsupportedError
from xpir.symbolic import Dim


@cache
def element_type(dtype: str) -> Attribute:
    """Upstream integers carry no sign: the ops that use them do."""
    if dtype.startswith("float8"):
        raise UnsupportedError(f"MLIR's CPU back ends cannot compute with {dtype}")
    return types.ELEMENT_TYPES[dtype.removeprefix("u")]


def tensor_type(shape: Sequence[Dim], dtype: str) -> TensorType[Any]:
    element_type(dtype)
    return types.tensor_type((dim if isinstance(dim, int) else -1 for dim in shape), dtype.removeprefix("u"))


@cache
def integer(value: int) -> IntegerAttr:
    return IntegerAttr(value, i64)


@cache
def segments(*sizes: int) -> DenseArrayBase:
    return DenseArrayBase.from_list(i32, sizes)


@cache
def integers(*values: int) -> DenseArrayBase:
    return DenseArrayBase.from_list(i64, values)


def split_static(items: Sequence[int | SSAValue]) -> tuple[DenseArrayBase, list[SSAValue]]:
    """A list of sizes as MLIR stores one: an array with holes, and the values that fill them."""
    static = integers(*(item if isinstance(item, int) else DYNAMIC_INDEX for item in items))
    return static, [item for item in items if not isinstance(item, int)]


@cache
def _op_class(name: str) -> tuple[type[Operation], dict[str, Attribute]]:
    """The class of an op and its default properties. An op that xDSL lacks prints in the generic form."""
    prefix = name.partition(".")[0]
    dialect = getattr(import_module(f"xdsl.dialects.{prefix}"), prefix.capitalize())
    for candidate in dialect.operations:
        # xDSL's own tensor.reshape fails to verify when sizes are dynamic.
        if candidate.name == name != "tensor.reshape":
            properties = candidate.get_irdl_definition().properties.items()
            return candidate, {key: p.default_value for key, p in properties if p.default_value is not None}
    return UnregisteredOp.with_name(name), {}


@dataclass(eq=False)
class _Level:
    block: Block
    per_element: bool  # Within a linalg body, where ops on whole tensors cannot go.
    known: dict[Hashable, Any] = field(default_factory=dict)


class Emitter:
    """Appends to the innermost open block. An op joins its block only after its regions are complete, so
    code in a region may still add to the blocks around it."""

    def __init__(self, block: Block) -> None:
        self.scopes = [_Level(block, per_element=False)]
        self.location: LocationAttr = UNKNOWN_LOC

    def emit(
        self,
        name: str,
        operands: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        blocks: Sequence[Block] = (),
        /,
        **properties: Attribute,
    ) -> Sequence[SSAValue]:
        op_class, defaults = _op_class(name)
        op = op_class.create(
            operands=operands,
            result_types=result_types,
            properties=defaults | properties,
            regions=[Region(block) for block in blocks],
            location=self.location,
        )
        self.scopes[-1].block.add_op(op)
        return op.results

    def pure(
        self, name: str, operands: Sequence[SSAValue], result_type: Attribute, **properties: Attribute
    ) -> SSAValue:
        """`emit`, unless an equal op is in reach. Types and properties are interned, so ids serve."""
        key = (name, id(result_type), *map(id, properties.values()), *operands)
        if (value := self.recall(key)) is None:
            [value] = self.emit(name, operands, [result_type], **properties)
            self.scopes[-1].known[key] = value
        return value

    def recall(self, key: Hashable) -> Any:
        for scope in self.scopes:
            if key in scope.known:
                return scope.known[key]
        return None

    @contextmanager
    def within(self, block: Block, *, per_element: bool = False) -> Iterator[Block]:
        self.scopes.append(_Level(block, per_element or self.scopes[-1].per_element))
        try:
            yield block
        finally:
            self.scopes.pop()

    @contextmanager
    def outside(self, depth: int | None = None) -> Iterator[None]:
        """Emit into the scope at `depth`, or else the innermost one that is not a linalg body."""
        scopes = self.scopes
        self.scopes = [s for s in scopes if not s.per_element] if depth is None else scopes[: depth + 1]
        try:
            yield
        finally:
            self.scopes = scopes
