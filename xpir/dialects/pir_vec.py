"""The `pir_vec` dialect: packing tensors into lists, and unpacking them."""

from typing import ClassVar, cast

from xdsl.dialects.builtin import IntegerAttr, TupleType
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import (
    attr_def,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.utils.exceptions import VerifyException

from xpir.dialects.base import PirOp
from xpir.dialects.effects import Canonicalizes, TensorEffects


def member_types(value: SSAValue) -> tuple[Attribute, ...]:
    return cast(TupleType, value.type).types.data


@irdl_op_definition
class CombineOp(PirOp):
    name = "pir_vec.combine"
    PADDLE_NAME: ClassVar = "builtin.combine"

    members = var_operand_def()
    result = result_def(TupleType)
    traits = traits_def(TensorEffects(), Canonicalizes())

    def verify_(self) -> None:
        if (length := len(member_types(self.result))) != len(self.operands):
            raise VerifyException(f"packs {len(self.operands)} values into a list of {length}")


@irdl_op_definition
class SplitOp(PirOp):
    name = "pir_vec.split"
    PADDLE_NAME: ClassVar = "builtin.split"

    input = operand_def(TupleType)
    members = var_result_def()
    traits = traits_def(TensorEffects(), Canonicalizes())

    def verify_(self) -> None:
        if (length := len(member_types(self.input))) != len(self.results):
            raise VerifyException(f"unpacks a list of {length} into {len(self.results)} values")


@irdl_op_definition
class SliceOp(PirOp):
    name = "pir_vec.slice"
    PADDLE_NAME: ClassVar = "builtin.slice"
    KINDS: ClassVar = {"index": "i32"}

    input = operand_def(TupleType)
    index = attr_def(IntegerAttr)
    result = result_def()
    traits = traits_def(TensorEffects(), Canonicalizes())

    def verify_(self) -> None:
        if not 0 <= self.index.value.data < (length := len(member_types(self.input))):
            raise VerifyException(f"index {self.index.value.data} is outside a list of {length}")


DIALECT = Dialect("pir_vec", [CombineOp, SplitOp, SliceOp])
