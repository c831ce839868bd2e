"""Puts the ops of a program on a tape, from which its gradients follow."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from xpir.builder import Emitter
from xpir.dialects.aliasing import all_ops, written_operands
from xpir.dialects.attributes import to_python
from xpir.dialects.base import STOP_GRADIENT, flag_of
from xpir.dialects.create import describe, op_name, signature_of
from xpir.dialects.pir_cf import PyLayerOp
from xpir.ops import op
from xpir.ops.analysis import Shapes
from xpir.ops.autodiff.tape import Tape
from xpir.ops.context import current
from xpir.ops.interface import OUTPUTS
from xpir.ops.replay import Replay
from xpir.ops.tensor import Opaque, Value, map_tensors


class _Forward(Replay):
    """Runs ops on the tape. Values that it does not hold itself are the program's."""

    def __init__(self, emitter: Emitter, honours_flags: bool) -> None:
        super().__init__()
        self.emitter, self.shapes, self.honours_flags = emitter, emitter.shapes, honours_flags
        self.bystanders: set[Operation] = set()
        self.is_first_run = True

    def read(self, value: SSAValue) -> Value:
        return self.values[value] if value in self.values else self.shapes[value]

    def operation(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        if operation in self.bystanders:
            results = [self.shapes.scope.stored(type, "unused") for type in operation.result_types]
            if self.is_first_run and current() is self.emitter:
                values = dict(zip(operation.operands, map(self.emitter.value_of, operands), strict=True))
                self.emitter.insert(operation.clone(values), results)
            return results
        results, tape = super().operation(operation, operands), current()
        if not self.honours_flags or not isinstance(tape, Tape) or signature_of(operation) is None:
            return results
        with tape.inner:  # off the tape, a copy is a constant
            pairs = zip(operation.results, results, strict=True)
            stopped = [
                (value, flag_of(result, STOP_GRADIENT) and tape.is_active(value)) for result, value in pairs
            ]
            return [map_tensors(op.assign, value) if stops else value for value, stops in stopped]


def record(tape: Tape, emitter: Emitter, honours_flags: bool) -> None:
    """Emit each op that depends on a source again, through the tape, in place of the old one."""
    shapes = emitter.shapes
    forward = _Forward(emitter, honours_flags)
    # A tensor array or a stack is filled in place, so what is read from it may be active when it is not.
    is_stored = False
    for each in list(shapes.module.ops):
        inside = [each, *all_ops(each)]
        read = [shapes[x] for inner in inside for x in inner.operands]
        storing = [x for x in inside if any(isinstance(shapes[value], Opaque) for value in x.operands)]
        is_active = tape.is_active(read) or (is_stored and any(x in shapes.unresolved for x in storing))
        is_stored |= is_active and bool(storing)
        if each.name in OUTPUTS or not each.results or not is_active:
            continue
        bystanders = {x for x in inside[1:] if _is_bystander(x, shapes)}
        obstacles = (x for x in inside if x in shapes.unresolved or _has_own_backward(x))
        with emitter.before(each), tape:
            if stuck := next((x for x in obstacles if x not in bystanders), None):
                results = [shapes[result] for result in each.results]
                cause = shapes.unresolved.get(stuck, "its backward is a Python function, which no file holds")
                cause = f"{op_name(stuck)} has no gradient: {cause}"
                tape.refuse(read, results, cause if stuck is each else f"{describe(stuck)}: {cause}")
                continue
            if each.name.startswith("pd_dist."):  # a placement stays, and its gradient is the identity
                tape.record(read, shapes[each.results[0]], lambda gradients: gradients)
                continue
            # A region runs again for the gradient, after the op itself is gone.
            copy = each.clone() if each.regions else each
            forward.bystanders |= {
                b for a, b in zip(inside[1:], all_ops(copy), strict=True) if a in bystanders
            }
            results = forward.operation(copy, [shapes[x] for x in each.operands])
            with emitter:
                emitter.replace(each, results)
    forward.is_first_run = False


def _is_bystander(operation: Operation, shapes: Shapes) -> bool:
    """An op in a region that gives nothing to other ops, such as an assertion. It runs once, as it stands."""
    signature = signature_of(operation)
    acts = (
        operation in shapes.unresolved or operation.name in OUTPUTS or (signature and signature.has_effects)
    )
    return (
        bool(acts)
        and not operation.regions
        and not written_operands(operation)
        and all(x.first_use is None for x in operation.results)
    )


def _has_own_backward(operation: Operation) -> bool:
    """That function need not be the derivative of the body, as in a straight-through estimator."""
    return isinstance(operation, PyLayerOp) and to_python(operation.attributes["backward_function_id"]) != -1
