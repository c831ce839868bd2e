"""Elementwise primitives of one operand: kernel, linalg, ONNX, gradient."""

import math
from typing import Any

import numpy as np

from xpir.ops import Graph, Loops, Tensor, doubles, op
from xpir.ops.dtypes import is_inexact, wide
from xpir.ops.kernels.special import erf
from xpir.ops.primitives.elementwise import Elementwise, elementwise
from xpir.symbolic import maximum


def smooth(name: str, kernel: Any, onnx: Any, gradient: Any, linalg: Any = None) -> None:
    elementwise(name, kernel, linalg or name, onnx, gradient, takes="float")


def _sigmoid(x: np.ndarray) -> np.ndarray:
    if x.itemsize < 4:  # the exponential would overflow while the answer still fits
        return _sigmoid(x.astype(np.float32))
    result = np.exp(np.negative(x), out=np.empty_like(x))
    result += 1
    return np.reciprocal(result, out=result)


def _log1p(_: Graph, x: Tensor) -> Tensor:
    """Kahan's correction for the rounding of 1 + x."""
    u = x + 1
    return op.where(op.equal(u, 1) | op.equal(u, math.inf), x, op.log(u) * (x / (u - 1)))


def _expm1(_: Graph, x: Tensor) -> Tensor:
    return op.where(abs(x) < 1, op.tanh(x * 0.5) * (op.exp(x) + 1), op.exp(x) - 1)


smooth("exp", np.exp, "Exp", lambda g, x, out: g * out)
smooth("expm1", np.expm1, _expm1, lambda g, x, out: g * (out + 1))
smooth("log", np.log, "Log", lambda g, x, out: g / x)
smooth("log1p", np.log1p, _log1p, lambda g, x, out: g / (x + 1))
smooth("sqrt", np.sqrt, "Sqrt", lambda g, x, out: g * 0.5 / out)
smooth("sin", np.sin, "Sin", lambda g, x, out: g * op.cos(x))
smooth("cos", np.cos, "Cos", lambda g, x, out: -g * op.sin(x))
smooth("tan", np.tan, doubles.TAN, lambda g, x, out: g * (out * out + 1))
smooth("asin", np.arcsin, doubles.ASIN, lambda g, x, out: g / op.sqrt(1 - x * x))
smooth("acos", np.arccos, doubles.ACOS, lambda g, x, out: -g / op.sqrt(1 - x * x))
smooth("atan", np.arctan, doubles.ATAN, lambda g, x, out: g / (x * x + 1))
smooth("sinh", np.sinh, doubles.SINH, lambda g, x, out: g * op.cosh(x))
smooth("cosh", np.cosh, doubles.COSH, lambda g, x, out: g * op.sinh(x))
smooth("tanh", np.tanh, "Tanh", lambda g, x, out: g * (1 - out * out))
smooth("asinh", np.arcsinh, doubles.ASINH, lambda g, x, out: g / op.sqrt(x * x + 1))
smooth("acosh", np.arccosh, doubles.ACOSH, lambda g, x, out: g / op.sqrt(x * x - 1))
smooth("atanh", np.arctanh, doubles.ATANH, lambda g, x, out: g / (1 - x * x))
smooth("erf", erf, doubles.ERF, lambda g, x, out: g * op.exp(-x * x) * (2 / math.sqrt(math.pi)))
smooth(
    "sigmoid",
    _sigmoid,
    "Sigmoid",
    lambda g, x, out: g * out * (1 - out),
    lambda b, x: 1 / (b.math("exp", -b.cast(x, wide(x.dtype))) + 1),
)


class Round(Elementwise):
    decimals: int

    def decompose(self) -> Tensor | None:
        x, unit = self.x, 10.0 ** abs(self.decimals)
        if self.decimals == 0 or not is_inexact(x.dtype):
            return None
        exact = x.astype(wide(x.dtype))
        if self.decimals < 0:
            return (op.round(exact / unit) * unit).astype(x.dtype)
        return op.where(op.isinf(exact * unit), exact, op.round(exact * unit) / unit).astype(x.dtype)


def rounding(name: str, kernel: Any, onnx: str, linalg: str, **options: Any) -> None:
    """Integers pass through."""
    elementwise(
        name,
        lambda x: x if x.dtype.kind in "iub" else kernel(x),
        lambda b, x: b.math(linalg, x) if is_inexact(x.dtype) else x,
        lambda g, x: g.node(onnx, x) if is_inexact(x.dtype) else x,
        symbolic=lambda x: x,
        **options,
    )


rounding("floor", np.floor, "Floor", "floor", takes="real")
rounding("ceil", np.ceil, "Ceil", "ceil", takes="real")
rounding("round", np.rint, "Round", "roundeven", base=Round)


def _sign(b: Loops, x: Any) -> Any:
    return b.select(x > 0, b.scalar(1, x.dtype), b.select(x < 0, b.scalar(0, x.dtype) - 1, x))


def _not(g: Graph, x: Tensor) -> Any:
    return g.node("Not", x) if x.dtype == "bool" else (255 if x.dtype == "uint8" else -1) - x


elementwise(
    "assign", np.copy, lambda b, x: x, "Identity", lambda g, x, out: g, symbolic=lambda x: x, linear=[(0,)]
)
elementwise(
    "abs",
    np.abs,
    lambda b, x: abs(x),
    "Abs",
    lambda g, x, out: g * op.sign(x),
    gives="real",
    symbolic=lambda x: maximum(x, -x),
)
elementwise("sign", np.sign, _sign, "Sign")
elementwise("logical_not", np.logical_not, lambda b, x: ~x, "Not", takes="bool")
elementwise("bitwise_not", np.invert, lambda b, x: ~x, _not, takes="bits")
