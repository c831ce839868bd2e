"""Expressions: interned polynomials with integer coefficients over atoms.

An atom is a symbol, a floor division, a min, a max or a broadcast. `a % b` is kept as
`a - b*(a//b)`, so that the identities between the two need no rules.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from itertools import count
from math import gcd, inf, prod
from operator import attrgetter, index
from typing import Any, NoReturn, TypeAlias

from xpir.errors import LimitError, ShapeError, UnsupportedError
from xpir.limits import MAX_EXPRESSION_SIZE, MAX_NESTING

Dim: TypeAlias = "int | Expr"
Monomial: TypeAlias = "tuple[Expr, ...]"

# Far past any size, and small enough to be added to an infinite (float) bound.
HUGE = 2**512


class Undecided(UnsupportedError):
    """The answer depends on a size that is not known until the program runs."""


class Unsatisfiable(ShapeError):
    """No sizes meet a requirement."""


def _operator(function: Callable[[Dim, Dim], Any]) -> Callable[[Expr, Any], Any]:
    def method(self: Expr, other: Any) -> Any:
        try:
            other = as_dim(other)
        except TypeError:
            return NotImplemented
        return function(self, other)

    return method


class Expr:
    """A dimension that is not a constant. Equal forms are one object, so `==` is identity."""

    __slots__ = ("args", "birth", "depth", "kind", "order", "size", "symbols", "terms")

    kind: str  # "sum", or an atom: "symbol", "floordiv", "min", "max", "broadcast"
    args: tuple[Any, ...]  # an atom's operands; a symbol's name, lower and upper bound
    terms: dict[Monomial, int]  # leading term first; the constant, under (), last
    symbols: frozenset[Expr]
    size: int
    depth: int
    order: str  # sorts expressions the same way in every process
    birth: int  # symbols only

    __add__ = __radd__ = _operator(lambda a, b: _add(a, b))
    __mul__ = __rmul__ = _operator(lambda a, b: _multiply(a, b))
    __sub__ = _operator(lambda a, b: _add(a, -b))
    __rsub__ = _operator(lambda a, b: _add(-a, b))
    __floordiv__ = _operator(lambda a, b: algebra.floordiv(a, b))
    __rfloordiv__ = _operator(lambda a, b: algebra.floordiv(b, a))
    __mod__ = _operator(lambda a, b: a - b * (a // b))
    __rmod__ = _operator(lambda a, b: b - a * (b // a))
    __ge__ = _operator(lambda a, b: conditions.non_negative(a - b))
    __gt__ = _operator(lambda a, b: conditions.non_negative(a - b - 1))
    __le__ = _operator(lambda a, b: conditions.non_negative(b - a))
    __lt__ = _operator(lambda a, b: conditions.non_negative(b - a - 1))

    def __neg__(self) -> Dim:
        return _multiply(self, -1)

    def __pos__(self) -> Dim:
        return self

    def __abs__(self) -> Dim:
        return algebra.maximum(self, -self)

    def __index__(self) -> NoReturn:
        raise Undecided(f"needs a fixed size, but {self} is known only at run time")

    __int__ = __float__ = __bool__ = __index__

    def __repr__(self) -> str:
        return printer.text(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return (polynomial, (self.terms,)) if self.kind == "sum" else (atom, (self.kind, *self.args))


_births = count()
_sums: dict[frozenset[tuple[Monomial, int]], Expr] = {}
by_order = attrgetter("order")


def symbol(name: str, lower: int | None = 1, upper: int | None = 2**31 - 2) -> Expr:
    """The symbol of that name and range. Each call makes it the newest symbol."""
    least = -inf if lower is None else index(lower)
    most = inf if upper is None else index(upper)
    if least > most:
        raise Unsatisfiable(f"{name} cannot be at least {lower} and at most {upper}")
    made = atom("symbol", name, least, most)
    made.birth = next(_births)
    return made


@cache
def atom(kind: str, *args: Any) -> Expr:
    """The atom as given, with no simplification."""
    made = Expr()
    made.kind, made.args, made.terms = kind, args, {(made,): 1}
    if kind == "symbol":
        made.symbols, made.size, made.depth, made.birth = frozenset((made,)), 1, 0, next(_births)
        made.order = "00" + " ".join(map(str, args))
    else:
        _measure(made, [arg for arg in args if isinstance(arg, Expr)], own_size=1, own_depth=1)
        made.order = f"{made.depth:02}{kind}({','.join(map(order_of, args))})"
    return made


def polynomial(terms: dict[Monomial, int]) -> Dim:
    """The sum of the terms, whose monomials must be sorted."""
    items = [item for item in terms.items() if item[1]]
    if not items:
        return 0
    if len(items) == 1:
        monomial, coefficient = items[0]
        if not monomial:
            return coefficient
        if coefficient == 1 and len(monomial) == 1:
            return monomial[0]
    key = frozenset(items)
    made = _sums.get(key)
    if made is None:
        if any(abs(coefficient) > HUGE for _, coefficient in items):
            raise LimitError("a number in a dimension's formula is too large")
        made = Expr()
        _measure(made, [a for monomial, _ in items for a in monomial], own_size=len(items), own_depth=0)
        items.sort(key=lambda item: (-len(item[0]), [a.order for a in item[0]]))
        made.kind, made.args, made.terms = "sum", (), dict(items)
        made.order = "+".join("*".join([*map(by_order, monomial), str(k)]) for monomial, k in items)
        made = _sums.setdefault(key, made)
    return made


def _measure(made: Expr, parts: list[Expr], own_size: int, own_depth: int) -> None:
    made.size = own_size + sum(part.size for part in parts)
    made.depth = own_depth + max(part.depth for part in parts)
    if made.size > MAX_EXPRESSION_SIZE:
        raise LimitError(f"a dimension's formula has more than {MAX_EXPRESSION_SIZE} parts")
    if made.depth > MAX_NESTING:
        raise LimitError(f"a dimension's formula nests more than {MAX_NESTING} deep")
    made.symbols = frozenset().union(*(part.symbols for part in parts))


@cache
def _add(a: Dim, b: Dim) -> Dim:
    terms = dict(terms_of(a))
    for monomial, coefficient in terms_of(b).items():
        terms[monomial] = terms.get(monomial, 0) + coefficient
    return polynomial(terms)


@cache
def _multiply(a: Dim, b: Dim) -> Dim:
    terms: dict[Monomial, int] = {}
    for left, j in terms_of(a).items():
        for right, k in terms_of(b).items():
            monomial = tuple(sorted(left + right, key=by_order)) if right else left
            terms[monomial] = terms.get(monomial, 0) + j * k
    return polynomial(terms)


def as_dim(value: Any) -> Dim:
    return value if type(value) is Expr else index(value)


def product(dims: Iterable[Dim]) -> Dim:
    return prod(map(as_dim, dims))


def symbols_of(d: Dim) -> frozenset[str]:
    return frozenset(s.args[0] for s in d.symbols) if isinstance(d, Expr) else frozenset()


def terms_of(d: Dim) -> dict[Monomial, int]:
    if isinstance(d, Expr):
        return d.terms
    return {(): d} if d else {}


def order_of(d: Dim) -> str:
    return d.order if isinstance(d, Expr) else f"~{d}"


def size_of(d: Dim) -> int:
    return d.size if isinstance(d, Expr) else 0


def newest_birth(d: Dim) -> int:
    return max(s.birth for s in d.symbols) if isinstance(d, Expr) else -1


def atoms_of(d: Dim) -> list[Expr]:
    """The outermost atoms, the most deeply nested first."""
    return sorted({a for monomial in terms_of(d) for a in monomial}, key=by_order, reverse=True)


def leading(d: Dim) -> tuple[Monomial, int]:
    return next(iter(terms_of(d).items()))


def constant_of(d: Dim) -> int:
    return terms_of(d).get((), 0)


def content_of(d: Dim) -> int:
    """The greatest common divisor of the coefficients, the constant left out."""
    return gcd(*(k for monomial, k in terms_of(d).items() if monomial))


def scale_down(d: Dim, factor: int) -> Dim:
    """Every coefficient floor-divided by `factor`."""
    return polynomial({monomial: k // factor for monomial, k in terms_of(d).items()})


@cache
def divide(d: Dim, divisor: Dim) -> tuple[Dim, Dim]:
    """Long division of polynomials: (q, r) with d == q*divisor + r, for any values of the atoms."""
    head, head_coefficient = leading(divisor)
    quotient: Dim = 0
    while True:
        step = {
            rest: k // head_coefficient
            for monomial, k in terms_of(d).items()
            if k % head_coefficient == 0 and (rest := _without(monomial, head)) is not None
        }
        if not step:
            return quotient, d
        part = polynomial(step)
        quotient, d = quotient + part, d - part * divisor


def _without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    rest = list(monomial)
    for factor in factors:
        if factor not in rest:
            return None
        rest.remove(factor)
    return tuple(rest)


from xpir.symbolic import algebra, conditions, printer  # noqa: E402
