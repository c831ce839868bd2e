"""Reads Paddle's program file."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from msgspec import DecodeError, Raw, ValidationError
from msgspec.json import decode
from xdsl.dialects.builtin import LocationAttr, ModuleOp, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xpir.dialects.attributes import from_python, layer_location
from xpir.dialects.base import same_flags
from xpir.dialects.create import create_op, from_paddle_name, make_null
from xpir.dialects.pir import LATEST_VERSION, KwargOp, ParameterOp, set_file_header
from xpir.errors import FormatError, LimitError, XpirError
from xpir.formats.paddle_json import schema
from xpir.formats.paddle_json.decode import Decoding, unpack
from xpir.formats.versions import CHANGED_OPS, upgrade
from xpir.limits import MAX_NESTING, MAX_OPS


def read_json(text: str) -> ModuleOp:
    """The program in `text`, with every op in Paddle 3.3's form. It is not verified."""
    try:
        file = _read_file(text.encode())
        header = file.base_code
        if header.magic != schema.MAGIC:
            raise FormatError(f"this is not a Paddle program: its magic is {header.magic!r}, not 'pir'")
        if not 1 <= header.version <= LATEST_VERSION:
            raise FormatError(
                f"the format version is {header.version}; xpir reads versions 1 to {LATEST_VERSION} "
                "(Paddle 3.0 to 3.3), so export the model with one of those"
            )
        regions = unpack(file.program, schema.Program, "program").regions
        if len(regions) != 1 or len(regions[0].blocks) != 1:
            raise FormatError("a program must have one region of one block")
        module = ModuleOp(_Reader(regions, header.version).region(regions[0], 0))
    except RecursionError:
        raise LimitError(f"the file nests more than {MAX_NESTING} deep") from None
    set_file_header(module, header.version, header.trainable)
    return module


