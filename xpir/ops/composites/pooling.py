"""Pooling that also tells where each maximum was, its inverse, and pooling by a norm."""

import math
from collections.abc import Sequence

from xpir.errors import UnsupportedError
from xpir.ops import IntArray, Tensor, composite, filled, iota, op, require, same_shape, scalar
from xpir.ops.bins import EMPTY_MAXIMUM, Bins, are_filled, taken_from, winners
from xpir.ops.spatial import is_channels_last, pad_pairs, padded, slide
from xpir.symbolic import Dim, ceil_div, product


def _maxima(x: Tensor, bins: Sequence[Bins]) -> tuple[Tensor, Tensor]:
    """As in Paddle, a NaN never wins, and a window with no winner has the index -1."""
    x = op.where(x > EMPTY_MAXIMUM, x, EMPTY_MAXIMUM)
    places = winners(x, bins)
    out = op.where(are_filled(bins), taken_from(x, places), EMPTY_MAXIMUM)
    return out, op.where(out > EMPTY_MAXIMUM, places, -1)


@composite("max_pool2d_with_index", "max_pool3d_with_index", widen=True)
def max_pool_with_index(
    x: Tensor,
    kernel_size: tuple[int, ...],
    strides: tuple[int, ...],
    paddings: tuple[int, ...],
    global_pooling: bool,
    adaptive: bool,
    ceil_mode: bool,
) -> tuple[Tensor, Tensor]:
    sizes, rank = x.shape[2:], len(kernel_size)
    require(len(sizes) == rank and rank in (2, 3), "it needs a window size for each of 2 or 3 spatial axes")
    if adaptive or global_pooling:
        counts = [1] * rank if not adaptive else sizes if global_pooling else kernel_size
        return _maxima(x, list(map(Bins.adaptive, sizes, counts)))
    pairs = pad_pairs(paddings, "EXPLICIT", sizes, kernel_size, strides)
    slides = map(slide, sizes, kernel_size, strides, [1] * rank, pairs, [ceil_mode] * rank)
    return _maxima(x, list(map(Bins.sliding, slides)))


def _fractional_bins(size: Dim, count: int, taps: int, u: float) -> Bins:
    """Steps of `alpha`, rounded down from an offset. With no `taps`, a window ends at the next one."""
    require(count > (taps > 0), f"the result cannot have a size of {count}")
    require(size >= count + max(taps - 1, 0), f"a size of {size} is too small for {count} windows")
    alpha, offset = scalar(size - taps, "float32") / (count - (taps > 0)), scalar(u, "float32")
    if not taps:
        base = size // count
        limits = (
            scalar(base + 2, "float32") / alpha - 1,
            scalar(size + 1 - base, "float32") / alpha - (count - 1),
        )
        offset *= op.minimum(*limits)
    edges = ((iota(count + 1, "float32") + offset) * alpha).astype("int64") - (offset * alpha).astype("int64")
    stops = edges[:-1] + taps if taps else edges[1:]
    return Bins(edges[:-1], op.minimum(stops, size), taps or ceil_div(size, count) + 1)


@composite("fractional_max_pool2d", "fractional_max_pool3d", ignores=["return_mask"], widen=True)
def fractional_max_pool(
    x: Tensor, output_size: tuple[int, ...], kernel_size: tuple[int, ...], random_u: float
) -> tuple[Tensor, Tensor]:
    if not random_u:
        raise UnsupportedError("with no random_u, the windows are drawn at random")
    require(0 < random_u < 1, "random_u must lie between 0 and 1")
    require(x.ndim - 2 == len(output_size) == len(kernel_size), "it needs sizes for each spatial axis")
    axes = zip(x.shape[2:], output_size, kernel_size, strict=True)
    return _maxima(x, [_fractional_bins(*axis, random_u) for axis in axes])


@composite("unpool", "unpool3d", ignores=["ksize", "strides", "padding", "paddings"])
def unpool(x: Tensor, indices: Tensor, output_size: IntArray, data_format: str) -> Tensor:
    if is_channels_last(data_format):
        raise UnsupportedError(f"Paddle has no unpooling for {data_format}")
    require(x.ndim in (4, 5) and len(output_size) == x.ndim - 2, "it needs a size for each spatial axis")
    for size in output_size:
        require(size > 0, f"the result cannot have a size of {size}")
    n, c, *space = same_shape(x.shape, indices.shape, "the values and their indices")
    places, values = (each.reshape([n, c, product(space)]) for each in (indices, x))
    zeros = filled([n, c, product(output_size)], 0, x.dtype)
    return op.put_along_axis(zeros, places, values, 2).reshape([n, c, *output_size])


@unpool.gradient
def _(g: Tensor, indices: Tensor) -> list[Tensor]:
    return [taken_from(g, indices)]


@composite(widen=True)
def lp_pool2d(
    x: Tensor,
    kernel_size: IntArray,
    strides: tuple[int, ...],
    paddings: tuple[int, ...],
    ceil_mode: bool,
    exclusive: bool,
    data_format: str,
    pooling_type: str,
    global_pooling: bool,
    adaptive: bool,
    padding_algorithm: str,
    norm_type: float,
) -> Tensor:
    """As in Paddle, the powers are of the values, not of their magnitudes."""
    require(norm_type != 0, "norm_type is 0")
    if pooling_type != "lp" or norm_type == math.inf:
        kind = "max" if norm_type == math.inf else pooling_type
        options = ceil_mode, exclusive, data_format, kind, global_pooling, adaptive, padding_algorithm
        return op.pool2d(x, kernel_size, strides, paddings, *options)
    if adaptive:
        raise UnsupportedError("Paddle has no adaptive pooling by a norm")
    require(x.ndim == 4, f"it takes a tensor of rank 4, not {x.ndim}")
    axis = 3 if is_channels_last(data_format) else 1
    powers = x.moveaxis(axis, 1) ** norm_type
    if global_pooling:
        total = op.sum(powers, [2, 3], x.dtype, True)
    else:
        pairs = pad_pairs(paddings, padding_algorithm, powers.shape[2:], kernel_size, strides)
        slides = map(slide, powers.shape[2:], kernel_size, strides, [1, 1], pairs, [ceil_mode] * 2)
        powers = padded(powers, [each.pads for each in slides])
        mean = op.pool2d(
            powers, kernel_size, strides, [0, 0], False, True, "NCHW", "avg", False, False, "VALID"
        )
        total = mean * product(kernel_size)
    return (total ** (1 / norm_type)).moveaxis(1, axis)
