"""PIR's attributes, and their Python values.

Booleans, numbers, strings, arrays and types are MLIR's own. An IntArray is `array<i64: ...>`, a Scalar
is the plain number that Paddle saves for it, and a null attribute is `unit`.
"""

import math
import numbers
from collections.abc import Callable
from functools import cache
from typing import Any, cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    NameLoc,
    NoneAttr,
    StringAttr,
    UnitAttr,
    f32,
    f64,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import VerifyException

from xpir.dialects.types import ELEMENT_TYPES, shared
from xpir.errors import VerifyError

NULL_ATTRIBUTE = shared(UnitAttr())
UNDEFINED_DTYPE = "undefined"
DTYPES = frozenset(ELEMENT_TYPES) - {"index"} | {"pstring"}
LAYOUTS = frozenset(
    ("NCHW", "NHWC", "NCDHW", "NDHWC", "ONEDNN", "STRIDED", "SPARSE_COO", "SPARSE_CSR", "PSTRING_UNION")
) | {"Undefined(AnyLayout)"}
PLACE_KINDS = {
    0: "undefined",
    1: "cpu",
    2: "gpu",
    3: "gpu_pinned",
    4: "xpu",
    5: "xpu_pinned",
    7: "ipu",
    9: "custom",
}


@irdl_attr_definition
class ComplexAttr(ParametrizedAttribute):
    name = "pir.complex"

    real: FloatAttr
    imag: FloatAttr


@irdl_attr_definition
class PointerAttr(ParametrizedAttribute):
    name = "pir.pointer"

    address: IntegerAttr


@irdl_attr_definition
class TensorNameAttr(ParametrizedAttribute):
    name = "pir.tensor_name"

    text: StringAttr


@irdl_attr_definition
class OpaqueAttr(ParametrizedAttribute):
    """An attribute of a kind that xpir does not know, kept as its JSON text."""

    name = "pir.opaque"

    text: StringAttr


@irdl_attr_definition
class DataTypeAttr(ParametrizedAttribute):
    name = "pd_op.dtype"

    text: StringAttr

    def verify(self) -> None:
        if self.text.data not in DTYPES:
            raise VerifyException(f"unknown dtype {self.text}")


@irdl_attr_definition
class DataLayoutAttr(ParametrizedAttribute):
    name = "pd_op.layout"

    text: StringAttr

    def verify(self) -> None:
        if self.text.data not in LAYOUTS:
            raise VerifyException(f"unknown layout {self.text}")


@irdl_attr_definition
class PlaceAttr(ParametrizedAttribute):
    """A device. Its Python value is Paddle's triple: a key of PLACE_KINDS, an id and a device type."""

    name = "pd_op.place"

    kind: IntegerAttr
    device: IntegerAttr
    device_type: StringAttr

    def verify(self) -> None:
        if self.kind.value.data not in PLACE_KINDS:
            raise VerifyException(f"unknown kind of place {self.kind.value.data}")


def _integer(value: Any, type: IntegerType) -> IntegerAttr:
    if value != int(value) or not -(1 << type.bitwidth - 1) <= int(value) < 1 << type.bitwidth - 1:
        raise ValueError
    return IntegerAttr(int(value), type)


def _string(value: Any) -> StringAttr:
    if not isinstance(value, str):
        raise TypeError
    return StringAttr(value)


def _float32(value: Any) -> FloatAttr:
    try:
        return FloatAttr(float(value), f32)
    except OverflowError:
        return FloatAttr(math.copysign(math.inf, value), f32)


_BUILDERS: dict[str, Callable[[Any], Attribute]] = {
    "bool": lambda value: IntegerAttr({False: 0, True: -1}[value], i1),
    "i32": lambda value: _integer(value, i32),
    "i64": lambda value: _integer(value, i64),
    "index": lambda value: IntegerAttr(int(value), IndexType()),
    "f32": _float32,
    "f64": lambda value: FloatAttr(float(value), f64),
    "c64": lambda value: ComplexAttr(_float32(value.real), _float32(value.imag)),
    "c128": lambda value: ComplexAttr(FloatAttr(float(value.real), f64), FloatAttr(float(value.imag), f64)),
    "str": _string,
    "pointer": lambda value: PointerAttr(_integer(value, i64)),
    "tensor_name": lambda value: TensorNameAttr(_string(value)),
    "opaque": lambda value: OpaqueAttr(_string(value)),
    "IntArray": lambda value: DenseArrayBase.from_list(i64, [_integer(v, i64).value.data for v in value]),
    "DataType": lambda value: DataTypeAttr(_string(UNDEFINED_DTYPE if value is None else value)),
    "DataLayout": lambda value: DataLayoutAttr(_string(value)),
    "Place": lambda value: PlaceAttr(_integer(value[0], i64), _integer(value[1], i64), _string(value[2])),
}
_NUMBER_KINDS: dict[Attribute, str] = {
    i1: "bool",
    i32: "i32",
    i64: "i64",
    IndexType(): "index",
    f32: "f32",
    f64: "f64",
}
_CLASS_KINDS: dict[type, str] = {
    StringAttr: "str",
    ArrayAttr: "array",
    PointerAttr: "pointer",
    TensorNameAttr: "tensor_name",
    OpaqueAttr: "opaque",
    DataTypeAttr: "DataType",
    DataLayoutAttr: "DataLayout",
    PlaceAttr: "Place",
    UnitAttr: "null",
}
SCALAR_KINDS = frozenset(("bool", "i32", "i64", "f32", "f64", "c64", "c128", "str"))

