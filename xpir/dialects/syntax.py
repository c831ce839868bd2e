"""Whole programs to and from MLIR syntax, with readable value names and short errors."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import IO

from xdsl.dialects.builtin import FunctionType, LocationAttr, ModuleOp, UnknownLoc
from xdsl.ir import Attribute, Operation, OpResult, Region, SSAValue
from xdsl.parser import Parser, ParserState
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind

from xpir import limits
from xpir.dialects.aliasing import all_ops
from xpir.dialects.assembly import remembered
from xpir.dialects.attributes import layer_path, to_python
from xpir.dialects.create import (
    is_counted,
    is_unknown,
    known_class,
    make_context,
    op_name,
    own_attributes,
    signature_of,
)
from xpir.dialects.literals import quoted, text_of, word
from xpir.dialects.slots import OPERANDS, slot_attributes, slotted
from xpir.dialects.types import shared
from xpir.dialects.upstream_printer import UpstreamPrinter
from xpir.errors import FormatError, LimitError, XpirError

_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_.]")
_NUMBER_AT_END = re.compile(r"(_\d+)+$")
_LOCATION_ALIAS = re.compile(r"^(#\w+) = loc\(", re.MULTILINE)
_GENERIC_ATTRIBUTES = re.compile(r"\{[^\n]*\}(?= : \()")
_GENERIC_TYPE = re.compile(r"\([^\n]*(?= loc\()|\([^\n]*")


def value_names(module: ModuleOp) -> dict[SSAValue, str]:
    """The name, without `%`, under which `print_module` shows each value.

    Inputs and parameters go by their own names. Other results go by their op and by the number that
    Paddle's printed text gives them, as in `conv2d_7`, unless they were given a name.
    """
    names: dict[SSAValue, str] = {}
    taken: dict[str, int] = {}
    number = 0

    def assign(value: SSAValue, name: str) -> None:
        base = name
        while name in taken:
            taken[base] += 1
            name = f"{base}_{taken[base]}"
        taken[name] = 0
        names[value] = name

    for op in all_ops(module):
        label = op.attributes.get(getattr(op, "LABEL", None) or "")
        for result in op.results:
            stem, hint = _stem(op, result.index), result.name_hint
            if label is not None:
                own = _as_name(str(to_python(label)))
                assign(result, own if hint in (None, SSAValue.extract_valid_name(own)) else hint or own)
            elif not is_counted(op):
                assign(result, hint or stem)
                continue
            else:
                assign(result, hint or f"{stem}_{number}")
            number += 1
        for region in op.regions:
            for block in region.blocks:
                for argument in block.args:
                    assign(argument, argument.name_hint or "arg")
    return names


_stems: dict[tuple[str, int], str] = {}


def _stem(op: Operation, index: int) -> str:
    if (key := (op_name(op), index)) not in _stems:
        signature = signature_of(op)
        has_name = signature is not None and 0 < index < len(signature.results)
        stem = signature.results[index].name if signature and has_name else key[0].rpartition(".")[2]
        _stems[key] = _NUMBER_AT_END.sub("", _as_name(stem.rstrip("_")))
    return _stems[key]


def _as_name(text: str) -> str:
    name = _NOT_IN_NAMES.sub("_", text)
    return name if name[:1].isalpha() else f"v{name}"


def give_name_hints(module: ModuleOp) -> None:
    """Makes xDSL's own printer show readable names too."""
    for value, name in value_names(module).items():
        value.name_hint = _NUMBER_AT_END.sub("", name)


class _Printer(Printer):
    def print_op(self, op: Operation) -> None:
        if self.print_generic_format and slotted(type(op)):
            held, op.attributes = op.attributes, op.attributes | slot_attributes(op)
            try:
                return super().print_op(op)
            finally:
                op.attributes = held
        if not is_unknown(op):
            return super().print_op(op)
        # xDSL prints an unknown op's name without escapes, so a quote in it would end the name.
        self._print_results(op)
        self.print_string(quoted(op_name(op)))
        held, op.attributes = op.attributes, dict(own_attributes(op))
        try:
            self.print_op_with_default_format(op)
        finally:
            op.attributes = held

    def print_attr_dict(self, attr_dict: dict[str, Attribute]) -> None:
        entries = (f"{word(name)} = {text_of(attribute)}" for name, attribute in attr_dict.items())
        self.print_string(f"{{{', '.join(entries)}}}")

    def print_operation_type(self, op: Operation) -> None:
        operands = ", ".join([text_of(operand.type) for operand in op.operands])
        results = ", ".join([text_of(result.type) for result in op.results])
        if len(op.results) != 1 or results.startswith("("):
            results = f"({results})"
        if (layer := layer_path(op.location)) is not None:
            location = f" loc({quoted(layer)})"
        else:
            location = "" if isinstance(op.location, UnknownLoc) else f" {text_of(op.location)}"
        self.print_string(f"({operands}) -> {results}{location}")


