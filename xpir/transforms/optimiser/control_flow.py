"""Branches that are always taken, and work that a loop repeats."""

from typing import Any

from xdsl.ir import Block, Operation

from xpir.dialects.aliasing import all_ops
from xpir.dialects.create import signature_of
from xpir.errors import XpirError
from xpir.ops import Tensor
from xpir.ops.dtypes import is_inexact
from xpir.ops.inference import ShapeTracer
from xpir.ops.tensor import tensors_in
from xpir.transforms.optimiser.editor import PLUMBING, Editor, is_handed_over
from xpir.transforms.optimiser.rules import Call, Optimisation, Replacement, array, editor, rule
from xpir.transforms.rewriting import erase


def _move_before(operation: Operation, place: Any) -> None:
    operation.detach()
    place.parent.insert_op_before(operation, place)


class InlineBranches(Optimisation):
    """Replaces an `if` on a constant with the branch that it takes, and drops a loop that never starts."""

    name = "inline-branches"

    @rule("pir_cf.if", "pir_cf.while")
    def inline(self, call: Call) -> Replacement:
        operation, program = call.operation, editor()
        condition, *values = call.tensors
        if (flag := array(condition)) is None or (call.name == "pir_cf.while" and flag.all()):
            return None
        body: list[Operation] = []
        if (
            call.name == "pir_cf.if"
            and (block := operation.regions[not flag.all()].first_block)
            and block.last_op
        ):
            *body, last = block.ops
            values = Call(last).tensors
        if not all(type(value) is Tensor for value in values):
            return None
        for each in body:
            _move_before(each, operation)
        program.substitute(zip(operation.results, values, strict=True))
        gone = dict.fromkeys([operation, *all_ops(operation)])
        suspects = [operand.owner for each in gone for operand in each.operands]
        program.on_erase(operation)
        erase(operation)
        program.sweep(each for each in suspects if each not in gone)
        return None


class HoistInvariants(Optimisation):
    """Computes before a loop what is the same in each of its turns."""

    name = "hoist-invariants"

    def rewrite(self, program: Editor) -> None:
        for loop in reversed(all_ops(program.module)):  # inner loops first
            if loop.name == "pir_cf.while":
                flag = program.constants.get(loop.operands[0])
                body = loop.regions[0].block
                with program.before(loop):
                    for each in list(body.ops):
                        if _is_invariant(each, body, program) and (
                            (flag is not None and flag.all()) or _cannot_fail(each, program)
                        ):
                            _move_before(each, loop)
                    _rebuild_lists(loop, program)


def _rebuild_lists(loop: Operation, program: Editor) -> None:
    """Paddle frees the members of a list that is made outside a loop, even if the loop reads it."""
    inside = dict.fromkeys(all_ops(loop))
    for each in inside:
        for index, value in enumerate(each.operands):
            maker = value.owner
            is_list = isinstance(maker, Operation) and maker.name == "pir_vec.combine"
            if is_list and maker not in inside and maker not in program.frozen:
                with program.before(each):
                    each.operands[index] = program.value_of(program.shapes[value])
                program.sweep([maker])


def _is_invariant(operation: Operation, body: Block, program: Editor) -> bool:
    is_plumbing = operation.name in PLUMBING and operation not in program.frozen
    return (
        (is_plumbing or program.is_function(operation))
        and not any(x.owner is body or getattr(x.owner, "parent", None) is body for x in operation.operands)
        and not any(map(is_handed_over, operation.results))
    )


def _cannot_fail(operation: Operation, program: Editor) -> bool:
    """A loop that never starts must not fail for what its body needs, be it of sizes or of indices."""
    signature = signature_of(operation)
    if signature is None or all(result in program.constants for result in operation.results):
        return True
    arguments = program.arguments(operation)
    if not all(is_inexact(x.dtype) for x in tensors_in(list(arguments.values()))):
        return False
    pairs = zip(signature.operands, operation.operands, strict=False)
    if any(operand.mutable and value not in program.constants for operand, value in pairs):
        return False
    with ShapeTracer(program.scope) as tracer, tracer.region():
        facts = program.scope.constraints.formulas()
        try:
            results = tracer.call(signature, arguments)
        except XpirError:
            return False
        # What the body requires may also have gone into the shapes.
        before = tensors_in([program.shapes[result] for result in operation.results])
        is_same = all(a.shape == b.shape for a, b in zip(before, tensors_in(results), strict=False))
        return is_same and program.scope.constraints.formulas() == facts
