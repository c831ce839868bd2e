"""Reading and writing rows by index or by mask."""

from typing import Any

import numpy as np

from xpir.ops import (
    Graph,
    Scalar,
    Tensor,
    axis_of,
    broadcast_shapes,
    composite,
    filled,
    iota,
    known,
    op,
    require,
    same,
    same_shape,
    scalar,
    while_loop,
)
from xpir.ops.composites.selection import flat_index
from xpir.ops.dtypes import wide
from xpir.symbolic import equal, product


def take(x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    """NumPy's take: the index's axes stand in place of `axis`."""
    return op.index_select(x, index.flatten(), axis).reshape(
        x.shape[:axis] + index.shape + x.shape[axis + 1 :]
    )


def _as_vector(index: Tensor) -> Tensor:
    """Paddle takes a column as a vector."""
    if index.ndim == 2:
        same(index.shape[1], 1, "the index's width and 1")
    require(index.ndim <= 2, "the index must be a vector")
    return index.flatten() if index.ndim else index


def _put_rows(x: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    index = rows.on_axis(0, x.ndim).expand(values.shape)
    return op.put_along_axis(x, index, values, 0)


@composite("embedding", ignores=["sparse"])
def embedding(x: Tensor, weight: Tensor, padding_idx: int) -> Tensor:
    require(weight.ndim == 2, "the table must be a matrix")
    if padding_idx == -1:
        return take(weight, x)
    is_padding = op.equal(x, padding_idx)
    is_row = padding_idx >= 0 and known(padding_idx < weight.shape[0])
    return op.where(is_padding[..., None], 0, take(weight, x if is_row else op.where(is_padding, 0, x)))


@embedding.onnx
def _(g: Graph, x: Tensor, weight: Tensor, padding_idx: int) -> Any:
    return g.node("Gather", weight, x) if padding_idx == -1 else NotImplemented


@composite(ignores=["is_sparse", "is_test", "grad_inplace"])
def lookup_table(w: Tensor, ids: Tensor, padding_idx: int) -> Tensor:
    """The older embedding, whose ids end in an axis of 1."""
    require(ids.ndim > 0 and equal(ids.shape[-1], 1), "the ids must end in an axis of size 1")
    return op.embedding(ids.reshape(ids.shape[:-1]), w, padding_idx)


@composite()
def gather(x: Tensor, index: Tensor, axis: Scalar) -> Tensor:
    return take(x, _as_vector(index), axis_of(axis, x.ndim))


@composite()
def index_select_strided(x: Tensor, index: int, axis: int) -> Tensor:
    return x[(*[slice(None)] * axis_of(axis, x.ndim), index)]


@composite()
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    require(x.ndim == index.ndim == 2, "both operands must be matrices")
    same(x.shape[0], index.shape[0], "row counts")
    return op.take_along_axis(x, index, 1)


@composite()
def multiplex(inputs: list[Tensor], index: Tensor) -> Tensor:
    count = same(inputs[0].shape[0], index.size, "row counts")
    return op.index_select(op.concat(inputs), index.flatten().astype("int64") * count + iota(count))


@composite()
def scatter(x: Tensor, index: Tensor, updates: Tensor, overwrite: bool) -> Tensor:
    """Without `overwrite`, a row that is named becomes the sum of its updates."""
    rows = _as_vector(index).flatten()
    if index.ndim:  # spare updates are left out
        require(updates.shape[0] >= rows.size, "there are fewer updates than indices")
        updates = updates.along(0, 0, rows.size)
    updates = updates.reshape((rows.size, *x.shape[1:]))
    if overwrite:
        return _put_rows(x, rows, updates)
    return op.index_add(_put_rows(x, rows, filled(updates.shape, 0, x.dtype)), rows, updates)


def _write_at(x: Tensor, index: Tensor, values: Tensor, accumulate: bool) -> Tensor:
    """The last axis of `index` holds coordinates on the leading axes of `x`."""
    depth = int(index.shape[-1])
    require(depth <= x.ndim, "the index has more coordinates than there are axes")
    index, inner = index.astype("int64"), x.shape[depth:]
    rows = (flat_index(index, x.shape[:depth]) if depth else filled(index.shape[:-1], 0, "int64")).flatten()
    table = x.reshape((product(x.shape[:depth]), *inner))
    values = values.expand(index.shape[:-1] + inner).reshape((rows.size, *inner))
    return (op.index_add(table, rows, values) if accumulate else _put_rows(table, rows, values)).reshape(
        x.shape
    )


@composite()
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    same_shape(updates.shape, index.shape[:-1] + x.shape[int(index.shape[-1]) :])
    return _write_at(x, index, updates, True)


@composite()
def index_put(x: Tensor, indices: list[Tensor], value: Tensor, accumulate: bool) -> Tensor:
    columns = []
    for index in indices:
        if index.dtype == "bool":
            same_shape(
                index.shape, x.shape[len(columns) : len(columns) + index.ndim], "the mask and its axes"
            )
            found = op.nonzero(index)
            columns += [found[:, axis] for axis in range(index.ndim)]
        else:
            columns.append(index.astype("int64"))
    shape = broadcast_shapes(*[column.shape for column in columns])
    index = op.stack([column.expand(shape) for column in columns], len(shape))
    if value.ndim > len(shape) + x.ndim - len(columns):
        value = value.reshape(value.shape[value.ndim - (len(shape) + x.ndim - len(columns)) :])
    return _write_at(x, index, value.astype(x.dtype), accumulate)


@composite()
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    shape = broadcast_shapes(x.shape, mask.shape)
    return op.index_select(x.expand(shape).flatten(), op.nonzero(mask.expand(shape).flatten()).flatten())


@composite()
def masked_fill(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    return op.where(mask, value.astype(x.dtype), x)


@composite()
def searchsorted(sorted_sequence: Tensor, values: Tensor, out_int32: bool, right: bool) -> Tensor:
    count, dtype = (
        sorted_sequence.shape[-1],
        "float64" if sorted_sequence.dtype != values.dtype else values.dtype,
    )
    table, wanted = (
        sorted_sequence.astype(dtype),
        (values.flatten() if sorted_sequence.ndim == 1 else values).astype(dtype),
    )
    same_shape(table.shape[:-1], wanted.shape[:-1], "the leading axes")
    place = filled(wanted.shape, 0, "int64")
    for bit in reversed(range(count.bit_length() if isinstance(count, int) else 31)):  # bisection
        trial = op.minimum(place + 2**bit, count)
        item = op.take_along_axis(table, trial - 1, table.ndim - 1)
        place = op.where(item > wanted if right else item >= wanted, place, trial)
    return place.reshape(values.shape).astype("int32" if out_int32 else "int64")


@searchsorted.kernel
def _(sorted_sequence: np.ndarray, values: np.ndarray, out_int32: bool, right: bool) -> Any:
    if sorted_sequence.ndim > 1:
        return NotImplemented
    places = np.searchsorted(sorted_sequence, values, "right" if right else "left")
    return places.astype(np.int32 if out_int32 else np.int64)


@composite()
def shard_index(input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int) -> Tensor:
    require(0 <= shard_id < nshards, f"there is no shard {shard_id} of {nshards}")
    size = -(-index_num // nshards)
    return op.where(op.equal(input // size, shard_id), input % size, ignore_value)


@composite()
def sequence_mask(x: Tensor, max_len: Scalar, out_dtype: str) -> Tensor:
    is_open = isinstance(max_len, int) and max_len < 0
    steps = op.arange(0, op.max(x.astype("int64")) if is_open else max_len, 1, "int64")
    return (steps.astype(wide(x.dtype)) < x.astype(wide(x.dtype))[..., None]).astype(out_dtype)


@composite()
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """Beam search's paths, followed back from the last step."""
    require(ids.ndim == 3, f"the ids need rank 3, not {ids.ndim}")
    steps, batch, beams = same_shape(ids.shape, parents.shape)

    def step_back(step: Tensor, beam: Tensor, paths: Tensor) -> list[Tensor]:
        token, parent = (op.take_along_axis(op.index_select(x, step), beam, 2) for x in (ids, parents))
        return [step > 0, step - 1, parent, op.index_add(paths, step, token)]

    last = scalar(steps - 1, "int64")[None]
    start = [last, iota(beams, parents.dtype).expand((1, batch, beams)), filled(ids.shape, 0, ids.dtype)]
    return while_loop(last >= 0, start, step_back)[2]
