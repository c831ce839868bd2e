"""Canonicalization patterns: exact rewrites that need neither shapes nor weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xpir.dialects.aliasing import may_be_written
from xpir.dialects.attributes import from_python, to_python
from xpir.dialects.base import PERSISTABLE, STOP_GRADIENT, flag_of, new_op
from xpir.dialects.effects import is_pinned
from xpir.dialects.types import dtype_of

Rule = Callable[[Operation], Sequence[SSAValue] | Operation | None]
"""Gives the values or the new op that can stand for an op, or None."""

PATTERNS: dict[str, RewritePattern] = {}


@dataclass(frozen=True)
class _RulePattern(RewritePattern):
    rule: Rule

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.parent is None or (replacement := self.rule(op)) is None:
            return
        if isinstance(replacement, Operation):
            rewriter.replace(op, replacement)
        elif all(map(_can_stand_for, replacement, op.results)):
            rewriter.replace(op, [], replacement)


def _can_stand_for(new: SSAValue, old: SSAValue) -> bool:
    if new.type != old.type or is_pinned(old) or flag_of(old, PERSISTABLE):
        return False
    if flag_of(old, STOP_GRADIENT) and not flag_of(new, STOP_GRADIENT):
        return False
    return not may_be_written(new) and not may_be_written(old)


def _rule(name: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        PATTERNS[name] = _RulePattern(rule)
        return rule

    return register


def _maker(value: SSAValue, name: str) -> Operation | None:
    return value.op if isinstance(value, OpResult) and value.op.name == name else None


def _inner(op: Operation) -> Operation | None:
    """The op of the same name that feeds this one, if this one may read that op's input instead."""
    middle = op.operands[0]
    if (inner := _maker(middle, op.name)) is None:
        return None
    source = inner.operands[0]
    if flag_of(middle, STOP_GRADIENT) and not flag_of(source, STOP_GRADIENT):
        return None
    return None if may_be_written(middle) or may_be_written(source) else inner


def _like(op: Operation, operands: Sequence[SSAValue], **values: object) -> Operation:
    kinds = op.KINDS  # pyright: ignore[reportAttributeAccessIssue]
    attributes = op.attributes | {name: from_python(value, kinds[name]) for name, value in values.items()}
    return new_op(type(op), operands, attributes, op.result_types, op.location)


@_rule("pir_vec.split")
def split_of_combine(op: Operation) -> Sequence[SSAValue] | None:
    combine = _maker(op.operands[0], "pir_vec.combine")
    return None if combine is None else tuple(combine.operands)


@_rule("pir_vec.slice")
def slice_of_combine(op: Operation) -> Sequence[SSAValue] | None:
    combine = _maker(op.operands[0], "pir_vec.combine")
    return None if combine is None else (combine.operands[to_python(op.attributes["index"])],)


@_rule("pir_vec.combine")
def combine_of_split(op: Operation) -> Sequence[SSAValue] | None:
    split = _maker(op.operands[0], "pir_vec.split") if op.operands else None
    return tuple(split.operands) if split and tuple(split.results) == tuple(op.operands) else None


@_rule("pd_op.assign")
def needless_copy(op: Operation) -> Sequence[SSAValue]:
    return (op.operands[0],)


@_rule("pd_op.cast")
def cast_to_own_dtype(op: Operation) -> Sequence[SSAValue] | None:
    x = op.operands[0]
    is_same = isinstance(x.type, TensorType) and dtype_of(x.type) == to_python(op.attributes["dtype"])
    return (x,) if is_same else None


def _permutation(op: Operation) -> list[int] | None:
    axes = to_python(op.attributes["perm"])
    order = [axis + len(axes) if axis < 0 else axis for axis in axes]
    return order if sorted(order) == list(range(len(order))) else None


@_rule("pd_op.transpose")
def transposes(op: Operation) -> Sequence[SSAValue] | Operation | None:
    if (order := _permutation(op)) is None:
        return None
    if order == sorted(order):
        return (op.operands[0],)
    if (inner := _inner(op)) and (first := _permutation(inner)) and len(first) == len(order):
        return _like(op, inner.operands, perm=[first[axis] for axis in order])
    return None


@_rule("pd_op.reshape")
def reshapes(op: Operation) -> Operation | None:
    shape = op.operands[1]
    constant = _maker(shape, "pd_op.full_int_array")
    # A 0 copies a dimension of the input, so it depends on the inner reshape.
    if constant is None or 0 in to_python(constant.attributes["value"]) or (inner := _inner(op)) is None:
        return None
    return None if may_be_written(shape) else _like(op, (inner.operands[0], shape))
