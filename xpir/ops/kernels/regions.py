"""Averages of bilinear samples over boxes."""

import numpy as np


def _weights(low: np.ndarray, extent: np.ndarray, bins: int, ratio: int, size: int) -> np.ndarray:
    """What each pixel of one axis gives to each bin: (box, bin, pixel)."""
    step = extent / bins
    counts = np.full(len(low), ratio) if ratio > 0 else np.ceil(np.nan_to_num(step)).astype(np.int64)
    box, sample = np.nonzero(np.arange(counts.max(initial=0)) < counts[:, None])
    count = counts[box, None].astype(low.dtype)
    within = (sample[:, None].astype(low.dtype) + 0.5) / count
    at = low[box, None] + step[box, None] * (np.arange(bins, dtype=low.dtype) + within)
    is_inside = (at >= -1) & (at <= size)
    at = np.clip(np.where(is_inside, at, 0), 0, size - 1)
    left = at.astype(np.int64)
    weights = np.zeros((len(low), bins, size + 1), low.dtype)
    for pixel, share in (left, left + 1 - at), (left + 1, at - left):
        np.add.at(
            weights, (box[:, None], np.arange(bins), pixel), (share * is_inside / count).astype(low.dtype)
        )
    return weights[..., :size]


def _spans(weights: np.ndarray) -> list[slice]:
    is_read: np.ndarray = np.count_nonzero(weights, axis=1) > 0
    stops = np.where(is_read.any(1), is_read.shape[1] - is_read[:, ::-1].argmax(1), 0)
    return list(map(slice, is_read.argmax(1).tolist(), stops.tolist()))


def align(
    x: np.ndarray, image: np.ndarray, low: np.ndarray, extent: np.ndarray, bins: tuple[int, int], ratio: int
) -> np.ndarray:
    """`low` and `extent` are (box, 2), across and down. The samples lie on a grid, so the axes separate."""
    channels, height, width = x.shape[1:]
    down = _weights(low[:, 1], extent[:, 1], bins[0], ratio, height)
    across = _weights(low[:, 0], extent[:, 0], bins[1], ratio, width)
    pixels = np.ascontiguousarray(x.transpose(0, 2, 3, 1))
    out = np.empty((len(low), channels, *bins), x.dtype)
    for i, (rows, columns) in enumerate(zip(_spans(down), _spans(across), strict=True)):
        crop = pixels[image[i], rows, columns]
        lines = down[i, :, rows] @ crop.reshape(len(crop), crop.shape[1] * channels)
        out[i] = (across[i, :, columns] @ lines.reshape(bins[0], *crop.shape[1:])).transpose(2, 0, 1)
    return out
