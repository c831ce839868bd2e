"""Sound bounds on expressions. Every comparison is decided by bounding a difference."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from math import inf

from xpir.errors import LimitError
from xpir.symbolic.expr import HUGE, Dim, Expr, as_dim, atoms_of, constant_of, content_of, divide, terms_of

# The ends are ints, or infinite.
Interval = tuple[float, float]

_CASE_SPLITS = 5
_CHAINED_FACTS = 2


class Ranges:
    """Bounds, given the ranges of some atoms and some expressions that are not negative."""

    def __init__(self, atoms: dict[Expr, Interval], non_negative: Iterable[Dim]) -> None:
        self._given = atoms
        self._non_negative = list(non_negative)
        self._intervals: dict[Expr, Interval] = {}
        self._lowers: dict[Dim, float] = {}
        self._relaxed: dict[tuple[Expr, int], float] = {}

    def lower(self, d: Dim) -> float:
        if d not in self._lowers:
            self._lowers[d] = self._lower_by_facts(d, _CHAINED_FACTS)
        return self._lowers[d]

    def upper(self, d: Dim) -> float:
        return -self.lower(-d)

    def is_nonzero(self, d: Dim) -> bool:
        if isinstance(d, Expr) and constant_of(d) % content_of(d):
            return True
        return self.lower(d) > 0 or self.upper(d) < 0

    def _lower_by_facts(self, d: Dim, steps: int) -> float:
        best = self._least(d)
        if steps and isinstance(d, Expr):
            for fact in self._non_negative:
                for monomial, k in terms_of(fact).items():
                    if monomial and (j := d.terms.get(monomial, 0)) * k > 0:
                        with suppress(LimitError):
                            rest = self._lower_by_facts(abs(k) * d - abs(j) * fact, steps - 1)
                            best = max(best, _ceil(rest, abs(k)))
                        break
        return best

    def _least(self, d: Dim, fuel: int = _CASE_SPLITS) -> float:
        if not isinstance(d, Expr):
            return d
        best = self._relaxed.get((d, fuel))
        if best is None:
            best = 0
            for monomial, k in d.terms.items():
                span: Interval = (k, k)
                for factor in monomial:
                    span = _times(span, self._interval(factor))
                best += span[0]
            if fuel > 0 and (shared := _entangled_atom(d)) is not None:
                with suppress(LimitError):
                    best = max(best, self._eliminate(d, shared, fuel))
            best = self._relaxed[d, fuel] = _widen(best, inf)[0]
        return best

    def _eliminate(self, d: Expr, atom: Expr, fuel: int) -> float:
        """Bounds d by putting in the atom's place something that can only make d smaller."""
        factor, rest = divide(d, atom)
        if self._least(factor, fuel - 1) >= 0:
            rising = True
        elif self._least(-factor, fuel - 1) >= 0:
            rising = False
        else:
            return -inf
        best = -inf
        end = self._interval(atom)[0 if rising else 1]
        if isinstance(end, int) and (atom.kind == "symbol" or isinstance(factor, Expr)):
            best = self._least(factor * end + rest, fuel - 1)
        if atom.kind == "floordiv":
            top, bottom = atom.args
            multiple = top - bottom + 1 if rising else top  # bounds bottom*atom
            if isinstance(bottom, int):
                relaxed = self._least(factor * multiple + bottom * rest, fuel - isinstance(factor, Expr))
                return max(best, _ceil(relaxed, bottom))
            if self._least(bottom) >= 1:
                times, left_over = divide(factor, bottom)
                if left_over == 0:
                    return max(best, self._least(times * multiple + rest, fuel - 1))
                if not rising and self._least(top) >= 0:
                    return max(best, self._least(factor * top + rest, fuel - 1))
        elif atom.kind != "symbol":
            cases = [self._least(factor * arg + rest, fuel - len(atom.args) + 1) for arg in atom.args]
            is_max = atom.kind == "max" or all(self._least(arg) >= 1 for arg in atom.args)
            takes_best = not rising if atom.kind == "min" else rising and is_max
            return max(best, max(cases) if takes_best else min(cases))
        return best

    def _interval(self, atom: Expr) -> Interval:
        if atom not in self._intervals:
            low, high = self._natural_interval(atom)
            given = self._given.get(atom, (low, high))
            self._intervals[atom] = _widen(max(low, given[0]), min(high, given[1]))
        return self._intervals[atom]

    def _natural_interval(self, atom: Expr) -> Interval:
        if atom.kind == "symbol":
            return atom.args[1:]
        lows = [self._least(arg) for arg in atom.args]
        highs = [-self._least(-arg) for arg in atom.args]
        if atom.kind == "floordiv":
            return _quotient((lows[0], highs[0]), (lows[1], highs[1]))
        if atom.kind == "min":
            return min(lows), min(highs)
        return max(lows) if atom.kind == "max" or min(lows) >= 1 else 0, max(highs)


def _entangled_atom(d: Expr) -> Expr | None:
    """An atom that shares a symbol with another term, where bounding term by term loses something."""
    seen: set[Expr] = set()
    shared: set[Expr] = set()
    for monomial in d.terms:
        symbols = {s for factor in monomial for s in factor.symbols}
        shared |= seen & symbols
        seen |= symbols
    return next(a for a in atoms_of(d) if a.symbols & shared) if shared else None


def _widen(low: float, high: float) -> Interval:
    return -inf if low < -HUGE else min(low, HUGE), inf if high > HUGE else max(high, -HUGE)


def _times(a: Interval, b: Interval) -> Interval:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return _widen(min(corners), max(corners))


def _ceil(value: float, divisor: int) -> float:
    return -(-value // divisor) if isinstance(value, int) else value


def _quotient(top: Interval, bottom: Interval) -> Interval:
    if bottom[0] < 0 or bottom[1] < 1:
        reach = max(abs(top[0]), abs(top[1]))
        return -reach, reach
    divisors = max(bottom[0], 1), bottom[1]
    corners = [x if abs(x) == inf else -(x < 0) if y == inf else x // y for x in top for y in divisors]
    return min(corners), max(corners)


DECLARED = Ranges({}, ())
"""What follows from the symbols' own ranges."""


def bounds(d: Dim) -> Interval:
    """Inclusive bounds, not always the tightest: ints, or -inf and inf where there is none."""
    d = as_dim(d)
    return DECLARED.lower(d), DECLARED.upper(d)
