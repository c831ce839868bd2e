"""An exact decision for conditions on one size, built from sums, mins, maxes and divisions by constants.

Such an expression comes to gain a fixed amount over each period, so past some size its sign repeats with that
period, and trying the sizes up to there tries them all. Strides and upsampling give just this kind.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, reduce
from itertools import combinations
from math import lcm
from operator import and_

from xpir.symbolic.conditions import Condition
from xpir.symbolic.expr import Dim, Expr
from xpir.symbolic.ranges import Ranges

_MOST_SIZES = 2048


def follows(condition: Condition, known: Iterable[Condition], ranges: Ranges) -> bool:
    """True only if the condition holds for every size that the known ones allow."""
    tried = _try_sizes(condition, known, ranges)
    return tried is not None and not tried[0] & ~tried[1]


def can_hold(condition: Condition, known: Iterable[Condition], ranges: Ranges) -> bool:
    """False only if the condition holds for no size that the known ones allow."""
    tried = _try_sizes(condition, known, ranges)
    return tried is None or bool(tried[0] & tried[1])


def truth_table(conditions: list[Condition]) -> tuple[Expr, int, list[bool], int] | None:
    """The size, its least value, whether all conditions hold from there on, and the last entries' period."""
    size, *others = frozenset().union(*(condition.symbols for condition in conditions))
    first = size.args[1]
    if others or not isinstance(first, int):
        return None
    lead_in, period = 0, 1
    for condition in conditions:
        if (pattern := _pattern(condition, first)) is None:
            return None
        lead_in, period = max(lead_in, pattern[0]), lcm(period, pattern[1])
    count = lead_in + period
    if count > _MOST_SIZES:
        return None
    accepted = reduce(and_, (_accepted(condition, first, count) for condition in conditions))
    return size, first, [bool(accepted >> i & 1) for i in range(count)], period


def _try_sizes(condition: Condition, known: Iterable[Condition], ranges: Ranges) -> tuple[int, int] | None:
    """The sizes that are allowed, and those that meet the condition, as bit sets."""
    if len(condition.symbols) != 1:
        return None
    (size,) = condition.symbols
    first = ranges.lower(size)
    if not isinstance(first, int) or (pattern := _pattern(condition, first)) is None:
        return None
    lead_in, period = pattern
    premises = []
    for premise in known:
        if premise.symbols == condition.symbols and (pattern := _pattern(premise, first)):
            wider = max(lead_in, pattern[0]), lcm(period, pattern[1])
            if sum(wider) <= _MOST_SIZES:
                lead_in, period = wider
                premises.append(premise)
    count = int(min(lead_in + period, ranges.upper(size) - first + 1))
    if not 0 < count <= _MOST_SIZES:
        return None
    allowed = (1 << count) - 1
    for premise in premises:
        allowed &= _accepted(premise, first, count)
    return allowed, _accepted(condition, first, count)


@cache
def _pattern(condition: Condition, first: int) -> tuple[int, int] | None:
    """After how many sizes from `first` the condition's truth repeats, and with what period."""
    lead_in, period = 0, 1
    for relation in condition.relations:
        if (signs := _signs(relation.expr, first)) is None:
            return None
        lead_in, period = max(lead_in, signs[0]), lcm(period, signs[1])
    return lead_in, period


def _signs(d: Dim, first: int) -> tuple[int, int] | None:
    """After how many sizes from `first` the sign of d repeats, and with what period."""
    if (steady := _steady(d, first)) is None or sum(steady) > _MOST_SIZES:
        return None
    lead_in, period = steady
    values = _values(d, first + lead_in, period + 1)
    if gain := values[-1] - values[0]:
        return lead_in + period * max(0, *(-value // gain + 1 for value in values)), 1
    return steady


@cache
def _steady(d: Dim, first: int) -> tuple[int, int] | None:
    """After how many sizes from `first` d gains a fixed amount in each period, and that period."""
    if isinstance(d, int) or d.kind == "symbol":
        return 0, 1
    if d.kind == "floordiv" and isinstance(d.args[1], int):
        inner = _steady(d.args[0], first)
        return inner and (inner[0], inner[1] * d.args[1])
    if d.kind == "sum":
        found = [_steady(m[0], first) if len(m) == 1 else None for m in d.terms if m]
    elif d.kind in ("min", "max"):
        found = [_steady(x, first) for x in d.args] + [
            _signs(a - b, first) for a, b in combinations(d.args, 2)
        ]
    else:
        return None
    known = [each for each in found if each is not None]
    if len(known) < len(found):
        return None
    return max(lead_in for lead_in, _ in known), lcm(*(period for _, period in known))


def _values(d: Dim, first: int, count: int) -> list[int]:
    if isinstance(d, int):
        return [d] * count
    if d.kind == "symbol":
        return list(range(first, first + count))
    if d.kind in ("min", "max"):
        return list(map(min if d.kind == "min" else max, *(_values(x, first, count) for x in d.args)))
    if d.kind == "floordiv":
        top, bottom = d.args
        return [value // bottom for value in _values(top, first, count)]
    totals = [d.terms.get((), 0)] * count
    for monomial, k in d.terms.items():
        if monomial:
            totals = [t + k * v for t, v in zip(totals, _values(monomial[0], first, count), strict=True)]
    return totals


@cache
def _accepted(condition: Condition, first: int, count: int) -> int:
    accepted = 0
    for relation in condition.relations:
        values = _values(relation.expr, first, count)
        accepted |= sum(1 << i for i, value in enumerate(values) if relation.accepts(value))
    return accepted
