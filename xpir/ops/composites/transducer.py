"""The loss of a recurrent transducer, which sums over alignments."""

import math
from typing import Any

from xpir.ops import Tensor, composite, iota, op, repeat, require, require_floats, same
from xpir.ops.autodiff.tape import or_zeros, pull_back
from xpir.ops.composites.scans import logaddexp


def _loss(blanks: Tensor, emissions: Tensor, times: Tensor, counts: Tensor) -> Tensor:
    """From the scores, as [batch, time, labels so far], of moving on in time and of emitting a label.

    Each step takes one antidiagonal of that grid, as it depends only on the one before.
    """
    batch, steps, places = blanks.shape
    place, (times, counts) = iota(places), (x.astype("int64").reshape([batch, 1]) for x in (times, counts))

    def advance(diagonal: Tensor, paths: Tensor) -> list[Tensor]:
        time = diagonal - place
        is_inside = (time >= 0) & (time < times) & (place <= counts)
        at = op.minimum(op.maximum(time, 0), steps - 1).expand([batch, 1, places])
        waiting, emitting = (
            op.where(is_inside, paths + op.take_along_axis(x, at, 1)[:, 0], -math.inf)
            for x in (blanks, emissions)
        )
        emitted = op.where(place >= 1, op.index_select(emitting, op.maximum(place - 1, 0), 1), -math.inf)
        return [op.where(diagonal < times + counts, logaddexp(waiting, emitted), paths)]

    start = op.log(op.equal(place, 0).astype(blanks.dtype)).expand([batch, places])
    (paths,) = repeat(steps + places - 1, [start], advance)
    return -op.take_along_axis(paths, counts, 1).flatten()


def _scores(input: Tensor, label: Tensor, blank: int) -> tuple[Tensor, Tensor]:
    require_floats(input)
    require(input.ndim == 4 and label.ndim == 2, "it takes scores of rank 4 and labels of rank 2")
    require(blank >= 0 and blank < input.shape[3], "the blank is no class")
    same(input.shape[0], label.shape[0], "the batch sizes")
    same(input.shape[2], label.shape[1] + 1, "the scores' places and one more than the labels")
    following = op.maximum(op.pad(label.astype("int64"), [0, 0, 0, 1], 0), 0)[:, None, :, None]
    return input[..., blank], op.take_along_axis(input, following.expand((*input.shape[:3], 1)), 3)[..., 0]


@composite(ignores=["fastemit_lambda"], widen=True)
def warprnnt(input: Tensor, label: Tensor, input_lengths: Tensor, label_lengths: Tensor, blank: int) -> Any:
    """As on Paddle's CPU, the scores are logarithms of probabilities. The second result is only scratch."""
    return _loss(*_scores(input, label, blank), input_lengths, label_lengths), input


@warprnnt.gradient
def _(
    g: Any,
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int,
    fastemit_lambda: float,
) -> Any:
    """`fastemit_lambda` changes nothing but this: it adds weight to the emissions."""
    if not fastemit_lambda:
        return NotImplemented
    is_blank = op.equal(iota(input.shape[3]), blank)
    (plain,) = pull_back(
        lambda: op.warprnnt(input, label, input_lengths, label_lengths, blank, 0.0)[0], [input], [g[0]]
    )
    plain = or_zeros(plain, input)
    return [op.where(is_blank, plain, plain * (1 + fastemit_lambda))]
