"""The boxes from which a detector starts, and the codes that it predicts against them."""

import math
from collections.abc import Sequence

from xpir.ops import Tensor, composite, op, require, require_floats, same, same_shape, scalar
from xpir.ops.boxes import cells_of, centred, checked_boxes, clamped, cornered, moved, numbers
from xpir.ops.dtypes import is_integer
from xpir.ops.rules import round_away
from xpir.ops.spatial import require_choice
from xpir.symbolic import Dim, equal

Floats = Sequence[float]


def _pair(width: Dim, height: Dim, dtype: str) -> Tensor:
    return op.stack([scalar(width, dtype), scalar(height, dtype)])


def _with_variances(boxes: Tensor, variances: Floats) -> tuple[Tensor, Tensor]:
    require(len(variances) == 4, f"it needs 4 variances, not {len(variances)}")
    return boxes, numbers(variances, boxes.dtype).expand(boxes.shape)


@composite(widen=True)
def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Floats,
    max_sizes: Floats,
    aspect_ratios: Floats,
    variances: Floats,
    flip: bool,
    clip: bool,
    step_w: float,
    step_h: float,
    offset: float,
    min_max_aspect_ratios_order: bool,
) -> tuple[Tensor, Tensor]:
    cells, dtype = cells_of(input), input.dtype
    require(image.ndim == 4, f"the image needs rank 4, not {image.ndim}")
    require(len(min_sizes) > 0 and len(max_sizes) in (0, len(min_sizes)), "min_sizes and max_sizes must pair")
    require(min([*min_sizes, *max_sizes, *aspect_ratios]) > 0, "a size or an aspect ratio is not positive")
    ratios, sizes = [1.0], []
    for ratio in aspect_ratios:
        if all(abs(ratio - other) >= 1e-6 for other in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    for i, side in enumerate(min_sizes):
        shapes = [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios]
        if max_sizes:
            square = math.sqrt(side * max_sizes[i])
            shapes.insert(1 if min_max_aspect_ratios_order else len(shapes), (square, square))
        sizes += shapes
    whole = _pair(image.shape[3], image.shape[2], dtype)
    if step_w and step_h:
        step = numbers([step_w, step_h], dtype)
    else:
        step = whole / _pair(input.shape[3], input.shape[2], dtype)
    boxes = cornered(((cells + offset) * step)[:, :, None], numbers(sizes, dtype)) / op.tile(whole, [2])
    return _with_variances(clamped(boxes, 1) if clip else boxes, variances)


@composite(widen=True)
def anchor_generator(
    input: Tensor,
    anchor_sizes: Floats,
    aspect_ratios: Floats,
    variances: Floats,
    stride: Floats,
    offset: float,
) -> tuple[Tensor, Tensor]:
    require(
        len(stride) == 2 and len(anchor_sizes) * len(aspect_ratios) > 0, "it needs 2 strides, and anchors"
    )
    require(min([*stride, *aspect_ratios]) > 0, "a stride or an aspect ratio is not positive")
    cells, step, sizes = cells_of(input), numbers(stride, input.dtype), []
    for ratio in aspect_ratios:
        width = math.floor(math.sqrt(stride[0] * stride[1] / ratio) + 0.5)
        height = math.floor(width * ratio + 0.5)
        sizes += [(side / stride[0] * width - 1, side / stride[1] * height - 1) for side in anchor_sizes]
    centres = cells * step + (step - 1) * offset
    return _with_variances(cornered(centres[:, :, None], numbers(sizes, input.dtype)), variances)


@composite(widen=True)
def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | None,
    target_box: Tensor,
    code_type: str,
    box_normalized: bool,
    axis: int,
    variance: Floats,
) -> Tensor:
    require_choice("code_type", code_type, "encode_center_size", "decode_center_size")
    require_floats(prior_box, prior_box_var, target_box)
    priors, border = checked_boxes(prior_box), int(not box_normalized)
    if prior_box_var is None:
        require(len(variance) in (0, 4), f"it needs 4 variances, not {len(variance)}")
        spread = numbers([variance or (1, 1, 1, 1)], priors.dtype)
    else:
        require(not variance, "it takes prior_box_var or variance, not both")
        spread = prior_box_var.reshape(same_shape(priors.shape, prior_box_var.shape, "priors and variances"))
    if code_type == "encode_center_size":
        targets, (centre, size) = checked_boxes(target_box)[:, None], centred(priors, border)
        shift = (centred(targets, 0)[0] - centre) / size
        return op.concat([shift, op.log(abs(centred(targets, border)[1] / size))], -1) / spread
    require(axis in (0, 1), f"the axis must be 0 or 1, not {axis}")
    codes = checked_boxes(target_box, 3)
    same(codes.shape[1 - axis], priors.shape[0], "the numbers of codes and of priors")
    codes = codes * (spread[:, None] if axis else spread)
    return moved(priors[:, None] if axis else priors, codes[..., :2], codes[..., 2:], border)


