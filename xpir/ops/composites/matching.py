"""Pairing predictions with true boxes, to train a detector."""

from collections.abc import Sequence

from xpir.ops import (
    Tensor,
    composite,
    filled,
    iota,
    op,
    require,
    require_floats,
    same,
    same_shape,
    while_loop,
)
from xpir.ops.boxes import cells_of, checked_boxes, clamped, cornered, numbers
from xpir.ops.composites.suppression import overlap
from xpir.ops.spatial import require_choice

_TINY = 1e-6


@composite()
def bipartite_match(dist_mat: Tensor, match_type: str, dist_threshold: float) -> tuple[Tensor, Tensor]:
    """Each column's row, or -1, and their similarity. The most similar free pair is always taken next."""
    require_choice("match_type", match_type, "bipartite", "per_prediction")
    require_floats(dist_mat)
    require(dist_mat.ndim == 2, f"the similarities must be a matrix, not {dist_mat}")
    (rows, columns), similar = dist_mat.shape, dist_mat.transpose([1, 0])
    if similar.size == 0:
        return filled([1, columns], -1, "int32"), filled([1, columns], 0, dist_mat.dtype)

    def take_best(is_free: Tensor, partner: Tensor) -> list[Tensor]:
        best = op.argmax(op.where(is_free, similar, 0).flatten(), 0)
        is_column, row = op.equal(iota(columns), best // rows), best % rows
        is_free &= ~is_column[:, None] & op.not_equal(iota(rows), row)
        return [op.any(is_free), is_free, op.where(is_column, row, partner)]

    is_free = similar >= _TINY
    _, partner = while_loop(op.any(is_free), [is_free, filled([columns], -1, "int64")], take_best)
    if match_type == "per_prediction":
        is_near = is_free & (similar >= dist_threshold)
        nearest = op.argmax(op.where(is_near, similar, 0), 1)
        partner = op.where((partner < 0) & op.any(is_near, [1]), nearest, partner)
    found = op.take_along_axis(similar, op.maximum(partner, 0)[:, None], 1)[:, 0]
    return partner.astype("int32")[None], op.where(partner < 0, 0, found)[None]


def _cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return op.relu(logits) - logits * truth + op.log1p(op.exp(-abs(logits)))


@composite(widen=True)
def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    gt_score: Tensor | None,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    use_label_smooth: bool,
    scale_x_y: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each image's loss; each prediction's target confidence, -1 if ignored; and each true box's anchor.

    A true box is (centre, size), as shares of the image. One without area only pads the list.
    """
    require_floats(x, gt_box, gt_score)
    cells, truths, kinds, dtype = cells_of(x), checked_boxes(gt_box, 3), len(anchor_mask), x.dtype
    known = range(len(anchors) // 2)
    require(len(anchors) % 2 == 0 and kinds > 0, "it needs pairs of anchors, and a mask")
    require(set(anchor_mask) <= set(known) and class_num > 0, "it needs classes, and a mask of known anchors")
    side, fields = same(x.shape[2], x.shape[3], "the height and the width"), 5 + class_num
    same(x.shape[1], kinds * fields, "the channels and the anchors' fields")
    batch, count = same(x.shape[0], truths.shape[0], "the numbers of images"), truths.shape[1]
    score = filled((batch, count), 1, dtype) if gt_score is None else gt_score
    for each in gt_label, score:
        same_shape(each.shape, (batch, count), "the sizes of the true boxes and of their labels or scores")
    total, sizes = kinds * side * side, numbers(anchors, dtype).reshape((len(known), 2))
    sizes /= side * downsample_ratio
    guess = x.reshape((batch, kinds, fields, side, side)).moveaxis(2, -1)
    centre = (cells + op.sigmoid(guess[..., :2]) * scale_x_y + (1 - scale_x_y) / 2) / side
    size = op.exp(guess[..., 2:4]) * op.index_select(sizes, numbers(anchor_mask, "int64"))[:, None, None]
    boxes, guess = cornered(centre, size).reshape((batch, total, 1, 4)), guess.reshape((batch, total, fields))

    is_real = op.all(truths[..., 2:] >= _TINY, [2])
    centre, size = truths[..., :2], op.where(is_real[..., None], truths[..., 2:], 1)
    is_near = overlap(boxes, cornered(centre, size)[:, None], 0) > ignore_thresh
    is_ignored = op.any(is_near & is_real[:, None], [2])
    best = op.argmax(overlap(cornered(size * 0, size)[:, :, None], cornered(sizes * 0, sizes), 0), 2)
    best = best.reshape([batch * count])
    slots = numbers([anchor_mask.index(i) if i in anchor_mask else -1 for i in known], "int64")
    slot = op.where(is_real, op.index_select(slots, best).reshape((batch, count)), -1)
    cell = clamped(op.floor(centre * side), side - 1)
    place = (op.maximum(slot, 0) * side + cell[..., 1].astype("int64")) * side + cell[..., 0].astype("int64")

    matched = op.take_along_axis(guess, place[..., None].expand((batch, count, fields)), 1)
    growth = op.log(size / op.index_select(sizes, best).reshape(size.shape))
    misfit = _cross_entropy(matched[..., :2], centre * side - cell) + abs(matched[..., 2:4] - growth)
    doubt = min(1 / class_num, 1 / 40) if use_label_smooth else 0
    is_label = op.equal(gt_label.astype("int64")[..., None], iota(class_num)).astype(dtype)
    mislabel = _cross_entropy(matched[..., 5:], is_label * (1 - 2 * doubt) + doubt)
    losses = (op.sum(misfit, [2]) * (2 - size[..., 0] * size[..., 1]) + op.sum(mislabel, [2])) * score

    # Of several true boxes in one cell, the last sets the target.
    claims = op.equal(iota(total)[:, None], op.where(slot < 0, -1, place)[:, None])
    last = op.max(op.where(claims, iota(count), -1), [2])
    target = op.where(last < 0, -is_ignored.astype(dtype), op.take_along_axis(score, op.maximum(last, 0), 1))
    is_object = target > 1e-5
    weight = op.where(is_object, target, (target > -0.5).astype(dtype))
    confidence = _cross_entropy(guess[..., 4], is_object.astype(dtype)) * weight
    loss = op.sum(op.where(slot < 0, 0, losses), [1]) + op.sum(confidence, [1])
    return loss, target.reshape((batch, kinds, side, side)), slot.astype("int32")
