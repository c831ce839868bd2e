"""Symmetric quantisation. A scale is the magnitude that the highest level stands for.

Paddle keeps the levels in floats, and its kernels never read a zero point or `qmin`.
"""

from typing import Any

from xpir.errors import UnsupportedError
from xpir.ops import Graph, Tensor, axis_in, axis_of, composite, filled, op, put, require, same, scalar
from xpir.ops.dtypes import wide
from xpir.ops.rules import round_away

# By the highest value of an 8-bit float: the bits of its fraction, and its lowest normal exponent.
_FLOAT8 = {448: (3, -6), 57344: (2, -14)}
_UNREAD = ("zero_point", "bit_length", "qmin")


def rounded(x: Tensor, round_type: int) -> Tensor:
    """Ties go to the even number for type 0, and away from zero for type 1."""
    if round_type not in (0, 1):
        raise UnsupportedError(f"round_type={round_type} is not implemented")
    return op.round(x) if round_type == 0 else round_away(x)


def _highest_level(bit_length: int) -> int:
    require(1 < bit_length <= 32, f"there is no quantisation to {bit_length} bits")
    return 2 ** (bit_length - 1) - 1


def _spread(scale: Tensor | None, x: Tensor, axis: int) -> Tensor:
    """A scale in the shape in which it broadcasts against `x`. A negative axis means one for all."""
    require(scale is not None, "it needs a scale")
    assert scale is not None
    if axis < 0:
        same(scale.size, 1, "the counts of scales")
        return scale.reshape(())
    count = same(x.shape[axis_in(x, axis)], scale.size, "the counts of channels and of scales")
    return scale.reshape(put((1,) * x.ndim, axis, count)[axis:])


def _nonzero(scale: Tensor) -> Tensor:
    return op.where(scale <= 1e-30, scale + 1e-6, scale)


def _levels(x: Tensor, scale: Tensor | None, highest: int, round_type: int, axis: int = -1) -> Tensor:
    scale = _spread(scale, x, axis).astype(x.dtype)
    gain = 1 / _nonzero(scale) * highest
    if round_type != 0:
        return rounded(op.minimum(op.maximum(x, -scale), scale) * gain, round_type)
    if highest not in _FLOAT8:
        return op.clip(op.round(x * gain), -highest - 1, highest)
    bits, lowest = _FLOAT8[highest]
    x = op.clip(x * gain, -highest, highest)
    step = scalar(2, x.dtype) ** (op.floor(op.log2(op.maximum(abs(x), 2.0**lowest))) - bits)
    return op.round(x / step) * step


def _restored(levels: Tensor, scale: Tensor | None, highest: float, axis: int = -1) -> Tensor:
    scale = _spread(scale, levels, axis)
    working = wide(scale.dtype)
    return (levels.astype(working) * scale.astype(working) / highest).astype(scale.dtype)


def _magnitude(x: Tensor, axis: int = -1) -> Tensor:
    """The largest one, in all of `x` or in each channel."""
    if axis < 0:
        return op.max(abs(x), [], False).reshape([1])
    others = [each for each in range(x.ndim) if each != axis_of(axis, x.ndim)]
    return op.max(abs(x), others, False) if others else abs(x)


def _observed(
    x: Tensor, scale: Tensor | None, state: Tensor | None, accum: Tensor | None, rate: float, is_test: bool
) -> tuple[Any, Any, Any]:
    """The scale, state and accumulator, after training has moved their average towards `x`."""
    if is_test:
        return scale, state, accum
    require(state is not None and accum is not None, "training needs in_state and in_accum")
    assert state is not None and accum is not None
    state, accum = state.reshape([1]) * rate + 1, accum.reshape([1]) * rate + _magnitude(x)
    return accum / state, state, accum


@composite(ignores=_UNREAD, widen="first")
def quantize_linear(
    x: Tensor,
    scale: Tensor | None,
    in_accum: Tensor | None,
    in_state: Tensor | None,
    quant_axis: int,
    qmax: int,
    round_type: int,
    is_test: bool,
    only_observer: bool,
) -> tuple[Any, ...]:
    if quant_axis < 0:
        scale, in_state, in_accum = _observed(x, scale, in_state, in_accum, 0.9, is_test)
    elif not is_test:
        scale = _magnitude(x, quant_axis)
    return x if only_observer else _levels(x, scale, qmax, round_type, quant_axis), in_state, in_accum, scale


@composite(ignores=[*_UNREAD, "round_type", "is_test"])
def dequantize_linear(
    x: Tensor,
    scale: Tensor | None,
    in_accum: Tensor | None,
    in_state: Tensor | None,
    quant_axis: int,
    qmax: int,
    only_observer: bool,
) -> tuple[Any, ...]:
    return x if only_observer else _restored(x, scale, qmax, quant_axis), in_state, in_accum, scale


