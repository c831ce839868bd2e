"""Non-maximum suppression of boxes, which are (left, top, right, bottom) on the last axis."""

from typing import Any

import numpy as np

from xpir.errors import UnsupportedError
from xpir.ops import Tensor, composite, filled, iota, op, put, require, same, scalar, while_loop
from xpir.ops.context import current
from xpir.ops.kernels.suppression import best_boxes
from xpir.symbolic import Dim, maximum, minimum

_BLOCK = 128  # candidates that are settled together
_MOST_SLOTS = 1000  # a round compares each survivor with every other


def best_first(x: Tensor, count: Dim, axis: int) -> tuple[Tensor, Tensor]:
    """The largest values and their places, with ties in order, as our `topk` leaves them but not Paddle's."""
    if not current().is_for_paddle:
        return op.topk(x, count, axis)
    values, places = op.argsort(x, axis, True, True)
    shape = put(x.shape, axis, count)
    return values.along(axis, 0, count).reshape(shape), places.along(axis, 0, count).reshape(shape)


def box_area(boxes: Tensor, border: int) -> Tensor:
    """`border` is 1 where coordinates count whole pixels. A box that is inside out has no area."""
    width, height = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    return op.where((width < 0) | (height < 0), 0, (width + border) * (height + border))


def overlap(a: Tensor, b: Tensor, border: int) -> Tensor:
    """Intersection over union, broadcast."""
    extents, gaps = [], []
    for low, high in (0, 2), (1, 3):  # one plane at a time: a last axis of 2 is slow to broadcast
        extents.append(op.minimum(a[..., high], b[..., high]) - op.maximum(a[..., low], b[..., low]))
        gaps.append((b[..., low] > a[..., high]) | (b[..., high] < a[..., low]))
    width, height = [extent + border for extent in extents] if border else extents
    shared = width * height
    return op.where(gaps[0] | gaps[1], 0, shared / (box_area(a, border) + box_area(b, border) - shared))


def suppress(
    boxes: Tensor, pending: Tensor, threshold: float, border: int, eta: float = 1, most: int = -1
) -> Tensor:
    """Which boxes of each row survive. `boxes` is [rows, count, 4], best first; `pending` marks candidates.

    Each round keeps the best pending box of every row at once, until `most` are kept, if that is not -1.
    """
    rows, count = pending.shape
    place = iota(count)

    def keep_best(
        pending: Tensor, kept: Tensor, worst: Tensor, limit: Tensor, rounds: Tensor
    ) -> list[Tensor]:
        best = op.min(op.where(pending, place, count - 1), [1], True)
        chosen = op.equal(place, best) & pending
        box = op.take_along_axis(boxes, best[..., None].expand((rows, 1, 4)), 1)
        worst = op.maximum(worst, overlap(boxes, box, border))
        limit = op.where(limit > 0.5, limit * eta, limit) if eta < 1 else limit
        pending = pending & ~chosen & (worst <= limit)
        again = op.any(pending) & op.not_equal(rounds + 1, most)
        return [again, pending, kept | chosen, worst, limit, rounds + 1]

    state = filled(pending.shape, False, "bool"), filled(pending.shape, 0, boxes.dtype)
    start = [pending, *state, scalar(threshold, boxes.dtype), scalar(0, "int64")]
    return while_loop(op.any(pending), start, keep_best)[1]


def _best_survivors(boxes: Tensor, scores: Tensor, threshold: float, border: int, most: int) -> Tensor:
    """Marks each image's `most` best survivors. `scores` is [images, classes, count]; -inf is no candidate.

    Each round takes the next block of an image's candidates, of whatever class, and settles it against itself
    and the survivors so far. The many candidates below the last survivor are never looked at.
    """
    images, classes, count = scores.shape
    total, width = classes * count, most + _BLOCK
    # The padding gives every round a whole block, and an empty slot somewhere to point.
    scores = op.pad(scores.reshape((images, total)), [0, 0, 0, width], -float("inf"))
    boxes = op.pad(boxes.reshape((images, total, 4)), [0, 0, 0, width, 0, 0], 0)
    is_earlier = iota(width)[:, None] < iota(width)

    def take_block(waiting: Tensor, slots: Tensor, is_taken: Tensor) -> list[Tensor]:
        merit, block = best_first(waiting, _BLOCK, 1)
        places = op.concat([slots, block], 1)
        is_candidate = op.concat([is_taken, merit > -float("inf")], 1)
        box, label = (
            op.take_along_axis(boxes, places[..., None].expand((images, width, 4)), 1),
            places // maximum(count, 1),
        )
        clash = ~(overlap(box[:, :, None], box[:, None], border) <= threshold)
        beats = (clash & is_earlier & op.equal(label[:, :, None], label[:, None])).astype("float32")

        def revise(alive: Tensor) -> list[Tensor]:
            """A box lives if no living one beats it. Each pass settles at least one more."""
            revised = is_candidate & ((alive.astype("float32")[:, None] @ beats)[:, 0] < 1)
            return [op.any(revised ^ alive), revised]

        (alive,) = while_loop(scalar(True, "bool"), [is_candidate], revise)
        marks, first = op.topk(op.where(alive, width - iota(width), 0), most, 1)
        waiting = op.put_along_axis(waiting, block, filled(block.shape, -float("inf"), waiting.dtype), 1)
        again = op.any((marks[:, -1] < 1) & is_candidate[:, -1])
        return [again, waiting, op.take_along_axis(places, first, 1), marks > 0]

    start = scores, filled((images, most), total, "int64"), filled((images, most), False, "bool")
    _, slots, is_taken = while_loop(scalar(True, "bool"), start, take_block)
    nowhere = filled(scores.shape, 0, "int32")
    marks = op.put_along_axis(nowhere, op.where(is_taken, slots, total), filled(slots.shape, 1, "int32"), 1)
    return marks.along(1, 0, total).reshape((images, classes, count)) > 0


