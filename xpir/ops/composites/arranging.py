"""Rolling, repeating, broadcasting and cutting."""

from functools import reduce
from typing import Any

import numpy as np

from xpir.dialects.types import numpy_dtype
from xpir.ops import (
    IntArray,
    Tensor,
    axis_in,
    broadcast_shapes,
    composite,
    filled,
    iota,
    known,
    op,
    put,
    require,
    same,
    sum_to,
)
from xpir.ops.composites.lookups import take
from xpir.symbolic import maximum, product


@composite()
def roll(x: Tensor, shifts: IntArray, axis: tuple[int, ...]) -> Tensor:
    if not axis:
        return op.roll(x.flatten(), shifts[:1], [0]).reshape(x.shape)
    require(len(shifts) == len(axis), "each axis needs one shift")
    for shift, each in zip(shifts, axis, strict=True):
        size = x.shape[along := axis_in(x, each)]
        cut = -shift % maximum(size, 1)
        x = op.concat([x.along(along, cut, size), x.along(along, 0, cut)], along).reshape(x.shape)
    return x


@composite()
def reverse(x: Tensor, axis: IntArray) -> Tensor:
    return op.flip(x, [int(each) for each in axis])


@composite()
def meshgrid(inputs: list[Tensor]) -> list[Tensor]:
    require(all(x.ndim <= 1 for x in inputs), "it takes vectors")
    shape = [x.size for x in inputs]
    return [x.on_axis(axis, len(shape)).expand(shape) for axis, x in enumerate(inputs)]


@composite()
def expand_as(x: Tensor, y: Tensor | None, target_shape: tuple[int, ...]) -> Tensor:
    return x.expand(target_shape if y is None else y.shape)


@composite()
def broadcast_tensors(input: list[Tensor]) -> list[Tensor]:
    shape = broadcast_shapes(*[x.shape for x in input])
    return [x.expand(shape) for x in input]


@composite()
def reduce_as(x: Tensor, target: Tensor) -> Tensor:
    require(target.ndim <= x.ndim, "the target has more axes than the operand")
    same(x.size, product(broadcast_shapes(x.shape, target.shape)), "the operand and the broadcast target")
    return sum_to(x.astype("int64") if x.dtype in ("bool", "int32") else x, target.shape)


@composite(ignores=["output_size"])
def repeat_interleave(x: Tensor, repeats: int, axis: int) -> Tensor:
    require(repeats >= 0, "repeats is negative")
    axis = axis_in(x, axis)
    rows, width = product(x.shape[: axis + 1]), product(x.shape[axis + 1 :])
    return (
        x.reshape((rows, 1, width))
        .expand((rows, repeats, width))
        .reshape(put(x.shape, axis, x.shape[axis] * repeats))
    )


@repeat_interleave.kernel
def _(x: np.ndarray, repeats: int, axis: int) -> np.ndarray:
    return np.repeat(x, repeats, axis)


@composite(ignores=["output_size"])
def repeat_interleave_with_tensor_index(x: Tensor, repeats: Tensor, axis: int) -> Tensor:
    axis = axis_in(x, axis)
    ends = op.cumsum(repeats.flatten().astype("int64").expand([x.shape[axis]]), 0)
    places = op.arange(0, ends[-1], 1, "int64")
    return op.index_select(x, op.searchsorted(ends, places, False, True), axis)


def _unbound(x: Tensor, axis: int, count: Any) -> list[Tensor]:
    return [op.slice(x, [axis], [i], [i + 1], [1], [axis]) for i in range(int(count))]


@composite()
def unbind(input: Tensor, axis: int) -> list[Tensor]:
    axis = axis_in(input, axis)
    return _unbound(input, axis, input.shape[axis])


@composite()
def unstack(x: Tensor, axis: int, num: int) -> list[Tensor]:
    axis = axis_in(x, axis)
    return _unbound(x, axis, same(x.shape[axis], num, "the axis and num") if num else x.shape[axis])


@composite()
def crop(x: Tensor, shape: IntArray, offsets: IntArray) -> Tensor:
    """A size of -1 reaches to the end."""
    starts, sizes = offsets or (0,) * x.ndim, shape or x.shape
    require(len(starts) == len(sizes) == x.ndim, "each axis needs an offset and a size")
    ends = []
    for start, size, whole in zip(starts, sizes, x.shape, strict=True):
        ends.append(start + size if known(size >= 0) else maximum(start + size, whole * maximum(0, -size)))
        require(ends[-1] <= whole, "the crop reaches past the end")
    return op.slice(x, range(x.ndim), starts, ends, [1] * x.ndim, [])


def _columns(x: list[Tensor], start_index: int, length: int) -> list[Tensor]:
    return [part[:, start_index:] if length < 0 else part[:, start_index:][:, :length] for part in x]


@composite()
def partial_concat(x: list[Tensor], start_index: int, length: int) -> Tensor:
    return op.concat(_columns(x, start_index, length), 1)


@composite()
def partial_sum(x: list[Tensor], start_index: int, length: int) -> Tensor:
    return reduce(op.add, _columns(x, start_index, length))


@composite()
def as_strided(input: Tensor, dims: tuple[int, ...], stride: tuple[int, ...], offset: int) -> Tensor:
    """`offset` counts bytes."""
    require(len(dims) == len(stride), "each size needs a stride")
    start = offset // numpy_dtype(input.dtype).itemsize
    reach = start + sum((size - 1) * step for size, step in zip(dims, stride, strict=True))
    require(0 in dims or reach < input.size, "the view reaches past the end")
    places = filled((), start, "int64")
    for size, step in zip(dims, stride, strict=True):
        places = places[..., None] + iota(size) * step
    return take(input.flatten(), places)


@composite()
def view_shape(input: Tensor, dims: tuple[int, ...]) -> Tensor:
    return op.reshape(input, dims)
