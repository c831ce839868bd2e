"""The ONNX forms of functions that ONNX Runtime has only in float32. Formulas give float64 its precision."""

import math
from collections.abc import Callable
from typing import Any

from xpir.ops.context import op
from xpir.ops.graph import Graph
from xpir.ops.kernels.special import NODES_PER_UNIT, SATURATION, taylor_table
from xpir.ops.rules import constant
from xpir.ops.tensor import Tensor

_LARGE = 1e9  # past this, 1 is lost beside a square


def _form(op_type: str, formula: Callable[[Tensor], Tensor]) -> Callable[[Graph, Tensor], Any]:
    return lambda g, x: formula(x) if x.dtype == "float64" else g.node(op_type, x)


def _atan(x: Tensor) -> Tensor:
    """float32's answer, plus the tangent of its error."""
    x = op.clip(x, -1e300, 1e300)
    rough = op.atan(x.astype("float32")).astype("float64")
    sine, cosine = op.sin(rough), op.cos(rough)
    return rough + (x * cosine - sine) / (cosine + x * sine)


def _asinh(x: Tensor) -> Tensor:
    small = op.log1p(abs(x) + x * x / (op.sqrt(x * x + 1) + 1))
    return op.sign(x) * op.where(abs(x) > _LARGE, op.log(abs(x)) + math.log(2), small)


def _acosh(x: Tensor) -> Tensor:
    return op.where(x > _LARGE, op.log(x) + math.log(2), op.log1p(x - 1 + op.sqrt(x - 1) * op.sqrt(x + 1)))


def _erf(x: Tensor) -> Tensor:
    """The Taylor series about the nearest node of the kernel's table."""
    size = op.minimum(abs(x), SATURATION)
    node = op.round(op.where(size >= 0, size, 0) * NODES_PER_UNIT)
    step, index = size - node / NODES_PER_UNIT, node.astype("int64").flatten()
    total, *rest = [op.index_select(constant(row), index, 0).reshape(x.shape) for row in taylor_table()[::-1]]
    for coefficients in rest:
        total = total * step + coefficients
    return op.sign(x) * total


TAN = _form("Tan", lambda x: op.sin(x) / op.cos(x))
ASIN = _form("Asin", lambda x: op.atan(x / op.sqrt((1 - x) * (1 + x))))
ACOS = _form("Acos", lambda x: op.atan(op.sqrt((1 - x) / (1 + x))) * 2)
ATAN = _form("Atan", _atan)
SINH = _form("Sinh", lambda x: (op.expm1(x) - op.expm1(-x)) / 2)
COSH = _form("Cosh", lambda x: (op.exp(x) + op.exp(-x)) / 2)
ASINH = _form("Asinh", _asinh)
ACOSH = _form("Acosh", _acosh)
ATANH = _form("Atanh", lambda x: (op.log1p(x) - op.log1p(-x)) / 2)
ERF = _form("Erf", _erf)
