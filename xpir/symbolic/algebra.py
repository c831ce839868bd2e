"""The canonical forms of floor division, min, max and broadcast."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from math import gcd

from xpir.symbolic.expr import (
    Dim,
    Expr,
    Unsatisfiable,
    as_dim,
    atom,
    atoms_of,
    constant_of,
    content_of,
    divide,
    leading,
    newest_birth,
    order_of,
    polynomial,
    product,
    scale_down,
    size_of,
    terms_of,
)
from xpir.symbolic.ranges import DECLARED, Ranges, bounds


@cache
def floordiv(top: Dim, bottom: Dim) -> Dim:
    if bottom == 0:
        raise ZeroDivisionError(f"{top} is divided by zero")
    if leading(bottom)[1] < 0:
        return floordiv(-top, -bottom)
    if isinstance(bottom, Expr):
        return _by_expression(top, bottom)
    return _by_constant(top, bottom) if isinstance(top, Expr) else top // bottom


def _by_constant(top: Expr, c: int) -> Dim:
    if max((k for m, k in top.terms.items() if m and k % c), default=0) < 0:
        return -floordiv(c - 1 - top, c)
    # Whole multiples of c move out, leaving coefficients in (-c/2, c/2] and a constant in [0, c).
    whole = polynomial({m: (k + (c - 1) // 2 if m else k) // c for m, k in top.terms.items()})
    rest = top - c * whole
    if not isinstance(rest, Expr):
        return whole
    if (common := gcd(content_of(rest), c)) > 1:
        return whole + floordiv(scale_down(rest, common), c // common)
    if next((k for m, k in rest.terms.items() if m and 2 * k != c), 0) < 0:
        return whole - floordiv(c - 1 - rest, c)
    if unnested := as_quotient(rest):
        return whole + floordiv(unnested[0], unnested[1] * c)
    low, high = bounds(rest)
    if high - low < c and low // c == high // c:
        return whole + int(low // c)
    return whole + atom("floordiv", rest, c)


def as_quotient(d: Expr) -> tuple[Dim, int] | None:
    """(n, c) with d == n//c, if d holds just one division by a constant, added or subtracted."""
    divisions = [a for a in atoms_of(d) if a.kind == "floordiv" and isinstance(a.args[1], int)]
    if len(divisions) != 1:
        return None
    top, c = divisions[0].args
    sign, rest = divide(d, divisions[0])
    if sign == 1:
        return top + c * rest, c
    return (c - 1 - top + c * rest, c) if sign == -1 else None


def _by_expression(top: Dim, bottom: Expr) -> Dim:
    whole, rest = divide(top, bottom)
    if rest == 0:
        return whole
    content = gcd(*bottom.terms.values())
    common = gcd(content, *terms_of(rest).values())
    for factor in (scale_down(bottom, content), common, *atoms_of(bottom)):
        if factor != 1:
            (new_top, top_left), (new_bottom, bottom_left) = divide(rest, factor), divide(bottom, factor)
            if top_left == 0 and bottom_left == 0:
                return whole + floordiv(new_top, new_bottom)
    return whole + quotient_within(rest, bottom, DECLARED)


def quotient_within(top: Dim, bottom: Dim, ranges: Ranges) -> Dim:
    """The quotient of operands that are already in canonical form."""
    for value in (0, -1):
        if ranges.lower(top - value * bottom) >= 0 and ranges.lower((value + 1) * bottom - top) > 0:
            return value
    return atom("floordiv", top, bottom)


def ceil_div(a: Dim, b: Dim) -> Dim:
    a, b = as_dim(a), as_dim(b)
    return (a + b - 1) // b if DECLARED.lower(b) >= 0 else -(-a // b)


def minimum(*dims: Dim) -> Dim:
    return _extreme("min", *map(as_dim, dims))


def maximum(*dims: Dim) -> Dim:
    return _extreme("max", *map(as_dim, dims))


@cache
def _extreme(kind: str, *dims: Dim) -> Dim:
    return extreme(kind, dims, DECLARED)


def extreme(kind: str, dims: Iterable[Dim], ranges: Ranges) -> Dim:
    """The "min" or "max" of the dims, without those that never decide it."""
    parts = {part for d in dims for part in alternatives(kind, d)}
    kept = _undominated(kind, parts, ranges)
    # Opening the clamps of a slice's length, min(n, stop) - min(n, start), often leaves less.
    opened = {piece for part in kept for piece in alternatives(kind, part, among=2)}
    if opened != set(kept):
        kept = min(kept, _undominated(kind, opened, ranges), key=lambda ds: sum(map(size_of, ds)))
    if len(kept) == 1:
        return kept[0]
    # An offset moves out, so that min(a+1, b+1) is min(a, b)+1.
    variable = [d for d in kept if isinstance(d, Expr)]
    offset = constant_of(min(variable, key=lambda d: order_of(d - constant_of(d))))
    return atom(kind, *sorted((d - offset for d in kept), key=order_of)) + offset


