"""What the detection ops share. A box is (left, top, right, bottom); a batch's boxes follow one another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xpir.dialects.types import numpy_dtype
from xpir.ops import Scalar, Tensor, constant, filled, iota, op, require, require_floats, same
from xpir.ops.dtypes import is_integer
from xpir.symbolic import Dim, equal


def checked_boxes(boxes: Tensor, rank: int = 2) -> Tensor:
    require(boxes.ndim == rank, f"the boxes need rank {rank}, not {boxes.ndim}")
    same(boxes.shape[-1], 4, "the last size of the boxes and a box's coordinates")
    return boxes.reshape((*boxes.shape[:-1], 4))


def numbers(values: Sequence[object], dtype: str) -> Tensor:
    return constant(np.array(values, numpy_dtype(dtype)))


def clamped(x: Tensor, highest: Scalar) -> Tensor:
    return op.maximum(op.minimum(x, highest), 0)


def image_of(count: Dim, boxes_num: Tensor | None, images: Dim | None = None) -> Tensor:
    """The image to which each of `count` boxes belongs."""
    if boxes_num is None:  # Paddle would read the boxes' LoD, which no array holds
        require(images is None or equal(images, 1), "several images need the number of boxes in each")
        return filled([count], 0, "int64")
    require(is_integer(boxes_num.dtype), f"the numbers of boxes must be integers, not {boxes_num.dtype}")
    size = boxes_num.size if images is None else same(boxes_num.size, images, "the numbers of images")
    ends = op.cumsum(boxes_num.astype("int64").reshape([size]), 0)
    return op.sum(iota(count)[:, None] >= ends, [1], "int64")


def tally(groups: Tensor, count: Dim) -> Tensor:
    """How often each number below `count` occurs."""
    return op.sum(op.equal(iota(count)[:, None], groups), [1], "int32")


def positions(marks: Tensor) -> Tensor:
    """Where a tensor, taken flat, is true."""
    return op.nonzero(marks.flatten())[:, 0]


def picked(order: Tensor, *tensors: Tensor) -> list[Tensor]:
    return [op.index_select(x, order, 0) for x in tensors]


def sorting(x: Tensor, descending: bool = False) -> Tensor:
    """The order of a vector. Ties keep theirs."""
    return op.argsort(x, 0, descending, True)[1]


def centred(boxes: Tensor, border: int) -> tuple[Tensor, Tensor]:
    """Each box's centre and size. `border` is 1 where coordinates count whole pixels."""
    size = boxes[..., 2:] - boxes[..., :2] + border
    return boxes[..., :2] + size * 0.5, size


def cornered(centre: Tensor, size: Tensor, border: int = 0) -> Tensor:
    return op.concat([centre - size * 0.5, centre + size * 0.5 - border], -1)


def moved(boxes: Tensor, shift: Tensor, growth: Tensor, border: int) -> Tensor:
    """Boxes shifted by a share of their size, and grown by a logarithm."""
    centre, size = centred(boxes, border)
    return cornered(shift * size + centre, op.exp(growth) * size, border)


def cells_of(x: Tensor) -> Tensor:
    """The (column, row) of each position of a feature map."""
    require(x.ndim == 4, f"the feature map needs rank 4, not {x.ndim}")
    require_floats(x)
    rows, columns = iota(x.shape[2], x.dtype)[:, None], iota(x.shape[3], x.dtype)
    return op.stack([columns.expand(x.shape[2:]), rows.expand(x.shape[2:])], -1)
