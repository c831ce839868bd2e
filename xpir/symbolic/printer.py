"""Expressions as tidy Python source."""

from __future__ import annotations

from functools import cache

from xpir.symbolic import algebra
from xpir.symbolic.expr import Dim, Expr, constant_of, terms_of
from xpir.symbolic.ranges import DECLARED

# A coefficient, and its factors' text.
Term = tuple[int, list[str]]


@cache
def text(d: Dim) -> str:
    extreme = d - (offset := constant_of(d))
    if offset and isinstance(extreme, Expr) and extreme.kind in ("min", "max"):
        return f"{extreme.kind}({', '.join(text(arg + offset) for arg in extreme.args)})"
    return _sum(_terms(d))


def relation_text(d: Expr, operator: str) -> str:
    """`d >= 0` or `d == 0`, with the negative terms moved to the other side."""
    terms = _terms(d, spaced=True)
    left = [(k, factors) for k, factors in terms if k > 0 and factors]
    if not left:
        terms = [(-k, factors) for k, factors in terms]
        left = [(k, factors) for k, factors in terms if factors]
        operator = operator.replace(">", "<")
    right = [(-k, factors) for k, factors in terms if (k, factors) not in left]
    return f"{_sum(left)} {operator} {_sum(right)}"


def _terms(d: Dim, spaced: bool = False) -> list[Term]:
    remainders, rest = algebra.remainders(d)
    percent = " % " if spaced else "%"
    terms = [
        (k, [*map(_atom, monomial), f"({_operand(top)}{percent}{_operand(bottom)})"])
        for factor, top, bottom in remainders
        for monomial, k in terms_of(factor).items()
    ]
    return terms + [(k, list(map(_atom, monomial))) for monomial, k in terms_of(rest).items()]


def _sum(terms: list[Term]) -> str:
    parts = []
    for k, factors in sorted(terms, key=lambda term: term[0] < 0):
        body = "*".join(factors if abs(k) == 1 and factors else [str(abs(k)), *factors])
        # A lone division needs no brackets, unless a unary minus would bind to its first operand.
        if abs(k) == 1 and len(factors) == 1 and body.startswith("(") and (k > 0 or parts):
            body = body[1:-1]
        parts.append(("-" if k < 0 else "+") + body)
    return "".join(parts).removeprefix("+") or "0"


def _operand(d: Dim) -> str:
    is_bare = d.kind in ("symbol", "min", "max") if isinstance(d, Expr) else d >= 0
    return text(d) if is_bare else f"({text(d)})"


def _atom(atom: Expr) -> str:
    if atom.kind == "symbol":
        return atom.args[0]
    if atom.kind == "floordiv":
        return f"({_operand(atom.args[0])}//{_operand(atom.args[1])})"
    listed = ", ".join(map(text, atom.args))
    if atom.kind != "broadcast":
        return f"{atom.kind}({listed})"
    if all(DECLARED.lower(arg) >= 1 for arg in atom.args):
        return f"max({listed})"
    return f"max({listed})*min({listed}, 1)"
