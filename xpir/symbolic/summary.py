"""Restates a list of conditions more briefly, with the same meaning."""

from __future__ import annotations

from itertools import chain

from xpir.symbolic.conditions import Condition, either, equal
from xpir.symbolic.expr import Dim, Expr, Unsatisfiable, atoms_of, by_order, constant_of
from xpir.symbolic.facts import Facts
from xpir.symbolic.periodic import truth_table

# Finding implied conditions takes quadratic time, so it is done only among this many that share symbols.
_MOST_PREMISES = 40


def summarise(conditions: list[Condition]) -> list[Condition]:
    groups: dict[frozenset[Expr], list[Condition]] = {}
    for condition in _without_implied(_without_weaker_bounds(conditions)):
        groups.setdefault(condition.symbols, []).append(condition)
    summary = []
    # Fewer symbols first, so that `y >= 1` comes before `x % y == 0`.
    for _, group in sorted(groups.items(), key=lambda item: len(item[0])):
        restated = _as_remainder_range(group)
        summary += restated if restated and len(str(restated)) < len(str(group)) else group
    return summary


def _without_weaker_bounds(conditions: list[Condition]) -> list[Condition]:
    strongest: dict[object, Condition] = {}
    for condition in conditions:
        (d, is_equality), *others = condition.relations
        key = condition if others or is_equality else d - constant_of(d)
        if key not in strongest or constant_of(d) < constant_of(strongest[key].relations[0].expr):
            strongest[key] = condition
    return list(strongest.values())


def _without_implied(conditions: list[Condition]) -> list[Condition]:
    # A broadcast has a meaning only where its own condition holds, so it cannot help to drop that.
    premises: dict[Expr, list[Condition]] = {}
    for condition in conditions:
        if not any(_has_broadcast(relation.expr) for relation in condition.relations):
            for size in condition.symbols:
                premises.setdefault(size, []).append(condition)
    kept = dict.fromkeys(conditions)
    for condition in conditions:
        groups = [premises.get(size, []) for size in sorted(condition.symbols, key=by_order)]
        if sum(map(len, groups)) <= _MOST_PREMISES:
            others = [c for c in dict.fromkeys(chain(*groups)) if c in kept and c != condition]
            if others and _follows(condition, others):
                del kept[condition]
    return list(kept)


def _has_broadcast(d: Dim) -> bool:
    nested = [a for a in atoms_of(d) if a.kind != "symbol"]
    return any(a.kind == "broadcast" or any(map(_has_broadcast, a.args)) for a in nested)


def _follows(condition: Condition, premises: list[Condition]) -> bool:
    try:
        return Facts().given(*premises).reduce(condition) is True
    except Unsatisfiable:
        return False


def _as_remainder_range(group: list[Condition]) -> list[Condition] | None:
    """Conditions on one size as `x % 32 == 0` or `(x+3) % 32 <= 3`, with a bound if that is needed."""
    if (table := truth_table(group)) is None:
        return None
    size, first, truths, period = table
    cycle = truths[-period:]
    period = next(p for p in range(1, period + 1) if period % p == 0 and cycle[p:] == cycle[:-p])
    cycle = truths[-period:]
    starts = [i for i in range(period) if cycle[i] and not cycle[i - 1]]
    if len(starts) != 1:
        return None
    start, length = (first + len(truths) + starts[0]) % period, sum(cycle)
    in_range = equal(size % period, start) if length == 1 else (size - start) % period < length
    accepted = [x for x, truth in enumerate(truths, first) if truth]
    regular = [x for x in range(first, first + len(truths)) if (x - start) % period < length]
    first_refused = first + truths.index(False)
    if accepted == regular:
        restated = [in_range]
    elif accepted == [x for x in regular if x >= accepted[0]]:
        restated = [size >= accepted[0], in_range]
    elif accepted == sorted({*range(first, first_refused), *regular}):
        restated = [either(in_range, size < first_refused)]
    else:
        return None
    undecided = [condition for condition in restated if isinstance(condition, Condition)]
    return undecided if len(undecided) == len(restated) else None
