import numpy as np

from tests.ops.sample import PADDLES_GRADIENT_IS_WRONG, array, call, fixed, floats


def boxes(*shape, low=0.0, high=6.0, least=1.0, most=8.0, seed=0, dtype="float32"):
    corner = floats(*shape, 2, low=low, high=high, seed=seed, dtype=dtype)
    size = floats(*shape, 2, low=least, high=most, seed=seed, dtype=dtype)
    return np.concatenate([corner, corner + size], -1)


def shares(*shape, seed=0):
    return floats(*shape, low=0.05, high=1, seed=seed)


def counts(*values):
    return array(values, "int32")


def varying(*arguments):
    return call(*arguments).but(depends_on_data=True)


def clipped(input, im_info):
    sizes = np.floor(im_info[:, :2] / im_info[:, 2:] + 0.5)[:, [1, 0, 1, 0]]
    return np.clip(input, 0, (sizes if input.ndim == 2 else sizes[:, None]) - 1)


def proposals(*attributes, im_shape=((14, 12), (9, 16))):
    anchors = boxes(3, 4, 2, least=3)
    operands = shares(2, 2, 3, 4), floats(2, 8, 3, 4, low=-0.6, high=0.6), array(im_shape)
    return varying("generate_proposals", *operands, anchors, shares(3, 4, 2, 4), *attributes)


def deformable(channels, filter_shape, space, has_mask, strides, paddings, dilations, offset_groups, groups):
    fields = offset_groups * filter_shape[2] * filter_shape[3]
    mask = shares(2, fields, *space) if has_mask else None
    operands = floats(2, channels, 4, 5), floats(2, 2 * fields, *space), fixed(floats(*filter_shape)), mask
    return call("deformable_conv", *operands, strides, paddings, dilations, offset_groups, groups, 1)


X, IMAGE = floats(2, 3, 5, 6), floats(2, 3, 20, 18)
# Among them: one that leaves the map, one outside it, a tiny one, and halves that round away from zero.
REGIONS = np.concatenate([boxes(2), array([[-5, -2.5, 15, 12.5], [30, 30, 34, 35], [2.5, 4.5, 2.7, 4.8]])])
VARIANCES = [0.1, 0.1, 0.2, 0.2]
LEVELS = [boxes(3), boxes(4)], [shares(3, 1), array([[0.5], [0.9], [0.5], [0.01]])]
FLAT = array([[1, 1, 1, 5], [1, 1, 1, 5], [4, 4, 2, 2]])
HEAD, ANCHORS, LABELS = floats(2, 14, 3, 3), [4, 6, 10, 9, 20, 14], counts([0, 1, 1, 0], [1, 0, 0, 1])
# Among them: two in one cell, and one that only pads the list.
TRUTHS = array(
    [
        [[0.5, 0.5, 0.4, 0.4], [0.55, 0.45, 0.45, 0.35], [0.1, 0.8, 0.15, 0.2], [0, 0, 0, 0]],
        [[0.7, 0.2, 0.8, 0.6], [0.2, 0.3, 0.2, 0.3], [0.8, 0.9, 0.35, 0.4], [0.4, 0.6, 0.7, 0.7]],
    ]
)

