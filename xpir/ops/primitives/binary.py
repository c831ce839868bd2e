"""Elementwise primitives of two operands: kernel, linalg, ONNX, gradient."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from xpir.ops import Graph, Loops, Tensor, known, op
from xpir.ops.dtypes import is_inexact
from xpir.ops.primitives.elementwise import elementwise
from xpir.symbolic import equal, maximum, minimum


def _plain(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda b, x, y: function(x, y)


def arithmetic(
    name: str, kernel: Any, function: Any, onnx: Any, gradient: Any = None, **options: Any
) -> None:
    """`function` is the Python operator, which serves for scalars and for Dims."""
    elementwise(name, kernel, _plain(function), onnx, gradient, symbolic=function, **options)


def _divide(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Integers divide as in C."""
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else x / y


def _divide_scalars(b: Loops, x: Any, y: Any) -> Any:
    return x / y if is_inexact(x.dtype) else b.select((x < 0) ^ (y < 0), -(-x // y), x // y)


def _truncated_remainder(g: Graph, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """C's fmod, and where its sign is not the divisor's."""
    rest = Tensor(op.add(x, y).shape, x.dtype, g.node("Mod", x, y, fmod=1))
    return rest, op.not_equal(rest, 0) & ((rest < 0) ^ (y < 0))


def _remainder(g: Graph, x: Tensor, y: Tensor) -> Any:
    if not is_inexact(x.dtype):
        return g.node("Mod", x, y)
    rest, is_across = _truncated_remainder(g, x, y)
    return op.where(is_across, rest + y, rest)


def _floor_divide(g: Graph, x: Tensor, y: Tensor) -> Tensor:
    are_sizes = not is_inexact(x.dtype) and x.data is not None and y.data is not None
    if are_sizes and all(known(n >= 0) for each in (x, y) for n in each.data.ravel().tolist()):
        return x / y
    if not is_inexact(x.dtype):
        return (x - x % y) / y
    rest, is_across = _truncated_remainder(g, x, y)
    return op.where(op.equal(y, 0), x / y, op.round((x - rest) / y) - is_across.astype(x.dtype))


def _power(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if x.dtype.kind != "i":
        return np.power(x, y)
    natural = np.where(y < 0, y % 2, y)  # NumPy refuses negative powers, where only the parity can matter
    return np.where((y < 0) & (abs(x) != 1), 0, np.power(x, natural))


def _power_gradient(g: Tensor, x: Tensor, y: Tensor, out: Tensor) -> tuple[Tensor, Tensor]:
    by_base = op.where(op.equal(y, 0), 0, g * y * x ** (y - 1))
    return by_base, g * out * op.log(op.where(op.equal(x, 0) & (y >= 0), 1, x))


def _shared(g: Tensor, wins: Tensor, ties: Tensor) -> tuple[Tensor, Tensor]:
    """The winner takes the gradient; a tie splits it."""
    first = op.where(ties, g * 0.5, op.where(wins, g, 0))
    return first, g - first


arithmetic("add", np.add, operator.add, "Add", lambda g, x, y, out: (g, g), linear=[(0, 1)])
arithmetic("subtract", np.subtract, operator.sub, "Sub", lambda g, x, y, out: (g, -g), linear=[(0, 1)])
arithmetic(
    "multiply", np.multiply, operator.mul, "Mul", lambda g, x, y, out: (g * y, g * x), linear=[(0,), (1,)]
)
arithmetic("floor_divide", np.floor_divide, operator.floordiv, _floor_divide)
arithmetic("remainder", np.remainder, operator.mod, _remainder, lambda g, x, y, out: (g, -g * (x // y)))
elementwise(
    "divide",
    _divide,
    _divide_scalars,
    "Div",
    lambda g, x, y, out: (g / y, -g * (out / y)),
    symbolic=lambda x, y: -(-x // y) if bool(x < 0) != bool(y < 0) else x // y,
    linear=[(0,)],
)
elementwise("elementwise_pow", _power, _plain(operator.pow), "Pow", _power_gradient)
elementwise(
    "maximum",
    np.maximum,
    lambda b, x, y: b.maximum(x, y),
    "Max",
    lambda g, x, y, out: _shared(g, x > y, op.equal(x, y)),
    symbolic=maximum,
)
elementwise(
    "minimum",
    np.minimum,
    lambda b, x, y: b.minimum(x, y),
    "Min",
    lambda g, x, y, out: _shared(g, x < y, op.equal(x, y)),
    symbolic=minimum,
)


def comparison(name: str, function: Any, onnx: Any, on_dims: Any = None) -> None:
    """Between Dims, `bool` raises Undecided unless the answer is certain."""
    decide = on_dims or (lambda x, y: bool(function(x, y)))
    elementwise(name, function, _plain(function), onnx, gives="bool", symbolic=decide)


comparison("equal", operator.eq, "Equal", lambda x, y: bool(equal(x, y)))
comparison("not_equal", operator.ne, lambda g, x, y: ~op.equal(x, y), lambda x, y: not bool(equal(x, y)))
comparison("less_than", operator.lt, "Less")
comparison("less_equal", operator.le, "LessOrEqual")
comparison("greater_than", operator.gt, "Greater")
comparison("greater_equal", operator.ge, "GreaterOrEqual")


def logic(word: str, function: Any) -> None:
    def onnx(g: Graph, x: Tensor, y: Tensor) -> Any:
        if x.dtype == "bool":
            return g.node(word.title(), x, y)
        return g.node(f"Bitwise{word.title()}", x, y) if g.opset >= 18 else NotImplemented

    elementwise(f"logical_{word}", function, _plain(function), onnx, takes="bool")
    elementwise(f"bitwise_{word}", function, _plain(function), onnx, takes="bits")


logic("and", operator.and_)
logic("or", operator.or_)
logic("xor", operator.xor)
