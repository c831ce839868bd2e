"""Everything that the fuzzer does not hold to Paddle, each with its reason.

A rule names some ops, and tests a call's arguments, which are the attributes of `a`.
"""

import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from tests.ops.sample import Sample
from tools.fuzz_ops.compare import run_in_numpy
from tools.fuzz_ops.draw import all_arguments, filled
from xpir import XpirError
from xpir.ops.dtypes import highest

Rule = tuple[str, str, Callable[[Any], Any]]


def _has_ties(*arrays: np.ndarray) -> bool:
    values = np.concatenate([x.ravel() for x in arrays])
    return len(np.unique(values)) < len(values)


def _is_huge(x: np.ndarray) -> bool:
    return x.dtype.kind == "i" and np.abs(x.astype(float)).max(initial=0) > 2**24


def _is_singular(x: np.ndarray) -> bool:
    x = x if x.dtype.name in ("float64", "complex64", "complex128") else x.astype(np.float32)
    return bool(x.size and (np.linalg.matrix_rank(x) < min(x.shape[-2:])).any())


def _miscounts(counts: Any, rows: np.ndarray) -> bool:
    return counts is not None and counts.sum() != len(rows)


def _is_no_index(a: Any, x: np.ndarray, dropped: Any, steps: Any) -> bool:
    def numbers(items: Any) -> list[int]:
        return [int(np.ravel(item)[0]) for item in items]

    if not x.ndim:
        return True
    cuts = zip(a.axes, numbers(a.starts), numbers(a.ends), numbers(steps), strict=False)
    counts = {
        axis % x.ndim: len(range(x.shape[axis])[start : None if (start, end) == (-1, 0) else end : step])
        for axis, start, end, step in cuts
    }
    return any(counts.get(axis % x.ndim) != 1 for axis in dropped)


def _overshoots(a: Any) -> bool:
    sizes = a.x.shape[1:-1] if a.data_format.endswith("C") else a.x.shape[2:]
    if a.out_size is None or not a.scale:
        return False
    return any(count > size * scale for count, size, scale in zip(a.out_size, sizes, a.scale, strict=False))


def _has_bad_label(a: Any) -> bool:
    used = [row[:count] for row, count in zip(a.label, a.labels_length.ravel(), strict=False)]
    return any(((row == a.blank) | (row >= a.logits.shape[-1])).any() for row in used)


