"""Comparisons that the symbols' ranges do not decide."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple, NoReturn

from xpir.symbolic import printer
from xpir.symbolic.algebra import alternatives, as_quotient, remainders
from xpir.symbolic.evaluation import evaluate
from xpir.symbolic.expr import (
    Dim,
    Expr,
    Undecided,
    as_dim,
    content_of,
    divide,
    leading,
    product,
    scale_down,
    size_of,
)
from xpir.symbolic.ranges import DECLARED


class Relation(NamedTuple):
    """`expr == 0` or `expr >= 0`."""

    expr: Expr
    is_equality: bool

    def accepts(self, value: int) -> bool:
        return value == 0 if self.is_equality else value >= 0

    def __str__(self) -> str:
        return printer.relation_text(self.expr, "==" if self.is_equality else ">=")


class Condition:
    """True where any of its relations is."""

    __slots__ = ("relations", "symbols")

    def __init__(self, *relations: Relation) -> None:
        self.relations = tuple(
            sorted(set(relations), key=lambda r: (-r.expr.size, r.expr.order, r.is_equality))
        )
        self.symbols: frozenset[Expr] = frozenset().union(*(r.expr.symbols for r in relations))

    def holds(self, sizes: Mapping[str, int]) -> bool:
        return any(_holds(relation, sizes) for relation in self.relations)

    def __bool__(self) -> NoReturn:
        raise Undecided(f"whether {self} is known only at run time")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Condition) and self.relations == other.relations

    def __hash__(self) -> int:
        return hash(self.relations)

    def __repr__(self) -> str:
        return " or ".join(map(str, self.relations))


def _holds(relation: Relation, sizes: Mapping[str, int]) -> bool:
    try:
        return relation.accepts(evaluate(relation.expr, sizes))
    except ZeroDivisionError:
        return False


def equal(a: Dim, b: Dim) -> bool | Condition:
    return True if a is b else is_zero(as_dim(a) - as_dim(b))


def either(*conditions: bool | Condition) -> bool | Condition:
    relations: list[Relation] = []
    for condition in conditions:
        if isinstance(condition, Condition):
            relations += condition.relations
        elif condition:
            return True
    kept: list[Relation] = []
    for relation in relations:
        if not any(_implies(relation, other) for other in kept):
            kept = [other for other in kept if not _implies(other, relation)] + [relation]
    return Condition(*kept) if kept else False


def _implies(a: Relation, b: Relation) -> bool:
    if b.is_equality or a.expr.symbols != b.expr.symbols:
        return False
    return DECLARED.lower(b.expr - a.expr) >= 0 or (a.is_equality and DECLARED.lower(b.expr + a.expr) >= 0)


def conjuncts(condition: bool | Condition) -> list[bool | Condition]:
    """Plainer conditions that all hold just when this one does."""
    if isinstance(condition, Condition) and len(condition.relations) == 1:
        d, is_equality = condition.relations[0]
        if not is_equality:
            factors = leading(d)[0]
            if d + 1 == product(factors) and all(DECLARED.lower(factor) >= 0 for factor in factors):
                return [factor >= 1 for factor in factors]
            return [non_negative(part) for part in alternatives("min", d)]
    return [condition]


@cache
def non_negative(d: Dim) -> bool | Condition:
    if DECLARED.lower(d) >= 0:
        return True
    if not isinstance(d, Expr) or DECLARED.upper(d) < 0:
        return False
    if (simpler := _without_factors(d)) is not d:
        return non_negative(simpler)
    if not remainders(d)[0] and (quotient := as_quotient(d)):
        return non_negative(quotient[0])
    if (deciding := _deciding_alternative(d)) is not d:
        return non_negative(deciding)
    return Condition(Relation(d, is_equality=False))


def _deciding_alternative(d: Expr) -> Dim:
    """The one operand of a min or a max on which its sign depends, or else d."""
    may_fail = [x for x in alternatives("min", d) if DECLARED.lower(x) < 0]
    may_hold = [x for x in alternatives("max", d) if DECLARED.upper(x) >= 0]
    return next((each[0] for each in (may_fail, may_hold) if len(each) == 1 and each[0] is not d), d)


@cache
def is_zero(d: Dim) -> bool | Condition:
    if not isinstance(d, Expr):
        return d == 0
    if DECLARED.is_nonzero(d):
        return False
    if DECLARED.lower(d) == DECLARED.upper(d):
        return True
    if (simpler := _without_factors(d)) is not d:
        return is_zero(simpler)
    if leading(d)[1] < 0:
        return is_zero(-d)
    if not remainders(d)[0] and (quotient := as_quotient(d)):
        top, c = quotient
        # The quotient is 0 for 0 <= top < c, and often one end goes without saying.
        if DECLARED.lower(top) >= 0:
            return non_negative(c - 1 - top)
        if DECLARED.upper(top) < c:
            return non_negative(top)
    for signed in d, -d:
        if len(parts := alternatives("min", signed)) > 1:
            match sorted((x for x in parts if DECLARED.lower(x) <= 0), key=size_of):
                case [only]:
                    return is_zero(only)
                case [0, other]:  # so min(n, 512) == n is n <= 512
                    return non_negative(other)
    return Condition(Relation(d, is_equality=True))


def _without_factors(d: Expr) -> Dim:
    """d without a positive factor, which has no bearing on its sign."""
    if (content := content_of(d)) > 1:
        return scale_down(d, content)
    for factor in leading(d)[0]:
        rest, left_over = divide(d, factor)
        if left_over == 0 and DECLARED.lower(factor) > 0:
            return rest
    return d
