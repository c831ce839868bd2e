"""Special functions, as series in float64."""

import math
from collections.abc import Sequence

from xpir.ops import (
    Tensor,
    broadcast_shapes,
    composite,
    filled,
    op,
    require,
    require_floats,
    scalar,
    sum_to,
    while_loop,
)

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B2, B4, ...
_SHIFT = 10  # from this argument on, the asymptotic series of the gamma family have converged
_BESSEL_SPLIT = 18  # below it the power series is the better, and above it the asymptotic one


def _double(x: Tensor) -> Tensor:
    require_floats(x)
    return x.astype("float64")


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """The constant term comes first."""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total = (total + coefficient) * x
    return total + coefficients[0]


def _half_turns(x: Tensor) -> Tensor:
    """pi times x, less a whole multiple of pi."""
    return (x - op.round(x)) * math.pi


@composite("lgamma", "gammaln")
def lgamma(x: Tensor) -> Tensor:
    """Stirling's series, after reflecting a negative argument and raising a small one."""
    given = _double(x)
    z = op.where(given < 0, 1 - given, given)
    is_small = z < _SHIFT
    rising = op.where(is_small, math.prod([z + k for k in range(1, _SHIFT)], start=z), 1)
    w = op.where(is_small, z + _SHIFT, z)
    tail = _polynomial(1 / (w * w), [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]) / w
    value = (w - 0.5) * (op.log(w) - 1) + (math.log(2 * math.pi) - 1) / 2 + tail - op.log(rising)
    value = op.where(op.equal(z, 1) | op.equal(z, 2), 0, value)
    reflected = math.log(math.pi) - op.log(abs(op.sin(_half_turns(given)))) - value
    return op.where(op.isinf(given), math.inf, op.where(given < 0, reflected, value)).astype(x.dtype)


@lgamma.gradient
def _(g: Tensor, x: Tensor) -> list[Tensor]:
    return [g * op.digamma(x)]


@composite()
def digamma(x: Tensor) -> Tensor:
    given = _double(x)
    z = op.where(given < 0, 1 - given, given)
    w = z + _SHIFT
    tail = _polynomial(1 / (w * w), [0, *[b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)]])
    value = op.log(w) - 0.5 / w - tail - sum((1 / (z + k) for k in range(1, _SHIFT)), 1 / z)
    angle = _half_turns(given)
    value = op.where(given < 0, value - op.cos(angle) / op.sin(angle) * math.pi, value)
    return op.where((given < 0) & op.equal(angle, 0), math.nan, value).astype(x.dtype)


@digamma.gradient
def _(g: Tensor, x: Tensor) -> list[Tensor]:
    return [g * op.polygamma(x, 1)]


def _zeta(s: int, q: Tensor) -> Tensor:
    """Hurwitz's function for q >= 0, by the Euler-Maclaurin formula."""
    w = q + _SHIFT
    weights = [
        b * math.perm(s + 2 * k - 2, 2 * k - 1) / math.factorial(2 * k) for k, b in enumerate(_BERNOULLI, 1)
    ]
    tail = op.pow(w, 1.0 - s) * (1 / (s - 1) + 0.5 / w + _polynomial(1 / (w * w), [0, *weights]))
    return op.add_n([tail, *[op.pow(1 / (q + k), s) for k in range(_SHIFT)]])


@composite()
def polygamma(x: Tensor, n: int) -> Tensor:
    require(0 <= n <= 170, f"the order must be from 0 to 170, not {n}")
    if n == 0:
        return op.digamma(x)
    given, sign = _double(x), (-1) ** (n + 1)
    part = given - op.floor(given)
    # For a negative argument: the terms from 0 up, then those below 0 that the sum reaches.
    upward = _zeta(n + 1, op.where(given < 0, part, given))
    downward = _zeta(n + 1, 1 - part) - _zeta(n + 1, abs(given) + 1)
    return (op.where(given < 0, upward + downward * sign, upward) * float(sign * math.factorial(n))).astype(
        x.dtype
    )


@polygamma.gradient
def _(g: Tensor, x: Tensor, n: int) -> list[Tensor]:
    return [g * op.polygamma(x, n + 1)]


