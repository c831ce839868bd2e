"""The `pir_cf` dialect: control flow, and the stacks that carry values from it to its gradient."""

from typing import ClassVar

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Dialect, ParametrizedAttribute, Region, TypeAttribute
from xdsl.irdl import (
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsTerminator, MemoryReadEffect, MemoryWriteEffect, NoTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from xpir.dialects.base import PirOp
from xpir.dialects.effects import TensorEffects


@irdl_attr_definition
class StackType(ParametrizedAttribute, TypeAttribute):
    name = "pir_cf.stack"


@irdl_attr_definition
class InletType(ParametrizedAttribute, TypeAttribute):
    name = "pir_cf.inlet"


@irdl_attr_definition
class OutletType(ParametrizedAttribute, TypeAttribute):
    name = "pir_cf.outlet"


@irdl_op_definition
class YieldOp(PirOp):
    name = "pir_cf.yield"
    PADDLE_NAME: ClassVar = "cf.yield"

    values = var_operand_def()
    traits = traits_def(IsTerminator(), Pure())


def _check_region(region: Region, name: str, arguments: int, yielded: int) -> None:
    if len(region.blocks) > 1:
        raise VerifyException(f"its {name} region has {len(region.blocks)} blocks, not one")
    block = region.first_block
    if block is not None and len(block.args) != arguments:
        raise VerifyException(f"its {name} region takes {len(block.args)} arguments; {arguments} expected")
    last = None if block is None else block.last_op
    if not yielded and not isinstance(last, YieldOp):  # Paddle leaves out a yield of nothing
        return
    if not isinstance(last, YieldOp):
        raise VerifyException(f"its {name} region does not end in pir_cf.yield")
    if len(last.operands) != yielded:
        raise VerifyException(f"its {name} region yields {len(last.operands)} values; {yielded} expected")


@irdl_op_definition
class IfOp(PirOp):
    name = "pir_cf.if"
    PADDLE_NAME: ClassVar = "pd_op.if"
    REGION_KEYWORDS: ClassVar = ("then", "else")

    condition = operand_def(TensorType)
    outputs = var_result_def()
    then_region = region_def()
    else_region = region_def()
    traits = traits_def(TensorEffects(), NoTerminator())

    def verify_(self) -> None:
        _check_region(self.then_region, "then", 0, len(self.results))
        _check_region(self.else_region, "else", 0, len(self.results))


@irdl_op_definition
class WhileOp(PirOp):
    """Its body takes the loop values, and yields the next condition and then the next values."""

    name = "pir_cf.while"
    PADDLE_NAME: ClassVar = "pd_op.while"
    REGION_KEYWORDS: ClassVar = ("do",)

    condition = operand_def(TensorType)
    inputs = var_operand_def()
    outputs = var_result_def()
    body = region_def()
    traits = traits_def(TensorEffects())

    def verify_(self) -> None:
        count = len(self.inputs)
        if len(self.results) != count:
            raise VerifyException(f"has {len(self.results)} results for {count} loop values")
        _check_region(self.body, "body", count, count + 1)


@irdl_op_definition
class PyLayerOp(PirOp):
    """Runs its body, which uses the inputs directly. Its gradient is a function in Paddle's process."""

    name = "pir_cf.pylayer"
    PADDLE_NAME: ClassVar = "pd_op.pylayer"
    REGION_KEYWORDS: ClassVar = ("do",)
    KINDS: ClassVar = {"backward_function_id": "i32"}

    inputs = var_operand_def()
    outputs = var_result_def()
    body = region_def()
    traits = traits_def(TensorEffects())

    def verify_(self) -> None:
        _check_region(self.body, "body", 0, len(self.results))


@irdl_op_definition
class StackCreateOp(PirOp):
    name = "pir_cf.stack_create"
    PADDLE_NAME: ClassVar = "cf.stack_create"

    stack = result_def(StackType)
    inlet = result_def(InletType)
    outlet = result_def(OutletType)
    traits = traits_def(MemoryWriteEffect())


@irdl_op_definition
class TuplePushOp(PirOp):
    name = "pir_cf.tuple_push"
    PADDLE_NAME: ClassVar = "cf.tuple_push"

    inlet = operand_def(InletType)
    values = var_operand_def()
    traits = traits_def(MemoryWriteEffect())


@irdl_op_definition
class TuplePopOp(PirOp):
    name = "pir_cf.tuple_pop"
    PADDLE_NAME: ClassVar = "cf.tuple_pop"

    outlet = operand_def(OutletType)
    values = var_result_def()
    traits = traits_def(MemoryWriteEffect())


@irdl_op_definition
class HasElementsOp(PirOp):
    name = "pir_cf.has_elements"
    PADDLE_NAME: ClassVar = "cf.has_elements"

    stack = operand_def(StackType)
    result = result_def(TensorType)
    traits = traits_def(MemoryReadEffect())


DIALECT = Dialect(
    "pir_cf",
    [YieldOp, IfOp, WhileOp, PyLayerOp, StackCreateOp, TuplePushOp, TuplePopOp, HasElementsOp],
    [StackType, InletType, OutletType],
)
