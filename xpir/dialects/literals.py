"""Attribute values in the custom syntax. Where the op declares the kind, they need no type."""

import math
from functools import cache

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute
from xdsl.parser import Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind

from xpir.dialects.attributes import PLACE_KINDS, from_python, has_kind, kind_of, to_python
from xpir.dialects.types import shared
from xpir.errors import VerifyError

_NUMBERS = frozenset(("i32", "i64", "f32", "f64"))
_PLACE_CODES = {word: code for code, word in PLACE_KINDS.items()}


def text_of(attribute: Attribute) -> str:
    """An attribute or type in MLIR's own syntax. Each is printed only once, as they are shared."""
    known = vars(attribute)
    if "_text" not in known:
        known["_text"] = quoted(attribute.data) if isinstance(attribute, StringAttr) else str(attribute)
    return known["_text"]


def quoted(text: str) -> str:
    if text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    return str(StringAttr(text))


def word(text: str) -> str:
    return (
        text if text.isascii() and text[:1] != "." and text.replace(".", "_").isidentifier() else quoted(text)
    )


def literal_of(attribute: Attribute, kind: str | None) -> str:
    if kind is None or not has_kind(attribute, kind):
        return text_of(attribute)
    value = to_python(attribute)
    if kind.endswith("[]"):
        return f"[{', '.join(literal_of(member, kind[:-2]) for member in attribute.data)}]"  # pyright: ignore
    match kind:
        case "i32" | "i64":
            return str(value)
        case "f32" | "f64":
            return _float_text(repr(value), kind)
        case "IntArray":
            return str(list(value))
        case "DataType" | "DataLayout":
            return word(value or "undefined")
        case "Place" if not value[2]:
            return PLACE_KINDS[value[0]] + (f":{value[1]}" if value[1] else "")
        case "Scalar" if kind_of(attribute) in ("i64", "f64"):
            return literal_of(attribute, kind_of(attribute))
    return text_of(attribute)


@cache
def _float_text(exact: str, kind: str) -> str:
    """The fewest digits that read back as the same number."""
    text, value = exact, float(exact)
    if not math.isfinite(value):
        return text
    if kind == "f32":
        shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10))
        text = repr(next(number for number in shorter if to_python(from_python(number, kind)) == value))
    return text if "." in text else text.replace("e", ".0e")  # MLIR's floats need a point.


def parse_literal(parser: Parser, kind: str | None) -> Attribute:
    start = parser.pos
    try:
        attribute = None if kind is None else _parse_short(parser, kind)
    except VerifyError as error:
        parser.raise_error(error.cause, start, parser.pos)
    if attribute is None:
        parser._resume_from(start)
        return shared(parser.parse_attribute())
    return attribute


def _parse_short(parser: Parser, kind: str) -> Attribute | None:
    token = parser._current_token.kind
    if kind.endswith("[]") or kind == "IntArray":
        if token is not MLIRTokenKind.L_SQUARE:
            return None
        if kind == "IntArray":
            members = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
        else:
            members = parser.parse_comma_separated_list(
                parser.Delimiter.SQUARE, lambda: parse_literal(parser, kind[:-2])
            )
        return from_python(members, kind)
    if kind in _NUMBERS or kind == "Scalar":
        number = _parse_number(parser)
        has_own_type = parser._current_token.kind is MLIRTokenKind.COLON
        return None if number is None or has_own_type else from_python(number, kind)
    if kind in ("DataType", "DataLayout"):
        text = parser.parse_optional_identifier_or_str_literal()
        return None if text is None else from_python(text, kind)
    if kind == "Place" and (text := parser.parse_optional_identifier()) is not None:
        if text not in _PLACE_CODES:
            raise VerifyError(f"{text!r} is not a place; the places are {', '.join(_PLACE_CODES)}")
        device = parser.parse_integer() if parser.parse_optional_punctuation(":") else 0
        return from_python((_PLACE_CODES[text], device, ""), kind)
    return None


def _parse_number(parser: Parser) -> int | float | None:
    sign = -1 if parser.parse_optional_punctuation("-") else 1
    if (name := parser.parse_optional_keyword_in(("inf", "nan"))) is not None:
        return sign * float(name)
    number = parser.parse_optional_number()
    return None if number is None else sign * number
