"""A program's backward pass, added to the program."""

from collections.abc import Container, Mapping, Sequence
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
from xpir.dialects.create import describe
from xpir.dialects.pir import LATEST_VERSION, file_header, set_file_header
from xpir.errors import InputError, UnsupportedError
from xpir.ops import op
from xpir.ops.analysis import Shapes, infer_shapes
from xpir.ops.autodiff.tape import Tape, or_zeros
from xpir.ops.dtypes import is_inexact
from xpir.ops.interface import GRADIENT, input_name, outputs_of, require_name, weight_name
from xpir.ops.tensor import Tensor
from xpir.transforms import run_pipeline
from xpir.transforms.dce import remove_dead_ops
from xpir.transforms.erase_placements import restate_placements
from xpir.transforms.forward_pass import record
from xpir.transforms.gains import move_gains
from xpir.transforms.loop_values import drop_unread_values
from xpir.transforms.rewriting import separate_outputs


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
        updates, old = _parameter_updates(copy), set(all_ops(copy))
        self._differentiate(copy)
        for update in updates:  # the backward pass must see the weights that the forward pass saw
            update.detach()
            copy.body.block.add_op(update)
        restate_placements(copy)
        _tidy(copy, old)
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
        record(tape, emitter, self.stop_gradient)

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


def _tidy(module: ModuleOp, old: Container[Operation]) -> None:
    run_pipeline(module, "cse,dce")
    for loop in [x for x in reversed(all_ops(module)) if x.name == "pir_cf.while" and x not in old]:
        drop_unread_values(loop)
    remove_dead_ops(module)
    separate_outputs(module)


def _parameter_updates(module: ModuleOp) -> list[Operation]:
    """The ops that set a parameter. Each must be the last to touch it."""
    updates: dict[str, Operation] = {}
    for each in all_ops(module):
        makers = [x.owner for x in each.operands if isinstance(x.owner, Operation)]
        for name in filter(updates.__contains__, map(weight_name, [each, *makers])):
            cause = f"parameter {name!r} is read after it is set, which has no gradient"
            raise UnsupportedError(cause, place=describe(each))
        if each.name == "pir.set_parameter":
            if each.parent is not module.body.block:
                raise UnsupportedError("a region that sets a parameter has no gradient", place=describe(each))
            updates[str(to_python(each.attributes["parameter_name"]))] = each
    return [each for each in module.ops if each.name == "pir.set_parameter"] if updates else []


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