def _onnx_parameters(step: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """ONNX's scale and zero point."""
    step = step.reshape([] if axis < 0 else [step.size])
    return step, filled(step.shape, 0, "int8")


@quantize_linear.onnx
def _(
    g: Graph,
    x: Tensor,
    scale: Tensor,
    in_accum: Tensor | None,
    in_state: Tensor | None,
    quant_axis: int,
    qmax: int,
    round_type: int,
    is_test: bool,
    only_observer: bool,
) -> Any:
    if only_observer or not is_test or (qmax, round_type, x.dtype, scale.dtype) != (127, 0, *["float32"] * 2):
        return NotImplemented
    # Runtimes pair the two nodes only if their steps are equal to the bit.
    step = _nonzero(scale) / qmax
    levels = g.node("QuantizeLinear", x, *_onnx_parameters(step, quant_axis), axis=max(quant_axis, 0))
    return g.cast(levels, x.dtype), in_state, in_accum, scale


@dequantize_linear.onnx
def _(
    g: Graph,
    x: Tensor,
    scale: Tensor,
    in_accum: Tensor | None,
    in_state: Tensor | None,
    quant_axis: int,
    qmax: int,
    only_observer: bool,
) -> Any:
    if only_observer or scale.dtype != "float32" or (levels := g.narrowed(x, "int8")) is None:
        return NotImplemented
    parameters = _onnx_parameters(scale / qmax, quant_axis)
    return g.node("DequantizeLinear", levels, *parameters, axis=max(quant_axis, 0)), in_state, in_accum, scale


@composite(widen="first")
def moving_average_abs_max_scale(
    x: Tensor, in_accum: Tensor | None, in_state: Tensor | None, moving_rate: float, is_test: bool
) -> tuple[Any, ...]:
    return x, *_observed(x, None, in_state, in_accum, moving_rate, is_test)


@composite(widen=True)
def fake_quantize_abs_max(x: Tensor, bit_length: int, round_type: int) -> tuple[Tensor, Tensor]:
    scale = _magnitude(x)
    return _levels(x, scale, _highest_level(bit_length), round_type), scale


@composite(widen=True)
def fake_channel_wise_quantize_abs_max(
    x: Tensor, bit_length: int, round_type: int, quant_axis: int
) -> tuple[Tensor, Tensor]:
    """With is_test, Paddle reads the scale from a result that nothing has written, so that is refused."""
    scale = _magnitude(x, quant_axis)
    return _levels(x, scale, _highest_level(bit_length), round_type, quant_axis), scale


@composite(widen="first")
def fake_quantize_moving_average_abs_max(
    x: Tensor,
    in_scale: Tensor,
    in_accum: Tensor | None,
    in_state: Tensor | None,
    moving_rate: float,
    bit_length: int,
    is_test: bool,
    round_type: int,
) -> tuple[Any, ...]:
    seen = _observed(x, in_scale, in_state, in_accum, moving_rate, is_test)
    return _levels(x, seen[0], _highest_level(bit_length), round_type), *seen


@composite(ignores=["iter", "window_size"], widen="first")
def fake_quantize_range_abs_max(
    x: Tensor, in_scale: Tensor, bit_length: int, is_test: bool, round_type: int
) -> tuple[Tensor, Tensor]:
    if not is_test:  # its window of past scales is a result, and no operand
        raise UnsupportedError("pd_op.fake_quantize_range_abs_max with is_test=False is not implemented")
    return _levels(x, in_scale, _highest_level(bit_length), round_type), in_scale


@composite(widen=True)
def fake_quantize_dequantize_abs_max(x: Tensor, bit_length: int, round_type: int) -> tuple[Tensor, Tensor]:
    levels, scale = fake_quantize_abs_max.body(x, bit_length, round_type)
    return _restored(levels, scale, _highest_level(bit_length)), scale


@composite(widen=True)
def fake_channel_wise_quantize_dequantize_abs_max(
    x: Tensor, bit_length: int, round_type: int, quant_axis: int
) -> tuple[Tensor, Tensor]:
    levels, scale = fake_channel_wise_quantize_abs_max.body(x, bit_length, round_type, quant_axis)
    return _restored(levels, scale, _highest_level(bit_length), quant_axis), scale


@composite(widen="first")
def fake_quantize_dequantize_moving_average_abs_max(
    x: Tensor,
    in_scale: Tensor,
    in_accum: Tensor | None,
    in_state: Tensor | None,
    moving_rate: float,
    bit_length: int,
    is_test: bool,
    round_type: int,
) -> tuple[Any, ...]:
    levels, *seen = fake_quantize_moving_average_abs_max.body(
        x, in_scale, in_accum, in_state, moving_rate, bit_length, is_test, round_type
    )
    return _restored(levels, seen[0], _highest_level(bit_length)), *seen


@fake_quantize_dequantize_abs_max.gradient
@fake_channel_wise_quantize_dequantize_abs_max.gradient
@fake_quantize_dequantize_moving_average_abs_max.gradient
def _straight_through(g: Any) -> list[Any]:
    """Training needs the rounding to pass gradients on, though its true slope is zero."""
    return [g[0], None, None, None]


@composite("fake_dequantize_max_abs", "dequantize_abs_max")
def fake_dequantize_max_abs(x: Tensor, scale: Tensor, max_range: float) -> Tensor:
    return _restored(x, scale, max_range)


@composite()
def fake_channel_wise_dequantize_max_abs(
    x: Tensor, scales: list[Tensor], quant_bits: tuple[int, ...], quant_axis: int, x_num_col_dims: int
) -> Tensor:
    """Two scales restore a product: the weight's for each channel, then the activation's."""
    require(len(scales) in (1, 2) and len(quant_bits) >= len(scales), "it takes one or two scales and widths")
    if len(scales) == 1:
        return _restored(x, scales[0], _highest_level(quant_bits[0]), quant_axis)
    x = _restored(x, scales[0].astype(wide(scales[0].dtype)), _highest_level(quant_bits[0]), x_num_col_dims)
    return _restored(x, scales[1], _highest_level(quant_bits[1]))


@composite()
def dequantize_log(x: Tensor, dict: Tensor) -> Tensor:
    """The low seven bits choose a magnitude, and the highest is the sign."""
    require(x.dtype == "int8", f"it takes int8, not {x.dtype}")
    codes = x.astype("int64")
    chosen = op.index_select(dict.flatten(), (codes % 128).flatten(), 0).reshape(x.shape)
    return op.where(codes < 0, -chosen, chosen)
