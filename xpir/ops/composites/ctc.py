"""Connectionist temporal classification."""

import math
from typing import Any

from xpir.errors import UnsupportedError
from xpir.ops import Tensor, composite, iota, op, repeat, require, same
from xpir.ops.autodiff.tape import pull_back
from xpir.ops.composites.scans import logaddexp


@composite(ignores=["norm_by_times"], widen=True)
def warpctc(
    logits: Tensor, label: Tensor, logits_length: Tensor | None, labels_length: Tensor | None, blank: int
) -> Any:
    """The forward recursion, over labels with blanks between. As in Paddle, one that cannot fit costs 0."""
    if logits_length is None or labels_length is None:
        raise UnsupportedError("pd_op.warpctc without lengths (on LoD tensors) is not implemented")
    require(logits.ndim == 3 and label.ndim == 2, "it takes logits of rank 3 and labels of rank 2")
    batch, state = same(logits.shape[1], label.shape[0], "the batch sizes"), iota(2 * label.shape[1] + 1)
    times, last = (x.astype("int64").reshape([batch, 1]) for x in (logits_length, labels_length * 2))
    times = op.take_along_axis(iota(logits.shape[0] + 1)[:, None], times, 0)  # refuses a length past the end
    spread = op.index_select(op.pad(label.astype("int64"), [0, 0, 0, 1], 0), state // 2, 1)
    symbols = op.where(op.equal(state % 2, 1) & (state < last), spread, blank)

    def earlier(x: Tensor, count: int) -> Tensor:
        return op.index_select(x, op.maximum(state - count, 0), 1)

    may_skip = (state >= 2) & op.not_equal(symbols, earlier(symbols, 2))
    emitted = op.take_along_axis(
        op.log_softmax(logits, 2), symbols.expand((logits.shape[0], *symbols.shape)), 2
    )

    def advance(time: Tensor, paths: Tensor) -> list[Tensor]:
        arriving = logaddexp(paths, op.where(state >= 1, earlier(paths, 1), -math.inf))
        arriving = logaddexp(arriving, op.where(may_skip, earlier(paths, 2), -math.inf))
        return [op.where(time < times, arriving + op.index_select(emitted, time, 0)[0], paths)]

    start = op.log(op.equal(state, 0).astype(logits.dtype)).expand(symbols.shape)
    (paths,) = repeat(logits.shape[0], [start], advance)
    on_label = op.where(last > 0, op.take_along_axis(paths, op.maximum(last - 1, 0), 1), -math.inf)
    total = logaddexp(op.take_along_axis(paths, last, 1), on_label)
    return op.where(op.equal(total, -math.inf), 0, -total), emitted


@warpctc.gradient
def _(
    g: Any,
    logits: Tensor,
    label: Tensor,
    logits_length: Tensor,
    labels_length: Tensor,
    blank: int,
    norm_by_times: bool,
) -> Any:
    """`norm_by_times` changes nothing but this."""
    if not norm_by_times:
        return NotImplemented
    seed = g[0] / logits_length.astype(logits.dtype).reshape(g[0].shape)
    return pull_back(
        lambda: op.warpctc(logits, label, logits_length, labels_length, blank)[0], [logits], [seed]
    )
