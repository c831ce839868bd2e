"""Resampling one axis at a time, by tables that say which positions make each new one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xpir.ops.kernels.blocks import CACHE_BYTES, cut
from xpir.ops.kernels.windows import widened


class Table(NamedTuple):
    """Both are (tap, new position). With no weights, the one tap is copied."""

    sources: np.ndarray
    weights: np.ndarray | None

    def transposed(self, size: int) -> "Table":
        """The table that carries gradients back to the `size` old positions."""
        sources = self.sources.ravel()
        order, readers = np.argsort(sources, stable=True), np.bincount(sources, minlength=size)
        old = sources[order]
        tap = np.arange(len(old)) - (readers.cumsum() - readers)[old]
        result = Table(np.zeros((readers.max(), size), np.intp), np.zeros((readers.max(), size)))
        result.sources[tap, old] = order % self.sources.shape[1]
        result.weights[tap, old] = 1 if self.weights is None else self.weights.ravel()[order]  # pyright: ignore
        return result


def resample(x: np.ndarray, tables: Sequence[Table]) -> np.ndarray:
    """One table for each axis after the channels."""
    counts = [len(table.sources[0]) for table in tables]
    out = np.empty((*x.shape[:2], *counts), x.dtype)
    planes, results = (a.reshape(len(a) * a.shape[1], *a.shape[2:]) for a in (x, out))
    # The last axis is picked element by element, so it goes where the array is smallest.
    steps = list(enumerate(tables, 1))[:: -1 if out.size > x.size else 1]
    for block in cut(len(planes), CACHE_BYTES // max(planes[:1].nbytes, results[:1].nbytes, 1)):
        part = planes[block]
        for axis, (sources, weights) in steps:
            if weights is None:
                target = results[block] if axis == steps[-1][0] else None
                part = part.take(sources[0], axis, target, mode="clip")
            else:
                part = _blend(part, axis, sources, weights)
        if part.base is not out:
            results[block] = part
    return out


def _blend(x: np.ndarray, axis: int, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    x = widened(x) if x.dtype.kind not in "iu" else x.astype(np.float32)
    weights = weights.astype(x.dtype).reshape(*weights.shape, *[1] * (x.ndim - axis - 1))
    total = x.take(sources[0], axis, mode="clip")
    total *= weights[0]
    for tap in range(1, len(sources)):
        term = x.take(sources[tap], axis, mode="clip")
        term *= weights[tap]
        total += term
    return total
