"""Types and attributes, from their JSON."""

import json
import math
from functools import cache
from typing import Any

from msgspec import Raw, ValidationError
from msgspec.json import Decoder
from xdsl.ir import Attribute

from xpir.dialects import types
from xpir.dialects.attributes import NULL_ATTRIBUTE, array_of, from_python
from xpir.errors import FormatError, LimitError, XpirError
from xpir.formats.paddle_json.schema import Named, Tagged
from xpir.formats.paddle_json.tags import (
    DIST_PREFIX,
    NULL_TAG,
    PLAIN_ATTRIBUTES,
    PLAIN_TYPES,
    UNDEFINED_DTYPE,
    Int64,
)
from xpir.limits import MAX_NESTING, MAX_RANK

_Dims = tuple[Int64, ...]
_Dense = tuple[Raw, _Dims, str, tuple[_Dims, ...], Int64]
_NON_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan, "NAN": math.nan}
_SCALAR_KINDS = {
    "bool": "bool",
    "int32": "i32",
    "int64": "i64",
    "float32": "f32",
    "float64": "f64",
    "complex64": "c64",
    "complex128": "c128",
}

_decoder = cache(Decoder)


def unpack(raw: Raw | bytes, form: Any, what: str) -> Any:
    """Raw JSON as a value of the type `form`."""
    try:
        return _decoder(form).decode(raw)
    except ValidationError as error:
        raise FormatError(f"malformed {what}: {error}") from None


class Decoding:
    """Decodes each distinct piece of one file once."""

    def __init__(self) -> None:
        self._types: dict[bytes, Attribute] = {}
        self._attributes: dict[bytes, Attribute] = {}
        self._named: dict[bytes, tuple[str, Attribute]] = {}

    def type(self, raw: Raw, depth: int = 0) -> Attribute:
        if (known := self._types.get(text := bytes(raw))) is None:
            known = self._types[text] = self._new_type(_tagged(text, "type", depth), depth + 1)
        return known

    def attribute(self, raw: Raw, depth: int = 0) -> Attribute:
        if (known := self._attributes.get(text := bytes(raw))) is None:
            known = self._new_attribute(_tagged(text, "attribute", depth), depth + 1)
            known = self._attributes[text] = _opaque(text) if known is None else known
        return known

    def named(self, raw: Raw) -> tuple[str, Attribute]:
        if (known := self._named.get(text := bytes(raw))) is None:
            named = unpack(text, Named, "attribute")
            try:
                known = self._named[text] = named.name, self.attribute(named.value)
            except XpirError as error:
                error.cause = f"attribute '{named.name}': {error.cause}"
                raise
        return known

    def _new_type(self, tagged: Tagged, depth: int) -> Attribute:
        tag, data = tagged.tag, tagged.data
        match tag:
            case "0.t_dtensor":
                return self._tensor(depth, *unpack(data, _Dense, tag))
            case "0.t_vec":
                return types.tuple_type(self.type(member, depth) for member in unpack(data, list[Raw], tag))
            case "1.t_selected_rows":
                return types.SelectedRowsType(self._tensor(depth, *unpack(data, _Dense, tag)))
            case "1.t_dense_tensor_array":
                return types.TensorArrayType(self._tensor(depth, *unpack(data, tuple[Raw, _Dims, str], tag)))
            case "1.t_sparse_coo_tensor":
                element, dims, non_zero, layout, *parts = unpack(
                    data, tuple[Raw, _Dims, _Dims, str, Raw, Raw], tag
                )
                return types.SparseCooType.new(
                    [self._tensor(depth, element, dims, layout), from_python(non_zero, "IntArray")]
                    + [self.type(part, depth) for part in parts]
                )
            case "1.t_sparse_csr_tensor":
                element, dims, layout, *parts = unpack(data, tuple[Raw, _Dims, str, Raw, Raw, Raw], tag)
                whole = self._tensor(depth, element, dims, layout)
                return types.SparseCsrType(whole, *(self.type(part, depth) for part in parts))
            case "4.t_dist_dtensor":
                from xpir.formats.paddle_json.dist import decode_dist_type

                return decode_dist_type(self, data, depth)
        if tag not in PLAIN_TYPES:
            raise FormatError(f"unknown type '{tag}'; a newer Paddle may have written it")
        return PLAIN_TYPES[tag]

    def _tensor(
        self, depth: int, element: Raw, dims: _Dims, layout: str, lod: tuple[_Dims, ...] = (), offset: int = 0
    ) -> types.TensorType:
        if len(dims) > MAX_RANK:
            raise LimitError(f"a tensor has rank {len(dims)}; the limit is {MAX_RANK}")
        if (dtype := types.DTYPE_NAMES.get(self.type(element, depth))) is None:
            raise FormatError(f"a tensor cannot hold elements of type {self.type(element)}")
        # Where Paddle's shape rules do arithmetic on an unknown size, they can store any negative number.
        return types.tensor_type([max(dim, -1) for dim in dims], dtype, types.storage(layout, lod, offset))

    def _new_attribute(self, tagged: Tagged, depth: int) -> Attribute | None:
        """None for a tag that xpir does not know."""
        tag, data = tagged.tag, tagged.data
        if tag in PLAIN_ATTRIBUTES:
            kind, form = PLAIN_ATTRIBUTES[tag]
            if form is float and tagged.non_finite in _NON_FINITE:
                return from_python(_NON_FINITE[tagged.non_finite], kind)
            return _plain(unpack(data, form, tag), kind)
        if tag == "0.a_array":
            return array_of([self.attribute(member, depth) for member in unpack(data, list[Raw], tag)])
        if tag == "0.a_type":
            return self.type(data, depth)
        if tag == "1.a_scalar":
            match unpack(data, list[str | bool | int | float | tuple[float, float]], tag):
                case [str(dtype), value] if dtype in _SCALAR_KINDS:
                    return _plain(value, _SCALAR_KINDS[dtype])
                case ["complex64" | "complex128" as dtype, int() | float() as real, int() | float() as imag]:
                    return _plain((real, imag), _SCALAR_KINDS[dtype])
        if tag.startswith(DIST_PREFIX):
            from xpir.formats.paddle_json.dist import decode_dist_attribute

            return decode_dist_attribute(self, tag, data, depth)
        return NULL_ATTRIBUTE if tag == NULL_TAG else None


def _tagged(text: bytes, what: str, depth: int) -> Tagged:
    if depth > MAX_NESTING:
        raise LimitError(f"{what}s nest more than {MAX_NESTING} deep")
    return unpack(text, Tagged, what)


def _plain(value: Any, kind: str) -> Attribute:
    if kind in ("c64", "c128") and isinstance(value, tuple):
        value = complex(*value)
    elif kind == "DataType" and value == UNDEFINED_DTYPE:
        value = None
    return from_python(value, kind)


def _opaque(text: bytes) -> Attribute:
    value = unpack(text, dict, "attribute")
    return from_python(json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False), "opaque")
