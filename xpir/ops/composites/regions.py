"""Reading feature maps inside boxes, or at predicted offsets.

Boxes differ in how many samples their bins take. So the samples of all boxes form one flat list, and the work
is that of the boxes given, however large the largest is.
"""

from collections.abc import Sequence
from itertools import product as combinations
from typing import Any, NamedTuple

import numpy as np

from xpir.ops import (
    Graph,
    Tensor,
    composite,
    divide_exactly,
    filled,
    iota,
    op,
    require,
    require_floats,
    same,
    same_shape,
)
from xpir.ops.boxes import checked_boxes, clamped, image_of, numbers, picked
from xpir.ops.kernels.regions import align
from xpir.ops.rules import round_away
from xpir.ops.spatial import along, slide
from xpir.symbolic import Dim


def _checked(x: Tensor, boxes: Tensor, boxes_num: Tensor | None, *bins: int) -> tuple[Tensor, Tensor]:
    """The boxes, and the image of each."""
    require_floats(x, boxes)
    require(x.ndim == 4, f"the feature map needs rank 4, not {x.ndim}")
    require(min(bins) > 0, "a pooled size is not positive")
    return checked_boxes(boxes), image_of(boxes.shape[0], boxes_num, x.shape[0])


def _pixels(x: Tensor) -> Tensor:
    """A row of channels for each position of each image."""
    return x.moveaxis(1, -1).reshape((x.shape[0] * x.shape[2] * x.shape[3], x.shape[1]))


def _read(table: Tensor, places: Tensor) -> Tensor:
    return op.index_select(table, places.flatten(), 0).reshape((*places.shape, *table.shape[1:]))


