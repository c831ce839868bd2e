"""paddle.geometric: reductions over segments, and messages along a graph's edges."""

from xpir.ops import IntArray, Tensor, composite, elements, filled, op, require, same
from xpir.symbolic import Dim, maximum, minimum

Reduced = tuple[Tensor, Tensor | None]


def _rows(x: Tensor, index: Tensor) -> Tensor:
    return op.index_select(x, index.flatten(), 0)


def _reduced(messages: Tensor, targets: Tensor, count: Dim, how: str) -> Reduced:
    """`count` rows, each from the messages sent to it, or zero. A mean also gives how many each row got."""
    require(how in ("SUM", "MEAN", "MAX", "MIN"), f"there is no reduction {how!r}")
    require(messages.ndim > 0, "the operand must have rows")
    edges, inner = same(messages.shape[0], targets.size, "the counts of rows and of ids"), messages.shape[1:]
    targets, ones = targets.reshape([edges]).astype("int64"), (1,) * len(inner)
    zeros = filled([count, *inner], 0, messages.dtype)
    if how in ("MAX", "MIN"):
        places = targets.reshape([edges, *ones]).expand(messages.shape)
        return op.put_along_axis(zeros, places, messages, 0, f"a{how.lower()}", False), None
    total = op.index_add(zeros, targets, messages, 0)
    if how == "SUM":
        return total, None
    counts = op.index_add(filled([count], 0, "int64"), targets, filled([edges], 1, "int64"), 0)
    return total / op.maximum(counts, 1).reshape([count, *ones]).astype(total.dtype), counts.astype("int32")


def _node_count(x: Tensor, out_size: IntArray) -> Dim:
    """A size that is not positive asks for as many rows as `x` has."""
    asked = maximum(out_size[0], 0)
    return asked + x.shape[0] * (1 - minimum(asked, 1))


def _combined(a: Tensor, b: Tensor, how: str) -> Tensor:
    """Both have a row for each edge, and the rows broadcast."""
    require(how in ("ADD", "MUL"), f"there is no message_op {how!r}")
    rank, edges = max(a.ndim, b.ndim), same(a.shape[0], b.shape[0], "the counts of edges")
    a, b = (x.reshape([edges, *(1,) * (rank - x.ndim), *x.shape[1:]]) for x in (a, b))
    return a + b if how == "ADD" else a * b


@composite(widen=True)
def segment_pool(x: Tensor, segment_ids: Tensor, pooltype: str) -> Reduced:
    (last,) = elements(op.max(segment_ids, [], False))
    out, counts = _reduced(x, segment_ids, maximum(last + 1, 0), pooltype)
    return out, None if counts is None else counts[:, None].astype(x.dtype)


@composite(widen=True)
def send_u_recv(
    x: Tensor, src_index: Tensor, dst_index: Tensor, reduce_op: str, out_size: IntArray
) -> Reduced:
    return _reduced(_rows(x, src_index), dst_index, _node_count(x, out_size), reduce_op)


@composite(widen=True)
def send_ue_recv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str,
    reduce_op: str,
    out_size: IntArray,
) -> Reduced:
    return _reduced(
        _combined(_rows(x, src_index), y, message_op), dst_index, _node_count(x, out_size), reduce_op
    )


@composite()
def send_uv(x: Tensor, y: Tensor, src_index: Tensor, dst_index: Tensor, message_op: str) -> Tensor:
    return _combined(_rows(x, src_index), _rows(y, dst_index), message_op)
