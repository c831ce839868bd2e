"""Random draws, each made from uniform ones."""

import math

import numpy as np

from xpir.ops import (
    IntArray,
    Scalar,
    Tensor,
    axis_of,
    composite,
    filled,
    iota,
    op,
    put,
    require,
    scalar,
    while_loop,
)
from xpir.ops.dtypes import is_float, wide


def _unit(shape: IntArray, dtype: str = "float64", seed: int = 0) -> Tensor:
    """From 0 up to, but not including, 1."""
    return op.uniform(shape, wide(dtype), 0.0, 1.0, seed)


def _exponential(shape: IntArray, dtype: str = "float64") -> Tensor:
    return -op.log1p(-_unit(shape, dtype))


def _with_diagonal(x: Tensor, count: int, step: int, value: float) -> Tensor:
    if count <= 0:
        return x
    require(x.size > (count - 1) * (step + 1), "the diagonal runs past the last element")
    place = iota(x.size).reshape(x.shape)
    return op.where(op.equal(place % (step + 1), 0) & (place < count * (step + 1)), value, x)


@composite()
def uniform_inplace(
    x: Tensor, min: float, max: float, seed: int, diag_num: int, diag_step: int, diag_val: float
) -> Tensor:
    return _with_diagonal(op.uniform(x.shape, x.dtype, min, max, seed), diag_num, diag_step, diag_val)


@composite()
def uniform_random_batch_size_like(
    input: Tensor,
    shape: IntArray,
    input_dim_idx: int,
    output_dim_idx: int,
    min: float,
    max: float,
    seed: int,
    diag_num: int,
    diag_step: int,
    diag_val: float,
    dtype: str,
) -> Tensor:
    shape = put(shape, axis_of(output_dim_idx, len(shape)), input.shape[axis_of(input_dim_idx, input.ndim)])
    return _with_diagonal(op.uniform(shape, dtype, min, max, seed), diag_num, diag_step, diag_val)


@composite()
def gaussian(shape: IntArray, mean: float, std: float, seed: int, dtype: str) -> Tensor:
    """Box and Muller's transform."""
    require(is_float(dtype), f"it gives floats, not {dtype}")
    pair = _unit((2, *shape), dtype, seed)
    return (op.sqrt(op.log1p(-pair[0]) * -2) * op.cos(pair[1] * (2 * math.pi)) * std + mean).astype(dtype)


@composite()
def gaussian_inplace(x: Tensor, mean: float, std: float, seed: int) -> Tensor:
    return op.gaussian(x.shape, mean, std, seed, x.dtype)


@composite()
def truncated_gaussian_random(
    shape: IntArray, mean: float, std: float, seed: int, a: float, b: float, dtype: str
) -> Tensor:
    require(std > 0 and a < b, "std must be positive, and a below b")
    spread = std * math.sqrt(2)
    low, high = (math.erf((bound - mean) / spread) for bound in (a, b))
    return op.clip(
        op.erfinv(_unit(shape, "float64", seed) * (high - low) + low) * spread + mean, a, b
    ).astype(dtype)


@composite("exponential_")
def exponential(x: Tensor, lam: float) -> Tensor:
    return (_exponential(x.shape, x.dtype) / lam).astype(x.dtype)


@composite()
def randint(low: int, high: int, shape: IntArray, dtype: str) -> Tensor:
    require(low < high, f"low {low} is not below high {high}")
    steps = op.minimum((_unit(shape) * float(high - low)).astype("int64"), high - low - 1)
    return (steps + low).astype(dtype)


@composite()
def random(x: Tensor, from_: int, to: int) -> Tensor:
    return op.randint(from_, to, x.shape, "int64").astype(x.dtype)


@composite()
def randperm(n: int, dtype: str) -> Tensor:
    return op.argsort(_unit((n,)))[1].astype(dtype)


@composite()
def bernoulli(x: Tensor) -> Tensor:
    return (_unit(x.shape, x.dtype) < x).astype(x.dtype)


@composite()
def multinomial(x: Tensor, num_samples: Scalar, replacement: bool) -> Tensor:
    require(x.ndim in (1, 2), "the weights must have rank 1 or 2")
    weights = x.astype("float64")
    if not replacement:  # the first arrivals, when each class has its weight as its rate
        return op.topk(weights / _exponential(x.shape), num_samples, -1)[1]
    totals = op.cumsum(weights, -1)
    draws = _unit((*x.shape[:-1], num_samples)) * totals[..., -1:]
    return op.sum(draws[..., None] >= totals[..., None, :-1], [-1], "int64")


