"""A program's backward pass, added to the program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xpir.builder import Emitter
from xpir.dialects.aliasing import all_ops
from xpir.dialects.attributes import to_python
from xpir.dialects.base import STOP_GRADIENT, flag_of
from xpir.dialects.create import describe, op_name, signature_of
from xpir.dialects.pir import LATEST_VERSION, file_header, set_file_header
from xpir.dialects.pir_cf import PyLayerOp
from xpir.errors import InputError
from xpir.ops import op
from xpir.ops.analysis import Shapes, infer_shapes
from xpir.ops.autodiff.tape import Tape, or_zeros
from xpir.ops.context import current
from xpir.ops.dtypes import is_inexact
from xpir.ops.interface import GRADIENT, OUTPUTS, input_name, outputs_of, require_name, weight_name
from xpir.ops.replay import Replay
from xpir.ops.tensor import Opaque, Tensor, Value, map_tensors
from xpir.transforms import run_pipeline
from xpir.transforms.erase_placements import restate_placements
from xpir.transforms.gains import move_gains


@dataclass(frozen=True)
class Grad(ModulePass):
    """Adds an input NAME@GRAD for each float output, and such an output for each float input and weight."""

    name = "grad"

    of: tuple[str, ...] = ()  # only these outputs
    wrt: tuple[str, ...] = ()  # only these inputs and parameters; each gets an output, if only of zeros
    stop_gradient: bool = False  # honour the stored flags

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # On a copy, so that a refusal leaves the program as it was.
        copy = op.clone()
        run_pipeline(copy, "kernel-to-pd-op,remove-inplace")
        self._differentiate(copy)
        restate_placements(copy)
        run_pipeline(copy, "cse,dce")
        op.body.detach_block(0)
        op.body.add_block(copy.body.detach_block(0))
        op.location = copy.location  # which holds the weights
        # Paddle upgrades only the forward ops of an older file, and then fails on its grad ops.
        set_file_header(op, LATEST_VERSION, file_header(op)[1])

    def _differentiate(self, module: ModuleOp) -> None:
        _gather_parameters(module)
        shapes = infer_shapes(module)
        named = {name: x.results[0] for x in module.ops if (name := input_name(x) or weight_name(x))}
        sources = _chosen(shapes, named, self.wrt, "input or parameter")
        if self.stop_gradient and not self.wrt:
            sources = {name: x for name, x in sources.items() if not flag_of(named[name], STOP_GRADIENT)}
        names = list(_chosen(shapes, outputs_of(module), self.of, "output"))
        emitter = Emitter(shapes)
        if not self.stop_gradient:  # the flags belong to the values in between
            move_gains(emitter, set(sources.values()))
        tape = Tape(emitter, sources.values())
        _record(tape, emitter, self.stop_gradient)

        outputs, taken = outputs_of(module), set(named) | set(outputs_of(module))
        last = next((x for x in reversed(module.ops) if input_name(x)), None)
        point = InsertPoint.at_start(module.body.block) if last is None else InsertPoint.after(last)
        with emitter.at(point):
            seeds = [emitter.new_input(_unused(name, taken), shapes[outputs[name]]) for name in names]
        with emitter.at(InsertPoint.at_end(module.body.block)):
            results = [shapes[outputs[name]] for name in names]
            pairs = [
                (result, seed.reshape(result.shape)) for result, seed in zip(results, seeds, strict=True)
            ]
            gradients = tape.gradients(pairs, list(sources.values()))
            for (name, source), gradient in zip(sources.items(), gradients, strict=True):
                if gradient is not None or self.wrt:
                    # A copy, because Paddle cannot fetch one value twice.
                    gradient = op.assign(or_zeros(gradient, source).reshape(source.shape))
                    emitter.new_output(_unused(name, taken), gradient, len(outputs))
                    outputs[name + GRADIENT] = gradient.value


def _unused(name: str, taken: set[str]) -> str:
    """A second derivative meets names that the first has used."""
    name += GRADIENT
    while name in taken:
        name += GRADIENT
    taken.add(name)
    return name


def _chosen(
    shapes: Shapes, values: Mapping[str, SSAValue], names: Sequence[str], kind: str
) -> dict[str, Tensor]:
    floats = {name: shapes[x] for name, x in values.items() if is_inexact(shapes[x].dtype)}
    for name in names:
        require_name(name, values, kind)
        if name not in floats:
            raise InputError(f"{name!r} holds no floats, so it has no gradient")
    if not floats:
        raise InputError(f"the model has no float {kind}, so it has no gradient")
    return {name: floats[name] for name in names or floats}


def _gather_parameters(module: ModuleOp) -> None:
    """Leave one op for each parameter, in the outermost block, so that it has one gradient."""
    first: dict[str, Operation] = {}
    for each in all_ops(module):
        if (name := weight_name(each)) is None:
            continue
        if name in first:
            Rewriter.replace_op(each, [], first[name].results)
        else:
            first[name] = each
            if each.parent is not module.body.block:
                each.detach()
                Rewriter.insert_op(each, InsertPoint.at_start(module.body.block))


class _Forward(Replay):
    """Runs ops on the tape. Values that it does not hold itself are the program's."""

    def __init__(self, shapes: Shapes, honours_flags: bool) -> None:
        super().__init__()
        self.shapes, self.honours_flags = shapes, honours_flags

    def read(self, value: SSAValue) -> Value:
        return self.values[value] if value in self.values else self.shapes[value]

    def operation(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        results, tape = super().operation(operation, operands), current()
        if not self.honours_flags or not isinstance(tape, Tape) or signature_of(operation) is None:
            return results
        with tape.inner:  # off the tape, a copy is a constant
            pairs = zip(operation.results, results, strict=True)
            stopped = [
                (value, flag_of(result, STOP_GRADIENT) and tape.is_active(value)) for result, value in pairs
            ]
            return [map_tensors(op.assign, value) if stops else value for value, stops in stopped]


def _has_own_backward(operation: Operation) -> bool:
    """That function need not be the derivative of the body, as in a straight-through estimator."""
    return isinstance(operation, PyLayerOp) and to_python(operation.attributes["backward_function_id"]) != -1


def _record(tape: Tape, emitter: Emitter, honours_flags: bool) -> None:
    """Emit each op that depends on a source again, through the tape, in place of the old one."""
    shapes = emitter.shapes
    forward = _Forward(shapes, honours_flags)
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
        with emitter.before(each), tape:
            if stuck := next((x for x in inside if x in shapes.unresolved or _has_own_backward(x)), None):
                results = [shapes[result] for result in each.results]
                cause = shapes.unresolved.get(stuck, "its backward is a Python function, which no file holds")
                cause = f"{op_name(stuck)} has no gradient: {cause}"
                tape.refuse(read, results, cause if stuck is each else f"{describe(stuck)}: {cause}")
                continue
            if each.name.startswith("pd_dist."):  # a placement stays, and its gradient is the identity
                tape.record(read, shapes[each.results[0]], lambda gradients: gradients)
                continue
            # A region runs again for the gradient, after the op itself is gone.
            results = forward.operation(
                each.clone() if each.regions else each, [shapes[x] for x in each.operands]
            )
            with emitter:
                emitter.replace(each, results)
