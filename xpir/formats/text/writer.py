"""Writes a module as Paddle prints it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xpir.dialects.attributes import from_python, layer_path
from xpir.dialects.base import PirOp
from xpir.dialects.create import describe, is_unknown, own_attributes
from xpir.dialects.pir import KwargOp, NullOp
from xpir.dialects.pir_cf import IfOp, PyLayerOp, StackCreateOp, WhileOp
from xpir.errors import UnsupportedError
from xpir.formats.text.attributes import KEY, attribute_text
from xpir.formats.text.names import (
    ARGUMENT_ATTRIBUTES,
    KWARG_PREFIX,
    NULL_VALUE,
    OP_NAME,
    VALUE,
    printed_name,
)
from xpir.formats.text.types import type_text

_INDENT = "    "
_HIDDEN = frozenset(("op_callstack", "sym_shape_str"))
_KEY, _OP_NAME, _VALUE = (re.compile(pattern, re.ASCII) for pattern in (KEY, OP_NAME, VALUE))


def write_text(module: ModuleOp) -> str:
    """What `str(program)` gives in Paddle for this verified module."""
    writer = _Writer()
    writer.write_braced(module.body, "")
    return "\n".join(writer.lines) + "\n"


def _checked(name: str, pattern: re.Pattern[str]) -> str:
    if not pattern.fullmatch(name):
        raise UnsupportedError(f"Paddle's text cannot hold the name {name!r:.80}")
    return name


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[SSAValue, str] = {}
        self.counts: Counter[str] = Counter()
        # Types and attributes are shared, and the module keeps them alive, so their ids stand for them.
        self.types: dict[int, str] = {}
        self.entries: dict[tuple[str, int], str] = {}

    def write_braced(self, region: Region, indent: str) -> None:
        self.lines.append(indent + "{")
        self.write_ops(region, indent + _INDENT)
        self.lines.append(indent + "}")

    def write_ops(self, region: Region, indent: str) -> None:
        ops = [op for block in region.blocks for op in block.ops]
        if kwargs := [op for op in ops if isinstance(op, KwargOp)]:
            self.lines.append(f"{indent}^kw:")
        for op in (*kwargs, *(op for op in ops if not isinstance(op, KwargOp))):
            try:
                self.write_op(op, indent)
            except UnsupportedError as error:
                error.place = error.place or describe(op)
                raise

    def write_op(self, op: Operation, indent: str) -> None:
        if isinstance(op, NullOp):
            self.names[op.result] = NULL_VALUE
        elif isinstance(op, KwargOp):
            self.names[op.result] = _checked(KWARG_PREFIX + op.key.data, _VALUE)
            self.lines.append(indent + _INDENT + self.arguments(op, op.results))
        elif isinstance(op, WhileOp):
            self.write_while(op, op.body.block, indent)
        elif op.properties or not (isinstance(op, PirOp) or is_unknown(op)):
            raise UnsupportedError("Paddle's text holds only Paddle's ops")
        else:
            self.write_general(op, indent)

    def write_general(self, op: Operation, indent: str) -> None:
        attributes = own_attributes(op)
        if (layer := layer_path(op.location)) is not None:
            attributes = {**attributes, "struct_name": from_python(layer, "str")}
        head = f"{indent}{self.head(op)} ({self.values(op.operands)}) {self.dictionary(attributes)}"
        if isinstance(op, (IfOp, PyLayerOp)):
            self.lines.append(f"{head} -> {self.types_of(op.results)} {{")
            for region in op.regions:
                self.write_ops(region, indent + _INDENT)
                self.lines.append(indent + ("}" if region is op.regions[-1] else "} else {"))
            return
        self.lines.append(f"{head} : ({self.types_of(op.operands)}) -> {self.types_of(op.results)}")
        for region in op.regions:
            if len(region.blocks) != 1 or region.block.args:
                raise UnsupportedError("Paddle's text holds its regions only as one block without arguments")
            self.write_braced(region, indent)
        if op.regions:
            self.lines.append("")

    def write_while(self, op: WhileOp, body: Block, indent: str) -> None:
        operands = f"cond={self.names[op.condition]}, inputs={self.values(op.inputs)}"
        self.lines.append(f"{indent}{self.head(op)} ({operands}) {{ ")
        for argument in body.args:
            self.name(argument, "%arg_")
        self.lines.append(f"{indent}^{self.arguments(op, body.args)}")
        self.write_ops(op.body, indent + _INDENT)
        self.lines.append(indent + "}")

    def head(self, op: Operation) -> str:
        prefixes = ("%stack_", "%inlet_", "%outlet_") if isinstance(op, StackCreateOp) else None
        for index, result in enumerate(op.results):
            self.name(result, prefixes[index] if prefixes else "%")
        return f'({self.values(op.results)}) = "{_checked(printed_name(op), _OP_NAME)}"'

    def name(self, value: SSAValue, prefix: str) -> None:
        self.names[value] = f"{prefix}{self.counts[prefix]}"
        self.counts[prefix] += 1

    def values(self, values: Iterable[SSAValue]) -> str:
        return ", ".join([self.names[value] for value in values])

    def arguments(self, op: Operation, values: Sequence[SSAValue]) -> str:
        stored = op.attributes.get(ARGUMENT_ATTRIBUTES)
        listed = (
            [d.data for d in stored.data if isinstance(d, DictionaryAttr)]
            if isinstance(stored, ArrayAttr)
            else []
        )
        if len(listed) != len(values):  # A pass has changed the arguments.
            listed = [{}] * len(values)
        return ", ".join(
            f"{self.names[value]} {self.dictionary(flags, is_sorted=False)}"
            for value, flags in zip(values, listed, strict=True)
        )

    def types_of(self, values: Iterable[SSAValue]) -> str:
        texts = []
        for value in values:
            if (text := self.types.get(id(value.type))) is None:
                text = self.types[id(value.type)] = type_text(value.type)
            texts.append(text)
        return ", ".join(texts)

    def dictionary(self, attributes: Mapping[str, Attribute], *, is_sorted: bool = True) -> str:
        texts = []
        for key in sorted(attributes) if is_sorted else attributes:
            if key not in _HIDDEN:
                attribute = attributes[key]
                if (text := self.entries.get((key, id(attribute)))) is None:
                    text = self.entries[key, id(attribute)] = (
                        f"{_checked(key, _KEY)}:{attribute_text(attribute)}"
                    )
                texts.append(text)
        return f"{{{','.join(texts)}}}"
