"""What follows from some conditions: rewrites, ranges and divisibility."""

from __future__ import annotations

from math import gcd, inf, lcm

from xpir.symbolic.algebra import combine, quotient_within, remainders
from xpir.symbolic.conditions import Condition, Relation, conjuncts, either, is_zero, non_negative
from xpir.symbolic.expr import (
    Dim,
    Expr,
    Unsatisfiable,
    atoms_of,
    constant_of,
    content_of,
    divide,
    leading,
    newest_birth,
    polynomial,
    product,
    terms_of,
)
from xpir.symbolic.periodic import can_hold, follows
from xpir.symbolic.ranges import DECLARED, Interval, Ranges

# Rewriting is sound wherever it stops; real shapes settle in two rounds.
_REWRITE_ROUNDS = 6


class Facts:
    """An immutable body of knowledge: `given` returns a larger one."""

    def __init__(self) -> None:
        self._rewrites: dict[Expr, Dim] = {}  # keys are atoms or products of atoms
        self._intervals: dict[Expr, Interval] = {}
        self._divisors: dict[Expr, Dim] = {}  # a known divisor of each key
        self._unsolved: list[Condition] = []
        self._forget_results()

    def _forget_results(self) -> None:
        self._simplified: dict[Expr, Dim] = {}
        self._reduced: dict[Condition, bool | Condition] = {}
        self._products = [key for key in self._rewrites if key.kind == "sum"]
        relations = [c.relations[0] for c in self._unsolved if len(c.relations) == 1]
        signed = [r.expr for r in relations] + [-r.expr for r in relations if r.is_equality]
        self.ranges = Ranges(self._intervals, signed) if signed or self._intervals else DECLARED

    def given(self, *conditions: bool | Condition) -> Facts:
        grown = Facts()
        grown._rewrites, grown._intervals = dict(self._rewrites), dict(self._intervals)
        grown._divisors, grown._unsolved = dict(self._divisors), list(self._unsolved)
        grown._forget_results()
        try:
            for condition in conditions:
                grown._learn(condition)
        except ZeroDivisionError:
            raise Unsatisfiable("a size is divided by zero") from None
        return grown

    # Using facts

    def simplify(self, d: Dim) -> Dim:
        if not isinstance(d, Expr):
            return d
        if d not in self._simplified:
            self._simplified[d] = result = d  # ends a cycle of rewrites
            for _ in range(_REWRITE_ROUNDS):
                previous, result = result, self._rewrite(result)
                if result is previous or not isinstance(result, Expr):
                    break
            self._simplified[d] = result
        return self._simplified[d]

    def _rewrite(self, d: Expr) -> Dim:
        if d in self._rewrites:
            return self.simplify(self._rewrites[d])
        if d.kind == "symbol":
            return d
        if d.kind != "sum":
            return self._tighten(combine(d.kind, [self.simplify(arg) for arg in d.args], self.ranges))
        result = sum(k * product(map(self.simplify, monomial)) for monomial, k in d.terms.items())
        for key in self._products:
            times, rest = divide(result, key)
            result = times * self._rewrites[key] + rest
        return self._cancel_exact_divisions(result)

    def _tighten(self, d: Dim) -> Dim:
        """A division whose range or remainder is known, in its plainest form."""
        if not isinstance(d, Expr) or d.kind != "floordiv":
            return d
        top, bottom = d.args
        if isinstance(bottom, Expr):
            return quotient_within(top, bottom, self.ranges)
        if (low := self.ranges.lower(d)) == self.ranges.upper(d):
            return int(low)
        remainder = self._remainder(top, bottom)
        return d if remainder is None else (top - remainder) // bottom

    def _cancel_exact_divisions(self, d: Dim) -> Dim:
        for division in self._exact_divisions(d):
            top, bottom = division.args
            factor, rest = divide(d, division)
            if isinstance(bottom, Expr):
                times, left_over = divide(factor, bottom)
                d = times * top + left_over * division + rest
            else:
                d = rest
                for monomial, k in terms_of(factor).items():
                    common = gcd(k, bottom)
                    d += polynomial({monomial: k // common}) * (top // (bottom // common))
        return d

    def _exact_divisions(self, d: Dim) -> list[Expr]:
        if not self._divisors:
            return []
        return [a for a in atoms_of(d) if a.kind == "floordiv" and self._remainder(*a.args) == 0]

    def _remainder(self, top: Dim, bottom: Dim) -> int | None:
        for multiple, divisor in self._divisors.items():
            times, rest = divide(top, multiple)
            if times != 0 and divide(times * divisor, bottom)[1] == 0:
                top = rest
        if isinstance(bottom, Expr):
            return 0 if top == 0 else None
        return constant_of(top) % bottom if content_of(top) % bottom == 0 else None

    def reduce(self, condition: bool | Condition) -> bool | Condition:
        """A bool if the facts decide the condition, else the plainest one that means the same."""
        if not isinstance(condition, Condition):
            return bool(condition)
        if condition not in self._reduced:
            reduced = either(*map(self._reduce_relation, condition.relations))
            if isinstance(reduced, Condition) and self._is_implied(reduced):
                reduced = True
            self._reduced[condition] = reduced
        return self._reduced[condition]

    def _is_implied(self, condition: Condition) -> bool:
        relations = set(condition.relations)
        if any(relations.issuperset(known.relations) for known in self._unsolved):
            return True
        return follows(condition, self._unsolved, self.ranges)

    def _reduce_relation(self, relation: Relation) -> bool | Condition:
        d = self.simplify(relation.expr)
        if relation.is_equality:
            # Clearing exact divisions shows that x//2 - 2*(x//4) is x % 4, if x is even.
            scale = lcm(*(a.args[1] for a in self._exact_divisions(d) if isinstance(a.args[1], int)))
            d = self._cancel_exact_divisions(scale * d)
        reduced = is_zero(d) if relation.is_equality else non_negative(d)
        if not isinstance(reduced, Condition):
            return reduced
        (relation,) = reduced.relations
        low, high = self.ranges.lower(relation.expr), self.ranges.upper(relation.expr)
        if high < 0 or (relation.is_equality and low > 0):
            return False
        if low >= 0 and (high == 0 or not relation.is_equality):
            return True
        return can_hold(reduced, self._unsolved, self.ranges) and reduced

    # Gaining facts

    def _learn(self, condition: bool | Condition) -> None:
        condition = self.reduce(condition)
        if not isinstance(condition, Condition):
            if not condition:
                raise Unsatisfiable("the conditions contradict each other")
            return
        d, is_equality = condition.relations[0]
        if len(condition.relations) > 1:
            self._keep(condition)
        elif is_equality:
            self._keep(condition)
            self._learn_equality(d)
        else:
            self._learn_inequality(condition, d)
        self._review_choices(condition)

    def _keep(self, condition: Condition) -> None:
        self._unsolved.append(condition)
        self._forget_results()

    def _learn_inequality(self, condition: Condition, d: Expr) -> None:
        if len(parts := conjuncts(condition)) > 1:
            for part in parts:
                self._learn(part)
            return
        constant = constant_of(d)
        monomial, sign = leading(d)
        bounded = monomial[0]
        if d - constant is sign * bounded:
            low, high = self._intervals.get(bounded, (-inf, inf))
            self._intervals[bounded] = (-constant, high) if sign > 0 else (low, constant)
            self._forget_results()
        else:
            self._keep(condition)
        if (most := self.ranges.upper(d)) <= max(self.ranges.lower(d), 0):
            if most < 0:
                raise Unsatisfiable("the conditions contradict each other")
            self._learn_equality(d - int(most))

    def _learn_equality(self, d: Expr) -> None:
        found, rest = remainders(d)
        if len(found) == 1 and isinstance(rest, int) and found[0][0] in (1, -1):
            sign, top, bottom = found[0]
            if isinstance(multiple := top + sign * rest, Expr):
                if isinstance(bottom, int):
                    multiple += constant_of(multiple) % bottom - constant_of(multiple)
                    known = self._divisors.get(multiple, 1)
                    bottom = lcm(known, bottom) if isinstance(known, int) else bottom
                self._divisors[multiple] = bottom
            self._forget_results()
            self._review_equalities()
        else:
            self._solve(d)

    def _review_equalities(self) -> None:
        """Once x is even, an earlier x//2 == 2*(x//4) says that it is a multiple of 4."""
        for condition in list(self._unsolved):
            (d, is_equality), *others = condition.relations
            is_affected = is_equality and not others and self._exact_divisions(d) and not remainders(d)[0]
            if is_affected and len(d.symbols) == 1 and condition in self._unsolved:
                self._unsolved.remove(condition)
                self._forget_results()
                self._learn(condition)

    def _solve(self, d: Expr) -> None:
        """Turns d == 0 into a rewrite, of its newest symbol if possible, that brings in nothing newer."""
        newest = max(d.symbols, key=lambda s: s.birth)
        k, rest = divide(d, newest)
        if isinstance(k, int) and k and newest_birth(rest) < newest.birth:
            self._replace_symbol(newest, -rest // k, is_zero(rest % k))
            return
        terms = [polynomial({monomial: 1}) for monomial in d.terms]
        holders = [term for term in terms if isinstance(term, Expr) and newest in term.symbols]
        key = max(holders, key=lambda term: (term.size, term.order))
        k, rest = divide(d, key)
        if k in (1, -1):
            self._rewrites[key] = -k * rest
            self._forget_results()

    def _replace_symbol(self, old: Expr, new: Dim, exactness: bool | Condition) -> None:
        low, high = self._intervals.get(old, (-inf, inf))
        low = max(low, DECLARED.lower(old))
        stale = [c for c in self._unsolved if old in c.symbols]
        self._unsolved = [c for c in self._unsolved if old not in c.symbols]
        self._divisors = {key: divisor for key, divisor in self._divisors.items() if old not in key.symbols}
        self._rewrites = {
            k: v for k, v in self._rewrites.items() if k.kind == "symbol" or old not in k.symbols
        }
        self._rewrites[old] = new
        self._forget_results()
        if DECLARED.lower(new) > DECLARED.upper(old):
            raise Unsatisfiable("the conditions contradict each other")
        self._learn(exactness)
        if isinstance(low, int):
            self._learn(non_negative(new - low))
        if isinstance(high, int):
            self._learn(non_negative(high - new))
        for condition in stale:
            self._learn(condition)

    def _review_choices(self, news: Condition) -> None:
        """Drops from each `or` the relations that the news rules out."""
        for choice in list(self._unsolved):
            # One `or` narrows another only when both are about the same single size.
            is_affected = choice.symbols & news.symbols and (
                len(news.relations) == 1 or len(choice.symbols | news.symbols) == 1
            )
            if is_affected and len(choice.relations) > 1 and choice in self._unsolved:
                reduced = list(map(self._reduce_relation, choice.relations))
                if any(r is False for r in reduced):
                    self._unsolved.remove(choice)
                    self._forget_results()
                    self._learn(either(*reduced))
