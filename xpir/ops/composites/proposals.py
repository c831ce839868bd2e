"""Choosing boxes by score and by size. How many remain depends on the data."""

import math

import numpy as np

from xpir.errors import UnsupportedError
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
    scalar,
    while_loop,
)
from xpir.ops.boxes import (
    centred,
    checked_boxes,
    clamped,
    image_of,
    moved,
    numbers,
    picked,
    positions,
    sorting,
    tally,
)
from xpir.ops.composites.suppression import box_area, overlap
from xpir.symbolic import Dim, maximum, minimum

_LOWEST = float(np.finfo(np.float32).min)
_MOST_GROWTH = math.log(1000 / 16)


def _survivors(
    boxes: Tensor, scores: Tensor, most: int, threshold: float, border: int = 0, eta: float = 1.0
) -> Tensor:
    """The flat numbers of the boxes that outlive suppression within their image. -inf is no candidate."""
    found = op.multiclass_nms3(
        boxes, scores[:, None], None, _LOWEST, -1, most, threshold, not border, eta, -1
    )
    return found[1][:, 0].astype("int64")


def _best_by_group(scores: Tensor, groups: Tensor, count: Dim, most: int) -> Tensor:
    """The order by group and then by score, with no more than `most` of each group, unless that is -1."""
    order = sorting(scores, descending=True)
    (order,) = picked(sorting(op.index_select(groups, order, 0)), order)
    if most < 0:
        return order
    (starts,) = picked(
        *picked(order, groups), op.cumsum(tally(groups, count).astype("int64"), 0, False, True)
    )
    return op.index_select(order, positions(iota(order.size) - starts < most), 0)


@composite(widen=True)
def nms(x: Tensor, threshold: float) -> Tensor:
    """The numbers of the boxes that no earlier survivor overlaps by more than the threshold."""
    require_floats(x)
    if threshold < 0:
        raise UnsupportedError("nms with a negative threshold is not implemented")
    boxes, number = checked_boxes(x), iota(x.shape[0])
    has_area = box_area(boxes, 0) > 0  # one that has none overlaps nothing, and always stays
    scores = op.where(has_area, -number.astype(x.dtype), -math.inf)
    kept = op.concat([_survivors(boxes[None], scores[None], -1, threshold), positions(~has_area)])
    return op.argsort(kept, 0)[0]


def _decays(boxes: Tensor, ends: Tensor, sigma: float | None, border: int) -> Tensor:
    """What the better boxes of its run leave of each score. `ends` is where each box's run ends."""
    total = scalar(boxes.shape[0], "int64")

    def next_run(start: Tensor, done: Tensor) -> list[Tensor]:
        end = op.index_select(ends, start[None]).reshape(())
        number = op.arange(start, end, 1, "int64")
        (run,) = picked(number, boxes)
        shared, is_better = overlap(run[:, None], run, border), number[:, None] < number
        shared = op.where(is_better & (shared > 0), shared, 0)
        worst = op.max(shared, [0])[:, None]  # how far the better box is itself covered
        if sigma is None:
            decay = (1 - shared) / (1 - worst)
        else:
            decay = op.exp((worst * worst - shared * shared) * sigma)
        return [end < total, end, op.concat([done, op.min(op.where(is_better & (decay < 1), decay, 1), [0])])]

    start = scalar(0, "int64"), filled([0], 0, boxes.dtype)
    return while_loop(total > 0, start, next_run)[1].reshape(boxes.shape[:1])