@composite(widen=True)
def box_clip(input: Tensor, im_info: Tensor) -> Tensor:
    """`im_info` is (height, width, scale) for each image. Boxes of rank 3 have a row for each image."""
    require_floats(input, im_info)
    require(im_info.ndim == 2 and input.ndim in (2, 3), "im_info needs rank 2, and the boxes rank 2 or 3")
    same(im_info.shape[1], 3, "the last size of im_info and its fields")
    boxes = checked_boxes(input, input.ndim)
    edges = op.tile(op.flip(round_away(im_info[:, :2] / im_info[:, 2:]), [1]), [1, 2]) - 1
    if input.ndim == 2:  # Paddle would read the boxes' LoD, which no array holds
        require(equal(im_info.shape[0], 1), "boxes of rank 2 must be those of one image")
    return clamped(boxes, edges if input.ndim == 2 else edges[:, None])


@composite(widen=True)
def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool,
    scale_x_y: float,
    iou_aware: bool,
    iou_aware_factor: float,
) -> tuple[Tensor, Tensor]:
    """The boxes, in pixels, and their classes' scores. Those of too little confidence are zero."""
    cells, count, dtype = cells_of(x), len(anchors) // 2, x.dtype
    require(count > 0 and len(anchors) % 2 == 0 and class_num > 0, "it needs pairs of anchors, and classes")
    require(is_integer(img_size.dtype), f"img_size must hold integers, not {img_size.dtype}")
    batch, _ = same_shape(img_size.shape, (x.shape[0], 2), "img_size and a size for each image")
    same(x.shape[1], count * (5 + iou_aware + class_num), "the channels and the anchors' fields")
    height, width = x.shape[2:]
    fields = x[:, count * iou_aware :].reshape((batch, count, 5 + class_num, height, width)).moveaxis(2, -1)
    confidence = op.sigmoid(fields[..., 4:5])
    if iou_aware:
        quality = op.sigmoid(x[:, :count, :, :, None])
        confidence = confidence ** (1 - iou_aware_factor) * quality**iou_aware_factor
    whole, grid = (
        op.flip(img_size.astype(dtype), [1]).reshape((batch, 1, 1, 1, 2)),
        _pair(width, height, dtype),
    )
    centre = (cells + op.sigmoid(fields[..., :2]) * scale_x_y + (1 - scale_x_y) / 2) * whole / grid
    size = op.exp(fields[..., 2:4]) * numbers(anchors, dtype).reshape((count, 1, 1, 2))
    boxes = cornered(centre, size * whole / (grid * downsample_ratio))
    if clip_bbox:
        boxes = op.concat([op.maximum(boxes[..., :2], 0), op.minimum(boxes[..., 2:], whole - 1)], -1)
    is_weak, total = confidence < conf_thresh, count * height * width
    scores = op.where(is_weak, 0, confidence * op.sigmoid(fields[..., 5:]))
    return op.where(is_weak, 0, boxes).reshape((batch, total, 4)), scores.reshape((batch, total, class_num))
