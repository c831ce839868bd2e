"""Powers, logarithms, rounding and other elementwise functions that a short formula gives."""

import math
from typing import Any

import numpy as np

from xpir.ops import Graph, Loops, Scalar, Tensor, composite, filled, op, require, scalar, sum_to
from xpir.ops.dtypes import array_of, is_complex, is_inexact, is_integer, promote
from xpir.symbolic import minimum


def floating(x: Tensor, dtype: str = "float32") -> Tensor:
    return x if is_inexact(x.dtype) else x.astype(dtype)


def promoted(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    dtype = promote(x.dtype, y.dtype)
    return x.astype(dtype), y.astype(dtype)


@composite("pow", widen=True)
def power(x: Tensor, y: Scalar) -> Tensor:
    """A product or a root is several times faster than the general power."""
    if y in (1, 2, 3):
        return math.prod([x] * (int(y) - 1), start=x)
    if y == 0.5 and is_inexact(x.dtype):
        return op.sqrt(x)
    return x ** scalar(y, x.dtype)


@power.gradient
def _(g: Tensor, x: Tensor, y: Scalar) -> Any:
    if is_complex(x.dtype):
        return NotImplemented
    return [g * y * op.pow(x, y - 1) if y != 0 else None]


@composite()
def square(x: Tensor) -> Tensor:
    return x * x


@composite()
def reciprocal(x: Tensor) -> Tensor:
    return 1 / floating(x)


@composite(widen=True)
def rsqrt(x: Tensor) -> Tensor:
    return 1 / op.sqrt(x)


def _logarithm(x: Tensor, base: int) -> Tensor:
    """In double precision, so that a power of the base gives a whole number."""
    exact = x.astype("complex128" if is_complex(x.dtype) else "float64")
    return (op.log(exact) / math.log(base)).astype(x.dtype if is_inexact(x.dtype) else "float32")


@composite()
def log2(x: Tensor) -> Tensor:
    return _logarithm(x, 2)


@log2.kernel
def _(x: np.ndarray) -> Any:
    return np.log2(x) if x.dtype.kind == "f" else NotImplemented


@composite()
def log10(x: Tensor) -> Tensor:
    return _logarithm(x, 10)


@log10.kernel
def _(x: np.ndarray) -> Any:
    return np.log10(x) if x.dtype.kind == "f" else NotImplemented


@composite(widen=True)
def logit(x: Tensor, eps: float) -> Tensor:
    p = op.clip(x, eps, 1 - eps) if eps else x
    return op.log(p / (1 - p))


@composite(widen=True)
def soft_relu(x: Tensor, threshold: float) -> Tensor:
    return op.log1p(op.exp(op.clip(x, -threshold, threshold)))


@composite(widen=True)
def lerp(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """From the nearer end, so that both ends are exact."""
    return op.where(abs(weight) < 0.5, x + weight * (y - x), y - (y - x) * (1 - weight))


@composite()
def rint(x: Tensor) -> Tensor:
    return op.round(x)


@composite()
def trunc(input: Tensor) -> Tensor:
    return (
        op.floor(abs(input)) * op.where(input < 0, -1, scalar(1, input.dtype))
        if is_inexact(input.dtype)
        else input
    )


@composite(widen=True)
def trunc_divide(x: Tensor, y: Tensor) -> Tensor:
    return op.trunc(x / y)


@composite()
def isnan(x: Tensor) -> Tensor:
    return op.not_equal(x, x)


@isnan.onnx
def _(g: Graph, x: Tensor) -> Any:
    return g.node("IsNaN", x) if is_inexact(x.dtype) else NotImplemented


@composite()
def isinf(x: Tensor) -> Tensor:
    if is_complex(x.dtype):
        return op.isinf(op.real(x)) | op.isinf(op.imag(x))
    return op.equal(abs(x), math.inf) if is_inexact(x.dtype) else filled(x.shape, False, "bool")


@composite()
def isfinite(x: Tensor) -> Tensor:
    if is_complex(x.dtype):
        return op.isfinite(op.real(x)) & op.isfinite(op.imag(x))
    return abs(x) < math.inf if is_inexact(x.dtype) else filled(x.shape, True, "bool")


@composite()
def isclose(x: Tensor, y: Tensor, rtol: Scalar, atol: Scalar, equal_nan: bool) -> Tensor:
    x, y = (each.astype("complex128" if is_complex(each.dtype) else "float64") for each in promoted(x, y))
    distance = abs(x - y)
    is_near = distance <= abs(y) * scalar(rtol, "float64") + scalar(atol, "float64")
    is_close = op.equal(x, y) | (is_near & op.isfinite(distance))
    return is_close | (op.isnan(x) & op.isnan(y)) if equal_nan else is_close


@composite()
def allclose(x: Tensor, y: Tensor, rtol: Scalar, atol: Scalar, equal_nan: bool) -> Tensor:
    return op.all(op.isclose(x, y, rtol, atol, equal_nan))


@composite()
def equal_all(x: Tensor, y: Tensor) -> Tensor:
    """Shapes that differ give false, so the elements are compared on the part that both have."""
    if x.ndim != y.ndim:
        return scalar(False, "bool")
    common = tuple(slice(minimum(a, b)) for a, b in zip(x.shape, y.shape, strict=True))
    is_equal = op.all(op.equal(x[common], y[common]))
    for a, b in zip(x.shape, y.shape, strict=True):
        if a != b:
            is_equal &= op.equal(scalar(a, "int64"), b)
    return is_equal


@composite()
def fmax(x: Tensor, y: Tensor) -> Tensor:
    return op.where((x >= y) | op.isnan(y), x, y)


@composite()
def fmin(x: Tensor, y: Tensor) -> Tensor:
    return op.where((x <= y) | op.isnan(y), x, y)


@composite()
def heaviside(x: Tensor, y: Tensor) -> Tensor:
    return op.where(op.equal(x, 0), y, (x > 0).astype(x.dtype))


def has_sign_bit(x: Tensor) -> Tensor:
    return (x < 0) | (1 / x < 0) if is_inexact(x.dtype) else x < 0


@composite(widen=True)
def copysign(x: Tensor, y: Tensor) -> Tensor:
    x, y = promoted(x, y)
    return (
        x | filled(y.shape, False, "bool")
        if x.dtype == "bool"
        else abs(x) * (1 - has_sign_bit(y).astype(x.dtype) * 2)
    )


@copysign.kernel
def _(x: np.ndarray, y: np.ndarray) -> Any:
    return np.copysign(x, y) if x.dtype == y.dtype and x.dtype.kind == "f" else NotImplemented


@composite(widen=True)
def atan2(x: Tensor, y: Tensor) -> Tensor:
    """The angle of the point that is `y` along and `x` up."""
    x, y = (floating(each, "float64") for each in promoted(x, y))
    slope = op.where(op.equal(x, 0) & op.equal(y, 0), 0, op.where(op.equal(abs(x), abs(y)), 1, abs(x / y)))
    angle = op.atan(slope)
    return op.copysign(op.where(has_sign_bit(y), math.pi - angle, angle), x)


@atan2.kernel
def _(x: np.ndarray, y: np.ndarray) -> Any:
    return np.arctan2(x, y) if x.dtype == y.dtype and x.dtype.kind == "f" else NotImplemented


@atan2.linalg
def _(b: Loops, x: Tensor, y: Tensor, out: Tensor) -> Tensor:
    def element(*i: Any) -> Any:
        return b.math("atan2", *[b.cast(b.read_broadcast(each, out.shape, i), out.dtype) for each in (x, y)])

    return b.compute(out.shape, out.dtype, element)


@atan2.gradient
def _(g: Tensor, x: Tensor, y: Tensor) -> list[Tensor]:
    g = g / (x * x + y * y)
    return [sum_to(g * y, x.shape).astype(x.dtype), sum_to(-g * x, y.shape).astype(y.dtype)]


@composite()
def nextafter(x: Tensor, y: Tensor) -> Tensor:
    """Adding a little over half a unit in the last place rounds to the neighbour (Rump and others, 2009)."""
    x, y = promoted(x, y)
    require(x.dtype in ("float32", "float64"), f"it takes float32 or float64, not {x.dtype}")
    info = np.finfo(x.dtype)
    eps, normal = float(info.eps), float(info.smallest_normal)
    direction = op.where(y > x, 1, scalar(-1, x.dtype))
    lift = op.where(
        abs(x) < normal / eps * 2, 2 / eps, scalar(1, x.dtype)
    )  # keeps the step from underflowing
    usual = (x * lift + direction * abs(x * lift) * (eps / 2 * (1 + eps))) / lift
    moved = op.where(abs(x) < 2 * normal, x + direction * (normal * eps), usual)
    moved = op.where(op.isinf(x), op.sign(x) * float(info.max), moved)
    return op.where(op.equal(x, y) | op.isnan(y), y, moved)


@nextafter.kernel
def _(x: np.ndarray, y: np.ndarray) -> Any:
    return np.nextafter(x, y) if x.dtype == y.dtype and x.dtype.kind == "f" else NotImplemented


@nextafter.gradient
def _(g: Tensor, x: Tensor) -> list[Tensor | None]:
    return [sum_to(g, x.shape).astype(x.dtype), None]


def _shift_factors(count: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Two factors of 2**count that each fit the dtype, and where the count is within its width."""
    require(is_integer(count.dtype), f"it takes integers, not {count.dtype}")
    bits = array_of(0, count.dtype).itemsize * 8
    count = count.astype("int64")
    is_within = (count >= 0) & (count < bits)
    count = op.where(is_within, count, bits - 1)
    first, second = (2**part for part in (count // 2, count - count // 2))
    return first, second, is_within


@composite(ignores=["is_arithmetic"])
def bitwise_left_shift(x: Tensor, y: Tensor) -> Tensor:
    first, second, is_within = _shift_factors(y)
    return (x.astype("int64") * first * second * is_within.astype("int64")).astype(promote(x.dtype, y.dtype))


@composite()
def bitwise_right_shift(x: Tensor, y: Tensor, is_arithmetic: bool) -> Tensor:
    first, second, is_within = _shift_factors(y)
    dtype, x = promote(x.dtype, y.dtype), x.astype("int64")
    shifted = x // first // second
    if is_arithmetic and dtype != "uint8":
        return shifted.astype(dtype)
    bits = array_of(0, dtype).itemsize * 8
    sign_copies = op.bitwise_left_shift((x < 0).astype("int64"), bits - y.astype("int64"))
    return op.where(is_within, shifted + sign_copies, 0).astype(dtype)
