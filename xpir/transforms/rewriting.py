"""Quick edits, for passes that make many and need no rewriter to hear of them."""

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Attribute, Operation, OpResult, SSAValue, SSAValues

from xpir.dialects.attributes import from_python, to_python
from xpir.dialects.base import PERSISTABLE, STOP_GRADIENT
from xpir.dialects.create import make_op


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


def add_operand(op: Operation, value: SSAValue) -> None:
    op.operands = (*op.operands, value)


def add_result(op: Operation, type: Attribute, stop_gradient: bool) -> OpResult:
    for name, flag in ((STOP_GRADIENT, stop_gradient), (PERSISTABLE, False)):
        if name in op.attributes:
            op.attributes[name] = from_python((*to_python(op.attributes[name]), flag), "bool[]")
    op.results = SSAValues((*op.results, OpResult(type, op, len(op.results))))
    return op.results[-1]


def separate_outputs(module: ModuleOp) -> None:
    """Paddle's predictor cannot fetch one value twice, and merges equal ops, so copies form a chain."""
    latest: dict[SSAValue, SSAValue] = {}
    named: dict[tuple[SSAValue, Attribute], SSAValue] = {}  # An output that is repeated stays one value.
    for fetch in [each for each in module.ops if each.name == "pd_op.fetch"]:
        value, name = fetch.operands[0], fetch.attributes["name"]
        if (value, name) not in named:
            if value in latest and isinstance(value.type, TensorType):
                copy = make_op("pd_op.assign", [latest[value]], {}, [value.type])
                module.body.block.insert_op_before(copy, fetch)
                latest[value] = copy.results[0]
            named[value, name] = latest.setdefault(value, value)
        fetch.operands[0] = named[value, name]
