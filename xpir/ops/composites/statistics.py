"""Order statistics and counts."""

import math
from typing import Any

from xpir.ops import (
    IntArray,
    Scalar,
    Tensor,
    axes_of,
    axis_of,
    composite,
    elements,
    filled,
    indices_along,
    iota,
    op,
    require,
    same_shape,
    scalar,
)
from xpir.ops.dtypes import is_float, is_integer, wide
from xpir.symbolic import maximum, product


def _picked(x: Tensor, places: Tensor, axis: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    """The values at `places`, which has a size of 1 on `axis`, and those places."""
    shape = places.shape if keepdim else x.shape[:axis] + x.shape[axis + 1 :]
    return op.take_along_axis(x, places, axis).reshape(shape), places.reshape(shape)


@composite()
def kthvalue(x: Tensor, k: int, axis: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    axis = axis_of(axis, x.ndim)
    require(k >= 1, f"k is {k}")
    require(k <= (x.shape or [1])[axis], f"k is {k}, but the axis has fewer elements")
    if x.ndim == 0:
        return x, scalar(0, "int64")
    return _picked(x, op.topk(x, k, axis, False)[1].along(axis, k - 1, k), axis, keepdim)


@composite()
def mode(x: Tensor, axis: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    """The smallest of the commonest values, at its last place."""
    axis = axis_of(axis, x.ndim)
    if x.ndim == 0:
        return x, scalar(0, "int64")
    ordered, order = op.argsort(x, axis)
    place = indices_along(x.shape, axis)
    previous = op.index_select(ordered, op.maximum(iota(x.shape[axis]) - 1, 0), axis)
    run_start = op.cummax(op.where(op.equal(ordered, previous), 0, place), axis)[0]
    return _picked(
        x, op.take_along_axis(order, op.argmax(place - run_start, axis, True), axis), axis, keepdim
    )


def _with_index(find: Any, x: Tensor, dim: Scalar, keepdim: bool, flatten: bool) -> tuple[Tensor, Tensor]:
    if flatten or x.ndim == 0:
        value, place = _with_index(find, x.flatten(), 0, False, False)
        return value.reshape((1,) * x.ndim * keepdim), place.reshape((1,) * x.ndim * keepdim)
    return _picked(x, find(x, dim, True), axis_of(dim, x.ndim), keepdim)


@composite()
def max_with_index(x: Tensor, dim: Scalar, keepdim: bool, flatten: bool) -> tuple[Tensor, Tensor]:
    return _with_index(op.argmax, x, dim, keepdim, flatten)


@composite()
def min_with_index(x: Tensor, dim: Scalar, keepdim: bool, flatten: bool) -> tuple[Tensor, Tensor]:
    return _with_index(op.argmin, x, dim, keepdim, flatten)


def _median(x: Tensor, axis: IntArray, keepdim: bool, mode: str, skips_nan: bool) -> tuple[Tensor, Tensor]:
    """The places count through the reduced axes. For a mean of two, both are given."""
    require(mode in ("avg", "min"), f"there is no mode {mode!r}")
    reduced = axes_of(axis, x.ndim)
    kept = [i for i in range(x.ndim) if i not in reduced]
    shape = [1 if i in reduced else size for i, size in enumerate(x.shape) if keepdim or i in kept]
    count = product([x.shape[i] for i in reduced])
    require(count > 0, "there is nothing to take the median of")
    rows = x.transpose([*kept, *reduced]).reshape([product(shape), count])
    is_nan = op.isnan(rows)
    numbers = count - op.sum(is_nan, [1], "int64", True)
    # Other engines sort NaN as they please, so it is moved to the end in a second, stable pass.
    order = op.argsort(op.where(is_nan, 0, rows), 1, False, True)[1]
    if is_float(x.dtype):
        order = op.take_along_axis(
            order, op.argsort(op.take_along_axis(is_nan.astype("int32"), order, 1), 1, False, True)[1], 1
        )
    middle = op.maximum(op.concat([(numbers - 1) // 2, numbers // 2], 1), 0)
    places = op.take_along_axis(order, middle if skips_nan else op.where(numbers < count, numbers, middle), 1)
    values = op.take_along_axis(rows, places, 1)
    places = op.where(numbers > 0, places, -1) if skips_nan else places
    if mode == "min":
        return values[:, 0].reshape(shape), places[:, 0].reshape(shape)
    mean = op.where(op.equal(places[:, 0], places[:, 1]), values[:, 0], (values[:, 0] + values[:, 1]) / 2)
    return mean.reshape(shape), places.reshape([*shape, 2])


@composite(widen=True)
def median(x: Tensor, axis: IntArray, keepdim: bool, mode: str) -> tuple[Tensor, Tensor]:
    return _median(x, axis, keepdim, mode, False)


@composite(widen=True)
def nanmedian(x: Tensor, axis: IntArray, keepdim: bool, mode: str) -> tuple[Tensor, Tensor]:
    return _median(x, axis, keepdim, mode, True)


@composite()
def histogram(
    input: Tensor, weight: Tensor | None, bins: int, min: float, max: float, density: bool
) -> Tensor:
    require(
        bins > 0 and min <= max and math.isfinite(max - min), "it needs a bin or more, and a finite range"
    )
    x = input.flatten()
    x = x.astype(wide(x.dtype) if is_float(x.dtype) else "float64")
    low, high = (op.min(x), op.max(x)) if min == max else (scalar(min, x.dtype), scalar(max, x.dtype))
    margin = op.equal(low, high).astype(x.dtype)
    low, high = low - margin, high + margin
    is_inside = (x >= low) & (x <= high)
    places = op.minimum(op.where(is_inside, (x - low) * bins / (high - low), 0).astype("int64"), bins - 1)
    if weight is None:
        amounts = is_inside.astype("int64")
    else:
        same_shape(input.shape, weight.shape)
        amounts = op.where(is_inside, weight.reshape(x.shape).astype("float32"), 0)
    totals = op.index_add(filled([bins], 0, amounts.dtype), places, amounts, 0)
    if not density:
        return totals
    return totals.astype("float32") / (
        op.sum(totals).astype("float32") * ((high - low) / bins).astype("float32")
    )


@composite()
def bincount(x: Tensor, weights: Tensor | None, minlength: Scalar) -> Tensor:
    require(x.ndim == 1 and is_integer(x.dtype), f"it takes a vector of integers, not {x}")
    require(minlength >= 0, f"minlength is {minlength}")
    x = x.astype("int64")
    (length,) = elements(op.max(op.concat([x + 1, filled([1], minlength, "int64")], 0)))
    if weights is None:
        amounts = filled(x.shape, 1, "int64")
    else:
        same_shape(x.shape, weights.shape)
        amounts = weights.astype("float32" if weights.dtype == "float32" else "float64")
    # A negative value is sent past the end, where it is an error.
    return op.index_add(
        filled([maximum(length, 0)], 0, amounts.dtype), op.where(x < 0, length, x), amounts, 0
    )


@composite(ignores=["x"])
def accuracy(indices: Tensor, label: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The share of rows whose label is among their indices, their count, and the count of all."""
    require(indices.ndim == 2, f"the indices must be a matrix, not {indices}")
    rows = indices.shape[0]
    correct = op.sum(op.any(op.equal(indices, label.reshape([rows, 1])), [1]), [], "int32")
    return correct.astype("float32") / maximum(rows, 1), correct, scalar(rows, "int32")
