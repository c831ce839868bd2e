"""Moving an image's elements between its channels and its space, and ops across channels."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any

from xpir.ops import (
    Graph,
    Tensor,
    axis_of,
    composite,
    divide_exactly,
    elements,
    iota,
    op,
    put,
    require,
    same,
    scalar,
)
from xpir.ops.spatial import Slide, along, folded, is_channels_last, slide, unfolded
from xpir.symbolic import Dim


def _channels_first(x: Tensor, data_format: str, function: Callable[..., Tensor]) -> Tensor:
    """`function(x, n, c, h, w)`, in either layout."""
    require(x.ndim == 4, f"it takes a tensor of rank 4, not {x.ndim}")
    axis = 3 if is_channels_last(data_format) else 1
    x = x.moveaxis(axis, 1)
    return function(x, *x.shape).moveaxis(1, axis)


@composite()
def pixel_shuffle(x: Tensor, upscale_factor: int, data_format: str) -> Tensor:
    def shuffle(x: Tensor, n: Dim, c: Dim, h: Dim, w: Dim, r: int = upscale_factor) -> Tensor:
        require(r > 0, "the factor is not positive")
        c = divide_exactly(c, r * r, "the number of channels")
        return x.reshape([n, c, r, r, h, w]).transpose([0, 1, 4, 2, 5, 3]).reshape([n, c, h * r, w * r])

    return _channels_first(x, data_format, shuffle)


@pixel_shuffle.onnx
def _(g: Graph, x: Tensor, upscale_factor: int, data_format: str) -> Any:
    if is_channels_last(data_format) or x.dtype != "float32":
        return NotImplemented
    return g.node("DepthToSpace", x, blocksize=upscale_factor, mode="CRD")


@composite()
def pixel_unshuffle(x: Tensor, downscale_factor: int, data_format: str) -> Tensor:
    def unshuffle(x: Tensor, n: Dim, c: Dim, h: Dim, w: Dim, r: int = downscale_factor) -> Tensor:
        require(r > 0, "the factor is not positive")
        h, w = divide_exactly(h, r, "the height"), divide_exactly(w, r, "the width")
        return x.reshape([n, c, h, r, w, r]).transpose([0, 1, 3, 5, 2, 4]).reshape([n, c * r * r, h, w])

    return _channels_first(x, data_format, unshuffle)


@composite()
def channel_shuffle(x: Tensor, groups: int, data_format: str) -> Tensor:
    require(x.ndim == 4, f"it takes a tensor of rank 4, not {x.ndim}")
    require(groups > 0, "groups is not positive")
    axis = 3 if is_channels_last(data_format) else 1
    members = divide_exactly(x.shape[axis], groups, "the number of channels")
    grouped = x.reshape((*x.shape[:axis], groups, members, *x.shape[axis + 1 :]))
    return grouped.moveaxis(axis, axis + 1).reshape(x.shape)


@composite()
def shuffle_channel(x: Tensor, group: int) -> Tensor:
    return op.channel_shuffle(x, group)


@composite()
def temporal_shift(x: Tensor, seg_num: int, shift_ratio: float, data_format: str) -> Tensor:
    """One share of the channels comes from the frame before, and one from the frame after."""
    require(seg_num > 0 and 0 < shift_ratio < 0.5, "it needs segments, and a ratio between 0 and 0.5")

    def shift(x: Tensor, n: Dim, c: Dim, h: Dim, w: Dim) -> Tensor:
        clips = x.reshape([divide_exactly(n, seg_num, "the number of frames"), seg_num, c, h, w])
        first, second = (
            elements((scalar(k * c, "float32") * shift_ratio).astype("int64"))[0] for k in (1, 2)
        )
        late = op.pad(clips[:, :-1, :first], [0, 0, 1, 0, *[0] * 6], 0)
        early = op.pad(clips[:, 1:, first:second], [0, 0, 0, 1, *[0] * 6], 0)
        return op.concat([late, early, clips[:, :, second:]], 2).reshape(x.shape)

    return _channels_first(x, data_format, shift)


def _grouped(x: Tensor, groups: int, axis: int) -> tuple[Tensor, int]:
    """`x` with a new axis, and which that is, for the members of each group."""
    require(x.ndim == 4 and axis in (1, 3, -1), "it takes a tensor of rank 4, with channels on axis 1 or 3")
    require(groups > 0, "groups is not positive")
    axis = axis_of(axis, 4)
    count = divide_exactly(x.shape[axis], groups, "the number of channels")
    return x.reshape((*x.shape[:axis], count, groups, *x.shape[axis + 1 :])), axis + 1


@composite()
def maxout(x: Tensor, groups: int, axis: int) -> Tensor:
    members, axis = _grouped(x, groups, axis)
    return op.max(members, [axis])


@maxout.gradient
def _(g: Tensor, x: Tensor, groups: int, axis: int) -> list[Tensor]:
    """Of equal maxima, the first takes all."""
    members, axis = _grouped(x, groups, axis)
    wins = op.equal(op.argmax(members, axis, True), along(iota(groups), axis, 5))
    return [op.where(wins, g.reshape(put(members.shape, axis, 1)), 0).reshape(x.shape)]


@composite(widen=True)
def lrn(x: Tensor, n: int, k: float, alpha: float, beta: float, data_format: str) -> tuple[Tensor, Tensor]:
    require(n > 0 and n % 2 == 1, f"n must be positive and odd, not {n}")

    def energy(x: Tensor, _: Dim, c: Dim, *__: Dim) -> Tensor:
        squares = op.pad(x * x, [0, 0, n // 2, n // 2, 0, 0, 0, 0], 0)
        return reduce(add, [squares[:, i : i + c] for i in range(n)]) * alpha + k

    middle = _channels_first(x, data_format, energy)
    return x * middle**-beta, middle


def _slides(sizes: Sequence[Dim], *geometry: Sequence[int]) -> list[Slide]:
    window, strides, paddings, dilations = geometry
    require([len(each) for each in (sizes, *geometry)] == [2, 2, 2, 4, 2], "it works on two spatial axes")
    require(min(strides) > 0, "a stride is not positive")
    pairs = zip(paddings[:2], paddings[2:], strict=True)
    return list(map(slide, sizes, window, strides, dilations, pairs))


@composite()
def unfold(
    x: Tensor,
    kernel_sizes: tuple[int, ...],
    strides: tuple[int, ...],
    paddings: tuple[int, ...],
    dilations: tuple[int, ...],
) -> Tensor:
    return unfolded(x, _slides(x.shape[2:], kernel_sizes, strides, paddings, dilations))


@composite(widen=True)
def fold(
    x: Tensor,
    output_sizes: tuple[int, ...],
    kernel_sizes: tuple[int, ...],
    strides: tuple[int, ...],
    paddings: tuple[int, ...],
    dilations: tuple[int, ...],
) -> Tensor:
    require(x.ndim == 3, f"it takes a tensor of rank 3, not {x.ndim}")
    rows, columns = slides = _slides(output_sizes, kernel_sizes, strides, paddings, dilations)
    same(x.shape[2], rows.count * columns.count, "the numbers of columns and of windows")
    return folded(x, divide_exactly(x.shape[1], rows.taps * columns.taps, "the size of a column"), slides)
