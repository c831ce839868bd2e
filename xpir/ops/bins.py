"""Pooling windows as tensors of positions: the general form, for what no dedicated kernel or node does."""

from collections.abc import Sequence
from functools import reduce
from operator import and_, mul
from typing import NamedTuple

import numpy as np

from xpir.ops import Tensor, filled, iota, op, put, require
from xpir.ops.spatial import Slide, along
from xpir.symbolic import Dim, ceil_div, product

EMPTY_MAXIMUM = float(np.finfo(np.float32).min)  # Paddle's, for a window that lies wholly in the padding


class Bins(NamedTuple):
    """The windows along one axis, each from its start up to its stop, and at most `longest` long."""

    starts: Tensor
    stops: Tensor
    longest: Dim

    @staticmethod
    def sliding(slide: Slide, margin: Dim = 0) -> "Bins":
        """Cut to the input, and to `margin` positions on each side of it."""
        starts = iota(slide.count) * slide.stride - slide.before
        return Bins(
            op.maximum(starts, -margin), op.minimum(starts + slide.taps, slide.size + margin), slide.taps
        )

    @staticmethod
    def adaptive(size: Dim, count: Dim) -> "Bins":
        require(count > 0, f"the result cannot have a size of {count}")
        edges = iota(count) * size
        return Bins(edges // count, (edges + (size + count - 1)) // count, ceil_div(size + count - 1, count))

    @property
    def lengths(self) -> Tensor:
        return self.stops - self.starts

    @property
    def positions(self) -> Tensor:
        """As (window, tap). A short window repeats its last position."""
        return op.maximum(op.minimum(self.starts[:, None] + iota(self.longest), self.stops[:, None] - 1), 0)

    def members(self, size: Dim) -> Tensor:
        """Whether each window holds each position."""
        return (iota(size) >= self.starts[:, None]) & (iota(size) < self.stops[:, None])


def volumes(bins: Sequence[Bins]) -> Tensor:
    """The number of elements in each window. Like Paddle's, it can be negative for one past the input."""
    return reduce(mul, [along(each.lengths, axis, len(bins)) for axis, each in enumerate(bins)])


def are_filled(bins: Sequence[Bins]) -> Tensor:
    """Whether each window holds any of the input."""
    return reduce(and_, [along(each.lengths > 0, axis, len(bins)) for axis, each in enumerate(bins)])


def sums(x: Tensor, bins: Sequence[Bins]) -> Tensor:
    for axis, each in enumerate(bins, 2):
        positions = each.positions
        taken = op.index_select(x, positions.flatten(), axis)
        taken = taken.reshape((*x.shape[:axis], *positions.shape, *x.shape[axis + 1 :]))
        is_real = along(iota(each.longest) < each.lengths[:, None], axis, x.ndim)
        x = op.sum(op.where(is_real, taken, 0), [axis + 1], x.dtype)
    return x


def winners(x: Tensor, bins: Sequence[Bins]) -> Tensor:
    """Where each window's first maximum is, counted row by row within its plane."""
    rank, area = len(bins), product(x.shape[2:])
    places = filled([1] * 2 * rank, 0, "int64")
    for axis, each in enumerate(bins):
        shape = put(put([1] * 2 * rank, axis, each.longest), rank + axis, each.starts.size)
        places = places * x.shape[2 + axis] + each.positions.transpose([1, 0]).reshape(shape)
    places = places.reshape((product(places.shape[:rank]), *places.shape[rank:]))
    values = op.index_select(x.reshape((*x.shape[:2], area)), places.flatten(), 2)
    values = values.reshape((*x.shape[:2], *places.shape))
    wins = op.equal(values, op.max(values, [2], True)) | op.not_equal(values, values)
    return op.min(op.where(wins, places.astype("int32"), area - 1), [2])


def _flat(places: Tensor, area: Dim) -> Tensor:
    planes = product(places.shape[:2])
    places = places.astype("int64").reshape([planes, product(places.shape[2:])])
    return (places + iota(planes)[:, None] * area).flatten()


def taken_from(x: Tensor, places: Tensor) -> Tensor:
    """The elements at these places of each plane."""
    return op.index_select(x.flatten(), _flat(places, product(x.shape[2:])), 0).reshape(places.shape)


def added_at(values: Tensor, places: Tensor, space: Sequence[Dim]) -> Tensor:
    """Planes of zeros, with the values added at their places."""
    shape = (*values.shape[:2], *space)
    zeros = filled([product(shape)], 0, values.dtype)
    return op.index_add(zeros, _flat(places, product(space)), values.flatten(), 0).reshape(shape)