def _undominated(kind: str, dims: set[Dim], ranges: Ranges) -> list[Dim]:
    sign = 1 if kind == "max" else -1
    kept: list[Dim] = []
    for d in sorted(dims, key=lambda d: (size_of(d), order_of(d))):
        if not any(ranges.lower(sign * (other - d)) >= 0 for other in kept):
            kept = [other for other in kept if ranges.lower(sign * (d - other)) < 0] + [d]
    return kept


def alternatives(kind: str, d: Dim, among: int = 1) -> list[Dim]:
    """Expressions whose "min" or "max" is d, if d has no more than `among` mins and maxes."""
    found = [a for a in atoms_of(d) if a.kind in ("min", "max")]
    for choice in found if len(found) <= among else ():
        factor, rest = divide(d, choice)
        if isinstance(factor, int) and (factor > 0) == (choice.kind == kind):
            return [part for arg in choice.args for part in alternatives(kind, factor * arg + rest)]
    # Dividing by a constant keeps the order, so repeated pooling gives max(n//8, 1) and no nest.
    if isinstance(d, Expr) and not found and (quotient := as_quotient(d)):
        top, c = quotient
        if len(tops := alternatives(kind, top)) > 1:
            return [part // c for part in tops]
    return [d]


def broadcast(a: Dim, b: Dim) -> Dim:
    """The size that a and b broadcast to. It has a meaning only where they are equal or one is 1."""
    return broadcast_within((as_dim(a), as_dim(b)), DECLARED)


def broadcast_parts(d: Dim) -> tuple[Dim, ...]:
    return d.args if isinstance(d, Expr) and d.kind == "broadcast" else (d,)


def broadcast_within(dims: Iterable[Dim], ranges: Ranges) -> Dim:
    parts = sorted({part for d in dims for part in broadcast_parts(d)} - {1}, key=order_of)
    if len(parts) < 2:
        return parts[0] if parts else 1
    fixed = [part for part in parts if ranges.is_nonzero(part - 1)]
    if not fixed:
        if all(ranges.lower(part) >= 1 for part in parts):  # Then the largest wins.
            parts = sorted(_undominated("max", set(parts), ranges), key=order_of)
        return atom("broadcast", *parts) if len(parts) > 1 else parts[0]
    result = min(fixed, key=newest_birth)
    for part in fixed:
        if ranges.is_nonzero(part - result):
            raise Unsatisfiable(f"sizes {result} and {part} do not broadcast")
    return result


def combine(kind: str, args: list[Dim], ranges: Ranges) -> Dim:
    """What an atom of this kind becomes with new operands."""
    if kind == "floordiv":
        return args[0] // args[1]
    return broadcast_within(args, ranges) if kind == "broadcast" else extreme(kind, args, ranges)


def substitute(d: Dim, mapping: Mapping[str, Dim]) -> Dim:
    """Replaces the named symbols, all at once."""
    if not isinstance(d, Expr) or not any(s.args[0] in mapping for s in d.symbols):
        return d
    if d.kind == "symbol":
        return as_dim(mapping[d.args[0]])
    if d.kind == "sum":
        return sum(k * product(substitute(a, mapping) for a in monomial) for monomial, k in d.terms.items())
    return combine(d.kind, [substitute(arg, mapping) for arg in d.args], DECLARED)


def remainders(d: Dim) -> tuple[list[tuple[Dim, Dim, Dim]], Dim]:
    """Writes d as a sum of factor*(top % bottom), and a rest, where that takes fewer terms."""
    found = []
    for division in atoms_of(d):
        if division.kind == "floordiv":
            top, bottom = division.args
            factor, left_over = divide(-divide(d, division)[0], bottom)
            if factor != 0 and left_over == 0:
                rest = d - factor * (top % bottom)
                if _variable_terms(rest) + _variable_terms(factor) + 1 < _variable_terms(d) + isinstance(
                    factor, Expr
                ):
                    found.append((factor, top, bottom))
                    d = rest
    return found, d


def _variable_terms(d: Dim) -> int:
    return sum(1 for monomial in terms_of(d) if monomial)
