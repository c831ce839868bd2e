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

    def part(self, size: int, start: int, stop: int) -> "Axis":
        """This axis, padded and cropped so that it has only the windows from `start` to `stop`."""
        before = self.before - start * self.stride
        return self._replace(before=before, after=self.span(stop - start) - before - size)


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


def padded(x: np.ndarray, axes: Sequence[Axis]) -> np.ndarray:
    """A contiguous array with zeros around the trailing axes of `x`."""
    shape, source, target = list(x.shape[: -len(axes)]), [], []
    for size, axis in zip(x.shape[-len(axes) :], axes, strict=True):
        shape.append(size + axis.before + axis.after)
        start = max(-axis.before, 0)
        stop = max(size + min(axis.after, 0), start)
        source.append(slice(start, stop))
        target.append(slice(start + axis.before, stop + axis.before))
    if all(axis.before <= 0 and axis.after <= 0 for axis in axes):
        return np.ascontiguousarray(x[..., *source])
    result = np.zeros(shape, x.dtype)
    result[..., *target] = x[..., *source]
    return result


def restrided(base: np.ndarray, shape: Sequence[int], strides: Sequence[Any]) -> np.ndarray:
    """Like NumPy's `as_strided` on a contiguous array, but bounds-checked and ten times quicker."""
    return np.ndarray(shape, base.dtype, base, 0, strides)


def windows(x: np.ndarray, axes: Sequence[Axis]) -> np.ndarray:
    """A view of `x`, padded, with the shape (leading axes..., taps..., windows...)."""
    rank = len(axes)
    counts = window_counts(x.shape[-rank:], axes)
    x = padded(x, axes)
    pairs = list(zip(axes, x.strides[-rank:], strict=True))
    return restrided(
        x,
        (*x.shape[:-rank], *(axis.taps for axis in axes), *counts),
        (*x.strides[:-rank], *(a.dilation * s for a, s in pairs), *(a.stride * s for a, s in pairs)),
    )
