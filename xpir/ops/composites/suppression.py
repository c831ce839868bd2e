"""Non-maximum suppression of boxes, which are (left, top, right, bottom) on the last axis."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from xpir.errors import UnsupportedError
from xpir.ops import Graph, Tensor, composite, cond, filled, iota, op, require, same, scalar, while_loop
from xpir.ops.kernels.suppression import best_boxes
from xpir.symbolic import minimum


def box_area(boxes: Tensor, border: int) -> Tensor:
    """`border` is 1 where coordinates count whole pixels. A box that is inside out has no area."""
    width, height = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    return op.where((width < 0) | (height < 0), 0, (width + border) * (height + border))


def overlap(a: Tensor, b: Tensor, border: int) -> Tensor:
    """Intersection over union, broadcast."""
    extent = op.minimum(a[..., 2:], b[..., 2:]) - op.maximum(a[..., :2], b[..., :2])
    shared = (extent[..., 0] + border) * (extent[..., 1] + border)
    apart = (b[..., :2] > a[..., 2:]) | (b[..., 2:] < a[..., :2])
    return op.where(
        apart[..., 0] | apart[..., 1], 0, shared / (box_area(a, border) + box_area(b, border) - shared)
    )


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


def suppress_in_onnx(
    g: Graph, boxes: Tensor, pending: Tensor, threshold: float, border: int, eta: float = 1, most: int = -1
) -> Tensor:
    """`suppress` through ONNX's own operator, for those runs in which the two must agree.

    They part only on boxes with no proper area, and on those so thin that a gap of less than a pixel, which
    the border closes, can count as an overlap.
    """
    in_general = partial(suppress, boxes, pending, threshold, border, eta, most)
    if boxes.dtype != "float32" or eta < 1 or not 0 < threshold <= 1:
        return in_general()
    rows, count = pending.shape
    sides = boxes[..., 2:] - boxes[..., :2]
    is_proper = (sides > max(border * (1 / threshold - 1) / 2, 1e-15)) & (sides < 1e15)

    def natively() -> list[Tensor]:
        corners = boxes + np.array([0, 0, 1, 1], np.float32) if border else boxes
        merit = op.where(pending, (count - iota(count)).astype("float32"), 0)[:, None]
        limits = g.sizes([count if most < 0 else most]), np.float32([threshold]), np.float32([0.5])
        found = g.node("NonMaxSuppression", corners, merit, *limits)
        ones = g.node(
            "Expand", np.float32(1), g.node("Slice", g.node("Shape", found), *map(g.sizes, ([0], [1])))
        )
        marks = g.node("ScatterND", filled(merit.shape, 0, "float32"), found, ones)
        return [Tensor(merit.shape, "float32", marks).reshape((rows, count)) > 0]

    is_native = op.any(pending) & op.all(is_proper | ~pending[..., None])
    return cond(is_native, natively, lambda: [in_general()])[0].reshape((rows, count))


@composite()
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
    suppress: Callable[..., Tensor] = suppress,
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
    ranked, order = op.topk(op.where(candidate, scores, -float("inf")), top, 2)
    number = op.take_along_axis(number.expand(scores.shape), order, 2)
    all_boxes, rows = bboxes.reshape((bboxes.shape[0] * bboxes.shape[1], 4)), images * classes
    boxes = op.index_select(all_boxes, number.reshape([number.size]), 0).reshape((rows, top, 4))
    pending = (ranked > -float("inf")).reshape((rows, top))
    kept = suppress(boxes, pending, nms_threshold, int(not normalized), nms_eta, keep_top_k).reshape(
        ranked.shape
    )
    if keep_top_k >= 0:
        flat = op.where(kept, ranked, -float("inf")).reshape((images, classes * top))
        best = op.topk(flat, minimum(keep_top_k, classes * top), 1)[1]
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


@multiclass_nms3.onnx
def _(
    g: Graph,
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
) -> Any:
    limits = score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, background_label
    return multiclass_nms3.body(bboxes, scores, rois_num, *limits, partial(suppress_in_onnx, g))