@composite(widen=True)
def gumbel_softmax(x: Tensor, temperature: float, hard: bool, axis: int) -> Tensor:
    require(temperature > 0, "the temperature must be positive")
    noise = -op.log(op.maximum(_exponential(x.shape, x.dtype), float(np.finfo(np.float32).tiny)))
    soft = op.softmax((x + noise) / temperature, axis)
    if not hard or x.ndim == 0:
        return soft
    axis = axis_of(axis, x.ndim)
    classes = iota(x.shape[axis]).on_axis(axis, x.ndim)
    held = op.floor(soft * 2.0**120) / 2.0**120  # the same values, with no gradient
    return op.equal(op.argmax(soft, axis, True), classes).astype(x.dtype) + (soft - held)


@composite()
def standard_gamma(x: Tensor) -> Tensor:
    """Marsaglia and Tsang's rejection method, on a shape raised by 1 where it is below 1."""
    alpha = x.astype("float64")
    d = op.where(alpha < 1, alpha + 1, alpha) - 1 / 3

    def attempt(value: Tensor, is_pending: Tensor) -> list[Tensor]:
        normal = op.gaussian(x.shape, 0.0, 1.0, 0, "float64")
        v = op.pow(normal / op.sqrt(d * 9) + 1, 3)
        is_accepted = (v > 0) & (op.log(_unit(x.shape)) < normal * normal / 2 + d - d * v + d * op.log(v))
        value, is_pending = op.where(is_pending, d * v, value), is_pending & ~is_accepted
        return [op.any(is_pending), value, is_pending]

    is_valid = (alpha > 0) & op.isfinite(alpha)
    value, _ = while_loop(scalar(True, "bool"), [op.where(alpha < 0, math.nan, alpha), is_valid], attempt)
    return op.where(alpha < 1, value * (1 - _unit(x.shape)) ** (1 / alpha), value).astype(x.dtype)


@composite()
def dirichlet(alpha: Tensor) -> Tensor:
    draws = op.standard_gamma(alpha.astype("float64"))
    return (draws / op.sum(draws, [-1], keepdim=True)).astype(alpha.dtype)


@composite()
def binomial(count: Tensor, prob: Tensor) -> Tensor:
    """The median of the trials' uniform draws has a beta distribution, and settles half of them."""

    def halve(hits: Tensor, n: Tensor, p: Tensor) -> list[Tensor]:
        below = op.floor(n / 2) + 1
        first, second = op.standard_gamma(op.stack([below, op.maximum(n + 1 - below, 1)], 0))
        median = first / (first + second)
        is_hit = (median < p) & (n > 0)
        hits, n = hits + op.where(is_hit, below, 0), op.where(is_hit, n - below, below - 1)
        return [op.any(n > 0), hits, n, op.where(is_hit, (p - median) / (1 - median), p / median)]

    n = op.floor(count.astype("float64"))
    start = [
        filled(n.shape, 0, "float64"),
        op.where(op.isfinite(n), n, 0),
        prob.astype("float64").expand(n.shape),
    ]
    return while_loop(scalar(True, "bool"), start, halve)[0].astype("int64")


@composite()
def poisson(x: Tensor) -> Tensor:
    """Arrivals are drawn many at a time. Those of the last batch are uniform up to its end, so binomial."""

    def advance(arrived: Tensor, left: Tensor) -> list[Tensor]:
        batch = op.maximum(op.floor(left * 0.875), 1)
        span = op.standard_gamma(batch)
        fits = span < left
        inside = op.binomial(op.where(fits, 0, batch - 1), left / span).astype("float64")
        left = op.where(fits, left - span, 0)
        return [op.any(left > 0), arrived + op.where(fits, batch, inside), left]

    rate = x.astype("float64")
    is_valid = (rate >= 0) & op.isfinite(rate)
    arrived, _ = while_loop(
        scalar(True, "bool"), [filled(x.shape, 0, "float64"), op.where(is_valid, rate, 0)], advance
    )
    return op.where(is_valid, arrived, math.nan).astype(x.dtype)
