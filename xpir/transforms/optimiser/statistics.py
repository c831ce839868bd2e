"""Running statistics that a program updates, but on which no result depends."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from xpir.dialects.aliasing import all_ops
from xpir.dialects.attributes import to_python
from xpir.dialects.create import attribute_values
from xpir.ops.composites.normalization import uses_stored_statistics
from xpir.ops.interface import weight_name
from xpir.transforms.rewriting import erase

_RUNNING = (1, 2)  # the mean and the variance, among both the operands and the results


def drop_idle_updates(module: ModuleOp) -> None:
    """For a target that keeps no state. A layer with `use_global_stats=False` updates even in `eval()`."""
    updates = [each for each in module.ops if each.name == "pir.set_parameter"]
    if not updates:
        return
    needed = {
        name
        for each in all_ops(module)
        if (name := weight_name(each)) and not _is_idle(each.results[0], name)
    }
    for update in updates:
        if (
            _target(update) not in needed
            and getattr(update.operands[0].owner, "name", "") == "pd_op.batch_norm"
        ):
            erase(update)


def _target(operation: Operation) -> str | None:
    is_update = operation.name == "pir.set_parameter"
    return to_python(operation.attributes["parameter_name"]) if is_update else None


def _is_idle(value: SSAValue, name: str) -> bool:
    """Whether it leads only to the next value of the parameter `name`."""
    pending = [value]
    while pending:
        for use in pending.pop().uses:
            if _uses_batch_statistics(use.operation) and use.index in _RUNNING:
                pending.append(use.operation.results[use.index])
            elif _target(use.operation) != name:
                return False
    return True


def _uses_batch_statistics(operation: Operation) -> bool:
    if operation.name != "pd_op.batch_norm":
        return False
    given = attribute_values(operation)
    return not uses_stored_statistics(
        given["is_test"], given["use_global_stats"], given["trainable_statistics"]
    )
