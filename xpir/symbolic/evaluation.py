"""Computing an expression: on integers, or on a back end's values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeVar

from xpir.symbolic.expr import Dim, Expr, Undecided, as_dim, polynomial
from xpir.symbolic.ranges import DECLARED

T = TypeVar("T")

_ON_INTEGERS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "min": min,
    "max": max,
}


def interpret(d: Dim, leaf: Callable[[Any], T | None], apply: Callable[[str, T, T], T]) -> T:
    """Folds d, visiting each sub-expression once.

    `leaf` gives the value of a sub-expression, or None to descend; it must answer ints and symbols.
    `apply` computes "add", "mul", "floordiv" (rounding down), "min" and "max".
    """
    values: dict[Dim, T] = {}

    def visit(part: Dim) -> T:
        if part not in values:
            value = leaf(part)
            values[part] = descend(part) if value is None else value
        return values[part]

    def fold(name: str, parts: Any) -> T:
        return reduce(lambda a, b: apply(name, a, b), map(visit, parts))

    def descend(part: Dim) -> T:
        if not isinstance(part, Expr) or part.kind == "symbol":
            raise Undecided(f"no size is given for {part}")
        if part.kind == "sum":
            if len(part.terms) > 1:
                return fold("add", [polynomial({monomial: k}) for monomial, k in part.terms.items()])
            ((monomial, k),) = part.terms.items()
            return fold("mul", monomial if k == 1 else (*monomial, k))
        if part.kind != "broadcast":
            return fold(part.kind, part.args)
        if all(DECLARED.lower(arg) >= 1 for arg in part.args):
            return fold("max", part.args)
        return apply("mul", fold("max", part.args), fold("min", (*part.args, 1)))

    return visit(as_dim(d))


def evaluate(d: Dim, sizes: Mapping[str, int]) -> int:
    """The value of d, with each symbol's size given by name."""
    if not isinstance(d, Expr):
        return operator.index(d)

    def leaf(part: Dim) -> int | None:
        if not isinstance(part, Expr):
            return part
        if part.kind == "symbol" and part.args[0] in sizes:
            return operator.index(sizes[part.args[0]])
        return None

    return interpret(d, leaf, lambda name, a, b: _ON_INTEGERS[name](a, b))
