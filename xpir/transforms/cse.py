"""Common subexpression elimination."""

from dataclasses import dataclass
from operator import attrgetter

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.traits import IsolatedFromAbove, IsTerminator, is_side_effect_free

from xpir.dialects.aliasing import all_ops, written_operands, written_values
from xpir.dialects.attributes import to_python
from xpir.dialects.base import PERSISTABLE, STOP_GRADIENT
from xpir.dialects.effects import PINNING_OPS, TensorEffects, has_effects
from xpir.dialects.types import dtype_of, shared
from xpir.transforms.rewriting import erase, replace_uses

# `maximum` and `minimum` are missing: with a NaN or two zeros, their answer depends on the order.
_COMMUTATIVE = frozenset(
    [f"pd_op.{name}" for name in ("add", "multiply", "equal", "not_equal")]
    + [f"pd_op.{family}_{name}" for family in ("logical", "bitwise") for name in ("and", "or", "xor")]
)
_type_of = attrgetter("_type")


@dataclass(frozen=True)
class CommonSubexpressionElimination(ModulePass):
    """Replaces an op by an earlier one that computes the same values.

    xDSL's `cse` is right on these dialects too. This one is faster, knows which ops commute, and looks
    past `stop_gradient` flags that can have no effect.
    """

    name = "cse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _Merger(op).merge_block(op.body.block)


class _Merger:
    def __init__(self, module: ModuleOp) -> None:
        self.written = set(map(id, written_values(module)))
        pinned = {id(value) for op in all_ops(module) if op.name in PINNING_OPS for value in op.operands}
        self.unmergeable = self.written | pinned
        self.known: dict[tuple, Operation] = {}
        self.forms: dict[tuple, tuple[int | None, object]] = {}
        self.form_numbers: dict[tuple, int] = {}
        self.epoch = 0  # Readers of memory that changes merge only within one epoch.

    def merge_block(self, block: Block) -> None:
        known, written, unmergeable = self.known, self.written, self.unmergeable
        following = block.first_op
        while (op := following) is not None:
            following = op._next_op
            if op.regions:
                self._merge_regions(op)
                continue
            if written and (op.name == "pir.set_parameter" or written_operands(op)):
                self.epoch += 1
                continue
            key = (
                type(op),
                *op.attributes,
                *map(id, op.attributes.values()),
                *map(id, map(_type_of, op.results)),
            )
            form = (self.forms.get(key) or self._add_form(key, op))[0]
            if form is None or (unmergeable and not unmergeable.isdisjoint(map(id, op.results))):
                continue
            operands = list(map(id, op._operands))
            if op.name in _COMMUTATIVE:
                operands.sort()
            epoch = self.epoch if written and not written.isdisjoint(operands) else None
            if (earlier := known.setdefault((form, epoch, *operands), op)) is not op:
                for old, new in zip(op.results, earlier.results, strict=True):
                    replace_uses(old, new)
                erase(op)

    def _merge_regions(self, op: Operation) -> None:
        outer = self.known
        if op.has_trait(IsolatedFromAbove):
            self.known = {}
        for region in op.regions:
            for block in region.blocks:
                self.epoch += 1
                inherited = len(self.known)
                self.merge_block(block)
                while len(self.known) > inherited:
                    self.known.popitem()
        self.epoch += 1
        self.known = outer

    def _add_form(self, key: tuple, op: Operation) -> tuple[int | None, object]:
        # The entry keeps the attributes and types, and so the ids in its key, alive.
        self.forms[key] = (self._form_number(op), (op.attributes, op.result_types))
        return self.forms[key]

    def _form_number(self, op: Operation) -> int | None:
        """A number that two ops share if they differ only in their operands; None if they cannot merge."""
        if not _is_function(op):
            return None
        attributes = {name: id(shared(attribute)) for name, attribute in op.attributes.items()}
        if not any(map(_carries_gradient, op.results)):
            attributes.pop(STOP_GRADIENT, None)
        form = (type(op), frozenset(attributes.items()), *(id(shared(type)) for type in op.result_types))
        return self.form_numbers.setdefault(form, len(self.form_numbers))


def _is_function(op: Operation) -> bool:
    """Whether the op's results follow from its operands and attributes alone."""
    if getattr(op, "SIGNATURE", None) is not None:
        is_kept = PERSISTABLE in op.attributes and any(to_python(op.attributes[PERSISTABLE]))
        return not has_effects(op) and not is_kept
    if op.has_trait(IsTerminator) or op.get_irdl_definition().properties:  # pyright: ignore
        return False
    return op.has_trait(TensorEffects) or is_side_effect_free(op)


def _carries_gradient(value: SSAValue) -> bool:
    return not isinstance(value.type, TensorType) or dtype_of(value.type).startswith(
        ("float", "bf", "complex")
    )
