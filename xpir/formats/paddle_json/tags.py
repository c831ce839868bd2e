"""Paddle's tags for plain types and attributes, for both the reader and the writer."""

from typing import Annotated, Any

from msgspec import Meta
from xdsl.ir import Attribute

from xpir.dialects.pir_cf import InletType, OutletType, StackType
from xpir.dialects.types import ELEMENT_TYPES

Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]

NULL_TAG = "NULL"
DIST_PREFIX = "4."
UNDEFINED_DTYPE = "Undefined(ALL_DTYPE)"

_ELEMENT_TAGS = {
    "0.t_bool": "bool",
    "0.t_i8": "int8",
    "0.t_ui8": "uint8",
    "0.t_i16": "int16",
    "0.t_i32": "int32",
    "0.t_i64": "int64",
    "0.t_index": "index",
    "0.t_f16": "float16",
    "0.t_bf16": "bfloat16",
    "0.t_f32": "float32",
    "0.t_f64": "float64",
    "0.t_c64": "complex64",
    "0.t_c128": "complex128",
    "0.t_f8e4m3fn": "float8_e4m3fn",
    "0.t_f8e5m2": "float8_e5m2",
    NULL_TAG: "undefined",
}
# Types with no data.
PLAIN_TYPES: dict[str, Attribute] = {
    **{tag: ELEMENT_TYPES[dtype] for tag, dtype in _ELEMENT_TAGS.items()},
    "2.t_stack": StackType(),
    "2.t_inlet": InletType(),
    "2.t_outlet": OutletType(),
}

# Attributes that hold no other: their kind, and the form of their data.
PLAIN_ATTRIBUTES: dict[str, tuple[str, Any]] = {
    "0.a_bool": ("bool", bool),
    "0.a_i32": ("i32", int),
    "0.a_i64": ("i64", int),
    "0.a_index": ("index", Int64),
    "0.a_f32": ("f32", float),
    "0.a_f64": ("f64", float),
    "0.a_c64": ("c64", tuple[float, float]),
    "0.a_c128": ("c128", tuple[float, float]),
    "0.a_str": ("str", str),
    "0.a_tensorname": ("tensor_name", str),
    "1.a_intarray": ("IntArray", tuple[int, ...]),
    "1.a_dtype": ("DataType", str),
    "1.a_layout": ("DataLayout", str),
    "1.a_place": ("Place", tuple[int, int, str]),
}