_interned: dict[tuple[str, Any], Attribute] = {}
_arrays: dict[tuple[int, ...], ArrayAttr] = {}


def from_python(value: Any, kind: str) -> Attribute:
    """The one shared attribute of this kind and value. An attribute passes through unchanged.

    Kinds are those of the catalog, and index, c64, c128, pointer, tensor_name and opaque.
    """
    if kind[-1] == "]" and isinstance(value, (list, tuple)):
        member_kind = kind[:-2]
        return array_of([from_python(member, member_kind) for member in value])
    if kind == "Scalar":
        kind = scalar_kind(value)
    if isinstance(value, list):
        value = tuple(value)
    # As dictionary keys, 0.0 and -0.0 would be one and every NaN a new one.
    key = (kind, repr(value) if kind[0] in "fc" else value)
    try:
        if (attribute := _interned.get(key)) is None:
            if Attribute in type(value).__mro__:
                return value
            attribute = _interned[key] = shared(_BUILDERS[kind](value))
    except (TypeError, ValueError, LookupError, OverflowError, AttributeError, VerifyException):
        raise VerifyError(f"{value!r:.80} is not a valid {kind}") from None
    return attribute


def scalar_kind(value: Any) -> str:
    """The kind that Paddle gives a Python or NumPy number used as a Scalar."""
    if type(value).__name__ == "bool":
        return "bool"
    if isinstance(value, numbers.Integral):
        return "i64"
    if isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real):
        return "c128"
    return "str" if isinstance(value, str) else "f64"


def array_of(members: list[Attribute]) -> ArrayAttr:
    """The one shared array of these attributes."""
    members = list(map(shared, members))
    key = tuple(map(id, members))  # Shared objects live, and keep their ids, for good.
    if (array := _arrays.get(key)) is None:
        array = _arrays[key] = shared(ArrayAttr(members))
    return array


# Attributes are immutable and shared, so each remembers its kind and its Python value.
def kind_of(attribute: Attribute) -> str:
    """A kind of `from_python`, or "array", "null", "type", or else the attribute's own name."""
    known = vars(attribute)
    if "_kind" not in known:
        known["_kind"] = _find_kind(attribute)
    return known["_kind"]


def _find_kind(attribute: Attribute) -> str:
    if isinstance(attribute, (IntegerAttr, FloatAttr)):
        return _NUMBER_KINDS.get(attribute.type) or str(attribute.type)
    if isinstance(attribute, ComplexAttr):
        return "c64" if attribute.real.type == f32 else "c128"
    if isinstance(attribute, DenseArrayBase) and attribute.elt_type == i64:
        return "IntArray"
    if isinstance(attribute, TypeAttribute):
        return "type"
    return _CLASS_KINDS.get(type(attribute), attribute.name)


def has_kind(attribute: Attribute, kind: str) -> bool:
    """Whether the attribute can stand where a signature asks for this kind."""
    if kind[-1] == "]":
        return isinstance(attribute, ArrayAttr) and all(has_kind(m, kind[:-2]) for m in attribute.data)
    return kind_of(attribute) in SCALAR_KINDS if kind == "Scalar" else kind_of(attribute) == kind


def to_python(attribute: Attribute) -> Any:
    """The plain value of an attribute; one that has none (a type, a mesh) is returned as it is."""
    known = vars(attribute)
    if "_python" not in known:
        known["_python"] = _find_value(attribute)
    return known["_python"]


def _find_value(attribute: Attribute) -> Any:
    match attribute:
        case IntegerAttr() if attribute.type == i1:
            return bool(attribute.value.data)
        case IntegerAttr() | FloatAttr():
            return attribute.value.data
        case StringAttr():
            return attribute.data
        case ArrayAttr():
            return tuple(map(to_python, attribute.data))
        case DenseArrayBase():
            return tuple(cast("DenseArrayBase[IntegerType]", attribute).get_values())
        case ComplexAttr():
            return complex(attribute.real.value.data, attribute.imag.value.data)
        case DataTypeAttr() if attribute.text.data == UNDEFINED_DTYPE:
            return None
        case DataTypeAttr() | DataLayoutAttr() | TensorNameAttr() | OpaqueAttr():
            return attribute.text.data
        case PlaceAttr():
            return tuple(map(to_python, attribute.parameters))
        case PointerAttr():
            return attribute.address.value.data
        case UnitAttr():
            return None
    return attribute


@cache
def layer_location(struct_name: str) -> NameLoc:
    """The location that stands for Paddle's `struct_name`, the path of an op's layer."""
    # One is made for nearly every layer, and xDSL's checks would take most of that time.
    location = object.__new__(NameLoc)
    vars(location).update(desc=StringAttr(struct_name), location=_NO_CHILD)
    return location


_NO_CHILD = NoneAttr()


def layer_path(location: Attribute) -> str | None:
    return location.desc.data if isinstance(location, NameLoc) else None