@composite()
def gammaincc(x: Tensor, y: Tensor) -> Tensor:
    """The upper regularised gamma function: a series where y < x + 1, else Legendre's continued fraction."""
    shape = broadcast_shapes(x.shape, y.shape)
    a, z = _double(x).expand(shape), _double(y).expand(shape)
    uses_series = z < a + 1

    def step(n: Tensor, term: Tensor, total: Tensor, c: Tensor, d: Tensor, fraction: Tensor) -> list[Tensor]:
        term, numerator, denominator = term * z / (a + n), n * (a - n), z - a + n * 2 + 1
        c, d = denominator + numerator / c, 1 / (denominator + numerator * d)
        is_moving = op.where(uses_series, term / total, abs(c * d - 1)) > 1e-15
        return [op.any(is_moving) & (n < 100_000), n + 1, term, total + term, c, d, fraction * c * d]

    first = 1 / (z - a + 1)
    start = [scalar(1, "float64"), 1 / a, 1 / a, filled(shape, math.inf, "float64"), first, first]
    _, _, total, _, _, fraction = while_loop(scalar(True, "bool"), start, step)
    weight = op.exp(a * op.log(z) - z - op.lgamma(a))
    value = op.where(op.equal(z, math.inf), 0, op.where(uses_series, 1 - weight * total, weight * fraction))
    return op.where((a > 0) & (z >= 0), value, math.nan).astype(x.dtype)


@gammaincc.gradient
def _(g: Tensor, x: Tensor, y: Tensor) -> list[Tensor]:
    """By `x` there is no closed form, so it is a central difference."""
    a, z = _double(x), _double(y)
    by_x = (op.gammaincc(a * (1 + 1e-5), z) - op.gammaincc(a * (1 - 1e-5), z)) / (a * 2e-5)
    by_y = -op.exp((x - 1) * op.log(y) - y - op.lgamma(x))
    return [sum_to(g * by_x.astype(g.dtype), x.shape), sum_to(g * by_y, y.shape)]


@composite()
def erfinv(x: Tensor) -> Tensor:
    """Winitzki's estimate, then Halley's iteration, each step of which triples the digits."""
    y = _double(x)
    logarithm = op.log1p(-y * y)
    middle, spread = logarithm / 2 + 2 / (math.pi * 0.147), logarithm / -0.147
    root = op.sign(y) * op.sqrt(spread / (op.sqrt(middle * middle + spread) + middle))
    for _ in range(2 + (x.dtype == "float64")):
        newton = (op.erf(root) - y) * op.exp(root * root) * (math.sqrt(math.pi) / 2)
        root -= newton / (root * newton + 1)
    return op.where(op.equal(abs(y), 1), y * math.inf, root).astype(x.dtype)


@erfinv.gradient
def _(g: Tensor, out: Tensor) -> list[Tensor]:
    return [g * op.exp(out * out) * (math.sqrt(math.pi) / 2)]


def _bessel(x: Tensor, order: int, is_scaled: bool) -> Tensor:
    """The modified Bessel function of the first kind, of order 0 or 1; if scaled, times exp(-|x|)."""
    given, terms = _double(x), 34 if x.dtype == "float64" else 24
    size = abs(given)
    near = _polynomial(
        size * size / 4, [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(terms)]
    )
    near = near * size / 2 if order else near
    weights = [
        math.prod(((2 * j - 1) ** 2 - 4 * order) / (8 * j) for j in range(1, k + 1))
        for k in range(terms - 16)
    ]
    far = _polynomial(1 / size, weights) / op.sqrt(size * (2 * math.pi))
    near, far = (near * op.exp(-size), far) if is_scaled else (near, far * op.exp(size))
    value = op.where(size < _BESSEL_SPLIT, near, far)
    return (value * op.sign(given) if order else value).astype(x.dtype)


def _i1_slope(x: Tensor, of_order_0: Tensor, of_order_1: Tensor) -> Tensor:
    return op.where(op.equal(x, 0), 0.5, of_order_0 - of_order_1 / x)


@composite()
def i0(x: Tensor) -> Tensor:
    return _bessel(x, 0, False)


@i0.gradient
def _(g: Tensor, x: Tensor) -> list[Tensor]:
    return [g * op.i1(x)]


@composite()
def i0e(x: Tensor) -> Tensor:
    return _bessel(x, 0, True)


@i0e.gradient
def _(g: Tensor, x: Tensor, out: Tensor) -> list[Tensor]:
    return [g * (op.i1e(x) - op.sign(x) * out)]


@composite()
def i1(x: Tensor) -> Tensor:
    return _bessel(x, 1, False)


@i1.gradient
def _(g: Tensor, x: Tensor, out: Tensor) -> list[Tensor]:
    return [g * _i1_slope(x, op.i0(x), out)]


@composite()
def i1e(x: Tensor) -> Tensor:
    return _bessel(x, 1, True)


@i1e.gradient
def _(g: Tensor, x: Tensor, out: Tensor) -> list[Tensor]:
    return [g * (_i1_slope(x, op.i0e(x), out) - op.sign(x) * out)]
