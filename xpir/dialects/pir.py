"""The `pir` dialect: PIR's `builtin`, under another name because MLIR owns that one."""

from typing import ClassVar

from xdsl.dialects.builtin import ModuleOp, NoneType, StringAttr
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import attr_def, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.traits import MemoryWriteEffect, Pure

from xpir.dialects.attributes import (
    ComplexAttr,
    OpaqueAttr,
    PointerAttr,
    TensorNameAttr,
    from_python,
    to_python,
)
from xpir.dialects.base import PirOp
from xpir.dialects.effects import TensorEffects
from xpir.dialects.types import StorageAttr

VERSION = "pir.version"
TRAINABLE = "pir.trainable"
LATEST_VERSION = 4


def file_header(module: ModuleOp) -> tuple[int, bool]:
    """The version of Paddle's format that the program came in, and that file's `trainable` flag."""
    version, trainable = module.attributes.get(VERSION), module.attributes.get(TRAINABLE)
    return (
        LATEST_VERSION if version is None else to_python(version),
        trainable is None or to_python(trainable),
    )


def set_file_header(module: ModuleOp, version: int, trainable: bool) -> None:
    module.attributes.pop(VERSION, None)
    module.attributes.pop(TRAINABLE, None)
    if version != LATEST_VERSION:
        module.attributes[VERSION] = from_python(version, "i64")
    if not trainable:
        module.attributes[TRAINABLE] = from_python(False, "bool")


_PARAMETER_FLAGS = {
    "is_distributed": False,
    "is_parameter": True,
    "need_clip": True,
    "persistable": True,
    "stop_gradient": False,
    "trainable": True,
}


@irdl_op_definition
class ParameterOp(PirOp):
    """A weight, by name. Its values are in the module's `Weights`."""

    name = "pir.parameter"
    PADDLE_NAME: ClassVar = "builtin.parameter"
    KINDS: ClassVar = {"parameter_name": "str"} | dict.fromkeys(_PARAMETER_FLAGS, "bool[]")
    FLAGS: ClassVar = frozenset(_PARAMETER_FLAGS)
    LABEL: ClassVar = "parameter_name"
    DEFAULTS: ClassVar = {name: from_python((flag,), "bool[]") for name, flag in _PARAMETER_FLAGS.items()}

    parameter_name = attr_def(StringAttr)
    result = result_def()
    traits = traits_def(TensorEffects())


@irdl_op_definition
class SetParameterOp(PirOp):
    name = "pir.set_parameter"
    PADDLE_NAME: ClassVar = "builtin.set_parameter"
    KINDS: ClassVar = {"parameter_name": "str"}

    value = operand_def()
    parameter_name = attr_def(StringAttr)
    traits = traits_def(MemoryWriteEffect())


@irdl_op_definition
class ShadowOutputOp(PirOp):
    """Names a value as an output of the program."""

    name = "pir.shadow_output"
    PADDLE_NAME: ClassVar = "builtin.shadow_output"
    KINDS: ClassVar = {"output_name": "str"}

    value = operand_def()
    output_name = attr_def(StringAttr)
    traits = traits_def(MemoryWriteEffect())


@irdl_op_definition
class ConstantOp(PirOp):
    """A value known before the program runs. Paddle's own passes give it the name of a tensor."""

    name = "pir.constant"
    PADDLE_NAME: ClassVar = "builtin.constant"

    value = attr_def(Attribute)
    result = result_def()
    traits = traits_def(TensorEffects())


@irdl_op_definition
class NullOp(PirOp):
    """Stands for an absent optional operand. It is not an op in Paddle's formats."""

    name = "pir.null"

    result = result_def(NoneType)
    traits = traits_def(Pure())

    @classmethod
    def implied_attributes(cls, operands: object, result_types: object) -> dict[str, Attribute]:
        return {}


@irdl_op_definition
class KwargOp(PirOp):
    """Stands for a keyword argument of its block. It is not an op in Paddle's formats."""

    name = "pir.kwarg"
    KINDS: ClassVar = {"key": "str"}

    key = attr_def(StringAttr)
    result = result_def()
    traits = traits_def(MemoryWriteEffect())


DIALECT = Dialect(
    "pir",
    [ParameterOp, SetParameterOp, ShadowOutputOp, ConstantOp, NullOp, KwargOp],
    [ComplexAttr, OpaqueAttr, PointerAttr, TensorNameAttr, StorageAttr],
)
