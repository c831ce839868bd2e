"""Types and attributes, as the Python values of their JSON."""

import json
import math
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, TensorType, TupleType
from xdsl.ir import Attribute

from xpir.dialects import types
from xpir.dialects.attributes import kind_of, to_python
from xpir.errors import UnsupportedError
from xpir.formats.paddle_json.tags import NULL_TAG, PLAIN_ATTRIBUTES, PLAIN_TYPES, UNDEFINED_DTYPE

_TYPE_TAGS = {plain: tag for tag, plain in PLAIN_TYPES.items()}
_ATTRIBUTE_TAGS = {kind: tag for tag, (kind, _) in PLAIN_ATTRIBUTES.items()}


def tagged(tag: str, data: Any) -> dict[str, Any]:
    return {"#": tag, "D": data}


def encode_type(type: Attribute) -> dict[str, Any]:
    match type:
        case TensorType(encoding=types.NoneAttr() | types.StorageAttr()):
            return tagged("0.t_dtensor", dense_fields(type))
        case TensorType():
            from xpir.formats.paddle_json.dist import encode_dist_type

            return encode_dist_type(type)
        case TupleType():
            return tagged("0.t_vec", [encode_type(member) for member in type.types])
        case types.SelectedRowsType():
            return tagged("1.t_selected_rows", dense_fields(type))
        case types.TensorArrayType():
            return tagged("1.t_dense_tensor_array", dense_fields(type)[:3])
        case types.SparseCooType():
            element, dims, layout = dense_fields(type)[:3]
            parts = encode_type(type.indices), encode_type(type.values)
            return tagged(
                "1.t_sparse_coo_tensor", [element, dims, to_python(type.non_zero_dims), layout, *parts]
            )
        case types.SparseCsrType():
            parts = map(encode_type, (type.crows, type.cols, type.values))
            return tagged("1.t_sparse_csr_tensor", [*dense_fields(type)[:3], *parts])
    if type not in _TYPE_TAGS:
        raise UnsupportedError(f"Paddle's JSON cannot hold the type {type}")
    return {"#": _TYPE_TAGS[type]}


def dense_fields(type: Attribute) -> list[Any]:
    """The element type, dims, layout, LoD and offset."""
    return [encode_type(types.dense_part(type).element_type), types.shape_of(type), *types.storage_of(type)]


def encode_attribute(attribute: Attribute) -> dict[str, Any]:
    if isinstance(attribute, ArrayAttr):
        return tagged("0.a_array", [encode_attribute(member) for member in attribute.data])
    kind, value = kind_of(attribute), to_python(attribute)
    if kind in _ATTRIBUTE_TAGS:
        return _encode_plain(_ATTRIBUTE_TAGS[kind], value)
    if kind == "type":
        return tagged("0.a_type", encode_type(attribute))
    if kind == "null":
        return {"#": NULL_TAG}
    if kind == "opaque":
        return _encode_opaque(value)
    from xpir.formats.paddle_json.dist import encode_dist_attribute

    return encode_dist_attribute(attribute)


def _encode_plain(tag: str, value: Any) -> dict[str, Any]:
    if isinstance(value, float) and not math.isfinite(value):
        # Paddle writes "NaN", but reads only "NAN".
        return {"#": tag, "VD": str(value).upper()}
    if isinstance(value, complex):
        if not (math.isfinite(value.real) and math.isfinite(value.imag)):
            raise UnsupportedError(f"Paddle's JSON cannot hold the complex number {value}")
        return tagged(tag, [value.real, value.imag])
    return tagged(tag, UNDEFINED_DTYPE if value is None else value)


def _encode_opaque(text: str) -> dict[str, Any]:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise UnsupportedError(f"an opaque attribute must hold JSON, not {text!r:.80}") from None