def _read_file(data: bytes) -> schema.File:
    try:
        return decode(data, type=schema.File)
    except ValidationError as error:
        raise FormatError(f"this is JSON, but not a Paddle program: {error}") from None
    except DecodeError as error:
        if (found := re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", str(error))) is None:
            raise FormatError(
                f"the JSON ends early, at byte {len(data):,}; probably an incomplete download"
            ) from None
        before = data[: int(found[2])].decode(errors="replace").split("\n")
        place = f"line {len(before)}, column {len(before[-1]) + 1}"
        raise FormatError(f"this is not valid JSON: {found[1]}", place=place) from None


@cache
def _name(tag: str) -> str:
    return from_paddle_name(schema.name_of_tag(tag))


def _results(op: schema.Op) -> list[schema.Result]:
    return op.results if isinstance(op.results, list) else [op.results]


def _walk(regions: Sequence[schema.Region]) -> Iterator[schema.Op]:
    for region in regions:
        for block in region.blocks:
            for op in block.ops:
                yield op
                yield from _walk(op.regions)


def _place(number: int, op: schema.Op) -> str:
    return f"op {number} ({_name(op.tag)})"


class _Reader(Decoding):
    def __init__(self, regions: list[schema.Region], version: int) -> None:
        super().__init__()
        self.root = regions
        self.version = version
        self.values: dict[int, SSAValue] = {}
        self.nulls: dict[Block, SSAValue] = {}
        self.flags: dict[bytes, dict[str, Attribute]] = {}
        self.count = 0

    def region(self, region: schema.Region, depth: int) -> Region:
        if depth > MAX_NESTING:
            raise LimitError(f"regions nest more than {MAX_NESTING} deep")
        return Region([self._block(block, depth) for block in region.blocks])

    def _block(self, source: schema.Block, depth: int) -> Block:
        block = Block(arg_types=[self.type(argument.type) for argument in source.args])
        for argument, value in zip(source.args, block.args, strict=True):
            self._define(argument.id, value)
        for argument in source.kwargs:
            key = {"key": from_python(argument.key, "str")}
            block.add_op(keyword := create_op(KwargOp.name, (), key, [self.type(argument.type)]))
            self._define(argument.id, keyword.results[0])
        for op in source.ops:
            number = self.count
            self.count += 1
            if number >= MAX_OPS:
                raise LimitError(f"the program has more than {MAX_OPS:,} ops")
            try:
                block.add_op(self._op(op, block, depth))
            except XpirError as error:
                error.place = error.place or _place(number, op)
                raise
        return block

    def _op(self, source: schema.Op, block: Block, depth: int) -> Operation:
        name = _name(source.tag)
        try:
            operands = [self.values[operand.id] for operand in source.operands]
        except KeyError:
            operands = self._operands_with_nulls(source, block)
        if source.tag == schema.PARAMETER_TAG:
            attributes = _parameter_attributes(source)
        else:
            attributes = dict(map(self.named, source.attributes))
            if len(attributes) != len(source.attributes):
                raise FormatError("it has two attributes of one name")
            attributes.update(self._result_flags(source.result_attributes))
        if source.dist_attributes or source.layer_attributes:
            attributes.update(map(self.named, source.dist_attributes + source.layer_attributes))
        if name in CHANGED_OPS:
            upgrade(name, attributes, self.version)
        location = _take_location(attributes)
        results = _results(source)
        result_types = [self.type(result.type) for result in results]
        regions = [self.region(region, depth + 1) for region in source.regions] if source.regions else ()
        op = create_op(name, operands, attributes, result_types, location, regions)
        for result, value in zip(results, op.results, strict=True):
            self._define(result.id, value)
        return op

    def _operands_with_nulls(self, source: schema.Op, block: Block) -> list[SSAValue]:
        for index, operand in enumerate(source.operands):
            if operand.id and operand.id not in self.values:
                raise FormatError(f"operand {index} is value {operand.id}, which nothing before it defines")
        if block not in self.nulls:
            block.add_op(null := make_null())
            self.nulls[block] = null.results[0]
        return [self.values[operand.id] if operand.id else self.nulls[block] for operand in source.operands]

    def _result_flags(self, raw: Raw) -> dict[str, Attribute]:
        if (flags := self.flags.get(text := bytes(raw))) is None:
            flags = self.flags[text] = dict(map(self.named, unpack(text, list[Raw], "result flags")))
        return flags

    def _define(self, number: int, value: SSAValue) -> None:
        if number and self.values.setdefault(number, value) is not value:
            ops = enumerate(_walk(self.root))
            places = (_place(*op) for op in ops if any(result.id == number for result in _results(op[1])))
            raise FormatError(f"it defines value {number}, but so does {next(places, 'a block')}")


def _take_location(attributes: dict[str, Attribute]) -> LocationAttr | None:
    if type(layer := attributes.get(schema.LAYER_PATH)) is not StringAttr:
        return None
    del attributes[schema.LAYER_PATH]
    return layer_location(layer.data)


def _parameter_attributes(source: schema.Op) -> dict[str, Attribute]:
    if len(source.attributes) != 4:
        raise FormatError("a parameter must have three flags and a name")
    *flags, name = source.attributes
    attributes = _parameter_flags(b"[%b,%b,%b]" % tuple(flags), bytes(source.result_attributes))
    return {"parameter_name": StringAttr(unpack(name, str, "parameter name")), **attributes}


@cache
def _parameter_flags(own: bytes, of_result: bytes) -> dict[str, Attribute]:
    flags = unpack(own, list[int], "flags") + unpack(of_result, list[int], "flags")
    if len(flags) not in (3, 6):
        raise FormatError("a parameter's result must have three flags")
    names = schema.PARAMETER_FLAGS + schema.PARAMETER_RESULT_FLAGS
    return ParameterOp.DEFAULTS | {
        n: same_flags(bool(flag), 1) for n, flag in zip(names, flags, strict=False)
    }
