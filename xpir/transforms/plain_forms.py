"""The op that computes what an in-place op does, without overwriting anything."""

from xdsl.dialects.builtin import ModuleOp, TupleType
from xdsl.ir import Operation

from xpir.dialects import catalog
from xpir.dialects.aliasing import all_ops, inplace_writes
from xpir.dialects.create import create_op, signature_of
from xpir.dialects.types import TensorArrayType
from xpir.transforms.rewriting import erase, replace_uses


def is_inplace(op: Operation) -> bool:
    signature = signature_of(op)
    if signature is None or not signature.inplace:
        return False
    return not any(isinstance(op.operands[i].type, TensorArrayType) for i in signature.inplace.values())


def plain_name(op: Operation) -> str | None:
    if op.name == "pd_op.assign_out_":
        return "pd_op.assign"
    if op.name == "pd_op.sync_batch_norm_" and not inplace_writes(op):
        return "pd_op.batch_norm"
    plain = catalog.signature(op.name.removesuffix("_"))
    writes_list = any(isinstance(op.operands[i].type, TupleType) for i in inplace_writes(op).values())
    if plain is None or plain.inplace or writes_list:
        return None
    return plain.name


def spell_out(module: ModuleOp) -> list[Operation]:
    """An op with no plain form, such as `sgd_`, becomes its definition and a copy into each operand that it
    writes. Gives those that had to stay."""
    ops = [each for each in all_ops(module) if is_inplace(each) and plain_name(each) is None]
    if not ops:
        return []
    # These are slow to load, and seldom needed.
    from xpir.builder import Emitter
    from xpir.ops import Tensor, op
    from xpir.ops.analysis import infer_shapes
    from xpir.ops.definition import definition_of

    shapes = infer_shapes(module)
    emitter, stubborn = Emitter(shapes), []
    for each in ops:
        with emitter.before(each):
            results = (
                emitter.expansion(each)
                if definition_of(each.name) and each not in shapes.unresolved
                else None
            )
            if results is None or not emitter.can_replace(each, results):
                stubborn.append(each)
                continue
            for result, operand in inplace_writes(each).items():
                old, new = shapes.read(each.operands[operand]), results[result]
                if isinstance(old, list):
                    results[result] = [op.assign_out_(*pair) for pair in zip(new, old, strict=True)]
                elif isinstance(old, Tensor) and new is not None and new.value is not old.value:
                    results[result] = op.assign_out_(new, old)
            emitter.replace(each, results)
    return stubborn


def make_plain(op: Operation) -> Operation:
    """Puts the plain form in the op's place. Later readers of its operands no longer see a write."""
    signature = catalog.signature(plain_name(op) or "")
    assert signature is not None and op.parent is not None
    # Some plain forms, such as `full` and `assign`, lack the operand that was only written.
    operands = op.operands[: len(signature.operands)]
    plain = create_op(signature.name, operands, dict(op.attributes), op.result_types, op.location)
    op.parent.insert_op_before(plain, op)
    for old, new in zip(op.results, plain.results, strict=True):
        replace_uses(old, new)
        new.name_hint = old.name_hint
    erase(op)
    return plain
