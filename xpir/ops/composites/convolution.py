"""Convolutions with a bias and an activation built in, as Paddle's accelerator builds save them."""

from xpir.ops import IntArray, Tensor, composite, op, require, same
from xpir.ops.spatial import along, is_channels_last, require_choice


def _biased(out: Tensor, bias: Tensor | None, data_format: str) -> Tensor:
    if bias is None:
        return out
    axis = out.ndim - 1 if is_channels_last(data_format) else 1
    count = same(bias.size, out.shape[axis], "the numbers of biases and of channels")
    return out + along(bias.reshape([count]), axis, out.ndim)


@composite("depthwise_conv2d_bias", "depthwise_conv3d_bias")
def depthwise_bias(
    input: Tensor,
    filter: Tensor,
    bias: Tensor | None,
    strides: tuple[int, ...],
    paddings: tuple[int, ...],
    padding_algorithm: str,
    groups: int,
    dilations: tuple[int, ...],
    data_format: str,
) -> Tensor:
    convolve = op.conv3d if len(strides) == 3 else op.depthwise_conv2d
    out = convolve(input, filter, strides, paddings, padding_algorithm, groups, dilations, data_format)
    return _biased(out, bias, data_format)


@composite()
def conv2d_transpose_bias(
    x: Tensor,
    filter: Tensor,
    bias: Tensor,
    strides: tuple[int, ...],
    paddings: tuple[int, ...],
    output_padding: tuple[int, ...],
    output_size: IntArray,
    padding_algorithm: str,
    groups: int,
    dilations: tuple[int, ...],
    data_format: str,
) -> Tensor:
    geometry = strides, paddings, output_padding, output_size, padding_algorithm, groups, dilations
    return _biased(op.conv2d_transpose(x, filter, *geometry, data_format), bias, data_format)


@composite(ignores=["exhaustive_search", "workspace_size_MB"])
def fused_conv2d_add_act(
    input: Tensor,
    filter: Tensor,
    bias: Tensor | None,
    residual_data: Tensor | None,
    strides: tuple[int, ...],
    paddings: tuple[int, ...],
    padding_algorithm: str,
    dilations: tuple[int, ...],
    groups: int,
    data_format: str,
    activation: str,
) -> Tensor:
    """Unlike conv2d's, its filter has the channels last if the input does."""
    require_choice("activation", activation, "identity", "relu", "sigmoid", "tanh", "swish")
    require(filter.ndim == 4, "the filter must have rank 4")
    filter = filter.moveaxis(3, 1) if is_channels_last(data_format) else filter
    out = op.conv2d(input, filter, strides, paddings, padding_algorithm, dilations, groups, data_format)
    out = _biased(out, bias, data_format)
    out = out if residual_data is None else out + residual_data
    return out if activation == "identity" else getattr(op, activation)(out)
