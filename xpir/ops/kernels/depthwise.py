"""Convolution with one filter to a channel, as products with banded matrices.

A channel alone gives BLAS nothing to reuse. So each input row is laid out once for every horizontal tap,
and a small banded matrix turns a run of such rows into several output rows at a time. The band's zeros
cost less than the copies and the passes over memory that they replace.
"""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from xpir.ops.kernels.blocks import CACHE_BYTES, cut
from xpir.ops.kernels.windows import Axis, restrided, windows

BAND_HEIGHT = 4


def depthwise(x: np.ndarray, w: np.ndarray, axes: Sequence[Axis], out: np.ndarray) -> bool:
    """Fill `out`. False if the result is not finite: the band's zeros may then have spread a NaN."""
    channels, first = x.shape[1], axes[0]
    band = np.zeros((channels, BAND_HEIGHT, first.span(BAND_HEIGHT), prod(w.shape[3:])), x.dtype)
    _diagonals(band, first)[...] = w.reshape(channels, 1, first.taps, -1)
    band = band.reshape(channels, 1, BAND_HEIGHT, -1)
    for images, group in _blocks(x, axes, out):
        block = out[images, group]
        for rows, target in _runs(x[images, group], axes, block):
            np.matmul(band[group, :, : target.shape[-2], : rows.shape[-2]], rows, out=target)
        if np.isnan(np.vdot(block, block)):
            return False
    return True


def depthwise_filter_grad(x: np.ndarray, out_grad: np.ndarray, axes: Sequence[Axis]) -> np.ndarray:
    channels, first = x.shape[1], axes[0]
    taps = prod(axis.taps for axis in axes[1:])
    band = np.zeros((channels, BAND_HEIGHT, first.span(BAND_HEIGHT) * taps), x.dtype)
    for images, group in _blocks(x, axes, out_grad):
        for rows, grads in _runs(x[images, group], axes, out_grad[images, group]):
            band[group, : grads.shape[-2], : rows.shape[-2]] += (grads @ rows.mT).sum((0, 2))
    return _diagonals(band.reshape(channels, BAND_HEIGHT, -1, taps), first).sum(1)


def _diagonals(band: np.ndarray, axis: Axis) -> np.ndarray:
    """Where the filter lies in each row of the band: (channel, band row, vertical tap, other taps)."""
    channel, row, column, tap = band.strides
    shape = (*band.shape[:2], axis.taps, band.shape[3])
    return restrided(band, shape, (channel, row + column * axis.stride, column * axis.dilation, tap))


def _blocks(x: np.ndarray, axes: Sequence[Axis], out: np.ndarray) -> list[tuple[slice, slice]]:
    """Slices of images and of channels whose laid-out rows fit the cache."""
    row = prod(axis.taps for axis in axes[1:]) * prod(out.shape[3:]) * x.itemsize
    planes = CACHE_BYTES // (row * axes[0].span(out.shape[2]))
    return [(i, c) for i in cut(len(x), planes // x.shape[1]) for c in cut(x.shape[1], planes)]


def _runs(x: np.ndarray, axes: Sequence[Axis], out: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Stacks of input matrices, each with the output rows that it decides: full bands, then the rest."""
    first, rank = axes[0], len(axes)
    view = windows(x, [first._replace(taps=1, stride=1), *axes[1:]])
    rows = np.ascontiguousarray(view.swapaxes(2, 2 + rank))
    taps, width = prod(axis.taps for axis in axes[1:]), prod(out.shape[3:])
    line = width * x.itemsize
    full, rest = divmod(out.shape[2], BAND_HEIGHT)
    if full:
        shape = (*x.shape[:2], full, first.span(BAND_HEIGHT) * taps, width)
        plane = rows.shape[2] * taps * line
        strides = (plane * x.shape[1], plane, BAND_HEIGHT * first.stride * taps * line, line, x.itemsize)
        target = out[:, :, : full * BAND_HEIGHT].reshape(*shape[:3], BAND_HEIGHT, width)
        yield restrided(rows, shape, strides), target
    if rest:
        start = full * BAND_HEIGHT * first.stride
        tail = rows[:, :, start : start + first.span(rest)]
        yield (
            tail.reshape(*x.shape[:2], 1, -1, width),
            out[:, :, -rest:].reshape(*x.shape[:2], 1, rest, width),
        )
