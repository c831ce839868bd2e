"""Batch, layer, group, instance and RMS normalisation."""

from collections.abc import Sequence
from typing import Any

from xpir.ops import (
    Graph,
    Shape,
    Tensor,
    composite,
    divide_exactly,
    filled,
    known,
    op,
    put,
    require,
    same,
    same_shape,
    sum_to,
)
from xpir.symbolic import Dim, product


def _standardize(x: Tensor, axes: Sequence[int], epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """`x` with mean 0 and variance 1 over `axes`; and its mean and variance, which keep those axes."""
    mean = op.mean(x, axes, True)
    centered = x - mean
    variance = op.mean(centered * centered, axes, True)
    return centered * (1 / op.sqrt(variance + epsilon)), mean, variance


def _affine(x: Tensor, scale: Tensor | None, bias: Tensor | None, shape: Shape) -> Tensor:
    """`shape` is that in which the scale and the bias broadcast against `x`."""
    if scale is not None:
        x = x * scale.reshape(shape).astype(x.dtype)
    return x if bias is None else x + bias.reshape(shape).astype(x.dtype)


def _channel_axis(x: Tensor, data_format: str) -> int:
    require(x.ndim >= 2, "it needs a batch axis and a channel axis")
    return x.ndim - 1 if data_format in ("NLC", "NHWC", "NDHWC") else 1


def _per_channel(x: Tensor, axis: int) -> Shape:
    return put((1,) * x.ndim, axis, x.shape[axis])[axis:]


def uses_stored_statistics(is_test: bool, use_global_stats: bool, trainable_statistics: bool) -> bool:
    return use_global_stats or (is_test and not trainable_statistics)


def stored_affine(
    mean: Tensor, variance: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float
) -> tuple[Tensor, Tensor]:
    """The gain and the shift to which a batch norm with stored statistics amounts."""
    inverse = 1 / op.sqrt(variance + epsilon)
    gain = inverse if scale is None else inverse * scale
    return gain, -(mean * gain) if bias is None else bias - mean * gain


@composite("batch_norm", "sync_batch_norm_", widen="first")
def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    is_test: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> tuple[Tensor, ...]:
    axis = _channel_axis(x, data_format)
    for vector in (mean, variance, scale, bias):
        if vector is not None:
            same_shape(vector.shape, (x.shape[axis],), "channel counts")
    shape = _per_channel(x, axis)
    if uses_stored_statistics(is_test, use_global_stats, trainable_statistics):
        y = _affine(x, *stored_affine(mean, variance, scale, bias, epsilon), shape)
        return y, mean, variance, mean, 1 / op.sqrt(variance + epsilon)
    y, *moments = _standardize(x, [each for each in range(x.ndim) if each != axis], epsilon)
    seen = [moment.reshape(mean.shape) for moment in moments]
    running = [old * momentum + new * (1 - momentum) for old, new in zip((mean, variance), seen, strict=True)]
    reserve_space = op.full([0], 0, "uint8")  # Paddle's training kernel wants one
    return _affine(y, scale, bias, shape), *running, seen[0], 1 / op.sqrt(seen[1] + epsilon), reserve_space


def _normalized_axes(x: Tensor, begin_norm_axis: int) -> range:
    require(
        0 < abs(begin_norm_axis) < x.ndim or begin_norm_axis in (0, -x.ndim), "begin_norm_axis is no axis"
    )
    return range(begin_norm_axis % x.ndim, x.ndim)


@composite(widen="first")
def layer_norm(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float, begin_norm_axis: int
) -> tuple[Tensor, ...]:
    axes = _normalized_axes(x, begin_norm_axis)
    outer, inner = x.shape[: axes.start], x.shape[axes.start :]
    y, mean, variance = _standardize(x, axes, epsilon)
    return _affine(y, scale, bias, inner), mean.reshape(outer), variance.reshape(outer)


@layer_norm.gradient
def _(
    g: Sequence[Any],
    out: Sequence[Tensor],
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int,
) -> Any:
    if any(part is not None for part in g[1:]) or x.dtype not in ("float32", "float64"):
        return NotImplemented
    axes = _normalized_axes(x, begin_norm_axis)
    inner = x.shape[axes.start :]
    mean, variance = (moment.reshape(x.shape[: axes.start] + (1,) * len(inner)) for moment in out[1:])
    inverse = 1 / op.sqrt(variance + epsilon)
    y, dy = (x - mean) * inverse, _affine(g[0], scale, None, inner)
    total, along = op.sum(dy, axes, None, True), op.sum(dy * y, axes, None, True)
    dx = (dy - (y * along + total) / product(inner)) * inverse
    pairs = (scale, g[0] * y), (bias, g[0])
    return [dx, *[None if like is None else sum_to(part, inner).reshape(like.shape) for like, part in pairs]]


@composite(widen="first")
def group_norm(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float, groups: int, data_format: str
) -> tuple[Tensor, ...]:
    axis = _channel_axis(x, data_format)
    require(groups > 0, "groups must be positive")
    batch, width = x.shape[0], divide_exactly(x.shape[axis], groups, "the channel count")
    space = product([size for each, size in enumerate(x.shape) if each not in (0, axis)])
    grouped = x.reshape((batch, groups, width * space) if axis == 1 else (batch, space, groups, width))
    y, mean, variance = _standardize(grouped, [2] if axis == 1 else [1, 3], epsilon)
    y = _affine(y.reshape(x.shape), scale, bias, _per_channel(x, axis))
    return y, mean.reshape((batch, groups)), variance.reshape((batch, groups))


@composite(widen="first")
def instance_norm(x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float) -> tuple[Tensor, ...]:
    require(x.ndim >= 2, "it needs a batch axis and a channel axis")
    y, mean, variance = _standardize(x.reshape((*x.shape[:2], product(x.shape[2:]))), [2], epsilon)
    y = _affine(y.reshape(x.shape), scale, bias, _per_channel(x, 1))
    return y, mean.flatten(), (1 / op.sqrt(variance + epsilon)).flatten()


@composite(widen="first")
def rms_norm(
    x: Tensor, scale: Tensor | None, normalized_shape: tuple[int, ...], epsilon: float
) -> tuple[Tensor, Tensor]:
    start = x.ndim - max(len(normalized_shape), 1)
    require(start >= 0, "normalized_shape has more sizes than the operand")
    for size, expected in zip(x.shape[start:], normalized_shape, strict=False):
        same(size, expected)
    inverse = 1 / op.sqrt(op.mean(x * x, range(start, x.ndim), True) + epsilon)
    return _affine(x * inverse, scale, None, x.shape[start:]), inverse.reshape(x.shape[:start])


@layer_norm.onnx
def _(
    g: Graph, x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float, begin_norm_axis: int
) -> Any:
    if g.opset < 17 or not _are_single(x, scale, bias):
        return NotImplemented
    axes = _normalized_axes(x, begin_norm_axis)
    scale = _vector(scale, product(x.shape[axes.start :]), 1)
    affine = [vector.reshape(x.shape[axes.start :]) for vector in (scale, bias) if vector is not None]
    y = g.node("LayerNormalization", x, *affine, axis=axes.start, epsilon=epsilon)
    _, *moments = _standardize(x, axes, epsilon)  # seldom used, and then dropped
    return y, *[moment.reshape(x.shape[: axes.start]) for moment in moments]


def _vector(given: Tensor | None, size: Dim, default: float) -> Tensor:
    return filled([size], default, "float32") if given is None else given


def _are_single(*tensors: Tensor | None) -> bool:
    """Whether all that are present are float32, and have elements: the runtimes' kernels need both."""
    return all(x is None or (x.dtype == "float32" and known(x.size > 0)) for x in tensors)


@batch_norm.onnx
def _(
    g: Graph,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    is_test: bool,
    epsilon: float,
    data_format: str,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> Any:
    is_stored = uses_stored_statistics(is_test, use_global_stats, trainable_statistics)
    if not is_stored or _channel_axis(x, data_format) != 1 or not _are_single(x, mean, variance, scale, bias):
        return NotImplemented
    affine = _vector(scale, x.shape[1], 1), _vector(bias, x.shape[1], 0)
    y = g.node("BatchNormalization", x, *affine, mean, variance, epsilon=epsilon)
    return y, mean, variance, mean, 1 / op.sqrt(variance + epsilon)


def _instance_node(g: Graph, x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float) -> Tensor:
    affine = _vector(scale, x.shape[1], 1), _vector(bias, x.shape[1], 0)
    return Tensor(x.shape, x.dtype, g.node("InstanceNormalization", x, *affine, epsilon=epsilon))


@instance_norm.onnx
def _(g: Graph, x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float) -> Any:
    if x.ndim < 3 or not _are_single(x, scale, bias):
        return NotImplemented
    return _instance_node(g, x, scale, bias, epsilon), *instance_norm.body(x, scale, bias, epsilon)[1:]


@group_norm.onnx
def _(
    g: Graph,
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
    groups: int,
    data_format: str,
) -> Any:
    if _channel_axis(x, data_format) != 1 or not _are_single(x, scale, bias):
        return NotImplemented
    grouped = x.reshape((x.shape[0], groups, x.shape[1] // groups * product(x.shape[2:])))
    y = _instance_node(g, grouped, None, None, epsilon).reshape(x.shape)
    _, *moments = group_norm.body(x, scale, bias, epsilon, groups, data_format)
    return _affine(y, scale, bias, _per_channel(x, 1)), *moments