def _samples(down: Tensor, across: Tensor) -> list[Tensor]:
    """The box, row and column of each sample, for a grid of these sizes in each box."""
    counts = down * across
    most = op.max(op.concat([counts, filled([1], 0, "int64")]))
    found = op.nonzero(op.arange(0, most, 1, "int64") < counts[:, None])
    box, number = found[:, 0], found[:, 1]
    (width,) = picked(box, across)
    return [box, number // width, number % width]


def _totals(values: Tensor, box: Tensor, count: Dim) -> Tensor:
    return op.index_add(filled((count, *values.shape[1:]), 0, values.dtype), box, values, 0)


def _edge_neighbours(at: Tensor, size: Dim) -> list[tuple[Tensor, Tensor]]:
    """The two pixels around a position, and their weights. The edge reaches one pixel further."""
    is_inside = (at >= -1) & (at <= size)
    at = clamped(op.where(is_inside, at, 0), size - 1)
    left, weight = op.floor(at), is_inside.astype(at.dtype)
    pixel = left.astype("int64")
    return [(pixel, (left + 1 - at) * weight), (op.minimum(pixel + 1, size - 1), (at - left) * weight)]


@composite(widen=True)
def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor | None,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    boxes, image = _checked(x, boxes, boxes_num, pooled_height, pooled_width)
    count, (height, width), dtype = boxes.shape[0], x.shape[2:], x.dtype
    boxes = boxes * spatial_scale - 0.5 * aligned
    extent = boxes[:, 2:] - boxes[:, :2]
    step = (extent if aligned else op.maximum(extent, 1)) / numbers([pooled_width, pooled_height], dtype)
    if sampling_ratio > 0:
        grid, number = filled((count, 2), sampling_ratio, "int64"), iota(count * sampling_ratio**2)
        box, row = number // sampling_ratio**2, number // sampling_ratio % sampling_ratio
        column = number % sampling_ratio
    else:
        grid = op.where(step > 0, op.ceil(step), 0).astype("int64")
        box, row, column = _samples(grid[:, 1], grid[:, 0])
    low, step, grid, image = picked(box, boxes[:, :2], step, grid.astype(dtype), image)

    def neighbours(axis: int, sample: Tensor, bins: int, size: Dim) -> list[tuple[Tensor, Tensor]]:
        within = (sample.astype(dtype) + 0.5) / grid[:, axis]
        at = low[:, axis, None] + step[:, axis, None] * (iota(bins, dtype) + within[:, None])
        return [(pixel, share / grid[:, axis, None]) for pixel, share in _edge_neighbours(at, size)]

    pixels, terms = _pixels(x), []
    axes = neighbours(1, row, pooled_height, height), neighbours(0, column, pooled_width, width)
    for (down, weight), (across, share) in combinations(*axes):
        places = ((image[:, None] * height + down) * width)[..., None] + across[:, None]
        terms.append(_read(pixels, places) * (weight[..., None] * share[:, None])[..., None])
    return _totals(sum(terms[1:], terms[0]), box, count).moveaxis(-1, 1)


@roi_align.kernel
def _(
    x: np.ndarray,
    boxes: np.ndarray,
    boxes_num: np.ndarray | None,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Any:
    if not x.size or boxes_num is None or boxes_num.sum() != len(boxes):
        return NotImplemented
    boxes = boxes * spatial_scale - 0.5 * aligned
    extent, image = boxes[:, 2:] - boxes[:, :2], np.repeat(np.arange(len(x)), boxes_num.ravel())
    extent = extent if aligned else np.maximum(extent, 1)
    return align(x, image, boxes[:, :2], extent, (pooled_height, pooled_width), sampling_ratio)


@roi_align.onnx
def _(
    g: Graph,
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor | None,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Any:
    # ONNX Runtime lacks the operator from opset 22 on.
    if x.dtype != "float32" or not (16 if aligned else 0) <= g.opset < 22:
        return NotImplemented
    shift = "half_pixel" if aligned else "output_half_pixel"
    attributes: dict[str, Any] = {"coordinate_transformation_mode": shift} if g.opset >= 16 else {}
    return g.node(
        "RoiAlign",
        *(x, boxes, image_of(boxes.shape[0], boxes_num, x.shape[0])),
        output_height=pooled_height,
        output_width=pooled_width,
        spatial_scale=float(spatial_scale),
        sampling_ratio=max(sampling_ratio, 0),
        **attributes,
    )


class _Bins(NamedTuple):
    """Along one axis, the first pixel of each bin of each box, and how many it has: (box, bin)."""

    start: Tensor
    length: Tensor

    @staticmethod
    def between(edges: Tensor, size: Dim, origin: Tensor | int = 0) -> "_Bins":
        start, stop = [clamped(x + origin, size) for x in (op.floor(edges[:, :-1]), op.ceil(edges[:, 1:]))]
        return _Bins(start.astype("int64"), op.where(stop > start, stop - start, 0).astype("int64"))

    def pixel(self, box: Tensor, sample: Tensor) -> tuple[Tensor, Tensor]:
        """The pixel that each sample reads in each bin, and whether the bin has so many."""
        start, length = picked(box, *self)
        is_inside = sample[:, None] < length
        return op.where(is_inside, start + sample[:, None], 0), is_inside


def _binned(down: _Bins, across: _Bins, width: Dim) -> tuple[Tensor, Tensor, Tensor]:
    """Each sample's box; then for each bin, the position that it reads, and whether that counts."""
    box, row, column = _samples(op.max(down.length, [1]), op.max(across.length, [1]))
    (y, is_row), (x, is_column) = down.pixel(box, row), across.pixel(box, column)
    return box, y[..., None] * width + x[:, None], is_row[..., None] & is_column[:, None]


@composite(widen=True)
def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor | None,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
) -> tuple[Tensor, Tensor]:
    """Each bin's maximum, and where in its plane that first occurs. An empty bin gives 0 and -1."""
    boxes, image = _checked(x, boxes, boxes_num, pooled_height, pooled_width)
    count, (channels, height, width) = boxes.shape[0], x.shape[1:]
    corners = round_away(boxes * spatial_scale).astype("float32")  # Paddle's bins, whatever the dtype

    def bins(axis: int, number: int, size: Dim) -> _Bins:
        low = corners[:, axis, None]
        step = op.maximum(corners[:, axis + 2, None] - low + 1, 1) / number
        return _Bins.between(iota(number + 1, "float32") * step, size, low)

    box, places, is_inside = _binned(bins(1, pooled_height, height), bins(0, pooled_width, width), width)
    pixels, area, is_inside = _pixels(x), height * width, is_inside[..., None]
    origin, shape = (image * area)[:, None, None], (count, pooled_height, pooled_width, channels)
    values = _read(pixels, places + op.index_select(origin, box, 0))
    values = op.where(is_inside & (values > -np.inf), values, -np.inf)
    owner = box[:, None, None, None].expand(values.shape)
    best = op.put_along_axis(filled(shape, -np.inf, x.dtype), owner, values, 0, "amax")
    is_best = is_inside & op.equal(values, op.index_select(best, box, 0))
    first = op.put_along_axis(
        filled(shape, area, "int64"), owner, op.where(is_best, places[..., None], area), 0, "amin"
    )
    is_found = first < area
    # Reading the maxima again gives a tie's whole gradient to the first.
    elements = (op.where(is_found, first, 0) + origin[..., None]) * channels + iota(channels)
    out = op.where(is_found, _read(pixels.flatten(), elements), 0)
    return out.moveaxis(-1, 1), op.where(is_found, first, -1).moveaxis(-1, 1)


@composite(widen=True)
def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor | None,
    pooled_height: int,
    pooled_width: int,
    output_channels: int,
    spatial_scale: float,
) -> Tensor:
    """Each bin is an average over channels of its own."""
    boxes, image = _checked(x, boxes, boxes_num, pooled_height, pooled_width, output_channels)
    (batch, channels, height, width), cells = x.shape, pooled_height * pooled_width
    same(channels, output_channels * cells, "the channels and those of all the bins")
    corners = (round_away(boxes) + numbers([0, 0, 1, 1], x.dtype)) * spatial_scale

    def bins(axis: int, number: int, size: Dim) -> _Bins:
        low = corners[:, axis, None]
        step = op.maximum(corners[:, axis + 2, None] - low, 0.1) / number
        return _Bins.between(iota(number + 1, x.dtype) * step + low, size)

    down, across = bins(1, pooled_height, height), bins(0, pooled_width, width)
    box, places, is_inside = _binned(down, across, width)
    planes = (op.index_select(image, box, 0)[:, None] * cells + iota(cells)).reshape(places.shape)
    pixels = _pixels(x.reshape((batch, output_channels, cells * height, width)))
    values = op.where(is_inside[..., None], _read(pixels, planes * (height * width) + places), 0)
    areas = op.maximum(down.length[..., None] * across.length[:, None], 1).astype(x.dtype)
    return _totals(values, box, boxes.shape[0]).moveaxis(-1, 1) / areas[:, None]


@composite(ignores=["im2col_step"], widen=True)
def deformable_conv(
    x: Tensor,
    offset: Tensor,
    filter: Tensor,
    mask: Tensor | None,
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
    deformable_groups: int,
    groups: int,
) -> Tensor:
    """A convolution whose every tap reads the image at an offset, bilinearly, with zeros outside."""
    require_floats(x, offset, filter, mask)
    require(x.ndim == filter.ndim == 4, "the image and the filter need rank 4")
    require(
        len(strides) == len(paddings) == len(dilations) == 2, "it needs 2 strides, paddings and dilations"
    )
    require(min(*strides, groups, deformable_groups) > 0, "a stride or a number of groups is not positive")
    (batch, channels, height, width), (features, depth, *window) = x.shape, filter.shape
    same(channels, depth * groups, "the channels of the image and of the filter")
    each = divide_exactly(features, groups, "the number of filters")
    share = divide_exactly(channels, deformable_groups, "the number of channels")
    pads = [(amount, amount) for amount in paddings]
    slides = list(map(slide, (height, width), window, strides, dilations, pads))
    space, taps = [each.count for each in slides], window[0] * window[1]
    same_shape(offset.shape, (batch, 2 * deformable_groups * taps, *space), "the offsets' and taps' sizes")

    def by_tap(fields: Tensor, count: int) -> Tensor:
        """(image, row, column, tap, group, field)"""
        return fields.reshape((batch, deformable_groups, taps, count, *space)).transpose([0, 4, 5, 2, 1, 3])

    shifts, axes = by_tap(offset, 2), []
    for axis, (size, _, stride, dilation, before, _, windows) in enumerate(slides):
        tap = iota(taps) % window[1] if axis else iota(taps) // window[1]
        at = along(iota(windows) * stride - before, axis, 4) + tap[:, None] * dilation
        at = at.astype(x.dtype) + shifts[..., axis]
        is_near = (at > -1) & (at < size)
        at = op.where(is_near, at, -1)  # the border of zeros
        left = op.floor(at)
        pixel = left.astype("int64") + 1
        axes.append([(pixel, left + 1 - at), (pixel + is_near.astype("int64"), at - left)])
    if mask is not None:
        same_shape(mask.shape, (batch, deformable_groups * taps, *space), "the mask's and taps' sizes")
        axes[0] = [(pixel, weight * by_tap(mask, 1)[..., 0]) for pixel, weight in axes[0]]
    planes = op.pad(x, [0, 0, 0, 0, 1, 1, 1, 1], 0)
    pixels = _pixels(planes.reshape((batch * deformable_groups, share, height + 2, width + 2)))
    origin = iota(batch * deformable_groups).reshape((batch, 1, 1, 1, deformable_groups)) * (height + 2)
    terms = [
        _read(pixels, (origin + down) * (width + 2) + across) * (weight * other)[..., None]
        for (down, weight), (across, other) in combinations(*axes)
    ]
    points = space[0] * space[1]
    columns = sum(terms[1:], terms[0]).reshape((batch, points, taps, groups, depth)).moveaxis(3, 1)
    matrices = filter.moveaxis(1, -1).reshape((groups, each, taps * depth))
    out = op.matmul(matrices, columns.reshape((batch, groups, points, taps * depth)), False, True)
    return out.reshape((batch, features, *space))


@composite(widen=True)
def affine_channel(x: Tensor, scale: Tensor, bias: Tensor, data_layout: str) -> Tensor:
    """As in Paddle, every layout but NCHW has its channels last, "AnyLayout" too."""
    require_floats(x, scale, bias)
    require(x.ndim > 1, "the input needs a batch and channels")
    axis = 1 if data_layout == "NCHW" else x.ndim - 1
    shape = x.shape[axis], *[1] * (x.ndim - axis - 1)
    for vector in scale, bias:
        same_shape(vector.shape, shape[:1], "the channels and their factors")
    return x * scale.reshape(shape) + bias.reshape(shape)
