"""Attributes in Paddle's printed text. The text shows no widths, so a signature decides them where it can."""

import math
import re

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute

from xpir.dialects.attributes import PLACE_KINDS, array_of, from_python, has_kind, kind_of, to_python
from xpir.dialects.pd_dist import MeshAttr, OpDistAttr, TensorDistAttr
from xpir.dialects.pd_kernel import KernelKeyAttr
from xpir.errors import UnsupportedError, VerifyError
from xpir.formats.text.dist import NULL_ATTRIBUTE_TEXT, dist_text, integers_text
from xpir.formats.text.literals import PLACES_WITHOUT_ID, Literal
from xpir.formats.text.scanner import Scanner
from xpir.formats.text.types import type_text

KEY = r'[^\s:,{}"]++'

_INTEGER_KINDS = ("i32", "i64", "index")
_INTEGER = re.compile(r"(?!-0$)[-+]?\d{1,19}")
_FLOAT_DIGITS = 6


def scalar_of(element: str | None) -> str:
    """The kind to ask `typed` for, for a Scalar that Paddle writes with this dtype."""
    return f"Scalar:{ {'float32': 'f32', 'int32': 'i32', 'int64': 'i64'}.get(element or '', 'f64') }"


def typed(scanner: Scanner, literal: Literal, kind: str | None) -> Attribute:
    """The attribute of this kind that the literal stands for; with no kind, the likeliest one."""
    if kind is None or (kind.startswith("Scalar") and literal.form != "array"):
        kind = _scalar_kind(literal, kind) if kind else _likely_kind([literal])
    if literal.form == "array":
        if kind == "IntArray":
            return from_python([to_python(typed(scanner, member, "i64")) for member in literal.value], kind)
        if kind is None or kind.endswith("[]"):
            member_kind = kind[:-2] if kind else _likely_kind(literal.value)
            return array_of([typed(scanner, member, member_kind) for member in literal.value])
    elif literal.form == "number" and kind in ("f32", "f64"):
        return _float(scanner, literal, kind)
    elif literal.form == "number" and kind in _INTEGER_KINDS and _INTEGER.fullmatch(literal.value):
        try:
            return from_python(int(literal.value), kind)
        except VerifyError as error:
            raise scanner.error(error.cause, literal.position) from None
    elif literal.form == "complex" and kind in ("c64", "c128"):
        return from_python(literal.value, kind)
    elif literal.form == "attribute":
        if kind == "tensor_name" and kind_of(literal.value) == "str":
            return from_python(to_python(literal.value), kind)
        if kind is None or has_kind(literal.value, kind):
            return literal.value
    scanner.position = literal.position
    raise scanner.expected(f"a value of kind {str(kind).partition(':')[0]}")


def _float(scanner: Scanner, literal: Literal, kind: str) -> Attribute:
    # An old f32 that is now an f64 keeps its rounding, as it does when Paddle upgrades a file.
    value = to_python(from_python(float(literal.value), "f32" if literal.tag == "f32" else kind))
    if math.isinf(value) and not literal.value.endswith("inf"):
        raise scanner.error(f"{literal.value:.60} is too large for {kind}", literal.position)
    return from_python(value, kind)


def _scalar_kind(literal: Literal, kind: str) -> str | None:
    if kind.endswith("[]"):
        return kind
    if literal.form != "number":
        return "Scalar" if literal.form == "attribute" else _likely_kind([literal])
    usual = kind.partition(":")[2]
    if not _INTEGER.fullmatch(literal.value):
        return "f64" if usual in _INTEGER_KINDS else usual
    # Paddle would have printed a float this long with an exponent.
    return "i64" if len(literal.value.lstrip("+-")) > _FLOAT_DIGITS else usual


def _likely_kind(literals: list[Literal]) -> str | None:
    """One kind for all of these, where they are untagged numbers: the narrowest that holds them."""
    if len(literals) == 1 and literals[0].tag:
        return literals[0].tag
    if len(literals) == 1 and literals[0].form == "complex":
        return "c128"
    if any(literal.form != "number" or literal.tag for literal in literals):
        return None
    texts = [literal.value for literal in literals]
    if all(map(_INTEGER.fullmatch, texts)):
        return "i32" if all(-(2**31) <= int(text) < 2**31 for text in texts) else "i64"
    sizes = [size for text in texts if 0 < (size := abs(float(text))) < math.inf]
    # Below this, an f32 no longer holds the six digits.
    return "f32" if all(1.2e-38 <= size <= 3.4e38 for size in sizes) else "f64"


def _float_text(value: float) -> str:
    return "-nan" if math.isnan(value) and math.copysign(1, value) < 0 else f"{value:g}"


def _string_text(value: str) -> str:
    if value.endswith("\\"):
        raise UnsupportedError(
            f"Paddle's text is ambiguous for a string that ends in a backslash: {value!r:.80}"
        )
    return '"' + value.replace('"', '\\"') + '"'


def _place_text(code: int, number: int, device_type: str) -> str:
    name = PLACE_KINDS[code]
    if name == "custom":
        name = device_type
        if not re.fullmatch(r"[\w-]*", name, re.ASCII) or name in set(PLACE_KINDS.values()) - {"custom"}:
            raise UnsupportedError(f"Paddle's text cannot hold a custom device named {name!r:.80}")
    return f"Place({name})" if name in PLACES_WITHOUT_ID else f"Place({name}:{number})"


def _dtype_text(dtype: str | None) -> str:
    return "Undefined" if dtype in (None, "undefined") else dtype


def attribute_text(attribute: Attribute) -> str:
    match attribute:
        case ArrayAttr():
            return f"[{','.join(map(attribute_text, attribute.data))}]"
        case MeshAttr() | TensorDistAttr() | OpDistAttr():
            return dist_text(attribute)
        case KernelKeyAttr():
            backend, layout, dtype = map(to_python, attribute.parameters)
            return f"<backend:{backend}|layout:{layout}|dtype:{_dtype_text(dtype)}>"
    value = to_python(attribute)
    match kind_of(attribute):
        case "bool":
            return "true" if value else "false"
        case "i32" | "i64" | "index" | "DataLayout":
            return str(value)
        case "f32" | "f64":
            return _float_text(value)
        case "c64" | "c128":
            return f"real:{_float_text(value.real)} imag:{_float_text(value.imag)}"
        case "str" | "tensor_name":
            return _string_text(value)
        case "IntArray":
            return integers_text(value)
        case "DataType":
            return _dtype_text(value)
        case "Place":
            return _place_text(*value)
        case "pointer":
            return hex(value)
        case "type":
            return type_text(attribute)
        case "null":
            return NULL_ATTRIBUTE_TEXT
    raise UnsupportedError(f"Paddle's text cannot hold the attribute {attribute!s:.80}")
