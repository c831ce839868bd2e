"""Sums over axes by BLAS, which is several times quicker than NumPy's own loop."""

from functools import lru_cache
from math import prod

import numpy as np

# BLAS adds in order, where NumPy adds in pairs, so the error grows with the length of a run.
LONGEST_RUN = 4096


def summed(x: np.ndarray, axes: tuple[int, ...], y: np.ndarray | None = None) -> np.ndarray:
    """The sums of `x`, or of `x * y`, over sorted axes. The result's shape is left to the caller."""
    layout = _layout(x.shape, axes) if x.dtype.char in "fd" and x.flags.c_contiguous else None
    if y is not None and not (layout and layout[-1] > 8 and y.shape == x.shape and y.flags.c_contiguous):
        return summed(np.asarray(x * y), axes)
    if layout is None:
        return np.add.reduce(x, axes, x.dtype)
    before, kept, runs, length = layout
    if y is not None:
        x = np.vecdot(x.reshape(-1, length), y.reshape(-1, length))
    elif length > 1:
        x = x.reshape(-1, length).dot(_ones(length, x.dtype))
    if runs > 1:
        x = np.add.reduce(x.reshape(-1, runs), 1)
    if before == 1:
        return x
    x = x.reshape(before, kept)
    return _ones(before, x.dtype).dot(x) if before <= LONGEST_RUN else np.add.reduce(x)


@lru_cache(maxsize=4096)
def _layout(shape: tuple[int, ...], axes: tuple[int, ...]) -> tuple[int, int, int, int] | None:
    """The shape as (summed, kept, summed runs, a run's length), if its kept axes are neighbours."""
    kept = [axis for axis, size in enumerate(shape) if axis not in axes and size != 1]
    start, stop = (kept[0], kept[-1] + 1) if kept else (0, 0)
    if 0 in shape or any(shape[axis] > 1 for axis in axes if start < axis < stop):
        return None
    before, after = prod(shape[:start]), prod(shape[stop:])
    length = next(n for n in range(min(after, LONGEST_RUN), 0, -1) if after % n == 0)
    if before == after == 1 or length < min(after, 32):
        return None
    return before, prod(shape[start:stop]), after // length, length


@lru_cache(maxsize=256)
def _ones(size: int, dtype: np.dtype) -> np.ndarray:
    return np.ones(size, dtype)
