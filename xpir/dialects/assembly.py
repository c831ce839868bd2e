"""The custom syntax that all PIR ops share.

    %y = pd_op.conv2d(%x, %w) {strides = [2, 2]} : tensor<1x8x4x4xf32> loc("/Backbone/Conv2D/")

Attributes that have their implied value are left out, and one that is implied but missing is written
`name = absent`. Regions follow the types, each after its keyword.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import TypeVar

from xdsl.ir import Attribute, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.mlir_lexer import MLIRTokenKind

from xpir.dialects.attributes import from_python, layer_location, layer_path, to_python
from xpir.dialects.base import PirOp, new_op, same_flags
from xpir.dialects.literals import literal_of, parse_literal, quoted, text_of, word
from xpir.dialects.types import shared

T = TypeVar("T")

_PLAIN_OPERANDS = re.compile(r"\((%[\w$.-]+(?:, %[\w$.-]+)*)\)")
_LAYER = re.compile(r'loc\("([^"\\\n]*)"\)')
_REST_OF_OP = re.compile(r"[^\n]*(?= loc\()|[^\n]*")


def print_op(op: PirOp, printer: Printer) -> None:
    if op._operands:
        names = printer._ssa_values
        if all(operand in names for operand in op._operands):
            printer.print_string(f"(%{', %'.join([names[operand] for operand in op._operands])})")
        else:
            printer.print_operands(op._operands)
    types = [result._type for result in op.results]
    implied = op.implied_attributes(op._operands, types)
    text = ""
    entries = {name: f"{name} = absent" for name in implied if name not in op.attributes}
    for name, attribute in op.attributes.items():
        usual = implied.get(name)
        if usual is attribute or (usual is not None and usual == attribute):
            continue
        if name == op.LABEL and type(label := to_python(attribute)) is str:
            text = f" {quoted(label)}"
        else:
            entries[name] = _entry(op, name, attribute)
    if entries:
        declared = [entries.pop(name) for name in op.KINDS if name in entries]
        text += f" {{{', '.join(declared + sorted(entries.values()))}}}"
    if types:
        text += f" : {', '.join(map(text_of, types))}"
    printer.print_string(text)
    for keyword, region in zip(op.REGION_KEYWORDS, op.regions, strict=False):
        _print_region(keyword, region, printer)
    if not printer.print_debuginfo and (layer := layer_path(op.location)) is not None:
        printer.print_string(f" loc({quoted(layer)})")


def _entry(op: PirOp, name: str, attribute: Attribute) -> str:
    entries = vars(attribute).setdefault("_entries", {})
    if (key := (type(op), name, len(op.results))) not in entries:
        if (
            name in op.FLAGS
            and op.results
            and attribute in (same_flags(f, len(op.results)) for f in (False, True))
        ):
            text = str(to_python(attribute)[0]).lower()
        else:
            text = literal_of(attribute, _kind(type(op), name))
        entries[key] = f"{word(name)} = {text}"
    return entries[key]


def _kind(cls: type[PirOp], name: str) -> str | None:
    """The kind that a literal without a type has. For a Scalar, it is the one that Paddle writes."""
    kind = cls.KINDS.get(name)
    if kind == "Scalar" and cls.SIGNATURE is not None:
        element = next(a.element for a in cls.SIGNATURE.attributes if a.name == name)
        return {"float32": "f32", "float64": "f64", "int32": "i32", "int64": "i64"}.get(element or "", kind)
    return kind


def _print_region(keyword: str, region: Region, printer: Printer) -> None:
    printer.print_string(f" {keyword}")
    arguments = region.first_block.args if region.first_block else ()
    if arguments:
        with printer.in_parens():
            printer.print_list(arguments, printer.print_block_argument)
    printer.print_string(" ")
    printer.print_region(region, print_entry_block_args=False, print_empty_block=not arguments)


def parse_op(cls: type[PirOp], parser: Parser) -> PirOp:
    start = parser.pos
    operands = _parse_operands(parser)
    label = parser.parse_optional_str_literal() if cls.LABEL else None
    if cls.REGION_KEYWORDS or parser._current_token.kind not in (MLIRTokenKind.L_BRACE, MLIRTokenKind.COLON):
        written, types = _parse_form(cls, parser)
    else:
        written, types = remembered(parser, _REST_OF_OP, cls, lambda: _parse_form(cls, parser))
    if not types and cls.SIGNATURE is not None and cls.SIGNATURE.results:
        parser.raise_error(
            f"result types are missing; write {cls.name}(%a, ...) {{name = value}} : TYPE", start
        )
    attributes = cls.implied_attributes(operands, types)
    if label is not None and cls.LABEL:
        attributes[cls.LABEL] = from_python(label, "str")
    for name, attribute in written.items():
        if attribute is None:
            attributes.pop(name, None)
        else:
            attributes[name] = attribute
    regions = [_parse_region(keyword, parser) for keyword in cls.REGION_KEYWORDS]
    location = None
    if layer := _LAYER.match(parser.lexer.input.content, parser.pos):
        location = layer_location(layer[1])
        parser._resume_from(layer.end())
    return new_op(cls, operands, attributes, types, location, regions)


def remembered(parser: Parser, extent: re.Pattern[str], scope: Hashable, parse: Callable[[], T]) -> T:
    """`parse()`, skipped when the text that it would read has been parsed before.

    Programs repeat a few attribute lists and types many times, and xDSL's parser is slow.
    """
    source = parser.lexer.input.content
    if (match := extent.match(source, parser.pos)) is None:
        return parse()
    known = parser.__dict__.setdefault("_remembered", {})
    if (key := (scope, match[0])) in known:
        parser._resume_from(match.end())
        return known[key]
    result = parse()
    if parser.pos >= match.end() and not source[match.end() : parser.pos].strip():
        known[key] = result
    return result


def _parse_operands(parser: Parser) -> list[SSAValue]:
    if parser._current_token.kind is not MLIRTokenKind.L_PAREN:
        return []
    if match := _PLAIN_OPERANDS.match(parser.lexer.input.content, parser.pos):
        found = [parser.ssa_values.get(name) for name in match[1][1:].split(", %")]
        if all(found):
            parser._resume_from(match.end())
            return [values[0] for values in found if values]
    return parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: _parse_operand(parser))


def _parse_operand(parser: Parser) -> SSAValue:
    operand = parser.parse_unresolved_operand()
    values = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(values):
        parser.raise_error(f"{operand.span.text} is not defined before this use", operand.span)
    return values[operand.index]


def _parse_form(cls: type[PirOp], parser: Parser) -> tuple[dict[str, Attribute | None], list[Attribute]]:
    """The attributes as written, and the result types."""
    written: dict[str, Attribute | None] = {}

    def parse_entry() -> None:
        start = parser.pos
        name = parser.parse_identifier_or_str_literal()
        if name in written:
            parser.raise_error(f"attribute '{name}' is given twice", start, parser.pos)
        parser.parse_punctuation("=")
        is_absent = parser.parse_optional_keyword("absent")
        written[name] = None if is_absent else parse_literal(parser, _kind(cls, name))

    parser.parse_optional_comma_separated_list(parser.Delimiter.BRACES, parse_entry)
    types: list[Attribute] = []
    if parser.parse_optional_punctuation(":"):
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, lambda: shared(parser.parse_type()))
    for name in cls.FLAGS.intersection(written):
        if (flag := written[name]) is not None and type(to_python(flag)) is bool:
            written[name] = same_flags(to_python(flag), len(types))
    return written, types


def _parse_region(keyword: str, parser: Parser) -> Region:
    parser.parse_keyword(keyword)
    arguments = parser.parse_optional_comma_separated_list(
        parser.Delimiter.PAREN, lambda: _parse_argument(parser)
    )
    return parser.parse_region(arguments)


def _parse_argument(parser: Parser) -> Parser.Argument:
    argument = parser.parse_argument()
    return Parser.Argument(argument.name, shared(argument.type), parser.parse_optional_location())
