"""Loss functions."""

from typing import Any

from xpir.ops import Tensor, axis_of, composite, iota, op, put, require, same, same_shape, scalar
from xpir.ops.dtypes import wide

_LOG_FLOOR = -100  # of bce_loss
_HUGE = 1e20  # what cross entropy gives in place of infinity


def _reduced(loss: Tensor, reduction: str) -> Tensor:
    require(reduction in ("none", "sum", "mean"), f"there is no reduction {reduction!r}")
    return loss if reduction == "none" else op.sum(loss) if reduction == "sum" else op.mean_all(loss)


def _class_indices(label: Tensor, scores: Tensor, axis: int) -> Tensor:
    """Hard labels, with a size of 1 in the place of the classes."""
    shape = put(scores.shape, axis, 1)
    if label.ndim == scores.ndim - 1:
        label = op.unsqueeze(label, [axis])
    same_shape(label.shape, shape, "the shapes of the labels and the scores")
    return label.astype("int64")


@composite(ignores=["numeric_stable_mode"])
def cross_entropy_with_softmax(
    input: Tensor, label: Tensor, soft_label: bool, use_softmax: bool, ignore_index: int, axis: int
) -> tuple[Tensor, Tensor]:
    require(input.ndim > 0, "the scores have rank 0")
    axis, x = axis_of(axis, input.ndim), input.astype(wide(input.dtype))
    logs = op.log_softmax(x, axis) if use_softmax else op.maximum(op.log(x), -_HUGE)
    if soft_label:
        same_shape(label.shape, x.shape, "the shapes of the labels and the scores")
        loss = -op.sum(label.astype(x.dtype) * op.maximum(logs, -_HUGE), [axis], None, True)
    else:
        label = _class_indices(label, x, axis)
        is_ignored = op.equal(label, ignore_index)
        loss = op.where(is_ignored, 0, -op.take_along_axis(logs, op.where(is_ignored, 0, label), axis))
    return op.exp(logs).astype(input.dtype) if use_softmax else input, loss.astype(input.dtype)


@cross_entropy_with_softmax.gradient
def _(
    g: Any, out: Any, label: Tensor, soft_label: bool, use_softmax: bool, ignore_index: int, axis: int
) -> Any:
    if soft_label or g[0] is not None:
        return NotImplemented
    return [
        op.cross_entropy_with_softmax_grad(label, out[0], g[1], False, use_softmax, True, ignore_index, axis),
        None,
    ]


@composite(ignores=["numeric_stable_mode"], widen=True)
def cross_entropy_with_softmax_grad(
    label: Tensor,
    softmax: Tensor,
    loss_grad: Tensor,
    soft_label: bool,
    use_softmax: bool,
    ignore_index: int,
    axis: int,
) -> Tensor:
    axis = axis_of(axis, softmax.ndim)
    if soft_label:
        return loss_grad * (softmax - label if use_softmax else -label / softmax)
    label = _class_indices(label, softmax, axis)
    count = softmax.shape[axis]
    is_target = op.equal(label, iota(count).on_axis(axis, softmax.ndim))
    slope = op.where(is_target, softmax - 1, softmax) if use_softmax else op.where(is_target, -1 / softmax, 0)
    return op.where(op.equal(label, ignore_index), 0, loss_grad * slope)


@composite(widen=True)
def bce_loss(input: Tensor, label: Tensor) -> Tensor:
    same_shape(input.shape, label.shape)
    of_hit, of_miss = (op.maximum(logs, _LOG_FLOOR) for logs in (op.log(input), op.log1p(-input)))
    return (label - 1) * of_miss - label * of_hit


@bce_loss.gradient
def _(g: Tensor, input: Tensor, label: Tensor) -> list[Tensor]:
    of_hit, of_miss = (op.maximum(logs, _LOG_FLOOR) for logs in (op.log(input), op.log1p(-input)))
    return [g * (input - label) / op.maximum((1 - input) * input, 1e-12), g * (of_miss - of_hit)]


