"""Quick forms of xDSL's two commonest edits, for passes that make many and need no listener."""

from xdsl.ir import Operation, SSAValue, SSAValues


def replace_uses(old: SSAValue, new: SSAValue) -> None:
    use = old.first_use if old is not new else None
    while use is not None:
        following = use._next_use
        operands = list(use._operation._operands)
        operands[use._index] = new
        use._operation._operands = SSAValues(operands)
        old.remove_use(use)
        new.add_use(use)
        use = following


def erase(op: Operation) -> None:
    """Removes an op whose results are no longer used."""
    assert op.parent is not None
    op.parent.detach_op(op)
    op.drop_all_references()
