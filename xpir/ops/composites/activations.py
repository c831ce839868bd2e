"""Activation functions."""

import math
from typing import Any

import numpy as np

from xpir.ops import Graph, Scalar, Tensor, axis_in, axis_of, composite, op, put, require, same, scalar


@composite()
def clip(x: Tensor, min: Scalar, max: Scalar) -> Tensor:
    low, high = (_bound(bound, x.dtype) for bound in (min, max))
    if isinstance(min, int | float) and isinstance(max, int | float):
        require(min <= max, f"min {min} is above max {max}")
    return op.minimum(op.maximum(x, low), high)


def _bound(bound: Scalar, dtype: str) -> Tensor:
    if dtype == "int32" and isinstance(bound, float):  # an open end is the largest float32
        bound = np.clip(bound, -(2**31), 2**31 - 1).item()
    return scalar(bound, dtype)


@clip.gradient
def _(g: Tensor, x: Tensor, min: Scalar, max: Scalar) -> list[Tensor]:
    return [op.where((x >= _bound(min, x.dtype)) & (x <= _bound(max, x.dtype)), g, 0)]


@clip.onnx
def _(g: Graph, x: Tensor, min: Scalar, max: Scalar) -> Any:
    return g.node("Clip", x, _bound(min, x.dtype), _bound(max, x.dtype))


@composite()
def relu(x: Tensor) -> Tensor:
    return op.maximum(x, 0)


@relu.gradient
def _(g: Tensor, out: Tensor) -> list[Tensor]:
    return [op.where(out > 0, g, 0)]


@relu.onnx
def _(g: Graph, x: Tensor) -> Any:
    # ONNX Runtime fuses Relu with a following Clip, and fails there on other dtypes.
    return g.node("Relu", x) if x.dtype in ("float32", "float16") else NotImplemented


@composite()
def hardtanh(x: Tensor, t_min: float, t_max: float) -> Tensor:
    return op.clip(x, t_min, t_max)


@hardtanh.gradient
def _(g: Tensor, x: Tensor, t_min: float, t_max: float) -> list[Tensor]:
    return [op.where((x > t_min) & (x < t_max), g, 0)]


@composite()
def relu6(x: Tensor) -> Tensor:
    return op.hardtanh(x, 0.0, 6.0)


@relu6.gradient
def _(g: Tensor, out: Tensor) -> list[Tensor]:
    return [op.where((out > 0) & (out < 6), g, 0)]


@composite(widen=True)
def hardsigmoid(x: Tensor, slope: float, offset: float) -> Tensor:
    return op.hardtanh(x * slope + offset, 0.0, 1.0)


@hardsigmoid.gradient
def _(g: Tensor, out: Tensor, slope: float) -> list[Tensor]:
    return [op.where((out > 0) & (out < 1), g * slope, 0)]


@hardsigmoid.onnx
def _(g: Graph, x: Tensor, slope: float, offset: float) -> Any:
    return g.node("HardSigmoid", x, alpha=slope, beta=offset) if x.dtype == "float32" else NotImplemented


@composite(widen=True)
def hardswish(x: Tensor) -> Tensor:
    return op.hardtanh(x * (1 / 6) + 0.5, 0.0, 1.0) * x


@hardswish.gradient
def _(g: Tensor, x: Tensor) -> list[Tensor]:
    slope = (x * (1 / 3) + 0.5) * (abs(x) < 3).astype(x.dtype) + (x >= 3).astype(x.dtype)
    return [slope * g]


@hardswish.onnx
def _(g: Graph, x: Tensor) -> Any:
    return g.node("HardSwish", x) if g.opset >= 14 and x.dtype == "float32" else NotImplemented


@composite("silu", "swish", widen=True)
def silu(x: Tensor) -> Tensor:
    return x * op.sigmoid(x)


@composite(widen=True)
def swiglu(x: Tensor, y: Tensor | None) -> Tensor:
    if y is None:
        x, y = op.split_with_num(x, 2, -1)
    return op.silu(x) * y


@composite(widen=True)
def gelu(x: Tensor, approximate: bool) -> Tensor:
    if approximate:
        return x * 0.5 * (op.tanh(x * (x * x * 0.044715 + 1) * math.sqrt(2 / math.pi)) + 1)
    return x * 0.5 * (op.erf(x * math.sqrt(0.5)) + 1)


@gelu.gradient
def _(g: Tensor, x: Tensor, approximate: bool) -> Any:
    if approximate or x.dtype not in ("float32", "float64"):
        return NotImplemented
    density = op.exp(x * x * -0.5) * (1 / math.sqrt(2 * math.pi))
    return [(x * density + op.erf(x * math.sqrt(0.5)) * 0.5 + 0.5) * g]


@gelu.onnx
def _(g: Graph, x: Tensor, approximate: bool) -> Any:
    if g.opset < 20 or x.dtype != "float32":
        return NotImplemented
    return g.node("Gelu", x, approximate="tanh" if approximate else "none")


@composite()
def leaky_relu(x: Tensor, negative_slope: float) -> Tensor:
    return op.where(x >= 0, x, x * negative_slope)


@leaky_relu.onnx
def _(g: Graph, x: Tensor, negative_slope: float) -> Any:
    return g.node("LeakyRelu", x, alpha=negative_slope) if x.dtype == "float32" else NotImplemented


