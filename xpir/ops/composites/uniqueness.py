"""Distinct elements or slices."""

from xpir.ops import Tensor, axis_in, composite, filled, iota, op, repeat, scalar
from xpir.symbolic import product


def _items(x: Tensor, axis: tuple[int, ...]) -> tuple[Tensor, int, Tensor]:
    """The tensor to choose from, the axis to choose along, and each candidate as a row."""
    x, along = (x, axis_in(x, axis[0])) if axis else (x.flatten(), 0)
    order = list(range(x.ndim))
    order[0], order[along] = along, 0  # a swap, not a move: that decides how Paddle sorts the slices
    rows = x.transpose(order)
    return x, along, rows.reshape((rows.shape[0], product(rows.shape[1:])))


def _runs(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Where each run of equal rows starts, each row's run, and each run's length."""
    count = rows.shape[0]
    before = op.index_select(rows, op.maximum(iota(count) - 1, 0))
    is_start = op.any(op.not_equal(rows, before), [1]) | op.equal(iota(count), 0)
    starts = op.nonzero(is_start).flatten()
    ends = op.concat([starts, scalar(count, "int64")[None]])[1:]
    return starts, op.cumsum(is_start.astype("int64"), 0) - 1, ends - starts


def _sorted_order(rows: Tensor) -> Tensor:
    """By stable sorts, from the last column to the first."""
    count, width = rows.shape

    def refine(done: Tensor, order: Tensor) -> list[Tensor]:
        keys = op.index_select(op.index_select(rows, width - 1 - done, 1).flatten(), order)
        return [op.index_select(order, op.argsort(keys, 0, False, True)[1])]

    if width == 1:
        return op.argsort(rows.flatten(), 0, False, True)[1]
    return repeat(width, [iota(count)], refine)[0]


@composite(ignores=["return_index", "return_inverse", "return_counts", "is_sorted"])
def unique(x: Tensor, axis: tuple[int, ...], dtype: str) -> tuple[Tensor, ...]:
    """The distinct items, sorted; where each first stands; which of them each item is; their counts."""
    x, along, rows = _items(x, axis)
    order = _sorted_order(rows)
    starts, runs, counts = _runs(op.index_select(rows, order))
    first = op.index_select(order, starts)
    inverse = op.put_along_axis(filled(order.shape, 0, "int64"), order, runs, 0)
    return op.index_select(x, first, along), *[part.astype(dtype) for part in (first, inverse, counts)]


@composite(ignores=["return_inverse", "return_counts"])
def unique_consecutive(x: Tensor, axis: tuple[int, ...], dtype: str) -> tuple[Tensor, ...]:
    x, along, rows = _items(x, axis)
    starts, runs, counts = _runs(rows)
    return op.index_select(x, starts, along), runs.astype(dtype), counts.astype(dtype)
