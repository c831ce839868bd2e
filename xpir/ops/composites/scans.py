"""Running products, extremes and log-sums. The definitions take log2(n) steps; the kernels take one pass."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from xpir.ops import (
    Tensor,
    axis_of,
    composite,
    filled,
    indices_along,
    iota,
    op,
    put,
    require,
    require_floats,
    scalar,
    while_loop,
)


def _scan(combine: Callable[..., Sequence[Tensor]], items: Sequence[Tensor], axis: int) -> list[Tensor]:
    """Each place is combined with the one 1, 2, 4, ... before it, as `combine(*earlier, *later)`."""
    shape = items[0].shape
    count, place = shape[axis], iota(shape[axis])

    def step(distance: Tensor, *later: Tensor) -> list[Tensor]:
        earlier = [op.index_select(x, op.maximum(place - distance, 0), axis) for x in later]
        has_earlier = (place >= distance).on_axis(axis, len(shape))
        joined = [
            op.where(has_earlier, new, old) for new, old in zip(combine(*earlier, *later), later, strict=True)
        ]
        return [distance * 2 < count, distance * 2, *joined]

    return while_loop(scalar(count, "int64") > 1, [scalar(1, "int64"), *items], step)[1:]


def _directed(x: Tensor, axis: int, exclusive: bool, reverse: bool, neutral: float, plain: Any) -> Tensor:
    """Any scan, from `plain(x, axis)`, the inclusive one that runs forward."""
    axis = axis_of(axis, x.ndim)
    if x.ndim == 0:
        return scalar(neutral, x.dtype) if exclusive else x
    x = op.flip(x, [axis]) if reverse else x
    if exclusive:
        x = op.concat([filled(put(x.shape, axis, 1), neutral, x.dtype), x], axis).along(
            axis, 0, x.shape[axis]
        )
    return op.flip(plain(x, axis), [axis]) if reverse else plain(x, axis)


@composite(widen=True)
def cumprod(x: Tensor, dim: int, exclusive: bool, reverse: bool) -> Tensor:
    if exclusive or reverse or x.ndim == 0:
        return _directed(x, dim, exclusive, reverse, 1, op.cumprod)
    return _scan(lambda a, b: [a * b], [x], axis_of(dim, x.ndim))[0]


@cumprod.kernel
def _(x: np.ndarray, dim: int, exclusive: bool, reverse: bool) -> Any:
    return NotImplemented if exclusive or reverse or x.ndim == 0 else np.cumprod(x, dim, x.dtype)


def logaddexp(a: Tensor, b: Tensor) -> Tensor:
    """With a gradient that is finite where both are -inf."""
    peak = op.maximum(a, b)
    is_finite = op.isfinite(peak)
    gap = op.where(is_finite, op.minimum(a, b), 0) - op.where(is_finite, peak, 0)
    return peak + op.log1p(op.exp(gap))


@composite(widen=True)
def logcumsumexp(x: Tensor, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Tensor:
    require_floats(x)
    if flatten:
        return op.logcumsumexp(x.flatten(), 0, False, exclusive, reverse)
    if exclusive or reverse or x.ndim == 0:
        return _directed(x, axis, exclusive, reverse, float(np.finfo(x.dtype).min), op.logcumsumexp)
    return _scan(lambda a, b: [logaddexp(a, b)], [x], axis_of(axis, x.ndim))[0]


@logcumsumexp.kernel
def _(x: np.ndarray, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Any:
    is_plain = not (flatten or exclusive or reverse) and x.ndim > 0
    return np.logaddexp.accumulate(x, axis) if is_plain else NotImplemented


def running_extreme(name: str, at_least: Callable[[Any, Any], Any], ufunc: np.ufunc) -> None:
    """The last of equal values is the one reported. NaN beats all."""

    def better(a: Tensor, i: Tensor, b: Tensor, j: Tensor) -> list[Tensor]:
        is_later = at_least(b, a) | op.isnan(b)
        return [op.where(is_later, b, a), op.where(is_later, j, i)]

    @composite(name)
    def definition(x: Tensor, axis: int, dtype: str) -> tuple[Tensor, Tensor]:
        require(dtype in ("int32", "int64"), f"the indices must be int32 or int64, not {dtype}")
        axis = axis_of(axis, x.ndim)
        if x.ndim == 0:
            return x, scalar(0, dtype)
        values, places = _scan(better, [x, indices_along(x.shape, axis)], axis)
        return values, places.astype(dtype)

    @definition.kernel
    def _(x: np.ndarray, axis: int, dtype: str) -> Any:
        if x.ndim == 0:
            return NotImplemented
        values = ufunc.accumulate(x, axis)
        places = np.where((x == values) | (x != x), np.indices(x.shape, dtype, sparse=True)[axis], 0)
        return values, np.maximum.accumulate(places, axis)

    @definition.gradient
    def _(g: Any, out: Any, x: Tensor, axis: int) -> list[Tensor]:
        return [op.put_along_axis(filled(x.shape, 0, x.dtype), out[1], g[0], axis, "add") if x.ndim else g[0]]


running_extreme("cummax", lambda a, b: a >= b, np.maximum)
running_extreme("cummin", lambda a, b: a <= b, np.minimum)
