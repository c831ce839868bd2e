"""Which values may share memory, and which ops overwrite it.

An in-place op changes its operand for every later reader, and for every view of that operand. Paddle
also passes tensors through lists, branches and loops without copying them. The answers here err on the
side of sharing. They come from the program as it stands, so there is nothing to invalidate.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp, NoneType
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.traits import MemoryEffectKind, OpTrait, get_effects

from xpir.dialects.attributes import to_python
from xpir.dialects.catalog import Signature

_LISTS = frozenset(("pir_vec.combine", "pir_vec.split", "pir_vec.slice"))
_BRANCHES = frozenset(("pir_cf.if", "pir_cf.pylayer"))
_LOOP, _YIELD, _PARAMETER = "pir_cf.while", "pir_cf.yield", "pir.parameter"
_OWN_DIALECTS = ("pd_dist.", "pir.", "pir_cf.", "pir_vec.")
_BATCH_NORMS = frozenset(("pd_op.batch_norm_", "pd_op.sync_batch_norm_"))


class DeclaredWrites(OpTrait):
    """Marks an op that overwrites no operand, unless its signature says so."""


def is_true(op: Operation, attribute: str) -> bool:
    return attribute in op.attributes and to_python(op.attributes[attribute]) is True


def _is_opaque(op: Operation) -> bool:
    """Whether an op without a signature might do anything with its operands."""
    if op.name.startswith(_OWN_DIALECTS) or op.has_trait(DeclaredWrites, value_if_unregistered=False):
        return False
    # The effects of ops in a region depend on this analysis, so they cannot be asked here.
    effects = None if op.regions else get_effects(op)
    return effects is None or any(effect.kind is MemoryEffectKind.WRITE for effect in effects)


def inplace_writes(op: Operation, signature: Signature | None = None) -> Mapping[int, int]:
    """For each result written over an operand, that operand's index. A kernel op needs `signature`."""
    signature = signature or getattr(op, "SIGNATURE", None)
    if signature is None or not signature.inplace:
        return {}
    if signature.name in _BATCH_NORMS:
        is_inference = is_true(op, "is_test") and not is_true(op, "trainable_statistics")
        if is_inference or is_true(op, "use_global_stats"):
            return {}  # The running statistics are only read.
    # `reshape_` and its kin give a view in a new shape, and leave their operand as it was.
    return {result: operand for result, operand in signature.inplace.items() if result not in signature.views}


def written_operands(op: Operation) -> Sequence[SSAValue]:
    """The operands that the op itself may overwrite. An unknown op may overwrite any."""
    signature = getattr(op, "SIGNATURE", None)
    if signature is None:
        targets = op._operands if _is_opaque(op) else ()
    elif signature.inplace:
        targets = [op._operands[index] for index in inplace_writes(op).values()]
    else:
        return ()
    return [value for value in targets if not isinstance(value.type, NoneType)]


def _yielded(op: Operation, index: int) -> Iterator[SSAValue]:
    for region in op.regions:
        if region.first_block and (last := region.first_block.last_op) and last.name == _YIELD:
            yield from last._operands[index : index + 1]


def sources(value: SSAValue) -> Sequence[SSAValue]:
    """The values whose memory this one may take over directly."""
    if isinstance(value, BlockArgument):
        loop = value.block.parent_op()
        if loop is None or loop.name != _LOOP:
            return ()
        return (loop._operands[value.index + 1], *_yielded(loop, value.index + 1))
    if not isinstance(value, OpResult) or isinstance(value.type, NoneType):
        return ()
    op = value.op
    if (signature := getattr(op, "SIGNATURE", None)) is not None:
        index = signature.inplace.get(value.index, signature.views.get(value.index))
        return () if index is None else (op._operands[index],)
    if op.name == _LOOP:
        return (op.regions[0].block.args[value.index],)
    if op.name in _BRANCHES:
        return tuple(_yielded(op, value.index))
    return op._operands if op.name in _LISTS or _is_opaque(op) else ()


def _sinks_at(user: Operation, index: int) -> Sequence[SSAValue]:
    """The values that may take over the memory of one operand: the reverse of `sources`."""
    if (signature := getattr(user, "SIGNATURE", None)) is not None:
        if not signature.inplace and not signature.views:
            return ()
        shared = (*signature.inplace.items(), *signature.views.items())
        return [user.results[result] for result, operand in shared if operand == index]
    owner = user.parent_op() if user.name == _YIELD else user
    if owner is not None and owner.name == _LOOP:
        return owner.regions[0].block.args[index - 1 : index] if index else ()
    if owner is not None and owner is not user:
        return owner.results[index : index + 1]
    return user.results if user.name in _LISTS or _is_opaque(user) else ()


def _sinks(value: SSAValue) -> Iterator[SSAValue]:
    if isinstance(value, BlockArgument) and (loop := value.block.parent_op()) and loop.name == _LOOP:
        yield loop.results[value.index]
    if not isinstance(value.type, NoneType):
        for use in value.uses:
            yield from _sinks_at(use.operation, use.index)


def _closure(start: Iterable[SSAValue], step: Callable[[SSAValue], Iterable[SSAValue]]) -> Iterator[SSAValue]:
    pending = list(dict.fromkeys(start))
    seen = set(pending)
    while pending:
        yield (value := pending.pop())
        for other in step(value):
            if other not in seen:
                seen.add(other)
                pending.append(other)


def aliases(values: Iterable[SSAValue]) -> Iterator[SSAValue]:
    """Every value that may share memory with one of these, themselves included."""
    return _closure(_closure(values, sources), _sinks)


def written_values(module: ModuleOp) -> set[SSAValue]:
    """Every value whose contents may change after it is defined. Empty for most programs."""
    targets: list[SSAValue] = []
    parameters: list[Operation] = []
    assigned = set()
    for op in all_ops(module):
        if (signature := getattr(op, "SIGNATURE", None)) is not None and not signature.inplace:
            continue
        if op.name == _PARAMETER:
            parameters.append(op)
        elif op.name == "pir.set_parameter":
            assigned.add(op.attributes["parameter_name"])
        else:
            targets += written_operands(op)
    written = set(aliases(targets))
    if written or assigned:
        # All ops that name one parameter give the same memory.
        assigned.update(op.attributes["parameter_name"] for op in parameters if op.results[0] in written)
        written.update(
            aliases(op.results[0] for op in parameters if op.attributes["parameter_name"] in assigned)
        )
    return written


def may_be_written(value: SSAValue, effort: float = float("inf")) -> bool:
    """`value in written_values(module)`, asked of one value.

    To stay quick without the whole program, it says yes after looking at `effort` uses.
    """
    for alias in aliases((value,)):
        for use in alias.uses:
            effort -= 1
            if effort < 0 or alias in written_operands(use.operation):
                return True
    return False


def defined_values(op: Operation) -> list[SSAValue]:
    """The op's results, and the arguments of its own blocks."""
    return [*op.results, *(value for region in op.regions for block in region.blocks for value in block.args)]


def all_ops(root: Operation) -> list[Operation]:
    """The ops inside `root`, in the order of `root.walk()` and several times faster."""
    ops = []
    for region in root.regions:
        for block in region.blocks:
            op = block.first_op
            while op is not None:
                ops.append(op)
                if op.regions:
                    ops += all_ops(op)
                op = op._next_op
    return ops
