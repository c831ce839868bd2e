"""Loop values on which nothing depends, such as a history that the gradient turns out not to read."""

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from xpir.dialects.aliasing import all_ops
from xpir.dialects.create import make_op, signature_of
from xpir.dialects.effects import has_effects
from xpir.transforms.dce import remove_dead_ops


def drop_unread_values(loop: Operation) -> None:
    """For a `while` that writes nothing in place, and whose attributes are at their defaults."""
    body, needed = loop.regions[0].block, _needed(loop)
    kept = [i for i, argument in enumerate(body.args) if argument in needed]
    if len(kept) in (0, len(body.args)) or (last := body.last_op) is None:
        return
    last.operands = [last.operands[0], *[last.operands[i + 1] for i in kept]]
    remove_dead_ops(loop)
    for argument in [x for x in body.args if x not in needed]:
        body.erase_arg(argument)
    operands = [loop.operands[0], *[loop.operands[i + 1] for i in kept]]
    types = [loop.result_types[i] for i in kept]
    new = make_op(loop.name, operands, {}, types, loop.location, [loop.detach_region(0)])
    results = dict(zip(kept, new.results, strict=True))
    Rewriter.replace_op(loop, new, [results.get(i) for i in range(len(loop.results))])


def _needed(loop: Operation) -> set[SSAValue]:
    body = loop.regions[0].block
    *ops, last = body.ops
    pending = [last.operands[0], *[body.args[x.index] for x in loop.results if x.first_use is not None]]
    for each in ops:
        is_plain = each.name.startswith("pir_vec.") or (signature_of(each) and not has_effects(each))
        if not is_plain:
            pending += [value for inner in (each, *all_ops(each)) for value in inner.operands]
    needed: set[SSAValue] = set()
    while pending:
        if (value := pending.pop()) not in needed:
            needed.add(value)
            if value.owner is body:
                pending.append(last.operands[value.index + 1])
            elif isinstance(value.owner, Operation) and value.owner.parent is body:
                pending += value.owner.operands
    return needed
