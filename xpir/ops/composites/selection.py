"""Choosing, repeating and overwriting elements."""

from typing import Any

import numpy as np

from xpir.ops import Graph, IntArray, Scalar, Tensor, composite, constant, iota, op, require, scalar
from xpir.ops.dtypes import array_of
from xpir.ops.primitives.slicing import from_the_front
from xpir.symbolic import product


@composite()
def gather_nd(x: Tensor, index: Tensor) -> Tensor:
    require(
        index.ndim > 0 and index.shape[-1] <= x.ndim, "the index has more coordinates than there are axes"
    )
    depth, index = int(index.shape[-1]), index.astype("int64")
    if depth == 0:
        return x.expand(index.shape[:-1] + x.shape)
    rows = x.reshape((product(x.shape[:depth]), *x.shape[depth:]))
    flat = flat_index(index, x.shape[:depth])
    return op.index_select(rows, flat.flatten(), 0).reshape(index.shape[:-1] + x.shape[depth:])


def flat_index(index: Tensor, sizes: IntArray) -> Tensor:
    """Coordinates on the last axis, which may count from the end, as positions in a flattened tensor.

    Where one is out of range, so is the position, so that the op which takes it can refuse it.
    """
    flat, fits = scalar(0, "int64"), scalar(True, "bool")
    for axis, size in enumerate(sizes):
        coordinate = index[..., axis]
        flat, fits = flat * size + coordinate % size, fits & (coordinate >= -size) & (coordinate < size)
    return op.where(fits, flat, product(sizes))


@gather_nd.kernel
def _(x: np.ndarray, index: np.ndarray) -> Any:
    return x[tuple(np.moveaxis(index, -1, 0))] if index.shape[-1] else NotImplemented


@gather_nd.onnx
def _(g: Graph, x: Tensor, index: Tensor) -> Any:
    return g.node("GatherND", x, index.astype("int64")) if index.shape[-1] != 0 else NotImplemented


@composite()
def one_hot(x: Tensor, num_classes: Scalar) -> Tensor:
    return op.equal(x.astype("int64")[..., None], iota(num_classes)).astype("float32")


@composite()
def tile(x: Tensor, repeat_times: IntArray) -> Tensor:
    x = x.reshape((1,) * (len(repeat_times) - x.ndim) + x.shape)
    for axis, count in enumerate(repeat_times, x.ndim - len(repeat_times)):
        if count != 1:
            require(count >= 0, f"an axis cannot be repeated {count} times")
            before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
            rows, width = product(before), size * product(after)
            x = (
                x.reshape((rows, 1, width))
                .expand((rows, count, width))
                .reshape((*before, count * size, *after))
            )
    return x


@tile.onnx
def _(g: Graph, x: Tensor, repeat_times: IntArray, out: Tensor) -> Any:
    counts = (1,) * (out.ndim - len(repeat_times)) + repeat_times
    return g.node("Tile", x.reshape((1,) * (out.ndim - x.ndim) + x.shape), g.sizes(counts)) if counts else x


@composite()
def set_value(
    x: Tensor,
    starts: IntArray,
    ends: IntArray,
    steps: IntArray,
    axes: tuple[int, ...],
    decrease_axes: tuple[int, ...],
    none_axes: tuple[int, ...],
    shape: tuple[int, ...],
    values: tuple[Any, ...],
) -> Tensor:
    given = (
        scalar(values[0], x.dtype) if len(values) == 1 else constant(array_of(values, x.dtype)).reshape(shape)
    )
    return op.set_value_with_tensor(x, given, starts, ends, steps, axes, decrease_axes, none_axes)


@set_value.for_paddle
def _(x: Tensor, axes: tuple[int, ...], decrease_axes: tuple[int, ...]) -> dict[str, Any]:
    return from_the_front(x, axes=axes, decrease_axes=decrease_axes)


@composite("any")
def any_(x: Tensor, axis: tuple[int, ...], keepdim: bool) -> Tensor:
    return op.sum(x.astype("bool"), axis, "int64", keepdim) > 0


@composite("all")
def all_(x: Tensor, axis: tuple[int, ...], keepdim: bool) -> Tensor:
    return ~op.any(op.logical_not(x), axis, keepdim)
