"""What the ops that have no kernel do: lists, stacks and control flow."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.ir import Operation

from xpir.dialects.attributes import to_python
from xpir.dialects.create import op_name
from xpir.errors import InputError, UnsupportedError
from xpir.ops.tensor import Opaque, Tensor, Value, map_tensors
from xpir.runtime.calls import freeze
from xpir.runtime.steps import Frame, Plan

Function = Callable[[Frame, list[Value]], Sequence[Value]]


def structure_function(op: Operation, regions: Sequence[Plan]) -> Function:
    match op.name:
        case "pir.null":
            return lambda frame, operands: [None]
        case "pir_vec.combine":
            return lambda frame, operands: [operands]
        case "pir_vec.split":
            return lambda frame, operands: operands[0]
        case "pir_vec.slice":
            index = to_python(op.attributes["index"])
            return lambda frame, operands: [operands[0][index]]
        case "pir_cf.pylayer":
            return lambda frame, operands: regions[0].run(frame)
        case "pir_cf.if":
            return lambda frame, operands: regions[0 if _holds(operands[0]) else 1].run(frame)
        case "pir_cf.while":
            return lambda frame, operands: _loop(regions[0], frame, operands)
        case "pir_cf.stack_create":
            return lambda frame, operands: [Opaque(op.results[0].type, data=[])] * 3
        case "pir_cf.tuple_push":
            return _push
        case "pir_cf.tuple_pop":
            return lambda frame, operands: operands[0].data.pop()
        case "pir_cf.has_elements":
            return lambda frame, operands: [Tensor.of(np.array([bool(operands[0].data)]))]
    raise UnsupportedError(f"no kernel for {op_name(op)}")


def _holds(condition: Tensor) -> bool:
    if condition.data.size != 1:
        raise InputError(f"a condition must have one element, not {condition}")
    return bool(condition.data.item())


def _loop(body: Plan, frame: Frame, operands: list[Value]) -> list[Value]:
    condition, *values = operands
    while _holds(condition):
        condition, *values = body.run(frame, values)
    return values


def _push(frame: Frame, operands: list[Value]) -> list[Value]:
    inlet, *values = operands
    freeze(values)
    inlet.data.append([map_tensors(lambda tensor: tensor.copy(), value) for value in values])
    return []
