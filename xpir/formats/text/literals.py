"""Attribute values as Paddle prints them, before a signature says what kind each is."""

import re
from typing import Any, NamedTuple

from xdsl.ir import Attribute

from xpir.dialects.attributes import (
    DTYPES,
    LAYOUTS,
    NULL_ATTRIBUTE,
    PLACE_KINDS,
    UNDEFINED_DTYPE,
    from_python,
)
from xpir.dialects.pd_kernel import kernel_key
from xpir.formats.text.dist import NULL_ATTRIBUTE_TEXT, read_mesh_or_tensor_dist, read_op_dist
from xpir.formats.text.scanner import Scanner, token
from xpir.formats.text.types import read_type, starts_type

PLACES_WITHOUT_ID = frozenset(("cpu", "gpu_pinned", "xpu_pinned"))
_PLACE_CODES = {name: code for code, name in PLACE_KINDS.items()}
_DTYPE_WORDS = {
    **{dtype: dtype for dtype in DTYPES - {UNDEFINED_DTYPE}},
    "Undefined": None,
    "Undefined(ALL_DTYPE)": None,
    "psting": "pstring",
}
# Older versions put the kind before the value. Only a number's kind adds to what the value shows.
_NUMBER_TAGS = {"Int32": "i32", "Int64": "i64", "Index": "index", "Float": "f32", "Double": "f64"}
_TAGS = {
    **_NUMBER_TAGS,
    "Complex64": "c64",
    "Complex128": "c128",
    **dict.fromkeys(("Array", "Bool", "String", "Pointer")),
    **{f"pd_op.{kind}": kind for kind in ("IntArray", "DataType", "DataLayout", "Place")},
}

# Only a quotation mark is escaped, so a string ends at the first one with no backslash before it.
STRING = r'"[^"]*+(?:(?<=\\)"[^"]*+)*+"'
_REAL = r"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?|inf|nan)"
_TAG = token(r"\(([\w.]++)\)|(IntArray)(?=\[)")
_VALUE = token(
    rf"(?P<string>{STRING})|(?P<number>{_REAL})(?![\w.])|(?P<array>\[)|(?P<pointer>0x[0-9a-f]{{1,15}})\b"
    rf"|(?P<complex>real:(?P<real>{_REAL})\s+imag:(?P<imag>{_REAL}))"
    r"|(?P<place>Place\((?P<device>[\w-]*+)(?::(?P<id>-?\d{1,9}))?\))"
    r"|(?P<key><backend:(?P<backend>\w++)\|layout:(?P<layout>[\w()]++)\|dtype:(?P<dtype>[\w()]++)>)"
    rf"|(?P<null>{NULL_ATTRIBUTE_TEXT})|(?P<op_dist>\{{mesh:)|(?P<dist>mesh_shape:)"
    r"|(?P<word>[A-Za-z][\w.]*+(?:\([\w:]*+\))?|<<NULL TYPE>>)"
)
_AFTER_STRING = token(r"[,\]}]")
_EARLIER_END = re.compile(r'\\"[,\]}]')


class Literal(NamedTuple):
    form: str  # number (its text), complex, array (of literals), or attribute (one of a single possible kind)
    value: Any
    position: int
    tag: str | None = None


def read_literal(scanner: Scanner, depth: int = 0) -> Literal:
    tag = None
    if tagged := scanner.take(_TAG):
        name = tagged[1] or "pd_op.IntArray"
        if name not in _TAGS and not name.startswith("pd_dist."):
            raise scanner.error(f"unknown kind of attribute {name!r:.60}", tagged.start(1))
        tag = _TAGS.get(name)
    if (found := scanner.take(_VALUE)) is None:
        if scanner.text.startswith('"', scanner.next_position()):
            raise scanner.error("this string never ends; one that ends in a backslash cannot be read")
        raise scanner.expected("an attribute's value")
    form = found.lastgroup
    assert form is not None
    start = found.start(form)
    if form == "number":
        return Literal(form, found[form], start, tag)
    if form == "complex":
        return Literal(form, complex(float(found["real"]), float(found["imag"])), start, tag)
    if form == "array":
        scanner.check_depth(depth + 1)
        return Literal(form, scanner.items(lambda: read_literal(scanner, depth + 1), "]"), start, tag)
    with scanner.blaming(start):
        return Literal("attribute", _read_attribute(scanner, found, form), start, tag)


def _read_attribute(scanner: Scanner, found: re.Match[str], form: str) -> Attribute:
    start, text = found.start(form), found[form]
    match form:
        case "string":
            if _EARLIER_END.search(text) and not _AFTER_STRING.match(scanner.text, scanner.position):
                raise scanner.error("this string seems to end in a backslash, which is ambiguous", start)
            return from_python(text[1:-1].replace('\\"', '"'), "str")
        case "pointer":
            return from_python(int(text, 16), "pointer")
        case "null":
            return NULL_ATTRIBUTE
        case "place":
            return from_python(_place(scanner, found), "Place")
        case "key":
            if found["dtype"] not in _DTYPE_WORDS:
                raise scanner.error(f"unknown dtype {found['dtype']!r:.60}", found.start("dtype"))
            return kernel_key(found["backend"], found["layout"], _DTYPE_WORDS[found["dtype"]])
        case "word" if text in ("true", "false"):
            return from_python(text == "true", "bool")
        case "word" if text in _DTYPE_WORDS:
            return from_python(_DTYPE_WORDS[text], "DataType")
        case "word" if text in LAYOUTS:
            return from_python(text, "DataLayout")
        case "word" if not starts_type(text):
            raise scanner.error(f"{text!r:.60} is no dtype, layout, place or type that xpir knows", start)
    scanner.position = start
    return {"word": read_type, "dist": read_mesh_or_tensor_dist, "op_dist": read_op_dist}[form](scanner)


def _place(scanner: Scanner, found: re.Match[str]) -> tuple[int, int, str]:
    device = found["device"]
    if found["id"] is None and device not in PLACES_WITHOUT_ID and device != "undefined":
        raise scanner.error(f"unknown place {found['place']!r:.60}", found.start("place"))
    number = int(found["id"] or 0)
    if device in _PLACE_CODES and device != "custom":
        return _PLACE_CODES[device], number, ""
    return _PLACE_CODES["custom"], number, device
