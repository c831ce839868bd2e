"""Convolution with one filter to a channel, as products with banded matrices.

A channel alone gives BLAS nothing to reuse. So each input row is laid out once for every horizontal tap,
and a small banded matrix turns a run of such rows into several output rows at a time. The band's zeros
cost less than the copies and the passes over memory that they replace.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from xpir.ops.kernels.blocks import CACHE_BYTES, cut
from xpir.ops.kernels.windows import Axis, Unfolder, restrided

BAND_HEIGHT = 4


def depthwise(x: np.ndarray, w: np.ndarray, axes: Sequence[Axis], out: np.ndarray) -> bool:
    """Fill `out`. False if it holds a NaN, which the band's zeros may have made or spread."""
    band = _band(w, axes[0])
    for group, rows, (target,) in _runs(x, axes, out):
        np.matmul(band[group, :, : target.shape[-2], : rows.shape[-2]], rows, out=target)
    return not math.isnan(np.vdot(out, out))


def depthwise_filter_grad(x: np.ndarray, out_grad: np.ndarray, axes: Sequence[Axis]) -> np.ndarray:
    sums = _BandSums(x, axes)
    for group, rows, (grads,) in _runs(x, axes, out_grad):
        sums.add(group, rows, grads)
    return sums.filter()


def depthwise_grads(
    x: np.ndarray, w: np.ndarray, axes: Sequence[Axis], out: np.ndarray, out_grad: np.ndarray
) -> np.ndarray | None:
    """Both of the above in one pass. None if an operand holds a number that is not finite."""
    band, sums = _band(w, axes[0]), _BandSums(x, axes)
    for group, rows, (target, grads) in _runs(x, axes, out, out_grad):
        np.matmul(band[group, :, : target.shape[-2], : rows.shape[-2]], rows, out=target)
        sums.add(group, rows, grads)
    total = sums.filter()
    return total if np.isfinite(total).all() and np.isfinite(w).all() else None


def _band(w: np.ndarray, first: Axis) -> np.ndarray:
    band = np.zeros((len(w), BAND_HEIGHT, first.span(BAND_HEIGHT), math.prod(w.shape[3:])), w.dtype)
    _diagonals(band, first)[...] = w.reshape(len(w), 1, first.taps, -1)
    return band.reshape(len(w), 1, BAND_HEIGHT, -1)


class _BandSums:
    """The gradient of the band, from which the filter's follows."""

    def __init__(self, x: np.ndarray, axes: Sequence[Axis]) -> None:
        self._first, self._taps = axes[0], math.prod(axis.taps for axis in axes[1:])
        self._band = np.zeros((x.shape[1], BAND_HEIGHT, axes[0].span(BAND_HEIGHT) * self._taps), x.dtype)

    def add(self, group: slice, rows: np.ndarray, grads: np.ndarray) -> None:
        target = self._band[group, : grads.shape[-2], : rows.shape[-2]]
        for image in grads @ rows.mT:
            target += image[:, 0] if image.shape[1] == 1 else np.einsum("cbij->cij", image)

    def filter(self) -> np.ndarray:
        band = self._band.reshape(len(self._band), BAND_HEIGHT, -1, self._taps)
        return np.einsum("cbij->cij", _diagonals(band, self._first))


def _diagonals(band: np.ndarray, axis: Axis) -> np.ndarray:
    """Where the filter lies in each row of the band: (channel, band row, vertical tap, other taps)."""
    channel, row, column, tap = band.strides
    shape = (*band.shape[:2], axis.taps, band.shape[3])
    return restrided(band, shape, (channel, row + column * axis.stride, column * axis.dilation, tap))


def _runs(
    x: np.ndarray, axes: Sequence[Axis], *outs: np.ndarray
) -> Iterator[tuple[slice, np.ndarray, list[np.ndarray]]]:
    """Blocks of channels, each with a stack of input matrices and, from each of `outs`, the rows they decide.

    The matrices are good until the next are asked for.
    """
    first, rank = axes[0], len(axes)
    height, width = outs[0].shape[2], math.prod(outs[0].shape[3:])
    taps = math.prod(axis.taps for axis in axes[1:])
    planes = CACHE_BYTES // (first.span(height) * taps * width * x.itemsize)
    batches, groups = cut(len(x), planes // x.shape[1]), cut(x.shape[1], planes)
    lead = (batches[0].stop, groups[0].stop)

    whole_rows = first._replace(taps=1, stride=1).fitted(x.shape[2], first.span(height))
    order = (0, 1, 2 + rank, *range(2, 2 + rank), *range(3 + rank, 2 + 2 * rank))
    unfolder = Unfolder((*lead, *x.shape[2:]), x.dtype, [whole_rows, *axes[1:]], order)
    rows = unfolder.windows.reshape(*lead, -1, width)
    planar = [out.reshape(*out.shape[:3], width) for out in outs]

    stacks = []
    full, rest = divmod(height, BAND_HEIGHT)
    step = BAND_HEIGHT * first.stride * taps
    if full:
        shape = (*lead, full, first.span(BAND_HEIGHT) * taps, width)
        inputs = restrided(rows, shape, (*rows.strides[:2], step * rows.strides[2], *rows.strides[2:]))
        banded = (*x.shape[:2], full, BAND_HEIGHT, width)
        stacks.append((inputs, [out[:, :, : height - rest].reshape(banded) for out in planar]))
    if rest:
        stacks.append((rows[:, :, None, full * step :], [out[:, :, None, -rest:] for out in planar]))

    for images in batches:
        for group in groups:
            used = unfolder.load(x[images, group])
            for inputs, outputs in stacks:
                yield group, inputs[used], [out[images, group] for out in outputs]
