"""Convolution and its gradients, channels first, in any number of spatial dimensions.

Filters have the shape (output channels, input channels of a group, taps...).
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import gcd, prod

import numpy as np

from xpir.ops.kernels.blocks import CACHE_BYTES, cut
from xpir.ops.kernels.depthwise import depthwise, depthwise_filter_grad
from xpir.ops.kernels.windows import Axis, Pads, make_axes, widened, window_counts, windows

# BLAS repacks the filter for each product, so a block must have enough columns to pay for that.
MIN_COLUMNS = 512


def convolve(
    x: np.ndarray, w: np.ndarray, strides: Sequence[int], pads: Pads, dilations: Sequence[int], groups: int
) -> np.ndarray:
    axes = make_axes(w.shape[2:], strides, pads, dilations)
    return _convolve(widened(x), widened(w), axes, groups).astype(x.dtype, copy=False)


def convolve_input_grad(
    out_grad: np.ndarray,
    w: np.ndarray,
    input_shape: Sequence[int],
    strides: Sequence[int],
    pads: Pads,
    dilations: Sequence[int],
    groups: int,
) -> np.ndarray:
    """Also the transposed convolution of `out_grad`.

    Input positions that are equal modulo the stride meet the same taps, so each such phase is a
    convolution of stride 1 with a part of the mirrored filter.
    """
    if not (out_grad.size and w.size):
        return np.zeros(input_shape, out_grad.dtype)
    axes = make_axes(w.shape[2:], strides, pads, dilations)
    grad = widened(out_grad)
    w = widened(w).reshape(groups, -1, *w.shape[1:]).swapaxes(1, 2)
    phases = [list(_phases(*each)) for each in zip(axes, input_shape[2:], grad.shape[2:], strict=True)]
    result = np.zeros(input_shape, out_grad.dtype) if max(strides) > 1 or 0 in input_shape else None
    for phase in product(*phases):
        positions, taps, phase_axes = zip(*phase, strict=True)
        part = np.ascontiguousarray(w[..., *taps])
        part = _convolve(grad, part.reshape(-1, *part.shape[2:]), phase_axes, groups)
        if result is None:
            return part.astype(out_grad.dtype, copy=False)
        result[..., *positions] = part
    assert result is not None
    return result


def convolve_filter_grad(
    x: np.ndarray,
    out_grad: np.ndarray,
    filter_shape: Sequence[int],
    strides: Sequence[int],
    pads: Pads,
    dilations: Sequence[int],
    groups: int,
) -> np.ndarray:
    if not (x.size and out_grad.size):
        return np.zeros(filter_shape, x.dtype)
    axes = make_axes(filter_shape[2:], strides, pads, dilations)
    dtype, x, grad = x.dtype, widened(x), np.ascontiguousarray(widened(out_grad))
    if _suits_bands(filter_shape, axes, groups):
        total = depthwise_filter_grad(x, grad, axes)
    else:
        total = np.zeros((groups, filter_shape[0] // groups, prod(filter_shape[1:])), x.dtype)
        for images, rows in _blocks(x, axes, grad):
            columns = _columns(x[images], axes, rows, groups)
            for part in _matrices(grad[images, :, rows], groups) @ columns.mT:
                total += part
    return total.reshape(filter_shape).astype(dtype, copy=False)


def _convolve(x: np.ndarray, w: np.ndarray, axes: Sequence[Axis], groups: int) -> np.ndarray:
    shape = (len(x), len(w), *window_counts(x.shape[2:], axes))
    if not x.size or 0 in shape:
        return np.zeros(shape, x.dtype)
    out = np.empty(shape, x.dtype)
    if _suits_bands(w.shape, axes, groups) and depthwise(x, w, axes, out):
        return out
    filters = w.reshape(groups, len(w) // groups, -1)
    for images, rows in _blocks(x, axes, out):
        columns = _columns(x[images], axes, rows, groups)
        np.matmul(filters, columns, out=_matrices(out[images, :, rows], groups))
    return out


def _suits_bands(filter_shape: Sequence[int], axes: Sequence[Axis], groups: int) -> bool:
    one_filter_a_channel = filter_shape[0] == groups and filter_shape[1] == 1
    return one_filter_a_channel and len(axes) > 1 and axes[0].taps > 1 and axes[0].dilation <= 2


def _is_pointwise(axes: Sequence[Axis]) -> bool:
    return all((axis.taps, axis.stride, axis.before, axis.after) == (1, 1, 0, 0) for axis in axes)


def _blocks(x: np.ndarray, axes: Sequence[Axis], out: np.ndarray) -> list[tuple[slice, slice]]:
    """Slices of images and of output rows, which bound the memory that `_columns` takes."""
    height, width = out.shape[2], prod(out.shape[3:])
    if _is_pointwise(axes):
        rows = height
    else:
        column = x.shape[1] * prod(axis.taps for axis in axes) * x.itemsize
        rows = -(-max(CACHE_BYTES // column, MIN_COLUMNS, 2 * out.shape[1]) // width)
    return [(i, r) for i in cut(len(x), rows // height) for r in cut(height, rows)]


def _columns(x: np.ndarray, axes: Sequence[Axis], rows: slice, groups: int) -> np.ndarray:
    """The windows of some output rows, one to a column: (image, group, channel and tap, window)."""
    if _is_pointwise(axes):
        return _matrices(x[:, :, rows], groups)
    view = windows(x, [axes[0].part(x.shape[2], rows.start, rows.stop), *axes[1:]])
    return np.ascontiguousarray(view).reshape(len(x), groups, -1, prod(view.shape[-len(axes) :]))


def _matrices(x: np.ndarray, groups: int) -> np.ndarray:
    return x.reshape(len(x), groups, x.shape[1] // groups, -1)


def _phases(axis: Axis, size: int, count: int) -> Iterator[tuple[slice, slice, Axis]]:
    """For each phase that some tap reaches: its positions, those taps, and their axis over the output."""
    step = axis.stride // gcd(axis.stride, axis.dilation)
    for last in range(axis.taps)[-step:]:
        offset = last * axis.dilation - axis.before
        start = offset % axis.stride
        if start < size:
            mirrored = Axis(
                last // step + 1, 1, step * axis.dilation // axis.stride, offset // axis.stride, 0
            )
            length = len(range(start, size, axis.stride))
            yield slice(start, None, axis.stride), slice(last, None, -step), mirrored.part(count, 0, length)
