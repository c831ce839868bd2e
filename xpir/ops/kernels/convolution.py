"""Convolution and its gradients, channels first, in any number of spatial dimensions.

Filters have the shape (output channels, input channels of a group, taps...).
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from math import gcd, prod
from operator import iadd

import numpy as np

from xpir.ops.kernels.blocks import CACHE_BYTES, cut
from xpir.ops.kernels.depthwise import depthwise, depthwise_filter_grad, depthwise_grads
from xpir.ops.kernels.windows import Axis, Pads, Unfolder, make_axes, widened, window_counts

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
    """Also the transposed convolution of `out_grad`."""
    return _spread(out_grad, w, input_shape, make_axes(w.shape[2:], strides, pads, dilations), groups)


def convolve_grads(
    x: np.ndarray,
    w: np.ndarray,
    out_grad: np.ndarray,
    strides: Sequence[int],
    pads: Pads,
    dilations: Sequence[int],
    groups: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Both gradients. Those of a depthwise filter come from one unfolding of `out_grad`."""
    axes = make_axes(w.shape[2:], strides, pads, dilations)
    if _suits_bands(w.shape, axes, groups) and max(strides) == 1 and x.size and out_grad.size:
        sizes = zip(axes, x.shape[2:], out_grad.shape[2:], strict=True)
        _, taps, mirrored = zip(*[next(_phases(*each)) for each in sizes], strict=True)
        dx, wide = np.empty(x.shape, widened(w).dtype), np.ascontiguousarray(widened(x))
        dw = depthwise_grads(widened(out_grad), widened(w)[..., *taps], mirrored, dx, wide)
        if dw is not None:
            return dx.astype(x.dtype, copy=False), dw.reshape(w.shape)[..., *taps].astype(x.dtype)
    dx = _spread(out_grad, w, x.shape, axes, groups)
    return dx, convolve_filter_grad(x, out_grad, w.shape, strides, pads, dilations, groups)


def _spread(
    out_grad: np.ndarray, w: np.ndarray, input_shape: Sequence[int], axes: Sequence[Axis], groups: int
) -> np.ndarray:
    """Input positions that are equal modulo the stride meet the same taps, so each such phase is a
    convolution of stride 1 with a part of the mirrored filter.
    """
    if not (out_grad.size and w.size):
        return np.zeros(input_shape, out_grad.dtype)
    grad = widened(out_grad)
    w = widened(w).reshape(groups, -1, *w.shape[1:]).swapaxes(1, 2)
    if _are_points(axes):
        return (
            (w.reshape(w.shape[:3]) @ _matrices(grad, groups))
            .reshape(input_shape)
            .astype(out_grad.dtype, copy=False)
        )
    phases = [list(_phases(*each)) for each in zip(axes, input_shape[2:], grad.shape[2:], strict=True)]
    has_gaps = any(axis.stride > 1 for axis in axes) or 0 in input_shape
    result = np.zeros(input_shape, out_grad.dtype) if has_gaps else None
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
        parts = (
            _side_by_side(_matrices(grad[images, :, rows], groups)) @ _side_by_side(columns).mT
            for images, rows, columns in _columns(x, axes, groups, filter_shape[0])
        )
        total = reduce(iadd, parts)
    return total.reshape(filter_shape).astype(dtype, copy=False)


