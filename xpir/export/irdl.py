"""The dialects as IRDL, which `mlir-opt --irdl-file` loads. All of it comes from their Python definitions."""

import re
from collections.abc import Iterable
from typing import Any

from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import AttrConstraint, IRDLOperation, RangeLengthConstraint

from xpir.dialects import DIALECT_NAMES
from xpir.dialects.attributes import ComplexAttr, DataLayoutAttr, DataTypeAttr, PlaceAttr
from xpir.dialects.catalog import Operand, Result
from xpir.dialects.create import load_dialect
from xpir.dialects.slots import OPERANDS, RESULTS, SLOTS, UNDECLARED_DIALECTS, slotted
from xpir.dialects.types import TENSOR_WRAPPERS

DIALECTS = tuple(name for name in DIALECT_NAMES if name not in UNDECLARED_DIALECTS)
# A constraint is a list of alternatives, each the text of an IRDL op. With none, anything goes.
Constraint = list[str]

_INTEGER, _FLOAT = 'irdl.base "#builtin.integer"', 'irdl.base "#builtin.float"'
_TENSOR, _LIST, _NULL = (f'irdl.base "!builtin.{name}"' for name in ("tensor", "tuple", "none"))
_UPSTREAM_NAMES = {"ArrayAttr": "array", "DenseArrayBase": "dense_array", "NoneType": "none"}


def _base(cls: type[Attribute]) -> str:
    if cls.name.partition(".")[0] in DIALECTS:
        return f"irdl.base @{cls.name.replace('.', '::@')}"
    name = _UPSTREAM_NAMES.get(cls.__name__, cls.name)
    return f'irdl.base "{"!" if issubclass(cls, TypeAttribute) else "#"}builtin.{name}"'


_KINDS: dict[str, Constraint] = {
    "bool": ["irdl.is true", "irdl.is false"],
    "i32": [_INTEGER],
    "i64": [_INTEGER],
    "f32": [_FLOAT],
    "f64": [_FLOAT],
    "str": ['irdl.base "#builtin.string"'],
    "Scalar": [_INTEGER, _FLOAT, _base(ComplexAttr)],
    "IntArray": ['irdl.base "#builtin.dense_array"'],
    "DataType": [_base(DataTypeAttr)],
    "DataLayout": [_base(DataLayoutAttr)],
    "Place": [_base(PlaceAttr)],
}


def _of_slot(slot: Operand | Result) -> Constraint:
    """What the verifier's `_fits` accepts."""
    kinds = [_LIST] if slot.is_list else [_TENSOR, *map(_base, TENSOR_WRAPPERS)]
    if isinstance(slot, Operand) and slot.mutable:
        kinds = [_TENSOR, _LIST] if slot.mutable == "IntArray" else [_TENSOR]
    return kinds + [_NULL] * (slot.optional or isinstance(slot, Result))


def _of_xdsl(declared: Any) -> Constraint:
    """The classes that an xDSL field admits."""
    while not isinstance(declared, AttrConstraint):
        declared = declared.constraint if isinstance(declared, RangeLengthConstraint) else declared.constr
    return sorted(map(_base, declared.get_bases() or ()))


class _Body:
    """An IRDL value binds to one type at a time, so each use gets values of its own."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: set[str] = set()

    def value(self, constraint: Constraint) -> str:
        values = [self._define(text) for text in constraint or ["irdl.any"]]
        return values[0] if len(values) == 1 else self._define(f"irdl.any_of({', '.join(values)})")

    def _define(self, text: str) -> str:
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}"

    def listed(self, keyword: str, items: Iterable[tuple[str, Constraint]], modifier: str = "") -> list[str]:
        entries = []
        for name, constraint in items:
            name = re.sub("_+", "_", name.lower()).strip("_")
            while name in self.names:
                name += "2"
            self.names.add(name)
            entries.append(f"{name}: {modifier}{self.value(constraint)}")
        return [f"irdl.{keyword}({', '.join(entries)})"] if entries else []

    def text(self, head: str, tail: list[str]) -> str:
        return f"  {head} {{\n" + "".join(f"    {line}\n" for line in self.lines + tail) + "  }\n"


def _attribute(cls: type[ParametrizedAttribute]) -> str:
    body, keyword = _Body(), "type" if issubclass(cls, TypeAttribute) else "attribute"
    parameters = [(name, _of_xdsl(parameter)) for name, parameter in cls.get_irdl_definition().parameters]
    return body.text(f"irdl.{keyword} @{cls.name.partition('.')[2]}", body.listed("parameters", parameters))


def _operation(cls: type[IRDLOperation]) -> str:
    body, definition, tail = _Body(), cls.get_irdl_definition(), []
    signature, kinds = getattr(cls, "SIGNATURE", None), getattr(cls, "KINDS", {})
    for keyword, slots in (("operands", OPERANDS), ("results", RESULTS)):
        if slots in slotted(cls):
            tail += body.listed(keyword, [(f"{keyword[:-1]}{i}", []) for i in range(SLOTS)], "optional ")
        elif signature is not None:
            tail += body.listed(keyword, [(x.name, _of_slot(x)) for x in getattr(signature, keyword)])
        else:
            declared = getattr(definition, keyword)
            tail += body.listed(keyword, [(name, _of_xdsl(x)) for name, x in declared])
    entries = []
    for name, attribute in definition.attributes.items():
        kind = kinds.get(name, "")
        constraint = ['irdl.base "#builtin.array"'] if kind.endswith("[]") else _KINDS.get(kind)
        entries.append(f'"{name}" = {body.value(constraint or _of_xdsl(attribute))}')
    tail += [f"irdl.attributes {{{', '.join(entries)}}}"] if entries else []
    return body.text(f"irdl.operation @{cls.name.partition('.')[2]}", tail)


def irdl_text() -> str:
    """Every dialect at once, because `--irdl-file` takes one file."""
    text = "// Generated by `xpir irdl`.\n"
    for name in DIALECTS:
        dialect = load_dialect(name)
        attributes = [_attribute(cls) for cls in dialect.attributes if issubclass(cls, ParametrizedAttribute)]
        named = [cls for cls in dialect.operations if "__" not in cls.name]  # IRDL forbids such a name
        operations = [_operation(cls) for cls in named if issubclass(cls, IRDLOperation)]
        text += f"irdl.dialect @{name} {{\n{''.join(attributes + operations)}}}\n"
    return text