@composite(widen=True)
def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float,
    use_gaussian: bool,
    gaussian_sigma: float,
    background_label: int,
    normalized: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Rows of (class, score, box), by image and then score; each row's box number; and each image's count."""
    require_floats(bboxes, scores)
    require(scores.ndim == 3, f"the scores need rank 3, not {scores.ndim}")
    bboxes, classes = checked_boxes(bboxes, 3), scores.shape[1]
    images, count = same_shape(bboxes.shape[:2], scores.shape[::2], "the sizes of the boxes and the scores")
    place = positions((scores > score_threshold) & op.not_equal(iota(classes), background_label)[:, None])
    (score,) = picked(place, scores.flatten())
    row = place // maximum(count, 1)
    place, score, row = picked(_best_by_group(score, row, images * classes, nms_top_k), place, score, row)
    image, label = row // maximum(classes, 1), row % maximum(classes, 1)
    number = place + (image - row) * count
    (boxes,) = picked(number, bboxes.reshape((images * count, 4)))
    (ends,) = picked(row, op.cumsum(tally(row, images * classes).astype("int64"), 0))
    score *= _decays(boxes, ends, gaussian_sigma if use_gaussian else None, int(not normalized))
    out = op.concat([label.astype(score.dtype)[:, None], score[:, None], boxes], 1)
    out, number, image = picked(positions(score > post_threshold), out, number, image)
    out, number, image = picked(_best_by_group(out[:, 1], image, images, keep_top_k), out, number, image)
    return out, number.astype("int32")[:, None], tally(image, images)


@composite(widen=True)
def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    im_shape: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each image's best boxes, their scores, and how many there are. An image with none gets one of zeros."""
    require_floats(scores, bbox_deltas, im_shape, anchors, variances)
    require(scores.ndim == 4 and im_shape.ndim == 2, "the scores need rank 4, and im_shape rank 2")
    (images, kinds, height, width), border = scores.shape, int(pixel_offset)
    same_shape(
        bbox_deltas.shape, (images, 4 * kinds, height, width), "the sizes of the deltas and the scores"
    )
    same(im_shape.shape[0], images, "the numbers of images")
    require(im_shape.shape[1] >= 2, "im_shape needs a height and a width")
    count = height * width * kinds
    for table in anchors, variances:
        same(table.size, 4 * count, "the coordinates of the anchors and of the deltas")
    top = minimum(count, pre_nms_top_n) if pre_nms_top_n > 0 else count
    score, order = op.topk(scores.moveaxis(1, -1).reshape((images, count)), top, 1)
    deltas = bbox_deltas.moveaxis(1, -1).reshape((images, count, 4))
    deltas = op.take_along_axis(deltas, order[..., None].expand((images, top, 4)), 1)
    tables = picked(order.reshape([images * top]), anchors.reshape((count, 4)), variances.reshape((count, 4)))
    starts, spread = [table.reshape(deltas.shape) for table in tables]
    deltas *= spread
    boxes = moved(starts, deltas[..., :2], op.minimum(deltas[..., 2:], _MOST_GROWTH), border)
    whole = op.flip(im_shape[:, None, :2], [2])
    boxes = clamped(boxes, op.tile(whole, [1, 1, 2]) - border)
    centre, size = centred(boxes, border)
    is_fit = size >= max(min_size, 1)
    is_fit = op.all(is_fit & (centre <= whole) if pixel_offset else is_fit, [2])
    is_filler = ~op.any(is_fit, [1], True) & (iota(top) < 1)
    boxes, score = op.where(is_fit[..., None], boxes, 0), op.where(is_fit, score, 0)
    if nms_thresh > 0:
        merit = op.where(is_fit | is_filler, -iota(top, score.dtype), -math.inf)
        kept = _survivors(boxes, merit, post_nms_top_n if post_nms_top_n > 0 else -1, nms_thresh, border, eta)
    else:
        kept = positions(is_fit | is_filler)
    boxes, score = picked(kept, boxes.reshape((images * top, 4)), score.reshape((images * top, 1)))
    return boxes, score, tally(kept // maximum(top, 1), images)


@composite(widen=True)
def distribute_fpn_proposals(
    fpn_rois: Tensor,
    rois_num: Tensor | None,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
) -> tuple[list[Tensor], list[Tensor], Tensor]:
    """The boxes of each level; each image's count there; and where each box is, with the levels joined."""
    require_floats(fpn_rois)
    require(min_level <= max_level and refer_scale > 0, "it needs a level, and a positive refer_scale")
    boxes, image = checked_boxes(fpn_rois), image_of(fpn_rois.shape[0], rois_num)
    ratio = op.sqrt(box_area(boxes, int(pixel_offset))) / refer_scale + 1e-6
    floors = numbers([2.0 ** (level - refer_level) for level in range(min_level, max_level + 1)], boxes.dtype)
    level = op.maximum(op.sum(ratio[:, None] >= floors, [1], "int64"), 1) - 1
    members = [positions(op.equal(level, each)) for each in range(max_level - min_level + 1)]
    images = 1 if rois_num is None else rois_num.size
    counts = [tally(op.index_select(image, each, 0), images) for each in members]
    restore = sorting(sorting(level)).astype("int32")[:, None]
    return [op.index_select(boxes, each, 0) for each in members], counts, restore


@composite()
def collect_fpn_proposals(
    multi_level_rois: list[Tensor],
    multi_level_scores: list[Tensor],
    multi_level_rois_num: list[Tensor] | None,
    post_nms_topn: int,
) -> tuple[Tensor, Tensor]:
    """The best boxes of the whole batch, by image and then score, and each image's count."""
    counts = multi_level_rois_num or [None] * len(multi_level_rois)
    require(len(multi_level_rois) == len(multi_level_scores) == len(counts) > 0, "the levels do not pair")
    require(post_nms_topn >= 0, f"post_nms_topn is {post_nms_topn}")
    require_floats(*multi_level_rois, *multi_level_scores)
    images, parts = 1 if counts[0] is None else counts[0].size, []
    for boxes, scores, boxes_num in zip(multi_level_rois, multi_level_scores, counts, strict=True):
        count = same(checked_boxes(boxes).shape[0], scores.size, "the numbers of boxes and of scores")
        parts.append((boxes.reshape((count, 4)), scores.reshape([count]), image_of(count, boxes_num, images)))
    boxes, scores, image = [op.concat(column, 0) for column in zip(*parts, strict=True)]
    best = sorting(op.flip(scores, [0]), descending=True)[:post_nms_topn]  # a tie favours the later
    boxes, image = picked(scalar(scores.size - 1, "int64") - best, boxes, image)
    return op.index_select(boxes, sorting(image), 0), tally(image, images)