def _convolve(x: np.ndarray, w: np.ndarray, axes: Sequence[Axis], groups: int) -> np.ndarray:
    shape = (len(x), len(w), *window_counts(x.shape[2:], axes))
    if not x.size or 0 in shape:
        return np.zeros(shape, x.dtype)
    out = np.empty(shape, x.dtype)
    if _suits_bands(w.shape, axes, groups) and depthwise(x, w, axes, out):
        return out
    if groups == 1 and _suits_stacking(w.shape, axes[0], shape):
        _convolve_stacked(x, w, axes, out)
        return out
    filters = w.reshape(groups, len(w) // groups, -1)
    for images, rows, columns in _columns(x, axes, groups, len(w)):
        np.matmul(filters, columns, out=_matrices(out[images, :, rows], groups))
    return out


def _are_points(axes: Sequence[Axis]) -> bool:
    """Whether each window is one input position, and each position a window."""
    return all((axis.taps, axis.stride, axis.before, axis.after) == (1, 1, 0, 0) for axis in axes)


def _suits_bands(filter_shape: Sequence[int], axes: Sequence[Axis], groups: int) -> bool:
    one_filter_a_channel = filter_shape[0] == groups and filter_shape[1] == 1
    return one_filter_a_channel and len(axes) > 1 and axes[0].taps > 1 and axes[0].dilation <= 2


def _suits_stacking(filter_shape: Sequence[int], first: Axis, out_shape: Sequence[int]) -> bool:
    """Whether adding up the vertical taps' results moves less memory than unfolding those taps would."""
    filters, depth = filter_shape[0], filter_shape[1] * prod(filter_shape[3:])
    pays_for_reordering = prod(out_shape[2:]) >= 4 * filters
    return first.taps > 1 and first.stride == 1 and 2 * filters <= depth and pays_for_reordering


def _convolve_stacked(x: np.ndarray, w: np.ndarray, axes: Sequence[Axis], out: np.ndarray) -> None:
    """Treat each vertical tap as a filter of its own, and add the results at their shifts."""
    first, filters = axes[0], len(w)
    stacked = np.moveaxis(w, 2, 0).reshape(first.taps * filters, -1)
    out.fill(0)
    for images, rows, columns in _columns(x, [Axis(1, 1, 1, 0, 0), *axes[1:]], 1, len(stacked)):
        parts = (stacked @ columns).reshape(len(columns), first.taps, filters, -1, *out.shape[3:])
        block_axis = first._replace(before=first.before + rows.start)
        for tap in range(first.taps):
            outputs, inputs = block_axis.reach(tap, parts.shape[3], out.shape[2])
            target = out[images, :, outputs]
            target += parts[:, tap, :, inputs]


def _columns(
    x: np.ndarray, axes: Sequence[Axis], groups: int, filters: int
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Blocks of images and output rows, with their windows as (image, group, channel and tap, window).

    A block is good until the next is asked for.
    """
    first = axes[0]
    height, *rest = window_counts(x.shape[2:], axes)
    width, depth = prod(rest), x.shape[1] * prod(axis.taps for axis in axes)
    if _are_points(axes):
        for images in cut(len(x), MIN_COLUMNS // (height * width)):
            yield images, slice(0, height), _matrices(x[images], groups)
        return
    most = -(-max(CACHE_BYTES // (depth * x.itemsize), MIN_COLUMNS, 2 * filters) // width)
    batches, strips = cut(len(x), most // height), cut(height, most)
    shape = (batches[0].stop, *x.shape[1:])
    unfolder = Unfolder(shape, x.dtype, [first.fitted(x.shape[2], strips[0].stop), *axes[1:]])
    columns = unfolder.windows.reshape(shape[0], groups, depth // groups, -1)
    for images in batches:
        for rows in strips:
            used, _ = unfolder.load(x[images], rows.start * first.stride if len(strips) > 1 else None)
            yield images, rows, columns[used, :, :, : (rows.stop - rows.start) * width]


def _matrices(x: np.ndarray, groups: int) -> np.ndarray:
    return x.reshape(len(x), groups, x.shape[1] // groups, -1)


def _side_by_side(matrices: np.ndarray) -> np.ndarray:
    """One matrix for each group, with the columns of all images. A single image needs no copy."""
    return matrices.transpose(1, 2, 0, 3).reshape(*matrices.shape[1:3], -1)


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
            yield slice(start, None, axis.stride), slice(last, None, -step), mirrored.fitted(count, length)