def print_module(module: ModuleOp, stream: IO[str], generic: bool = False) -> None:
    if (first := module.body.block.first_op) is not None and first.name == "func.func":
        stream.write(UpstreamPrinter(generic).format(module, resources=True))
        return
    printer = _Printer(stream=stream, print_generic_format=generic)
    printer._ssa_values.update(value_names(module))
    printer.print_op(module)
    stream.write("\n")


class _Lexer(MLIRLexer):
    # xDSL's own pattern takes exponential time on a string that is never closed.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        # xDSL takes any escaped character beyond ASCII for raw bytes, which no PIR attribute holds.
        return Token(MLIRTokenKind.STRING_LIT, super()._lex_string_literal(start_pos).span)


class _Parser(Parser):
    def __init__(self, text: str, name: str) -> None:
        super().__init__(make_context(), "")
        self._parser_state = ParserState(_Lexer(Input(text, name)))
        self.depth = 0

    @cached_property
    def _location_aliases(self) -> dict[str, int]:
        return {match[1]: match.end() for match in _LOCATION_ALIAS.finditer(self.lexer.input.content)}

    def _parse_location(self) -> LocationAttr:
        # mlir-opt defines the aliases of locations after their uses, which xDSL cannot follow.
        token = self._current_token
        if token.kind is not MLIRTokenKind.HASH_IDENT or token.text not in self._location_aliases:
            return super()._parse_location()
        self._resume_from(self._location_aliases[token.text])
        location = self._parse_location()
        self._resume_from(token.span.end)
        return location

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        if self.depth > limits.MAX_NESTING + 1:
            raise LimitError(f"regions nest more than {limits.MAX_NESTING} deep")
        self.depth += 1
        region = super().parse_optional_region(arguments)
        self.depth -= 1
        return region

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if known_class(name) is None and not name.startswith("builtin.") and name != "module":
            start = self.lexer.input.content.rfind(name, 0, self.pos)
            if start >= 0 and self.lexer.input.content[start - 1 : start] != '"':
                if name == "func.func":
                    cause = "a Paddle program has no func.func; xpir writes upstream MLIR, but cannot read it"
                    self.raise_error(cause, start)
                self.raise_error(f"there is no op {name}; write an unknown op in the generic form", start)
        return super()._get_op_by_name(name)

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super()._register_ssa_definition(name, values, span)
        for value in values:
            # A name that `value_names` made up is made anew, so that its number stays true.
            if name[-1].isdigit() and type(value) is OpResult and value._name == _stem(value.op, value.index):
                value._name = None

    def parse_optional_attr_dict(self) -> dict[str, Attribute]:
        parse = super().parse_optional_attr_dict
        return dict(
            remembered(self, _GENERIC_ATTRIBUTES, dict, lambda: {k: shared(v) for k, v in parse().items()})
        )

    def parse_function_type(self) -> FunctionType:
        parse = super().parse_function_type

        def parse_shared() -> FunctionType:
            type = parse()
            return FunctionType.from_lists([*map(shared, type.inputs)], [*map(shared, type.outputs)])

        return remembered(self, _GENERIC_TYPE, FunctionType, parse_shared)


def parse_module(text: str, file: str | None = None) -> ModuleOp:
    """The program in this text, in the custom or the generic form. It is not verified."""
    parser = None
    try:
        parser = _Parser(text, file or "-")
        module = parser.parse_module()
        for op in all_ops(module) if OPERANDS in text else ():
            for name in slotted(type(op)):
                op.attributes.pop(name, None)
        return module
    except ParseError as error:
        kind, cause, position = FormatError, error.msg, error.span.start
    except XpirError as error:
        kind, cause, position = type(error), error.cause, parser.pos if parser else 0
    except RecursionError:
        kind, cause, position = LimitError, "the text nests too deeply", parser.pos if parser else 0
    except Exception as error:
        # xDSL lets through whatever an attribute's constructor raises, from ValueError to AssertionError.
        kind, cause, position = (
            FormatError,
            str(error) or "this is not valid MLIR",
            parser.pos if parser else 0,
        )
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    raise kind(" ".join(cause.split())[:300], place=f"line {line}, column {column}", file=file)
