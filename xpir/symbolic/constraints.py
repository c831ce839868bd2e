"""The conditions under which a program runs, each with the op that asked for it."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from xpir.symbolic.algebra import broadcast_parts, broadcast_within
from xpir.symbolic.conditions import Condition, conjuncts, either, equal
from xpir.symbolic.expr import Dim, Unsatisfiable, as_dim, newest_birth, size_of
from xpir.symbolic.facts import Facts
from xpir.symbolic.summary import summarise

_SEARCH_DISTANCE = 4096


class Constraint(NamedTuple):
    condition: Condition
    origin: Any


class Constraints:
    """Collects conditions, and simplifies by them. One that raises Unsatisfiable is not kept."""

    def __init__(self) -> None:
        self._facts = Facts()
        self._recorded: list[Constraint] = []

    def child(self) -> Constraints:
        """For a region that may not run: starts from what is known here, and adds nothing to it."""
        child = Constraints()
        child._facts, child._recorded = self._facts, list(self._recorded)
        return child

    def simplify(self, d: Dim) -> Dim:
        return self._facts.simplify(as_dim(d)) if self._recorded else as_dim(d)

    def proves(self, condition: bool | Condition) -> bool:
        return self._facts.reduce(condition) is True

    def require(self, condition: bool | Condition, origin: Any = None) -> None:
        if not self._add([condition], origin):
            is_open = isinstance(condition, Condition)
            raise Unsatisfiable(f"{condition} cannot hold" if is_open else "the sizes do not fit")

    def equate(self, a: Dim, b: Dim, origin: Any = None) -> Dim:
        """Requires a == b, and returns the plainest form of both."""
        a, b = self.simplify(a), self.simplify(b)
        if a == b:
            return a
        if not self._add([equal(a, b)], origin):
            raise Unsatisfiable(f"sizes {a} and {b} cannot be equal")
        return min(self.simplify(a), self.simplify(b), key=_complexity)

    def broadcast(self, a: Dim, b: Dim, origin: Any = None) -> Dim:
        """Requires that a and b are equal or one is 1, and returns the size of the result."""
        a, b = self.simplify(a), self.simplify(b)
        if a == b or b == 1:
            return a
        if a == 1:
            return b
        pairs = [(x, y) for x in broadcast_parts(a) for y in broadcast_parts(b)]
        if not self._add([either(equal(x, y), equal(x, 1), equal(y, 1)) for x, y in pairs], origin):
            raise Unsatisfiable(f"sizes {a} and {b} do not broadcast")
        a, b = self.simplify(a), self.simplify(b)
        for size in sorted((a, b), key=_complexity):
            if self._facts.reduce(equal(size, 1)) is False:
                return size
        return broadcast_within((a, b), self._facts.ranges)

    def divide_exactly(self, a: Dim, b: Dim, origin: Any = None) -> Dim:
        """Requires that b is not 0 and divides a, and returns the quotient."""
        a, b = self.simplify(a), self.simplify(b)
        if b == 0 or not self._add([either(b > 0, b < 0), equal(a % b, 0)], origin):
            raise Unsatisfiable(f"{a} is not a multiple of {b}")
        return self.simplify(a // b)

    def _add(self, conditions: list[bool | Condition], origin: Any) -> bool:
        """Records all of the conditions, or none if they cannot hold."""
        facts, added = self._facts, []
        try:
            for condition in conditions:
                for part in conjuncts(facts.reduce(condition)):
                    reduced = facts.reduce(part)
                    if isinstance(reduced, Condition):
                        facts = facts.given(reduced)
                        added.append(Constraint(reduced, origin))
                    elif not reduced:
                        return False
        except (Unsatisfiable, ZeroDivisionError):
            return False
        self._facts = facts
        self._recorded += added
        return True

    def conditions(self, over: Container[str] | None = None) -> list[Condition]:
        """The requirements as they were recorded; with `over`, those that speak of no other symbols."""
        return [c.condition for c in self._recorded if over is None or _is_given(c.condition, over)]

    def formulas(self, over: Container[str] | None = None) -> list[str]:
        """Python expressions that are all true for exactly the sizes that meet every requirement.

        With `over`, only for the requirements that speak of no other symbols.
        """
        return list(map(str, summarise(self.conditions(over))))

    def violated(self, sizes: Mapping[str, int]) -> Constraint | None:
        """The first constraint that the sizes break. Those over a symbol with no size are passed over."""
        for constraint in self._recorded:
            if _is_given(constraint.condition, sizes) and not constraint.condition.holds(sizes):
                return constraint
        return None

    def nearest(self, name: str, sizes: Mapping[str, int]) -> list[int]:
        """The closest sizes for `name` that work, below and above the given one, where there are any."""
        conditions = [c.condition for c in self._recorded if _is_given(c.condition, sizes)]
        conditions = [c for c in conditions if any(s.args[0] == name for s in c.symbols)]
        size = next((s for c in conditions for s in c.symbols if s.args[0] == name), None)
        if size is None:
            return []
        # With the other sizes fixed, the solver narrows the search, often to a single size.
        others = sorted({s for c in conditions for s in c.symbols} - {size}, key=newest_birth)
        try:
            facts = Facts().given(*(equal(s, sizes[s.args[0]]) for s in others), *conditions)
        except Unsatisfiable:
            return []
        low, high = facts.ranges.lower(facts.simplify(size)), facts.ranges.upper(facts.simplify(size))
        found = []
        for start, step in ((min(sizes[name] - 1, high), -1), (max(sizes[name] + 1, low), 1)):
            for candidate in range(int(start), int(start) + step * _SEARCH_DISTANCE, step):
                if not low <= candidate <= high:
                    break
                trial = {**sizes, name: candidate}
                if all(condition.holds(trial) for condition in conditions):
                    found.append(candidate)
                    break
        return found


def _complexity(d: Dim) -> tuple[int, int]:
    return newest_birth(d), size_of(d)


def _is_given(condition: Condition, sizes: Container[str]) -> bool:
    return all(size.args[0] in sizes for size in condition.symbols)
