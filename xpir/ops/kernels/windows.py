"""Sliding windows over the trailing axes of an array."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Pads = Sequence[tuple[int, int]]


class Axis(NamedTuple):
    """How a window moves along one spatial axis. A negative pad crops."""

    taps: int
    stride: int
    dilation: int
    before: int
    after: int

    def span(self, count: int = 1) -> int:
        """The padded positions that `count` neighbouring windows cover."""
        return (count - 1) * self.stride + (self.taps - 1) * self.dilation + 1

    def count(self, size: int) -> int:
        """The windows that fit an input of this size."""
        return max((size + self.before + self.after - self.span()) // self.stride + 1, 0)

    def reach(self, tap: int, size: int, count: int) -> tuple[slice, slice]:
        """The windows in which `tap` lies on the input, and the input positions that it reads."""
        offset = tap * self.dilation - self.before
        first = max(-(offset // self.stride), 0)
        last = max(min((size - 1 - offset) // self.stride + 1, count), first)
        start = first * self.stride + offset
        return slice(first, last), slice(start, start + (last - first) * self.stride, self.stride)

    def fitted(self, size: int, count: int) -> "Axis":
        """This axis, padded or cropped at its end so that it has `count` windows."""
        return self._replace(after=self.span(count) - self.before - size)


def make_axes(
    window: Sequence[int], strides: Sequence[int], pads: Pads, dilations: Sequence[int] | None = None
) -> list[Axis]:
    dilations = dilations or [1] * len(window)
    return [Axis(k, s, d, *pad) for k, s, d, pad in zip(window, strides, dilations, pads, strict=True)]


def window_counts(sizes: Sequence[int], axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.count(size) for axis, size in zip(axes, sizes, strict=True))


def widened(x: np.ndarray) -> np.ndarray:
    """`x` in a type that is fast and safe to sum in: BLAS has no half-precision floats."""
    return x.astype(np.float32) if x.itemsize < 4 and x.dtype.kind not in "iub" else x


def restrided(base: np.ndarray, shape: Sequence[int], strides: Sequence[Any]) -> np.ndarray:
    """Like NumPy's `as_strided` on a contiguous array, but bounds-checked and ten times quicker."""
    return np.ndarray(shape, base.dtype, base, 0, strides)


class Unfolder:
    """Copies out the windows of arrays of one shape, through buffers that it keeps.

    `windows` has the axes (leading..., taps..., windows...), permuted by `order`; the last stays last.
    """

    def __init__(
        self, shape: Sequence[int], dtype: np.dtype, axes: Sequence[Axis], order: Sequence[int] | None = None
    ) -> None:
        rank = len(axes)
        lead, sizes = shape[:-rank], shape[-rank:]
        counts = window_counts(sizes, axes)
        self._padded = np.zeros((*lead, *map(Axis.span, axes, counts)), dtype)
        self._ranges = [
            (axis.before, size, span)
            for axis, size, span in zip(axes, sizes, self._padded.shape[-rank:], strict=True)
        ]
        self._inside, self._source = self._overlap(0)
        steps = list(zip(axes, self._padded.strides[-rank:], strict=True))
        view = restrided(
            self._padded,
            (*lead, *(axis.taps for axis in axes), *counts),
            (
                *self._padded.strides[:-rank],
                *(a.dilation * s for a, s in steps),
                *(a.stride * s for a, s in steps),
            ),
        ).transpose(order or range(len(shape) + rank))
        self.windows = np.empty(view.shape, dtype)
        self._from, self._to = view, self.windows
        if axes[-1].stride == 1:
            # NumPy copies short rows twice as fast when it takes each for one element.
            row = np.dtype((np.void, counts[-1] * dtype.itemsize))
            self._from, self._to = view.view(row), self.windows.view(row)

    def load(self, x: np.ndarray, skip: int | None = None) -> tuple[slice, slice]:
        """Fill `windows` from `x`, starting `skip` positions further along the first spatial axis.

        `x` may have fewer images and channels than there is room for. Returns the index of those filled.
        """
        if skip is not None:
            self._padded.fill(0)
            self._inside, self._source = self._overlap(skip)
        used = slice(len(x)), slice(x.shape[1])
        self._inside[used] = x[self._source]
        self._to[used] = self._from[used]
        return used

    def _overlap(self, skip: int) -> tuple[np.ndarray, tuple[Any, ...]]:
        """The part of the padded buffer that the input covers, and the index of that part of the input."""
        inside, source = [], []
        for before, size, span in self._ranges:
            before, skip = before - skip, 0
            start = max(-before, 0)
            stop = max(min(size, span - before), start)
            inside.append(slice(start + before, stop + before))
            source.append(slice(start, stop))
        return self._padded[..., *inside], (..., *source)
