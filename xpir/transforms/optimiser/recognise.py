"""Activations, layer norm and attention that a program spells out."""

from math import pi, sqrt
from typing import Any

import numpy as np

from xpir.ops import Tensor, known_same, op
from xpir.transforms.optimiser.affine import FLOATS, STEPS, Affine, affine_after, affine_before, affine_step
from xpir.transforms.optimiser.rules import (
    Call,
    Optimisation,
    Replacement,
    array,
    editor,
    is_private,
    private_producer,
    producer,
    rule,
    weight,
)
from xpir.transforms.optimiser.simplify import order_of

_DEPTH = 5
_TANH_GELU = [0, sqrt(2 / pi), 0, 0.044715 * sqrt(2 / pi)]


def _is_close(found: Any, wanted: Any) -> bool:
    """Equal, but for the rounding of a constant to float32."""
    return np.shape(found) == np.shape(wanted) and np.allclose(found, wanted, rtol=1e-6, atol=0)


def _polynomial(y: Tensor, x: Tensor, depth: int = _DEPTH) -> np.ndarray | None:
    """The coefficients, lowest first, that give `y` from `x`."""
    if y is x:
        return np.array([0.0, 1.0])
    call = producer(y, *STEPS, "square", "pow", "elementwise_pow") if depth else None
    if call is None or not known_same(y.shape, x.shape) or y.dtype != x.dtype:
        return None
    if (step := affine_step(call)) and step.is_along(None):
        inner = _polynomial(step.x, x, depth - 1)
        return None if inner is None else _sum(inner * step.gain.item(), step.shift.reshape(1))
    if (left := _polynomial(call.x, x, depth - 1)) is None:
        return None
    if call.name in ("add", "multiply"):
        right = _polynomial(call.y, x, depth - 1)
        return None if right is None else (_sum if call.name == "add" else np.convolve)(left, right)
    power = 2 if call.name == "square" else call.y if call.name == "pow" else None
    if call.name == "elementwise_pow" and (values := array(call.y)) is not None and values.size == 1:
        power = values.item()
    if power not in (2, 3):
        return None
    return np.convolve(np.convolve(left, left), left if power == 3 else [1])


def _sum(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    size = max(len(a), len(b))
    return np.pad(a, (0, size - len(a))) + np.pad(b, (0, size - len(b)))


def _gated(x: Tensor, gate: Affine) -> tuple[str, dict[str, Any], float] | None:
    """The activation that `x * gate.out` is a multiple of: its name, its arguments and that multiple."""
    call = producer(gate.x, "sigmoid", "erf", "tanh", "hardsigmoid", "relu6", "clip")
    if call is None or (inner := _polynomial(call.x, x)) is None:
        return None
    gain, shift = gate.gain.item(), gate.shift.item()
    if call.name in ("erf", "tanh"):
        wanted = [0, sqrt(0.5)] if call.name == "erf" else _TANH_GELU
        is_gelu = _is_close(inner, wanted) and _is_close(gain, shift)
        return ("gelu", {"approximate": call.name == "tanh"}, 2 * gain) if is_gelu else None
    if shift:
        return None
    if call.name == "sigmoid":
        return ("swish", {}, gain) if _is_close(inner, [0, 1]) else None
    top = 1 if call.name == "hardsigmoid" else 6 if call.name == "relu6" else call.min == 0 and call.max
    if call.name == "hardsigmoid":
        inner = _sum(inner * call.slope, np.array([call.offset]))
    is_hardswish = isinstance(top, int | float) and top > 0 and _is_close(inner / top, [1 / 2, 1 / 6])
    return ("hardswish", {}, gain * top) if is_hardswish else None


def _trailing_mean(mean: Tensor) -> tuple[Tensor, int] | None:
    """The tensor over whose last axes this is the mean, and the first of those axes."""
    call = producer(mean, "mean")
    if call is None or not call.keepdim or call.x.ndim < 2:
        return None
    axes = sorted(int(axis) % call.x.ndim for axis in call.axis)
    return (call.x, axes[0]) if axes and axes[0] and axes == list(range(axes[0], call.x.ndim)) else None


def _root_under(call: Call) -> tuple[Tensor, Tensor] | None:
    """The `a` and `b` of `a / sqrt(b)`."""
    if call.name == "divide":
        root = producer(call.y, "sqrt")
        return root and (call.x, root.x)
    for a, other in ((call.x, call.y), (call.y, call.x)):
        if root := producer(other, "rsqrt"):
            return a, root.x
    return None


class RecogniseOps(Optimisation):
    """Finds GELU, swish, hardswish and layer norm however they are spelled, and tidies attention."""

    name = "recognise-ops"

    @rule("multiply")
    def activation(self, call: Call) -> Replacement:
        if call.out.dtype not in FLOATS or not known_same(call.x.shape, call.y.shape):
            return None
        for factor, other in ((call.x, call.y), (call.y, call.x)):
            gate = affine_before(other, None)
            for source in (Affine(factor, factor), affine_before(factor, None)):
                if not source.shifts and (found := _gated(source.x, gate)):
                    name, arguments, multiple = found
                    after = affine_after(call.out, None)
                    gain, shift = multiple * source.gain.item() * after.gain.item(), after.shift.item()
                    out = getattr(op, name)(source.x, **arguments)
                    out = out if _is_close(gain, 1) else out * gain
                    return {after.out: out + shift if shift else out}
        return None

    @rule("divide", "multiply")
    def layer_norm(self, call: Call) -> Replacement:
        if call.out.dtype not in FLOATS or (quotient := _root_under(call)) is None:
            return None
        centred, variance = quotient[0], affine_before(quotient[1], None)
        difference, squares = producer(centred, "subtract"), _trailing_mean(variance.x)
        if difference is None or squares is None or variance.scales or not 0 <= variance.shift.item() <= 1e-3:
            return None
        x, start = difference.x, squares[1]
        if _trailing_mean(difference.y) != (x, start) or not _is_close(
            _polynomial(squares[0], centred), [0, 0, 1]
        ):
            return None
        if self.target == "paddle" and start < x.ndim - 1:  # oneDNN takes only the last axis
            return None
        after, scale, bias = Affine(call.out, call.out), None, None
        if start == x.ndim - 1 and isinstance(x.shape[-1], int):
            after = affine_after(call.out, -1)
            scale, bias = (weight(vector, x) for vector in after.vectors(x.shape[-1]))
        return {after.out: op.layer_norm(x, scale, bias, variance.shift.item(), start)[0]}

    @rule("softmax")
    def attention(self, call: Call) -> Replacement:
        """The queries take the scale, as they are fewer than the scores, and the product turns the keys."""
        masked = private_producer(call.x, "add")
        for scores in (masked.x, masked.y) if masked else (call.x,):
            scaled = affine_before(scores, None)
            product = private_producer(scaled.x, "matmul") if is_private(scores) else None
            if product is None or scaled.shifts or scores.dtype not in FLOATS or product.y.ndim < 3:
                continue
            keys, turn = product.y, private_producer(product.y, "transpose")
            order = order_of(turn) if turn and not product.transpose_y else []
            turns = order[-2:-1] == [keys.ndim - 1]
            if scaled.steps or turns:
                with editor().before(product.operation):
                    keys = turn.x.transpose([*order[:-2], order[-1], order[-2]]) if turn and turns else keys
                    queries = op.scale(product.x, scaled.gain.item()) if scaled.scales else product.x
                    return {
                        scores: op.matmul(queries, keys, product.transpose_x, turns or product.transpose_y)
                    }
        return None