SAMPLES = [
    call("roi_align", X, REGIONS[:4], counts(2, 2), 2, 3, 1.0, -1, True),
    # Paddle's gradient widens a tiny box to one pixel, which its op does only without `aligned`.
    call("roi_align", X, REGIONS, counts(2, 3), 2, 3, 0.5, -1, True).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    call("roi_align", X, REGIONS, counts(0, 5), 2, 2, 0.5, 2, False),
    call("roi_align", X.astype("float64"), REGIONS.astype("float64"), counts(4, 1), 1, 2, 1.0, 0, False),
    call("roi_align", X, floats(0, 4), counts(0, 0), 2, 2, 1.0, -1, True),
    call("roi_pool", X, REGIONS, counts(2, 3), 2, 3, 1.0),
    call("roi_pool", X.round(), REGIONS, counts(5, 0), 3, 1, 0.5),
    call("psroi_pool", floats(2, 12, 5, 6), REGIONS, counts(2, 3), 2, 3, 2, 0.5),
    call("psroi_pool", X, REGIONS, counts(5, 0), 1, 1, 3, 1.0),
    deformable(2, (3, 2, 3, 3), (4, 5), True, [1, 1], [1, 1], [1, 1], 1, 1),
    deformable(6, (6, 2, 2, 3), (2, 3), False, [2, 1], [0, 1], [1, 2], 2, 3),
    call("affine_channel", X, floats(3), floats(3, seed=1), "NCHW"),
    call("affine_channel", X, floats(6), floats(6, seed=1), "NHWC"),
    call("affine_channel", floats(2, 3, 2, 3), floats(3), floats(3, seed=1)),
    call("prior_box", X, IMAGE, [4.0, 8.0], [6.0, 12.0], [2.0, 0.5, 3.0], VARIANCES),
    call("prior_box", X, IMAGE, [4.0], [9.0], [1.0, 2.0], VARIANCES, False, False, 3.0, 4.0, 0.25, True),
    call("prior_box", X, IMAGE, [5.0], [], [], VARIANCES, step_w=2.0),
    call("anchor_generator", X, [32.0, 64.0], [0.5, 1.0, 2.0], VARIANCES),
    call("anchor_generator", X, [10.0], [1.5], VARIANCES, [8.0, 4.0], 0.25),
    call("box_coder", boxes(3), shares(3, 4), boxes(2)),
    call("box_coder", boxes(3), None, boxes(2), "encode_center_size", False, 0, VARIANCES),
    call("box_coder", boxes(3), shares(3, 4), floats(3, 2, 4), "decode_center_size", False, 1),
    call("box_coder", boxes(3), None, floats(2, 3, 4), "decode_center_size", True, 0, VARIANCES),
    call("box_coder", boxes(3), None, floats(2, 3, 4), "decode_center_size"),
    # Paddle crashes on boxes that have no LoD, and no array can carry one.
    call("box_clip", REGIONS, array([[13, 9, 2]])).but(reference=clipped),
    call("box_clip", boxes(2, 3, low=-3), array([[13, 9, 2], [8, 10, 1]])).but(reference=clipped),
    call("yolo_box", floats(2, 14, 2, 3), counts([40, 60], [50, 30]), [4, 6, 20, 14], 2, 0.4, 8),
    call("yolo_box", floats(1, 14, 3, 2), counts([40, 60]), [4, 6, 20, 14], 1, 0.3, 8, False, 1.2, True, 0.4),
    # Of two true boxes in one cell, Paddle's gradient keeps only the last.
    call("yolo_loss", HEAD, TRUTHS, LABELS, None, ANCHORS, [0, 1], 2, 0.3, 8).but(
        lacks=PADDLES_GRADIENT_IS_WRONG
    ),
    call(
        "yolo_loss", HEAD, TRUTHS[:, 1:], LABELS[:, 1:], shares(2, 3), ANCHORS, [2, 1], 2, 0.5, 8, False, 1.2
    ),
    call("bipartite_match", shares(3, 5)),
    call("bipartite_match", shares(3, 0)),
    call(
        "bipartite_match",
        array([[0.5, 0, 0.5, 0.3], [0.5, 0, 0.2, 0.1], [0, 0, 0, 0]]),
        "per_prediction",
        0.25,
    ),
    varying("nms", boxes(12, least=3), 0.3),
    varying("nms", np.concatenate([FLAT, boxes(4), FLAT]), 0.0),
    varying("matrix_nms", boxes(2, 9, least=3), shares(2, 3, 9), 0.2, 6, 7, 0.15),
    varying("matrix_nms", boxes(2, 6), shares(2, 2, 6), 0.1, -1, -1, 0.2, True, 2.0, -1, False),
    varying("matrix_nms", boxes(2, 6), shares(2, 2, 6), 2.0, 4, 4),
    proposals(16, 5, 0.5, 2.0, 1.0, True),
    proposals(-1, -1, 0.7, 0.1, 0.8, False, im_shape=((0.5, 0.5), (9, 16))),
    proposals(100, 3, 0.0, 4.0, 1.0, False),
    varying("distribute_fpn_proposals", boxes(9, most=40), counts(4, 5), 2, 5, 4, 24, False),
    varying(
        "distribute_fpn_proposals",
        np.concatenate([FLAT, [[0, 0, 15, 15]]], dtype="f"),
        counts(0, 4),
        1,
        4,
        3,
        8,
        True,
    ),
    call("collect_fpn_proposals", *LEVELS, [counts(1, 2), counts(3, 1)], 5),
    call("collect_fpn_proposals", *LEVELS, [counts(3), counts(4)], 20),
]

INVALID = [
    call("roi_align", X, floats(2, 5), counts(1, 1)),
    call("roi_pool", X, REGIONS, None),
    call("psroi_pool", X, REGIONS, counts(2, 3), 2, 2, 1),
    deformable(2, (3, 2, 3, 3), (3, 5), True, [1, 1], [1, 1], [1, 1], 1, 1),
    call("box_coder", boxes(3), None, floats(2, 4, 4), "decode_center_size"),
    call("yolo_box", X, counts([4, 6], [5, 3]), [4, 6], 2),
]
