"""Changing a program's interface: the inputs' shapes, which values are outputs, and their names."""

from collections.abc import Mapping, Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xpir.dialects.aliasing import all_ops
from xpir.dialects.attributes import from_python
from xpir.dialects.create import counted_ops, describe, op_name, paddle_name
from xpir.dialects.pir import NullOp
from xpir.dialects.pir_vec import CombineOp
from xpir.dialects.types import dtype_of, shape_of, with_shape
from xpir.dialects.weights import attach_weights, parameter_names, weights_of
from xpir.errors import InputError, XpirError
from xpir.ops.analysis import infer_shapes
from xpir.ops.input_sizes import InputSizes
from xpir.ops.interface import (
    INPUTS,
    OUTPUTS,
    input_name,
    inputs_of,
    make_input,
    make_output,
    output_name,
    outputs_of,
    require_name,
    weight_name,
)
from xpir.transforms.dce import remove_dead_ops
from xpir.transforms.infer_shapes import refine_types
from xpir.transforms.rewriting import erase, replace_uses


def _declare(value: SSAValue, shape: Sequence[int]) -> None:
    value._type = with_shape(value.type, shape)
    if isinstance(value, OpResult) and "shape" in value.op.attributes:
        value.op.attributes["shape"] = from_python(tuple(shape), "IntArray")


def set_shapes(module: ModuleOp, shapes: Mapping[str, Sequence[int | None]]) -> None:
    """Fix or free input sizes; None and -1 are free. On a refusal, the program stays as it was."""
    inputs = inputs_of(module)
    wanted = {name: tuple(-1 if size is None else size for size in shape) for name, shape in shapes.items()}
    for name, shape in wanted.items():
        require_name(name, inputs, "input")
        if len(shape) != (rank := len(shape_of(inputs[name].type))):
            raise InputError(f"input {name!r} has {rank} dimensions, not {len(shape)}")
        if any(not -1 <= size < 2**31 - 1 for size in shape):
            raise InputError(f"input {name!r} cannot have the shape {list(shape)}")
    old = {name: shape_of(inputs[name].type) for name in wanted}
    try:
        # With the changing sizes free, a refusal can name the sizes that would work.
        for name, shape in wanted.items():
            _declare(inputs[name], [a if a == b else -1 for a, b in zip(old[name], shape, strict=True)])
        InputSizes(infer_shapes(module)).check(wanted)
        for name, shape in wanted.items():
            _declare(inputs[name], shape)
        inferred = infer_shapes(module)
    except XpirError:
        for name, shape in old.items():
            _declare(inputs[name], shape)
        raise
    resized = any(a not in (b, -1) for name in wanted for a, b in zip(old[name], wanted[name], strict=True))
    if resized and inferred.unresolved:  # what is stored for an op with no rule may no longer be true
        for result in (result for op in inferred.unresolved for result in op.results):
            if isinstance(result.type, TensorType):
                result._type = with_shape(result.type, [-1] * len(shape_of(result.type)))
        inferred = infer_shapes(module)
    refine_types(inferred)


def _printed_names(module: ModuleOp) -> dict[SSAValue, str]:
    from xpir.dialects.syntax import value_names  # xDSL's parser is slow to import

    return value_names(module)


def set_outputs(module: ModuleOp, names: Sequence[str]) -> None:
    """Each name is an output's, or a value's as the program prints it: `%conv2d_7`, or just `%7`."""
    printed = _printed_names(module)
    numbered = [result for op in counted_ops(module) for result in op.results]
    values = {f"%{name}": value for value, name in printed.items()}
    values |= {f"%{number}": value for number, value in enumerate(numbered)} | outputs_of(module)
    if not names:
        raise InputError("name at least one value to make an output")
    chosen = {}
    for name in names:
        name = f"%{name}" if name not in values and f"%{name}" in values else name
        require_name(name, values, "value")
        label = printed[values[name]] if name.startswith("%") else name
        if label in chosen:
            raise InputError(f"{name} is listed twice")
        chosen[label] = values[name]
    _fetch(module, chosen)