# fmt: off
PADDLE_IS_WRONG: list[Rule] = [
    ("pool2d pool3d", "takes an adaptive maximum's result size for its window",
     lambda a: a.adaptive and a.pooling_type == "max"),
    ("lp_pool2d", "does the same for an infinite norm", lambda a: a.adaptive and np.isinf(a.norm_type)),
    ("log_softmax", "clips at 64 below the largest", lambda a: a.x.size and np.ptp(a.x.real * 1.0) > 64),
    ("cross_entropy_with_softmax", "clips likewise",
     lambda a: a.input.size and np.ptp(a.input.real * 1.0) > 64),
    ("matmul legacy_matmul", "multiplies integers as doubles", lambda a: _is_huge(a.x) or _is_huge(a.y)),
    ("elementwise_pow pow", "raises integers as doubles, which do not wrap round",
     lambda a: a.x.dtype.kind in "iu"
     and (np.abs(a.x * 1.0) ** np.real(a.y) > min(highest(a.x.dtype.name), 2**53)).any()),
    ("histogram", "bins integers as floats", lambda a: _is_huge(a.input)),
    ("matmul legacy_matmul", "does not broadcast the batch of an empty operand",
     lambda a: a.has_empty and min(a.x.ndim, a.y.ndim) > 2 and a.x.shape[:-2] != a.y.shape[:-2]),
    ("cumsum cumprod logcumsumexp", "ignores `exclusive` for a single element",
     lambda a: a.exclusive and a.x.size == 1),
    ("frobenius_norm", "squares complex numbers, not their magnitudes", lambda a: a.x.dtype.kind == "c"),
    ("svdvals", "loses batch axes, against its own shape rule", lambda a: a.x.ndim > 3),
    ("baddbmm", "lines a matrix up with the batch axis", lambda a: a.input.ndim == 2),
    ("gammaincc atan2", "reads past an operand that it should broadcast", lambda a: a.x.shape != a.y.shape),
    ("gather bincount lstsq generate_proposals prior_box segment_pool matrix_rank_tol matrix_rank_atol_rtol "
     "pool2d pool3d lp_pool2d max_pool2d_with_index max_pool3d_with_index",
     "returns zeros or nothing at once if an operand is empty", lambda a: a.has_empty),
    ("histogram", "truncates the range for integers",
     lambda a: a.input.dtype.kind == "i" and (a.min % 1 or a.max % 1)),
    ("box_coder", "misreads the `variance` attribute in float64",
     lambda a: a.variance and a.target_box.dtype == np.float64),
    ("dequantize_linear", "runs the quantising kernel", lambda a: not a.only_observer),
    ("batch_norm", "leaves the saved statistics unset when it uses the stored ones",
     lambda a: (a.use_global_stats or (a.is_test and not a.trainable_statistics)) and a.result_count > 3),
    ("batch_norm", "copies a single element, and does not normalise it",
     lambda a: a.x.ndim > 1 and a.x.size in a.x.shape),
    ("lstsq", "may give up at a first column of zeros",
     lambda a: a.driver == "gelsy" and not a.x[..., :1].any(axis=-2).all()),
    ("lstsq", "loses a batch of one", lambda a: a.x.ndim > 2 and np.prod(a.x.shape[:-2]) == 1),
    ("p_norm norm", "gives 0 for a tensor of rank 0", lambda a: a.x.ndim == 0),
    ("reduce_as", "keeps int32 if there is nothing to sum, against its own shape rule",
     lambda a: a.x.dtype in (np.int32, np.bool_) and a.x.shape == a.target.shape),
    ("nll_loss", "writes past a reduced result at each ignored label but the first",
     lambda a: a.reduction != "none" and (a.label.ravel()[1:] == a.ignore_index).any()),
    ("shuffle_channel", "copies four bytes of each element", lambda a: a.x.itemsize != 4),
    ("fused_elemwise_add_activation fused_elemwise_activation", "broadcasts only the smaller operand",
     lambda a: a.evaluate()["out0"].shape != max(a.x.shape, a.y.shape, key=lambda x: (len(x), np.prod(x)))),
]
NO_SINGLE_ANSWER: list[Rule] = [
    ("mean mean_all", "integers are summed in float32, where the order of large ones changes the total",
     lambda a: a.x.dtype.kind == "i" and np.abs(a.x.astype(float)).sum() > 2**24),
    ("topk kthvalue nanmedian median", "ties come in any order", lambda a: _has_ties(a.x)),
    ("argsort", "ties come in any order", lambda a: not a.stable and _has_ties(a.x)),
    ("matrix_nms generate_proposals", "ties come in any order", lambda a: _has_ties(a.scores)),
    ("collect_fpn_proposals", "ties come in any order", lambda a: _has_ties(*a.multi_level_scores)),
    ("generate_proposals", "with no suppression, the best come in any order",
     lambda a: a.nms_thresh <= 0 < a.pre_nms_top_n),
    ("dropout", "it is random", lambda a: not a.is_test),
    ("rnn", "it is random", lambda a: a.dropout_prob and not a.is_test),
    ("mode", "past 16 elements, the index is of any that has the value",
     lambda a: a.x.ndim and a.x.shape[a.axis] > 16 and _has_ties(a.x)),
    ("log log1p log2 log10 sqrt rsqrt pow elementwise_pow angle asin acos atan asinh acosh atanh",
     "on a branch cut, the sign of a zero decides",
     lambda a: a.x.dtype.kind == "c" and ((a.x.imag == 0) | (a.x.real == 0)).any()),
    ("eig eigvals", "eigenvalues come in any order", lambda a: True),
    ("qr svd lstsq lu solve inverse matrix_power slogdet", "rounding decides what a singular matrix gives",
     lambda a: _is_singular(a.x)),
    ("svd", "the spare columns are any that are orthogonal",
     lambda a: a.full_matrices and abs(a.x.shape[-1] - a.x.shape[-2]) > 1),
    ("topk", "unsorted results come in any order", lambda a: not a.sorted),
    ("eigvalsh", "eigenvectors have either sign", lambda a: not a.is_test),
    ("linear_interp bilinear_interp trilinear_interp bicubic_interp interp_antialias",
     "integers are truncated, at one step or another", lambda a: a.x.dtype.kind != "f"),
]
SENSELESS_VALUES: list[Rule] = [
    ("searchsorted", "the sequence is not sorted",
     lambda a: a.sorted_sequence.ndim and (np.diff(a.sorted_sequence.real * 1.0) < 0).any()),
    ("expand_as", "the two targets differ",
     lambda a: a.y is not None and a.y.shape != tuple(a.target_shape)),
    ("set_value set_value_with_tensor", "a dropped axis is not cut to one element",
     lambda a: _is_no_index(a, a.x, a.decrease_axes, a.steps)),
    ("slice", "a dropped axis is not cut to one element",
     lambda a: _is_no_index(a, a.input, a.decrease_axis, [1] * len(a.axes))),
    ("distribute_fpn_proposals", "the counts do not add up", lambda a: _miscounts(a.rois_num, a.fpn_rois)),
    ("collect_fpn_proposals", "the counts do not add up",
     lambda a: any(map(_miscounts, a.multi_level_rois_num or (), a.multi_level_rois))),
    ("roi_align roi_pool psroi_pool", "the counts do not add up", lambda a: _miscounts(a.boxes_num, a.boxes)),
    ("shape_broadcast", "the shapes do not broadcast",
     lambda a: any(m != n and 1 not in (m, n) for m, n in zip(a.x[::-1], a.y[::-1], strict=False))),
    ("warpctc", "a label is the blank, or no class", _has_bad_label),
    ("accuracy", "the scores and their indices differ", lambda a: a.x.shape != a.indices.shape),
    ("embedding", "an index is negative", lambda a: (a.x.real < 0).any()),
    ("fft_c2r", "the result needs more frequencies than there are",
     lambda a: a.last_dim_size // 2 >= a.x.shape[a.axes[-1]]),
    ("segment_pool", "the ids are not sorted", lambda a: (np.diff(a.segment_ids.ravel()) < 0).any()),
    ("yolo_loss", "a centre is outside the image", lambda a: (a.gt_box[..., :2] >= 1).any()),
    ("divide floor_divide remainder", "an integer divisor is 0",
     lambda a: np.asarray(a.y).dtype.kind in "iub" and not np.all(a.y)),
    ("hsigmoid_loss", "a label is no class", lambda a: a.path is None and (a.label >= a.num_classes).any()),
    ("warpctc", "a length is past its axis", lambda a: (a.logits_length > len(a.logits)).any()),
    ("mean mean_all", "the mean of no integers is NaN, which is no integer",
     lambda a: a.has_empty and a.x.dtype.kind in "iub"),
    ("warprnnt", "a length is past its axis",
     lambda a: a.input.ndim == 4 and ((a.input_lengths > a.input.shape[1]).any()
                                      or (a.label_lengths >= a.input.shape[2]).any())),
    ("elementwise_pow pow", "an integer 0 has a negative power",
     lambda a: a.x.dtype.kind == "i" and ((a.x == 0) & (np.real(a.y) < 0)).any()),
    ("lu_solve", "a pivot is no row", lambda a: a.lu.ndim and (a.pivots > a.lu.shape[-1]).any()),
    ("lu_unpack", "the pivots are another matrix's",
     lambda a: a.y.shape != (*a.x.shape[:-2], min(a.x.shape[-2:], default=0))),
    ("matrix_rank_atol_rtol", "there are more tolerances than matrices",
     lambda a: a.rtol is not None and np.broadcast_shapes(a.rtol.shape, a.x.shape[:-2]) != a.x.shape[:-2]),
    ("set_value", "the values do not fill their shape", lambda a: np.prod(a.shape) != len(a.values)),
    ("index_put", "an index is out of range",
     lambda a: any(((i >= n) | (i < -n)).any() for i, n in zip(a.indices, a.x.shape, strict=False))),
    ("nearest_interp linear_interp bilinear_interp trilinear_interp bicubic_interp",
     "the size and the scale lead past the input", _overshoots),
]
# fmt: on

# Calls that are misshapen, as xpir's message says, but that Paddle runs without a check.
UNCHECKED_BY_PADDLE = {
    "flatten": "is outside a tensor",
    "slice": "is outside (a tensor|an axis)|element counts differ",
    "strided_slice": "needs its bounds",
    "gather": "a vector of integers",
    "einsum": "does not (fit an operand|name)|the sizes of",
    "affine_grid": "the (rows|columns) of a matrix|it needs matrices",
    "affine_channel": "needs a batch and channels",
    "label_smooth": "element counts differ",
    "nll_loss": "one axis more than the labels",
    "index_add": "shapes differ",
    "index_put": "the mask and its axes differ|more coordinates than there are axes",
    "take_along_axis put_along_axis": "the operand's rank|reach past axis|element counts differ",
    "set_value set_value_with_tensor": "needs its bounds|element counts differ|is outside|does not expand",
    "conv2d_transpose conv3d_transpose depthwise_conv2d_transpose": "is not a multiple of",
    "matrix_nms": "the boxes and the scores differ",
    "collect_fpn_proposals": "the numbers of .* differ|need rank 2",
    "lu_solve triangular_solve": "the counts of rows",
    "batch_norm": "channel counts differ",
    "fill_diagonal": "it needs two axes",
    "hsigmoid_loss": "must be matrices|differ|is out of bounds",
    "warprnnt": "differ|rank|the blank is no class|is out of bounds",
    "roi_align roi_pool": "it takes floats",
    "generate_proposals": "the deltas.* differ|im_shape needs",
    "warpctc": "logits of rank 3|is out of bounds",
    "multiclass_nms3": "batch sizes differ",
    "fake_channel_wise_dequantize_max_abs": "scales and widths",
    "distribute_fpn_proposals": "a box's coordinates differ|need rank 2",
    "embedding lookup_table dequantize_log index_select send_u_recv send_ue_recv send_uv": "is out of bounds",
    "accuracy": "element counts differ",
    "gather_tree": "need rank 3",
    "reduce_as": "has more axes",
    "topk kthvalue": "has only 0 elements",
    "det": "it takes matrices",
    "lu_unpack": "has too few sizes|does not expand",
    "assign_value": "do not fill the shape",
    "fused_elemwise_activation fused_elemwise_add_activation": "cannot start at axis|do not broadcast",
    "quantize_linear dequantize_linear": "scales differ",
    "row_conv": "features differ|it takes .batch",
    "multiplex": "row counts differ",
    "prelu": "element counts differ",
    "cross_entropy_with_softmax": "differ in rank",
    "baddbmm": "shapes differ",
    "fill_diagonal_tensor": "differ in rank|axes are the same|it needs two axes|values differ: 0 and",
    "renorm": "is outside a tensor",
    "fft_c2r fft_c2c fft_r2c": "the result would be empty|different axes|is outside a tensor",
    "crop": "reaches past the end",
    "grid_sample": "must both have rank",
}
# The same for any op: Paddle makes up a result where there is nothing to read, and copies a scalar unseen.
NOTHING_TO_READ = [
    r"a window of \d+ does not fit",
    r"(input|axis( \d)?) is empty|from an empty|nothing to (repeat|take)|size (of )?0",
    "ha(s|ve) rank 0|rank 0 has no axis",
]
# Paddle's Python layer casts integers before these ops, so that no program holds such a call.
CAST_FIRST = "stanh logsumexp logcumsumexp lgamma digamma polygamma erfinv logit i0 i0e i1 i1e"
# These round, read half of a symmetric matrix, or have a rank or a count of results that may change.
NO_SLOPES = "cast quantize_linear cholesky eigh eigvalsh squeeze multiclass_nms3"


def _is_among(call: Sample, names: str) -> bool:
    return call.name.removeprefix("pd_op.") in names.split()


def is_excluded(call: Sample) -> bool:
    a = SimpleNamespace(**all_arguments(call))
    a.evaluate = call.evaluate
    a.has_empty = any(x.size == 0 for x in call.inputs.values())
    a.result_count = np.inf if call.results is None else max(call.results) + 1
    rules = PADDLE_IS_WRONG + NO_SINGLE_ANSWER + SENSELESS_VALUES
    return any(_is_among(call, names) and applies(a) for names, _, applies in rules)


def has_slopes(call: Sample, results: list[np.ndarray]) -> bool:
    """Whether finite differences in float64 can check the gradient. A huge result swamps them."""
    is_swamped = any(np.abs(x).max(initial=0) > 1e6 for x in results)
    if _is_among(call, "unpool unpool3d") and _has_ties(call.inputs["indices"]):
        return False  # As in Paddle, a value that a later one overwrites still gets the gradient.
    return not (is_swamped or "gradient" in call.lacks or _is_among(call, NO_SLOPES))


def is_right_to_refuse(call: Sample, error: XpirError) -> bool:
    if _is_among(call, CAST_FIRST) and call.inputs["x"].dtype.kind in "iub":
        return True
    causes = NOTHING_TO_READ + [
        cause for names, cause in UNCHECKED_BY_PADDLE.items() if _is_among(call, names)
    ]
    return any(re.search(cause, error.cause) for cause in causes) or _is_misshapen_though_empty(call)


def _is_misshapen_though_empty(call: Sample) -> bool:
    """Paddle's kernels return on an empty operand before they check it."""
    if all(x.size for x in call.inputs.values()):
        return False
    try:
        for size in (1, 11):
            run_in_numpy((other := filled(call, size)).program(dynamic=False), other.inputs)
    except XpirError:
        return True
    return False


def has_open_shape(call: Sample, operands: dict[str, Any]) -> bool:
    """Whether a dynamic size decides which rule gives the shape. xpir keeps to Paddle's static one."""
    if call.name in ("pd_op.reshape", "pd_op.legacy_reshape"):  # 0 copies a size, unless the operand is empty
        return not call.arguments["x"].size and 0 not in operands["x"].shape and 0 in call.arguments["shape"]
    if call.name == "pd_op.cross":  # by default, of the first axis of size 3
        return operands.get("axis", 9) == 9 and operands["x"].shape != call.arguments["x"].shape
    if call.name != "pd_op.squeeze" or not (x := operands["x"]).ndim:
        return False
    listed = {axis % x.ndim for axis in np.ravel(call.arguments["axis"]).tolist()}
    sizes = enumerate(zip(x.shape, call.arguments["x"].shape, strict=True))
    return any(
        not isinstance(size, int) and (axis in listed and real != 1 if listed else real <= 1)
        for axis, (size, real) in sizes
    )
