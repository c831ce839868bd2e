"""Special functions that NumPy lacks."""

import math
from functools import cache

import numpy as np

from xpir.ops.kernels.blocks import CACHE_BYTES, cut

# The minimax polynomial p, highest power first, for erf(x) = tanh(x * p(x²)). It keeps growing past the
# fitted range, |x| <= 4, so large arguments need no clamp.
_TANH_FIT = (
    1.4185223176626344e-07,
    -5.668475869060843e-06,
    8.763732971706855e-05,
    -0.0006197846673256042,
    -0.00019183078995547184,
    0.10276905578602985,
    1.1283792743070549,
)
NODES_PER_UNIT = 256
SATURATION = 6  # erf(6) rounds to 1 in float64
_TAYLOR_DEGREE = 5


def erf(x: np.ndarray) -> np.ndarray:
    """The error function, to a relative error of 4e-7 in float32 and 1e-15 in float64."""
    dtype, compute = (np.float64, _erf64) if x.dtype == np.float64 else (np.float32, _erf32)
    flat = np.ravel(x).astype(dtype, copy=False)
    out = np.empty_like(flat)
    with np.errstate(over="ignore", under="ignore"):
        for block in cut(flat.size, CACHE_BYTES // (3 * flat.itemsize)):
            compute(flat[block], out[block])
    return out.reshape(x.shape).astype(x.dtype, copy=False)


def _erf32(x: np.ndarray, out: np.ndarray) -> None:
    square = x * x
    np.multiply(square, _TANH_FIT[0], out=out)
    for coefficient in _TANH_FIT[1:-1]:
        out += coefficient
        out *= square
    out += _TANH_FIT[-1]
    out *= x
    np.tanh(out, out=out)


def _erf64(x: np.ndarray, out: np.ndarray) -> None:
    size = np.minimum(np.abs(x), SATURATION)
    node = np.rint(np.fmin(size, SATURATION) * NODES_PER_UNIT)
    step, index = size - node / NODES_PER_UNIT, node.astype(np.intp)
    highest, *rest = reversed(taylor_table())
    total = highest.take(index)
    for coefficients in rest:
        total *= step
        total += coefficients.take(index)
    np.copysign(total, x, out=out)


@cache
def taylor_table() -> list[np.ndarray]:
    """The Taylor coefficients of erf at each node. Its derivatives follow Hermite's recurrence."""
    nodes = np.arange(SATURATION * NODES_PER_UNIT + 1) / NODES_PER_UNIT
    terms = [np.array([math.erf(node) for node in nodes]), 2 / math.sqrt(math.pi) * np.exp(-(nodes**2))]
    for n in range(2, _TAYLOR_DEGREE + 1):
        terms.append(-2 * (nodes * terms[-1] + (n - 2) / (n - 1) * terms[-2]) / n)
    return terms
