"""Reads Paddle's printed text into a module."""

import re
from functools import cache
from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, TensorType
from xdsl.ir import Attribute, Block, Region, SSAValue

from xpir.dialects import catalog
from xpir.dialects.attributes import from_python, layer_location, to_python
from xpir.dialects.base import PERSISTABLE, STOP_GRADIENT
from xpir.dialects.catalog import Signature
from xpir.dialects.create import create_op, known_class, make_null
from xpir.dialects.pd_kernel import source_signature
from xpir.dialects.types import NULL_TYPE
from xpir.errors import FormatError
from xpir.formats.text import old_forms
from xpir.formats.text.attributes import scalar_of
from xpir.formats.text.dictionaries import DictionaryReader, Entry
from xpir.formats.text.log import check_end, find_bare_ops, find_program, skip_to_statement
from xpir.formats.text.names import ARGUMENT_ATTRIBUTES, KWARG_PREFIX, NULL_VALUE, OP_NAME, VALUE, read_name
from xpir.formats.text.scanner import Scanner, token
from xpir.formats.text.types import CONTAINER_TYPE, read_type, type_text

_VALUE = token(rf"({VALUE})")
_OPERAND = token(rf"({VALUE}|{NULL_VALUE})")
_NAME = token(rf'=\s*+(?:"({OP_NAME})"|([\w.]++))(?:\s*+\[id:\d++\])?\s*+\(')
_OPENS_REGION = re.compile(r"[ \t]*+\{")
_ELSE = re.compile(r"[ \t]*+else[ \t]*+\{")
_LINE_END = re.compile(r"[ \t\r]*+(?:\n|\Z)")
_COMMON_KINDS = {STOP_GRADIENT: "bool[]", PERSISTABLE: "bool[]", "origin_id": "i64", "struct_name": "str"}


def read_text(text: str) -> ModuleOp:
    """The one program in `text`, which may be a log. The result is not yet verified."""
    if text.count("\r\n") == text.count("\n"):  # Otherwise a CRLF in a string is part of that string.
        text = text.replace("\r\n", "\n")
    scanner, body = Scanner(text), Block()
    opening = find_program(scanner)
    if opening is None and not find_bare_ops(scanner):
        raise FormatError('no program found: Paddle prints one as "{", a line for each op, and "}"')
    _Reader(scanner).read_block(body, 0, needs_brace=opening is not None)
    check_end(scanner)
    end = scanner.position
    if opening is not None and (another := find_program(scanner)) is not None:
        lines = f"{scanner.line_of(opening)} to {scanner.line_of(end)}"
        raise scanner.error(f"a second program follows that of lines {lines}; keep only one", another)
    return ModuleOp(Region(body))


class _Form(NamedTuple):
    """What is known of an op from its name."""

    signature: Signature | None
    kinds: dict[str, str]
    arguments: frozenset[str]


@cache
def _form(name: str, signature_name: str | None) -> _Form:
    kinds = _COMMON_KINDS | getattr(known_class(name), "KINDS", {})
    if signature_name is None or (signature := catalog.signature(signature_name)) is None:
        return _Form(None, kinds, frozenset())
    for key, kind, _, element in signature.attributes:
        kinds[key] = kind.replace("Scalar", scalar_of(element))
    for operand in signature.operands:
        if operand.mutable:
            kinds[operand.name] = operand.mutable.replace("Scalar", scalar_of(operand.element))
    return _Form(signature, kinds, frozenset(signature.arguments))


