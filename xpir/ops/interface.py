"""The ops through which a program meets its caller: inputs, weights and outputs."""

from collections.abc import Collection

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from xpir.dialects.attributes import to_python
from xpir.dialects.create import describe, make_op, op_name
from xpir.dialects.types import dtype_of, shape_of
from xpir.errors import InputError, VerifyError

# Each with the attribute that holds its name.
INPUTS = {"pd_op.data": "name", "pd_op.feed": "name"}
WEIGHTS = {"pir.parameter": "parameter_name", "pir.constant": "value"}
OUTPUTS = {"pd_op.fetch": "name", "pir.shadow_output": "output_name"}
GRADIENT = "@GRAD"  # added to a name, it names that tensor's gradient


def _name(operation: Operation, attributes: dict[str, str]) -> str | None:
    attribute = attributes.get(op_name(operation))
    return None if attribute is None else str(to_python(operation.attributes[attribute]))


def input_name(operation: Operation) -> str | None:
    return _name(operation, INPUTS)


def weight_name(operation: Operation) -> str | None:
    return _name(operation, WEIGHTS)


def output_name(operation: Operation) -> str | None:
    return _name(operation, OUTPUTS)


def inputs_of(module: ModuleOp) -> dict[str, OpResult]:
    """By name, in order."""
    inputs = {}
    for each in module.ops:
        if (name := input_name(each)) is not None:
            if name in inputs:
                raise VerifyError(f"an earlier input is also named {name!r}", place=describe(each))
            inputs[name] = each.results[0]
    return inputs


def outputs_of(module: ModuleOp) -> dict[str, SSAValue]:
    """By name, in order: a fetch's place is its `col`."""
    found = [(name, each) for each in module.ops if (name := output_name(each)) is not None]
    if all("col" in each.attributes for _, each in found):
        found.sort(key=lambda item: to_python(item[1].attributes["col"]))
    fetched = {}
    for name, each in found:
        # A shadow output stores into a variable, which a later one may overwrite.
        if (
            op_name(each) == "pd_op.fetch"
            and fetched.setdefault(name, each.operands[0]) is not each.operands[0]
        ):
            raise VerifyError(f"an earlier output is also named {name!r}", place=describe(each))
    return {name: each.operands[0] for name, each in found}


def make_input(name: str, type: Attribute) -> Operation:
    attributes = {"name": name, "shape": shape_of(type), "dtype": dtype_of(type), "place": (0, 0, "")}
    return make_op("pd_op.data", [], attributes, [type])


def make_output(name: str, value: SSAValue, position: int) -> Operation:
    return make_op(
        "pd_op.fetch", [value], {"name": name, "col": position, "persistable": [True]}, [value.type]
    )


def require_name(name: str, names: Collection[str], kind: str) -> None:
    if name not in names:
        from difflib import get_close_matches

        close = get_close_matches(name, list(names), 3)
        if close:
            hint = f"; did you mean {' or '.join(map(repr, close))}?"
        else:
            hint = f"; it has {', '.join(map(repr, names))}" if 0 < len(names) <= 12 else ""
        raise InputError(f"the model has no {kind} {name!r}{hint}")