def cut_before(module: ModuleOp, name: str) -> None:
    """The operands of the first op of this name become the outputs."""
    ops = counted_ops(module)
    names = {paddle_name(op).removeprefix("pd_op."): op for op in reversed(ops)}
    names |= {op_name(op).removeprefix("pd_op."): op for op in reversed(ops)}
    require_name(name := name.removeprefix("pd_op."), names, "op")
    cut, printed, chosen = names[name], _printed_names(module), {}
    if cut.parent is not module.body.block:
        raise InputError("it is inside a region, where a program cannot be cut", place=describe(cut))
    for value in cut.operands:
        for member in value.owner.operands if isinstance(value.owner, CombineOp) else [value]:
            if not isinstance(member.owner, NullOp):
                label = printed[member]
                chosen[f"{label}_{len(chosen)}" if label in chosen else label] = member
    if not chosen:
        raise InputError("it has no operands to make outputs of", place=describe(cut))
    _fetch(module, chosen, cut)


def _fetch(module: ModuleOp, values: Mapping[str, SSAValue], end: Operation | None = None) -> None:
    """Drop the old outputs, and the ops from `end` on, and what then serves nothing. Inputs stay."""
    block = module.body.block
    sources = {}
    for name, value in values.items():
        if not isinstance(value.owner, Operation) or value.owner.parent is not block:
            raise InputError(f"%{name} is inside a region, so it cannot be an output")
        if not isinstance(value.type, TensorType):
            raise InputError(f"%{name} is a {value.type}, and only a tensor can be an output")
        sources[name] = value.owner.operands[0] if value.owner.name in OUTPUTS else value
    ops = list(block.ops)
    kept = len(ops) if end is None else ops.index(end)
    for position, op in reversed(list(enumerate(ops))):
        if op.name in OUTPUTS and op.results:
            replace_uses(op.results[0], op.operands[0])
        if op.name in OUTPUTS or (position >= kept and op.name not in INPUTS):
            erase(op)
    taken = inputs_of(module).keys() | set(parameter_names(module))
    for col, (name, value) in enumerate(sources.items()):
        block.add_op(make_output(f"{name}_out" if name in taken else name, value, col))
    remove_dead_ops(module)


def free_parameters(module: ModuleOp, names: Sequence[str]) -> None:
    """Make these parameters inputs, after the others."""
    known = parameter_names(module)
    for name in names:
        require_name(name, known, "parameter")
    if any(op.name == "pir.set_parameter" for op in all_ops(module)):
        raise InputError("the program writes its parameters, so they cannot become inputs")
    ops = [op for op in all_ops(module) if weight_name(op) in names]
    types = {weight_name(op): op.results[0].type for op in ops}
    # Inputs move to the front, so that the new ones come before their uses.
    inputs = [value.op for value in inputs_of(module).values()]
    for op in inputs:
        op.detach()
    made = {name: make_input(name, types[name]) for name in dict.fromkeys(names)}
    Rewriter.insert_op([*inputs, *made.values()], InsertPoint.at_start(module.body.block))
    for op in ops:
        replace_uses(op.results[0], made[weight_name(op) or ""].results[0])
        erase(op)


def set_weights(module: ModuleOp, arrays: Mapping[str, np.ndarray]) -> None:
    types = {weight_name(op): op.results[0].type for op in all_ops(module) if weight_name(op) is not None}
    arrays = {name: np.array(array) for name, array in arrays.items()}
    for name, array in arrays.items():
        require_name(name, parameter_names(module), "parameter")
        if (shape_of(types[name]), dtype_of(types[name])) != (array.shape, array.dtype.name):
            raise InputError(f"parameter {name!r} is a {types[name]}, not {array.dtype}{list(array.shape)}")
    attach_weights(module, weights_of(module).updated(arrays))


def rename(module: ModuleOp, names: Mapping[str, str]) -> None:
    """Give inputs and outputs new names, by their old ones."""
    current = [*inputs_of(module), *outputs_of(module)]
    for old in names:
        require_name(old, current, "input or output")
    taken = [names.get(name, name) for name in dict.fromkeys(current)] + parameter_names(module)
    for new in names.values():
        if not new or taken.count(new) > 1:
            raise InputError(f"the name {new!r} is {'already taken' if new else 'empty'}")
    for op in module.ops:
        old = input_name(op) or output_name(op)
        if old is not None and old in names:
            op.attributes[(INPUTS | OUTPUTS)[op.name]] = from_python(names[old], "str")
            for result in op.results:
                result.name_hint = None