@composite(widen=True)
def sigmoid_cross_entropy_with_logits(
    x: Tensor, label: Tensor, pos_weight: Tensor | None, normalize: bool, ignore_index: int
) -> Tensor:
    same_shape(x.shape, label.shape)
    # Paddle's Python layer has already blended `pos_weight` with 1 by the label.
    hit_weight = label if pos_weight is None else pos_weight - 1 + label
    loss = op.logsigmoid(-x) * (label - 1) - op.logsigmoid(x) * hit_weight
    loss = op.where(op.equal(op.trunc(label), ignore_index), 0, loss)
    counts = abs(label - ignore_index) > 1e-6  # Paddle truncates a label to ignore it, but not to count it
    return loss / op.maximum(op.sum(counts, [], x.dtype), 1e-5) if normalize else loss


@composite(widen=True)
def huber_loss(input: Tensor, label: Tensor, delta: float) -> tuple[Tensor, Tensor]:
    same_shape(input.shape, label.shape)
    residual = label - input
    size = abs(residual)
    return op.where(size <= delta, residual * residual * 0.5, (size - delta / 2) * delta), residual


@composite(widen=True)
def kldiv_loss(x: Tensor, label: Tensor, reduction: str, log_target: bool) -> Tensor:
    same_shape(x.shape, label.shape)
    if log_target:
        loss = op.exp(label) * (label - x)
    else:
        is_absent = label <= 0
        loss = op.where(is_absent, 0, label * (op.log(op.where(is_absent, 1, label)) - x))
    return op.sum(loss) / (x.shape or [1])[0] if reduction == "batchmean" else _reduced(loss, reduction)


@composite(widen=True)
def nll_loss(
    input: Tensor, label: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> tuple[Tensor, Tensor]:
    require(
        input.ndim >= 2 and label.ndim == input.ndim - 1, "the scores must have one axis more than the labels"
    )
    require(reduction in ("none", "sum", "mean"), f"there is no reduction {reduction!r}")
    classes = _class_indices(label, input, 1)
    is_ignored = op.equal(classes, ignore_index)
    classes, weights = op.where(is_ignored, 0, classes), scalar(1, input.dtype)
    if weight is not None:
        same(weight.size, input.shape[1], "the counts of weights and classes")
        weights = op.index_select(weight, classes.flatten(), 0).reshape(classes.shape)
    loss = op.where(is_ignored, 0, -op.take_along_axis(input, classes, 1) * weights)
    if reduction == "none":
        return loss.reshape(label.shape), scalar(0, input.dtype)
    total, total_weight = op.sum(loss), op.sum(op.where(is_ignored, 0, weights))
    return total / op.where(
        op.equal(total_weight, 0), 1, total_weight
    ) if reduction == "mean" else total, total_weight


@composite(widen=True)
def log_loss(input: Tensor, label: Tensor, epsilon: float) -> Tensor:
    same_shape(input.shape, label.shape)
    return (label - 1) * op.log(1 - input + epsilon) - label * op.log(input + epsilon)


@composite(widen=True)
def hinge_loss(logits: Tensor, labels: Tensor) -> Tensor:
    same_shape(logits.shape, labels.shape)
    return op.relu(1 - logits * (labels * 2 - 1))


@composite(widen=True)
def label_smooth(label: Tensor, prior_dist: Tensor | None, epsilon: float) -> Tensor:
    require(label.ndim > 0, "the labels have rank 0")
    classes = label.shape[-1]
    prior = 1 / scalar(classes, label.dtype) if prior_dist is None else prior_dist.reshape([classes])
    return label * (1 - epsilon) + prior * epsilon


@composite()
def identity_loss(x: Tensor, reduction: int) -> Tensor:
    return _reduced(x, {0: "sum", 1: "mean", 2: "none"}.get(reduction, str(reduction)))
