"""When an op may be dropped or merged, in terms that xDSL's own passes understand too."""

from __future__ import annotations

from collections.abc import Set
from typing import TYPE_CHECKING

from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.traits import (
    EffectInstance,
    HasCanonicalizationPatternsTrait,
    MemoryEffect,
    MemoryEffectKind,
    RecursiveMemoryEffect,
)

from xpir.dialects.aliasing import DeclaredWrites, is_true, may_be_written, sources, written_operands

if TYPE_CHECKING:
    from xdsl.pattern_rewriter import RewritePattern

# Paddle's executor renames, frees or reuses the operands of these ops, so each needs a value of its own.
PINNING_OPS = frozenset(("pir.shadow_output", "pir.set_parameter", "pir_cf.yield", "pir_cf.while"))

# Enough to clear most values, while a constant with thousands of uses costs each of them little.
_EFFORT = 64


def has_effects(op: Operation) -> bool:
    """Whether an op with a signature matters beyond its results and the operands that it overwrites."""
    signature = op.SIGNATURE  # pyright: ignore[reportAttributeAccessIssue]
    if signature.is_random:
        return not is_true(op, "is_test")
    return signature.has_effects


def has_visible_writes(op: Operation) -> bool:
    """Whether anything but the op's own results can show what it overwrites."""
    return not all(_is_private(value, op) for value in written_operands(op))


def _is_private(value: SSAValue, user: Operation) -> bool:
    while isinstance(value, OpResult) and value.has_one_use() and value.op.parent is user.parent:
        if getattr(value.op, "SIGNATURE", None) is None or has_effects(value.op):
            return False
        if not (shared := sources(value)):
            return True
        value = shared[0]
    return False


def is_pinned(value: SSAValue) -> bool:
    use = value.first_use
    while use is not None:
        if use._operation.name in PINNING_OPS:
            return True
        use = use._next_use
    return False


class TensorEffects(MemoryEffect, DeclaredWrites):
    """The effects of an op on tensors, judged from how the program uses them.

    A result that is later overwritten is an allocation, so that it is never merged with another. An
    operand that may be overwritten is a read, so that its readers are not merged across a write.
    """

    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance] | None:
        if getattr(op, "SIGNATURE", None) is not None and (has_effects(op) or has_visible_writes(op)):
            return {EffectInstance(MemoryEffectKind.WRITE)}
        effects = RecursiveMemoryEffect.get_effects(op)
        if effects is None:
            return None
        effects = set(effects)
        for result in op.results:
            if op.regions or is_pinned(result) or may_be_written(result):
                effects.add(EffectInstance(MemoryEffectKind.ALLOC, result))
        if op.name == "pir.parameter" or any(_may_change(operand) for operand in op.operands):
            effects.add(EffectInstance(MemoryEffectKind.READ))
        return effects


def _may_change(value: SSAValue) -> bool:
    # A parameter can also be written through another op that names it.
    if isinstance(value, OpResult) and value.op.name == "pir.parameter":
        return True
    return may_be_written(value, _EFFORT)


class Canonicalizes(HasCanonicalizationPatternsTrait):
    """Hands the op's entry in `patterns.py`, if it has one, to xDSL's `canonicalize`."""

    def get_patterns(self, op: type[Operation]) -> tuple[RewritePattern, ...]:
        from xpir.dialects.patterns import PATTERNS

        return (PATTERNS[op.name],) if op.name in PATTERNS else ()

    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        return ()
