"""How an op with any number of operands or results meets upstream IRDL.

There, all members of a variadic must have one type. So such an op is declared with a fixed number of optional
slots, and its generic form says which are filled. In memory it has no such attribute.
"""

from functools import cache

from xdsl.dialects.builtin import DenseArrayBase, i32
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation, VariadicDef

SLOTS = 32  # no op of Paddle's has more operands or results
OPERANDS, RESULTS = "operandSegmentSizes", "resultSegmentSizes"
UNDECLARED_DIALECTS = ("pir_cf", "pir_vec", "custom_op", "builtin")


@cache
def slotted(cls: type[Operation]) -> tuple[str, ...]:
    """Which of OPERANDS and RESULTS this op declares as slots."""
    if not issubclass(cls, IRDLOperation) or cls.dialect_name() in UNDECLARED_DIALECTS:
        return ()
    definition = cls.get_irdl_definition()
    sides = {OPERANDS: definition.operands, RESULTS: definition.results}
    return tuple(name for name, side in sides.items() if any(isinstance(x, VariadicDef) for _, x in side))


@cache
def _filled(count: int) -> Attribute:
    return DenseArrayBase.from_list(i32, [1] * count + [0] * (SLOTS - count))


def slot_attributes(op: Operation) -> dict[str, Attribute]:
    return {name: _filled(len(op.operands if name == OPERANDS else op.results)) for name in slotted(type(op))}
