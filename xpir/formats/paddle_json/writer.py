"""Writes Paddle's program file as Paddle does: one line, keys sorted, values numbered in order."""

import json
from collections.abc import Mapping
from functools import cache
from itertools import count, takewhile

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xpir.dialects.attributes import layer_path, to_python
from xpir.dialects.base import PERSISTABLE, STOP_GRADIENT
from xpir.dialects.create import describe, make_op, own_attributes, paddle_name
from xpir.dialects.pir import KwargOp, NullOp, ParameterOp, SetParameterOp, file_header
from xpir.errors import UnsupportedError, XpirError
from xpir.formats.paddle_json import schema
from xpir.formats.paddle_json.encode import encode_attribute, encode_type
from xpir.formats.versions import CHANGED_OPS, downgrade

_dump = json.JSONEncoder(separators=(",", ":"), sort_keys=True, ensure_ascii=False).encode
_RESULT_FLAGS = (PERSISTABLE, STOP_GRADIENT)
_PRINTED_ONLY = "argument_attributes"  # Paddle prints the attributes of block arguments, but never saves them


def write_json(module: ModuleOp) -> str:
    """The verified program, in the format version that its header names."""
    version, trainable = file_header(module)
    header = _dump({"magic": schema.MAGIC, "trainable": trainable, "version": version})
    writer = _Writer(version, trainable)
    writer.pieces.append(f'{{"base_code":{header},"program":{{"regions":[')
    writer.region(_with_runnable_updates(module).body)
    writer.pieces.append("]}}")
    return "".join(writer.pieces)


def _with_runnable_updates(module: ModuleOp) -> ModuleOp:
    """Paddle takes a program with `set_parameter` for a start-up program, and cannot fetch from it.

    So in a program with outputs, the updates at its end are saved as copies into the parameters.
    """
    if not isinstance(module.body.block.last_op, SetParameterOp):
        return module
    if not any(op.name == "pd_op.fetch" for op in module.ops):
        return module
    module = module.clone()
    parameters = {op.parameter_name.data: op.result for op in module.ops if isinstance(op, ParameterOp)}
    for op in list(takewhile(lambda op: isinstance(op, SetParameterOp), reversed(module.ops))):
        if (target := parameters.get(to_python(op.attributes["parameter_name"]))) is not None:
            copy = make_op("pd_op.assign_out_", [op.operands[0], target], {}, [target.type], op.location)
            module.body.block.insert_op_before(copy, op)
            module.body.block.erase_op(op)
    return module


@cache
def _tag(name: str) -> str:
    return _dump(schema.tag_of_name(name))


def _layer(op: Operation) -> list[str]:
    layer = layer_path(op.location)
    return (
        [] if layer is None else [f'{{"AT":{{"#":"0.a_str","D":{_dump(layer)}}},"N":"{schema.LAYER_PATH}"}}']
    )


class _Writer:
    def __init__(self, version: int, trainable: bool) -> None:
        self.version = version
        self.trainable = trainable
        self.pieces: list[str] = []
        self.regions, self.blocks = count(), count()
        self.results, self.arguments = count(1), count(-1, -1)
        # Keyed by id(), which is safe because the module and the attribute tables keep the objects alive.
        self.operands: dict[int, str] = {}
        self.types: dict[int, str] = {}
        self.attributes: dict[tuple[str, int], str] = {}

    def region(self, region: Region) -> None:
        self.pieces.append(f'{{"#":"region_{next(self.regions)}","blocks":[')
        for index, block in enumerate(region.blocks):
            self.pieces.append("," * bool(index))
            self._block(block)
        self.pieces.append("]}")

    def _block(self, block: Block) -> None:
        ops = list(block.ops)
        arguments = ",".join(f"{{{self._argument(value)}}}" for value in block.args)
        keywords = ",".join(
            f'{{{self._argument(op.result)},"key":{_dump(op.key.data)}}}' for op in ops if type(op) is KwargOp
        )
        keywords = keywords and f'"kwargs":[{keywords}],'
        self.pieces.append(f'{{"#":"block_{next(self.blocks)}","args":[{arguments}],{keywords}"ops":[')
        separator = ""
        for op in ops:
            if type(op) is NullOp:
                self.operands[id(op.results[0])] = '{"%":0}'
            elif type(op) is not KwargOp:
                self.pieces.append(separator)
                separator = ","
                try:
                    self._parameter(op) if type(op) is ParameterOp else self._op(op)
                except XpirError as error:
                    error.place = error.place or describe(op)
                    raise
        self.pieces.append("]}")

    def _op(self, op: Operation) -> None:
        if op.properties or op.successors:
            raise UnsupportedError("Paddle's JSON cannot hold properties or successors")
        name, attributes = paddle_name(op), own_attributes(op)
        if name in CHANGED_OPS:
            attributes = downgrade(name, attributes, self.version)
        declared = getattr(op, "KINDS", ())
        listed = [self._named(key, attributes[key]) for key in declared if key in attributes]
        flags = []
        for key, value in attributes.items():
            if key not in declared and key != _PRINTED_ONLY:
                (flags if key in _RESULT_FLAGS else listed).append(self._named(key, value))
        operands = ",".join([self.operands[id(value)] for value in op._operands])
        results = ",".join([self._result(value) for value in op.results])
        trainable = f',"OA":[{",".join(flags)}]' if self.trainable else ""
        self.pieces.append(
            f'{{"#":{_tag(name)},"A":[{",".join(listed + _layer(op))}],'
            f'"I":[{operands}],"O":[{results}]{trainable}'
        )
        for index, region in enumerate(op.regions):
            self.pieces.append("," if index else ',"regions":[')
            self.region(region)
        self.pieces.append("]}" if op.regions else "}")

    def _parameter(self, op: ParameterOp) -> None:
        attributes = ParameterOp.DEFAULTS | op.attributes
        others = [self._named(key, value) for key, value in op.attributes.items() if key not in op.KINDS]
        trainable = f'"OA":[{_flags(attributes, schema.PARAMETER_RESULT_FLAGS)}],' if self.trainable else ""
        self.pieces.append(
            f'{{"#":"{schema.PARAMETER_TAG}",'
            f'"A":[{_flags(attributes, schema.PARAMETER_FLAGS)},{_dump(op.parameter_name.data)}],'
            f'"DA":[{",".join(others)}],"O":{self._result(op.results[0])},'
            f'{trainable}"QA":[{",".join(_layer(op))}]}}'
        )

    def _argument(self, value: SSAValue) -> str:
        number = next(self.arguments)
        self.operands[id(value)] = f'{{"%":{number}}}'
        return f'"#":{number},"TT":{self._type(value.type)}'

    def _result(self, value: SSAValue) -> str:
        number = next(self.results)
        self.operands[id(value)] = f'{{"%":{number}}}'
        return f'{{"%":{number},"TT":{self._type(value.type)}}}'

    def _type(self, type: Attribute) -> str:
        if (text := self.types.get(id(type))) is None:
            text = self.types[id(type)] = _dump(encode_type(type))
        return text

    def _named(self, name: str, attribute: Attribute) -> str:
        if (text := self.attributes.get((name, id(attribute)))) is None:
            text = self.attributes[name, id(attribute)] = _dump(
                {"AT": encode_attribute(attribute), "N": name}
            )
        return text


def _flags(attributes: Mapping[str, Attribute], names: tuple[str, ...]) -> str:
    return ",".join(["1" if any(to_python(attributes[name])) else "0" for name in names])
