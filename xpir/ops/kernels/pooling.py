"""Pooling and its gradients, channels first. Padding takes no part in a window."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from xpir.ops.kernels.blocks import CACHE_BYTES, cut
from xpir.ops.kernels.windows import Axis, Pads, make_axes, widened, window_counts


def pool_max(x: np.ndarray, window: Sequence[int], strides: Sequence[int], pads: Pads) -> np.ndarray:
    """A window that lies wholly in the padding gives the type's lowest value (-inf for floats)."""
    lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
    return _pool(x, make_axes(window, strides, pads), np.maximum, lowest)


def pool_sum(x: np.ndarray, window: Sequence[int], strides: Sequence[int], pads: Pads) -> np.ndarray:
    return _pool(x, make_axes(window, strides, pads), np.add, 0)


def pool_max_grad(
    x: np.ndarray,
    out: np.ndarray,
    out_grad: np.ndarray,
    window: Sequence[int],
    strides: Sequence[int],
    pads: Pads,
) -> np.ndarray:
    """Of equal maxima in a window, the first in row-major order takes the whole gradient, as in Paddle."""
    axes = make_axes(window, strides, pads)
    grad = widened(out_grad)
    result = np.zeros(x.shape, grad.dtype)
    unclaimed = np.ones(out.shape, bool)
    # Multiplying by a mask is far quicker than selecting, but 0 * inf is not 0.
    mask = np.multiply if np.isfinite(grad).all() else lambda hit, values: np.where(hit, values, 0)
    reaches = [
        [axis.reach(tap, size, count) for tap in range(axis.taps)]
        for axis, size, count in zip(axes, x.shape[2:], out.shape[2:], strict=True)
    ]
    for reach in product(*reaches):
        outputs, inputs = ((..., *slices) for slices in zip(*reach, strict=True))
        hit = x[inputs] == out[outputs]
        hit &= unclaimed[outputs]
        unclaimed[outputs] ^= hit
        result[inputs] += mask(hit, grad[outputs])
    return result.astype(out_grad.dtype, copy=False)


def pool_sum_grad(
    out_grad: np.ndarray,
    input_shape: Sequence[int],
    window: Sequence[int],
    strides: Sequence[int],
    pads: Pads,
) -> np.ndarray:
    grad = widened(out_grad)
    for index, axis in reversed(list(enumerate(make_axes(window, strides, pads), 2))):
        size, count, lead = input_shape[index], grad.shape[index], (slice(None),) * index
        if _covers(axis, size):
            grad = grad.repeat(size, index)
            continue
        spread = np.zeros((*grad.shape[:index], size, *grad.shape[index + 1 :]), grad.dtype)
        for tap in range(axis.taps):
            outputs, inputs = axis.reach(tap, size, count)
            spread[*lead, inputs] += grad[*lead, outputs]
        grad = spread
    return grad.astype(out_grad.dtype, copy=False)


def _covers(axis: Axis, size: int) -> bool:
    """Whether there is one window, and it holds the whole axis."""
    return axis.count(size) == 1 and 0 <= axis.before <= axis.taps - size


def _pool(x: np.ndarray, axes: Sequence[Axis], combine: np.ufunc, identity: float) -> np.ndarray:
    if all(map(_covers, axes, x.shape[2:])):
        spatial = tuple(range(2, x.ndim))
        return combine.reduce(widened(x), spatial, keepdims=True, initial=identity).astype(
            x.dtype, copy=False
        )
    out = np.empty((*x.shape[:2], *window_counts(x.shape[2:], axes)), x.dtype)
    planes, results = (a.reshape(len(a) * a.shape[1], *a.shape[2:]) for a in (x, out))
    for block in cut(len(planes), CACHE_BYTES // max(planes[:1].nbytes, 1)):
        part = widened(planes[block])
        for index, axis in enumerate(axes, 1):
            part = _pool_axis(part, index, axis, combine, identity)
        results[block] = part
    return out


def _pool_axis(x: np.ndarray, index: int, axis: Axis, combine: np.ufunc, identity: float) -> np.ndarray:
    """A box is separable: pooling one axis at a time takes the sum of its sides, not their product."""
    size, lead = x.shape[index], (slice(None),) * index
    if _covers(axis, size):
        return combine.reduce(x, index, keepdims=True, initial=identity)
    count = axis.count(size)
    out = np.full((*x.shape[:index], count, *x.shape[index + 1 :]), identity, x.dtype)
    for tap in range(axis.taps):
        outputs, inputs = axis.reach(tap, size, count)
        target = out[*lead, outputs]
        combine(target, x[*lead, inputs], out=target)
    return out