def _slopes(x: Tensor, alpha: Tensor, data_format: str, mode: str) -> Tensor:
    """`alpha`, shaped to broadcast against `x`."""
    require(mode in ("all", "channel", "element"), f"there is no mode {mode!r}")
    if mode == "channel":
        axis = axis_in(x, -1 if data_format.endswith("C") and data_format != "NC" else 1)
        return alpha.reshape(
            put((1,) * x.ndim, axis, same(alpha.size, x.shape[axis], "channel counts"))[axis:]
        )
    return alpha.reshape(() if mode == "all" else x.shape[1:])


@composite()
def prelu(x: Tensor, alpha: Tensor, data_format: str, mode: str) -> Tensor:
    return op.where(x > 0, x, x * _slopes(x, alpha, data_format, mode))


@prelu.onnx
def _(g: Graph, x: Tensor, alpha: Tensor, data_format: str, mode: str) -> Any:
    return (
        g.node("PRelu", x, _slopes(x, alpha, data_format, mode)) if x.dtype == "float32" else NotImplemented
    )


@composite()
def rrelu(x: Tensor, lower: float, upper: float, is_test: bool) -> tuple[Tensor, Tensor]:
    slope = scalar((lower + upper) / 2, x.dtype) if is_test else op.uniform(x.shape, x.dtype, lower, upper, 0)
    noise = op.where(x >= 0, 1, slope)
    return x * noise, noise


def _negative_exponential(x: Tensor) -> Tensor:
    """exp(x) - 1 where x is negative; finite elsewhere, so that the gradient is too."""
    return op.expm1(op.where(x > 0, 0, x))


@composite(widen=True)
def elu(x: Tensor, alpha: float) -> Tensor:
    return op.where(x > 0, x, _negative_exponential(x) * alpha)


@elu.onnx
def _(g: Graph, x: Tensor, alpha: float) -> Any:
    return g.node("Elu", x, alpha=alpha) if x.dtype == "float32" else NotImplemented


@composite(widen=True)
def celu(x: Tensor, alpha: float) -> Tensor:
    return op.where(x > 0, x, op.expm1(op.where(x > 0, 0, x) / alpha) * alpha)


@composite(widen=True)
def selu(x: Tensor, scale: float, alpha: float) -> Tensor:
    return op.elu(x, alpha) * scale


@composite(widen=True)
def softplus(x: Tensor, beta: float, threshold: float) -> Tensor:
    return op.where(x * beta > threshold, x, -op.logsigmoid(x * -beta) / beta)


@composite(widen=True)
def mish(x: Tensor, lambda_: float) -> Tensor:
    return x * op.tanh(op.softplus(x, 1.0, lambda_))


@composite(widen=True)
def logsigmoid(x: Tensor) -> Tensor:
    return op.minimum(x, 0) - op.log1p(op.exp(-abs(x)))


@logsigmoid.gradient
def _(g: Tensor, x: Tensor) -> list[Tensor]:
    return [g * op.sigmoid(-x)]


@composite(widen=True)
def softsign(x: Tensor) -> Tensor:
    return x / (abs(x) + 1)


@composite()
def softshrink(x: Tensor, threshold: float) -> Tensor:
    return op.where(abs(x) <= threshold, 0, op.where(x > threshold, x - threshold, x + threshold))


@composite()
def hardshrink(x: Tensor, threshold: float) -> Tensor:
    return op.where(abs(x) < threshold, 0, x)


@composite()
def thresholded_relu(x: Tensor, threshold: float, value: float) -> Tensor:
    return op.where(x <= threshold, value, x)


@composite(widen=True)
def tanh_shrink(x: Tensor) -> Tensor:
    return x - op.tanh(x)


@composite(widen=True)
def stanh(x: Tensor, scale_a: float, scale_b: float) -> Tensor:
    return op.tanh(x * scale_a) * scale_b


@composite(widen=True)
def log_softmax(x: Tensor, axis: int) -> Tensor:
    shifted = x - op.max(x, [axis], keepdim=True)
    return shifted - op.log(op.sum(op.exp(shifted), [axis], keepdim=True))


@log_softmax.gradient
def _(g: Tensor, out: Tensor, axis: int) -> list[Tensor]:
    return [g - op.exp(out) * op.sum(g, [axis], keepdim=True)]


@log_softmax.onnx
def _(g: Graph, x: Tensor, axis: int) -> Any:
    return g.node("LogSoftmax", x, axis=axis_of(axis, x.ndim)) if x.ndim else NotImplemented


@composite(ignores=["seed_tensor", "seed", "fix_seed"])
def dropout(x: Tensor, p: Scalar, is_test: bool, mode: str) -> Any:
    require(mode in ("upscale_in_train", "downgrade_in_infer"), f"there is no mode {mode!r}")
    upscales = mode == "upscale_in_train"
    if is_test or p == 0:
        return x if upscales else x * scalar(1 - p, x.dtype)
    mask = op.uniform(x.shape, "float32", 0.0, 1.0, 0) >= scalar(p, "float32")
    return op.where(mask, x / scalar(1 - p, x.dtype) if upscales and p != 1 else x, 0), mask.astype("uint8")
