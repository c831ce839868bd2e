"""Fourier transforms and framing. The definitions are matrix products; the kernels are FFTs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xpir.ops import Tensor, axis_of, composite, filled, iota, op, put, require, require_floats, same, scalar
from xpir.ops.dtypes import is_complex
from xpir.symbolic import Dim, minimum, product

Axes = tuple[int, ...]


def _waves(count: Dim, size: Dim, inputs: Dim, forward: bool, dtype: str) -> tuple[Tensor, Tensor]:
    """The parts of the roots of unity of order `size`, for `inputs` rows and `count` columns."""
    turns = (iota(inputs)[:, None] * iota(count) % size).astype("float64") / size
    phase = turns * (-2 * math.pi if forward else 2 * math.pi)
    return op.cos(phase).astype(dtype), op.sin(phase).astype(dtype)


def _along(x: Tensor, matrix: Tensor, axis: int) -> Tensor:
    return (x.moveaxis(axis, -1) @ matrix).moveaxis(-1, axis)


def _transform(real: Tensor, imag: Tensor, axes: Sequence[int], forward: bool) -> tuple[Tensor, Tensor]:
    for axis in axes:
        size = real.shape[axis]
        cos, sin = _waves(size, size, size, forward, real.dtype)
        real, imag = (
            _along(real, cos, axis) - _along(imag, sin, axis),
            _along(real, sin, axis) + _along(imag, cos, axis),
        )
    return real, imag


def _checked(x: Tensor, axes: Axes, normalization: str) -> list[int]:
    require(normalization in ("backward", "forward", "ortho"), f"there is no normalization {normalization!r}")
    chosen = [axis_of(axis, x.ndim) for axis in axes]
    require(x.ndim > 0 and 0 < len(chosen) == len(set(chosen)), "it needs one or more different axes")
    for axis in chosen:
        require(x.shape[axis] > 0, f"axis {axis} is empty")
    return chosen


def _normalized(x: Tensor, count: Dim, normalization: str, forward: bool) -> Tensor:
    if normalization == "ortho":
        return x / op.sqrt(scalar(count, x.dtype))
    return x / count if (normalization == "forward") == forward else x


@composite()
def fft_c2c(x: Tensor, axes: Axes, normalization: str, forward: bool) -> Tensor:
    require(is_complex(x.dtype), f"it takes complex numbers, not {x.dtype}")
    chosen = _checked(x, axes, normalization)
    count = product([x.shape[axis] for axis in chosen])
    parts = _transform(op.real(x), op.imag(x), chosen, forward)
    return op.complex(*[_normalized(part, count, normalization, forward) for part in parts])


@fft_c2c.kernel
def _(x: np.ndarray, axes: Axes, normalization: Any, forward: bool) -> np.ndarray:
    return (np.fft.fftn if forward else np.fft.ifftn)(x, axes=axes, norm=normalization).astype(
        x.dtype, copy=False
    )


@composite()
def fft_r2c(x: Tensor, axes: Axes, normalization: str, forward: bool, onesided: bool) -> Tensor:
    require_floats(x)
    *others, last = chosen = _checked(x, axes, normalization)
    size = x.shape[last]
    x = _normalized(x, product([x.shape[axis] for axis in chosen]), normalization, forward)
    cos, sin = _waves(size // 2 + 1 if onesided else size, size, size, forward, x.dtype)
    return op.complex(*_transform(_along(x, cos, last), _along(x, sin, last), others, forward))


def _reversed(normalization: str) -> Any:
    return {"forward": "backward", "backward": "forward"}.get(normalization, normalization)


@fft_r2c.kernel
def _(x: np.ndarray, axes: Axes, normalization: Any, forward: bool, onesided: bool) -> np.ndarray:
    transform = np.fft.rfftn if onesided else np.fft.fftn
    result = transform(x, axes=axes, norm=normalization if forward else _reversed(normalization))
    return (result if forward else result.conj()).astype(np.result_type(x, np.complex64), copy=False)


@composite()
def fft_c2r(x: Tensor, axes: Axes, normalization: str, forward: bool, last_dim_size: int) -> Tensor:
    require(is_complex(x.dtype), f"it takes complex numbers, not {x.dtype}")
    *others, last = _checked(x, axes, normalization)
    size = last_dim_size or 2 * (x.shape[last] - 1)
    require(size > 0, "the result would be empty")
    used = minimum(x.shape[last], size // 2 + 1)
    x = x.along(last, 0, used)
    real, imag = _transform(op.real(x), op.imag(x), others, forward)
    cos, sin = _waves(size, size, used, forward, real.dtype)
    copies = (
        2 - op.equal(iota(used) * 2 % size, 0).astype(real.dtype)[:, None]
    )  # most terms have a mirror image
    signal = _along(real, cos * copies, last) - _along(imag, sin * copies, last)
    return _normalized(
        signal, product([signal.shape[axis] for axis in (*others, last)]), normalization, forward
    )


@fft_c2r.kernel
def _(x: np.ndarray, axes: Axes, normalization: Any, forward: bool, last_dim_size: int) -> np.ndarray:
    sizes = [x.shape[axis] for axis in axes[:-1]] + [last_dim_size or 2 * (x.shape[axes[-1]] - 1)]
    norm = _reversed(normalization) if forward else normalization
    return np.fft.irfftn(x.conj() if forward else x, sizes, axes, norm).astype(
        np.finfo(x.dtype).dtype, copy=False
    )


def _frame_places(length: Dim, count: Dim, hop_length: int, axis: int) -> Tensor:
    """Where each element of each frame lies in the signal. The axis of the frames is the outer one."""
    require(axis in (0, -1), f"the axis must be 0 or -1, not {axis}")
    require(hop_length > 0, "hop_length must be positive")
    starts, offsets = iota(count) * hop_length, iota(length)
    return starts[:, None] + offsets if axis == 0 else offsets[:, None] + starts


@composite()
def frame(x: Tensor, frame_length: int, hop_length: int, axis: int) -> Tensor:
    require(x.ndim > 0 and frame_length > 0, "it needs a signal, and frames that are not empty")
    size = x.shape[0 if axis == 0 else -1]
    require(size >= frame_length, f"a frame of {frame_length} is longer than the signal")
    places = _frame_places(frame_length, (size - frame_length) // max(hop_length, 1) + 1, hop_length, axis)
    frames = op.index_select(x, places.flatten(), axis % x.ndim)
    return frames.reshape(places.shape + x.shape[1:] if axis == 0 else x.shape[:-1] + places.shape)


@composite()
def overlap_add(x: Tensor, hop_length: int, axis: int) -> Tensor:
    require(x.ndim >= 2, "the frames must have rank 2 or more")
    count, length = x.shape[:2] if axis == 0 else x.shape[:-3:-1]
    places = _frame_places(length, count, hop_length, axis)
    flat = x.reshape((places.size, *x.shape[2:]) if axis == 0 else (*x.shape[:-2], places.size))
    axis %= flat.ndim
    signal = filled(put(flat.shape, axis, (count - 1) * hop_length + length), 0, x.dtype)
    return op.index_add(signal, places.flatten(), flat, axis)


@composite()
def stft(x: Tensor, window: Tensor, n_fft: int, hop_length: int, normalized: bool, onesided: bool) -> Tensor:
    require(x.ndim == 2 and window.ndim == 1, "it takes a batch of signals and one window")
    same(window.shape[0], n_fft, "the window's length and n_fft")
    frames = op.frame(x, n_fft, hop_length, -1) * window[:, None]
    return op.fft_r2c(frames, [1], "ortho" if normalized else "backward", True, onesided)