class _Reader:
    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self.dictionaries = DictionaryReader(scanner)
        self.types: dict[str, Attribute] = {}
        self.names: dict[str, str] = {}
        self.values: dict[str, SSAValue] = {}  # Those in scope, in the order of their definitions.
        self.untyped: set[SSAValue] = set()  # Printed without a type: their first use shows it.
        self.xshapes: set[str] = set()

    def read_block(self, block: Block, depth: int, *, needs_brace: bool = True) -> None:
        """Reads statements up to and including the closing brace."""
        scanner = self.scanner
        scanner.check_depth(depth)
        while True:
            skip_to_statement(scanner)
            if scanner.accept("("):
                self.read_op(block, depth)
            elif scanner.accept("}") or (not needs_brace and scanner.position == len(scanner.text)):
                return
            elif block.is_empty and scanner.accept("^kw:"):
                self.read_kwargs(block)
            else:
                raise scanner.expected("an op or '}'")

    def read_region(self, block: Block, depth: int, outer_count: int) -> Region:
        self.read_block(block, depth + 1)
        while len(self.values) > outer_count:
            self.xshapes.discard(self.values.popitem()[0])
        return Region(block)

    def read_op(self, block: Block, depth: int) -> None:
        scanner = self.scanner
        start = scanner.position - 1
        results = scanner.items(self.read_new_name, ")")
        head = scanner.need(_NAME, "'=', the op's name and '('")
        printed = head[1] or head[2]
        if (name := self.names.get(printed)) is None:
            name = self.names[printed] = read_name(printed)
        if name == "pir_cf.while":
            self.read_while(results, block, depth)
            return
        uses = scanner.items(self.read_use, ")")
        operands = [self.resolve(use, block, name) for use in uses]
        entries = self.dictionaries.entries() if scanner.accept("{") else {}
        if scanner.accept(":"):
            self.read_operand_types(uses, operands)
        scanner.expect("->")
        types = self.read_types(len(results), "result")
        regions = self.read_regions(name, depth)

        signature, attributes = self.attributes(name, entries)
        if name == "pd_op.feed" and len(types) == 1 and isinstance(types[0], TensorType):
            name, signature = "pd_op.data", None
            old_forms.feed_as_data(attributes, types[0])
        if signature is not None:
            old_forms.add_later_attributes(signature, attributes)
            if len(operands) < len(signature.operands) and signature.name == name:
                with scanner.blaming(start):
                    operands += old_forms.later_operands(
                        signature.operands[len(operands) :], attributes, block
                    )
            if operands and old_forms.has_xshape(signature, len(results)):
                old_forms.drop_xshape_flags(attributes)
                types.pop()
                self.xshapes.add(results[1][1])
                self.define(results.pop(), operands[0])
        layer = attributes.pop("struct_name", None)
        location = None if layer is None else layer_location(to_python(layer))
        op = create_op(name, operands, attributes, types, location, regions)
        block.add_op(op)
        for result, value in zip(results, op.results, strict=True):
            self.define(result, value)

    def attributes(
        self, name: str, entries: dict[str, Entry]
    ) -> tuple[Signature | None, dict[str, Attribute]]:
        if name.startswith("pd_kernel.") and "op_name" in entries:
            signature = source_signature(to_python(self.dictionaries.attribute(entries["op_name"], "str")))
        else:
            signature = catalog.signature(name)
        form = _form(name, signature and signature.name)
        entries = {old_forms.current_key(key, form.arguments): entry for key, entry in entries.items()}
        attributes = self.dictionaries.attributes(entries, form.kinds)
        if name == "pir.constant" and isinstance(value := attributes.get("value"), StringAttr):
            attributes["value"] = from_python(value.data, "tensor_name")
        return form.signature, attributes

    def read_regions(self, name: str, depth: int) -> list[Region]:
        """Reads the rest of the op's line, and its regions. An unknown op's may start on later lines."""
        scanner, regions = self.scanner, []
        while scanner.take(_ELSE if regions else _OPENS_REGION):
            regions.append(self.read_region(Block(), depth, len(self.values)))
        self.end_line()
        if known_class(name) is None:
            skip_to_statement(scanner)
            while scanner.accept("{"):
                regions.append(self.read_region(Block(), depth, len(self.values)))
                self.end_line()
                skip_to_statement(scanner)
        return regions

    def read_while(self, results: list[re.Match[str]], block: Block, depth: int) -> None:
        scanner, name = self.scanner, "pir_cf.while"
        # Older versions print `(%c) [%a, %b]`.
        separators, closer = ((",", "inputs="), ")") if scanner.accept("cond=") else ((")", "["), "]")
        uses = [self.read_use()]
        for separator in separators:
            scanner.expect(separator)
        uses += scanner.items(self.read_use, closer)
        operands = [self.resolve(use, block, name) for use in uses]
        scanner.expect("{")
        self.end_line()
        skip_to_statement(scanner)
        start = scanner.position
        scanner.expect("^")
        arguments = self.read_arguments()
        if not len(arguments) == len(results) == len(uses) - 1:
            counts = f"{len(uses) - 1} inputs, {len(arguments)} arguments and {len(results)} results"
            raise scanner.error(f"a while needs as many of each, not {counts}", start)
        body, outer_count = Block(arg_types=[value.type for value in operands[1:]]), len(self.values)
        for (argument, _), value in zip(arguments, body.args, strict=True):
            self.define(argument, value)
        self.untyped.update(body.args)
        region = self.read_region(body, depth, outer_count)
        self.end_line()
        attributes = _argument_attributes([flags for _, flags in arguments])
        op = create_op(name, operands, attributes, body.arg_types, None, [region])
        block.add_op(op)
        self.untyped.update(op.results)
        for result, value in zip(results, op.results, strict=True):
            self.define(result, value)

    def read_kwargs(self, block: Block) -> None:
        scanner = self.scanner
        while True:
            for argument, flags in self.read_arguments():
                key = from_python(argument[1].removeprefix(KWARG_PREFIX), "str")
                op = create_op("pir.kwarg", (), {"key": key} | _argument_attributes([flags]), [NULL_TYPE])
                block.add_op(op)
                self.untyped.add(op.results[0])
                self.define(argument, op.results[0])
            skip_to_statement(scanner)
            if not scanner.text.startswith("%", scanner.position):
                return

    def read_arguments(self) -> list[tuple[re.Match[str], dict[str, Attribute]]]:
        """The block arguments on the rest of this line, each with its attributes."""
        scanner, arguments = self.scanner, []
        while not scanner.take(_LINE_END):
            if arguments:
                scanner.expect(",")
            name = self.read_new_name()
            entries = self.dictionaries.entries() if scanner.take(_OPENS_REGION) else {}
            arguments.append((name, self.dictionaries.attributes(entries, {})))
        return arguments

    def end_line(self) -> None:
        self.scanner.need(_LINE_END, "the end of the line")

    def read_new_name(self) -> re.Match[str]:
        return self.scanner.need(_VALUE, "a value, such as %0")

    def read_use(self) -> re.Match[str]:
        return self.scanner.need(_OPERAND, f"a value, such as %0, or {NULL_VALUE}")

    def define(self, name: re.Match[str], value: SSAValue) -> None:
        if name[1] in self.values:
            raise self.scanner.error(f"{name[1]:.60} is defined twice", name.start(1))
        self.values[name[1]] = value

    def resolve(self, use: re.Match[str], block: Block, user: str) -> SSAValue:
        name = use[1]
        if name == NULL_VALUE:
            block.add_op(null := make_null())
            return null.results[0]
        if name not in self.values:
            raise self.scanner.error(f"{name:.60} is not defined here", use.start(1))
        # Gradient ops now take the forward op's operand where they took its xshape.
        if name in self.xshapes and not user.rstrip("_").endswith("_grad"):
            raise self.scanner.error(f"{name:.60} is an xshape result, which Paddle 3 lacks", use.start(1))
        return self.values[name]

    def read_operand_types(self, uses: list[re.Match[str]], operands: list[SSAValue]) -> None:
        self.scanner.expect("(")
        types = self.read_types(len(uses), "operand")
        self.scanner.expect(")")
        for use, value, type in zip(uses, operands, types, strict=True):
            if value in self.untyped:
                self.untyped.remove(value)
                value._type = type
            elif value.type is not type and value.type != type and use[1] not in self.xshapes:
                cause = f"{use[1]:.60} has type {type_text(value.type)}, but is used as {type_text(type)}"
                raise self.scanner.error(cause, use.start(1))

    def read_types(self, count: int, role: str) -> list[Attribute]:
        scanner, types = self.scanner, []
        for index in range(count):
            if index and not scanner.accept(","):
                raise scanner.expected(f"',' and a type for each of the {count} {role}s")
            found = CONTAINER_TYPE.match(scanner.text, scanner.position)
            if found is None:
                type = read_type(scanner)
            elif (type := self.types.get(found[1])) is None:
                type = self.types[found[1]] = read_type(scanner)
            else:
                scanner.position = found.end()
            types.append(type)
        return types


def _argument_attributes(dictionaries: list[dict[str, Attribute]]) -> dict[str, Attribute]:
    return {ARGUMENT_ATTRIBUTES: ArrayAttr(map(DictionaryAttr, dictionaries))} if any(dictionaries) else {}