@composite(widen=True)
def multiclass_nms3(
    bboxes: Tensor,
    scores: Tensor,
    rois_num: Tensor | None,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    normalized: bool,
    nms_eta: float,
    background_label: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Rows of (class, score, box), by image and then class; each row's box number; and each image's count."""
    require(bboxes.ndim == 3 and scores.ndim in (2, 3), "the boxes need rank 3, and the scores rank 2 or 3")
    if isinstance(bboxes.shape[2], int) and bboxes.shape[2] != 4:
        raise UnsupportedError("multiclass_nms3 on polygons is not implemented")
    same(bboxes.shape[2], 4)
    if shares_boxes := scores.ndim == 3:
        images, classes = same(scores.shape[0], bboxes.shape[0], "batch sizes"), scores.shape[1]
        count = same(scores.shape[2], bboxes.shape[1], "box counts")
        number = (iota(images) * count)[:, None, None] + iota(count)
        candidate = scores > score_threshold
    elif rois_num is not None:  # each class has its own boxes, and the images' boxes follow one another
        count, classes, images = (
            same(scores.shape[0], bboxes.shape[0]),
            same(scores.shape[1], bboxes.shape[1]),
            rois_num.size,
        )
        ends = op.cumsum(rois_num.astype("int64"), 0)[:, None, None]
        owned = (iota(count) < ends) & (iota(count) >= ends - rois_num.astype("int64")[:, None, None])
        number = iota(count) * classes + iota(classes)[:, None]
        scores = scores.transpose([1, 0]).expand((images, classes, count))
        candidate = owned & (scores > score_threshold)
    else:
        raise UnsupportedError("multiclass_nms3 with scores of rank 2 needs rois_num")
    candidate &= op.not_equal(iota(classes), background_label)[:, None]
    top = count if nms_top_k < 0 else minimum(count, nms_top_k)
    ranked, order = best_first(op.where(candidate, scores, -float("inf")), top, 2)
    number = op.take_along_axis(number.expand(scores.shape), order, 2)
    all_boxes, rows = bboxes.reshape((bboxes.shape[0] * bboxes.shape[1], 4)), images * classes
    boxes = op.index_select(all_boxes, number.flatten(), 0).reshape((rows, top, 4))
    if nms_eta >= 1 and 0 < keep_top_k <= _MOST_SLOTS:
        kept = _best_survivors(boxes, ranked, nms_threshold, int(not normalized), keep_top_k)
    else:
        pending = (ranked > -float("inf")).reshape((rows, top))
        kept = suppress(boxes, pending, nms_threshold, int(not normalized), nms_eta, keep_top_k)
        kept = kept.reshape(ranked.shape)
        if keep_top_k >= 0:
            flat = op.where(kept, ranked, -float("inf")).reshape((images, classes * top))
            best = best_first(flat, minimum(keep_top_k, classes * top), 1)[1]
            marks = op.put_along_axis(filled(flat.shape, 0, "int32"), best, filled(best.shape, 1, "int32"), 1)
            kept &= marks.astype("bool").reshape(kept.shape)
    if not shares_boxes:  # Paddle then lists each class's boxes by number, not by score
        number, order = op.argsort(number, 2)
        kept = op.take_along_axis(kept.astype("int32"), order, 2).astype("bool")
        ranked = op.take_along_axis(ranked, order, 2)
    found = op.nonzero(kept)
    number = op.gather_nd(number, found)
    columns = found[:, 1:2].astype(scores.dtype), op.gather_nd(ranked, found)[:, None]
    out = op.concat([*columns, op.index_select(all_boxes, number, 0)], 1)
    return out, number.astype("int32")[:, None], op.sum(kept, [1, 2], "int32")


@multiclass_nms3.kernel
def _(
    bboxes: np.ndarray,
    scores: np.ndarray,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    normalized: bool,
    nms_eta: float,
    background_label: int,
) -> Any:
    """The usual call, in which the classes share their boxes and the threshold is fixed."""
    if (
        scores.ndim != 3
        or bboxes.shape != (len(scores), scores.shape[2], 4)
        or nms_eta < 1
        or not scores.size
    ):
        return NotImplemented
    _, classes, count = scores.shape
    candidate = (scores > score_threshold) & (np.arange(classes) != background_label)[:, None]
    limits = count if nms_top_k < 0 else nms_top_k, keep_top_k, nms_threshold, int(not normalized)
    found = [best_boxes(*image, *limits) for image in zip(bboxes, scores, candidate, strict=True)]
    counts = np.array([len(labels) for labels, _ in found], np.int32)
    image, (label, number) = np.repeat(np.arange(len(scores)), counts), np.concatenate(found, 1)
    out = np.column_stack([label.astype(scores.dtype), scores[image, label, number], bboxes[image, number]])
    return out, (image * count + number).astype(np.int32)[:, None], counts
