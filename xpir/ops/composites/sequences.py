"""Ops on batches of padded sequences: tagging, looking ahead, and positions."""

from xpir.ops import (
    Tensor,
    composite,
    divide_exactly,
    elements,
    filled,
    iota,
    op,
    require,
    same,
    same_shape,
    scalar,
    while_loop,
)
from xpir.symbolic import maximum, minimum


@composite(widen=True)
def viterbi_decode(
    potentials: Tensor, transition_params: Tensor, lengths: Tensor, include_bos_eos_tag: bool
) -> tuple[Tensor, Tensor]:
    """The last row of transitions scores a start, and the row before it a stop. Paths are padded with 0."""
    require(potentials.ndim == 3, "potentials must be [batch, position, tag]")
    batch, steps, tags = potentials.shape
    same_shape(transition_params.shape, (tags, tags), "the counts of tags")
    same_shape(lengths.shape, (batch,), "batch sizes")
    lengths = lengths.astype("int64")
    end = op.minimum(op.max(lengths, [], False), scalar(steps, "int64"))
    own = iota(tags)[:, None]

    def step(t: Tensor, scores: Tensor, paths: Tensor) -> list[Tensor]:
        """`paths` has the best way to each tag, as [batch, tag, position]."""
        is_running, ways = (t < lengths)[:, None], scores[:, :, None] + transition_params
        best = op.max(ways, [1], False) + op.index_select(potentials, t[None], 1)[:, 0]
        before = op.argmax(ways, 1, False, False, "int64")[:, :, None].expand(paths.shape)
        longer = op.where(op.equal(iota(steps), t), own, op.take_along_axis(paths, before, 1))
        return [
            t + 1 < end,
            t + 1,
            op.where(is_running, best, scores),
            op.where(is_running[:, :, None], longer, paths),
        ]

    scores = potentials[:, 0] + transition_params[-1] if include_bos_eos_tag else potentials[:, 0]
    paths = op.where(iota(steps) < 1, own, 0).expand([batch, tags, steps])
    _, scores, paths = while_loop(end > 1, [filled([], 1, "int64"), scores, paths], step)
    scores = scores + transition_params[-2] if include_bos_eos_tag else scores
    last = op.argmax(scores, 1, False, False, "int64")[:, None, None].expand([batch, 1, steps])
    (longest,) = elements(end)
    return op.max(scores, [1], False), op.take_along_axis(paths, last, 1)[
        :, 0, : minimum(maximum(longest, 0), steps)
    ]


@composite(widen=True)
def row_conv(x: Tensor, filter: Tensor) -> Tensor:
    """Each feature is a weighted sum of its own present and next values."""
    require(x.ndim == 3 and filter.ndim == 2, "it takes [batch, position, feature] and [reach, feature]")
    same(x.shape[2], filter.shape[1], "the counts of features")
    places = iota(x.shape[1])[:, None] + iota(filter.shape[0])
    padded = op.concat([x, filled([x.shape[0], filter.shape[0], x.shape[2]], 0, x.dtype)], 1)
    windows = op.index_select(padded, places.flatten(), 1)
    return op.sum(windows.reshape([x.shape[0], *places.shape, x.shape[2]]) * filter, [2])


@composite(widen=True)
def add_position_encoding(x: Tensor, alpha: float, beta: float) -> Tensor:
    require(x.ndim == 3, "it takes [batch, position, feature]")
    half = divide_exactly(x.shape[2], 2, "the count of features")
    exponents = iota(half, x.dtype) / scalar(maximum(half - 1, 1), x.dtype) + scalar(
        1 - minimum(half - 1, 1), x.dtype
    )
    angles = iota(x.shape[1], x.dtype)[:, None] / scalar(10000, x.dtype) ** exponents
    return x * alpha + op.concat([op.sin(angles), op.cos(angles)], 1) * beta
