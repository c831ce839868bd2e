"""Layers for training on very many classes or words."""

import numpy as np

from xpir.errors import ShapeError
from xpir.ops import Tensor, composite, constant, filled, iota, op, require, require_floats, same, same_shape

_SCORE_LIMIT = 40  # of hsigmoid_loss


@composite(ignores=["return_softmax", "ring_id"], widen=True)
def margin_cross_entropy(
    logits: Tensor, label: Tensor, margin1: float, margin2: float, margin3: float, scale: float
) -> tuple[Tensor, Tensor]:
    """ArcFace and its relatives, on one rank. The scores are cosines, and the target's is made worse."""
    require_floats(logits)
    require(logits.ndim > 0, "the scores have rank 0")
    axis, x = logits.ndim - 1, logits
    label = label.astype("int64").reshape((*x.shape[:-1], 1))
    target = op.take_along_axis(x, label, axis)
    if (margin1, margin2) != (1, 0):
        target = op.cos(op.acos(target) * margin1 + margin2)
    x = op.where(op.equal(label, iota(x.shape[axis])), target - margin3, x)
    logs = op.log_softmax(x * scale, axis)
    return op.exp(logs), -op.take_along_axis(logs, label, axis)


@composite(ignores=["is_sparse"], widen=True)
def hsigmoid_loss(
    x: Tensor,
    label: Tensor,
    w: Tensor,
    bias: Tensor | None,
    path: Tensor | None,
    code: Tensor | None,
    num_classes: int,
) -> tuple[Tensor, Tensor, None]:
    """A binary decision at each node on the way to a class, by default in a complete tree.

    As in Paddle, each level that a short path lacks costs log 2.
    """
    require_floats(x, w, bias)
    require(x.ndim == w.ndim == 2, "the features and the weights must be matrices")
    batch, width = same(x.shape[0], label.size, "batch sizes"), same(x.shape[1], w.shape[1], "widths")
    if path is None:
        require(num_classes >= 2, "it needs two classes")
        levels = constant(2 ** np.arange((num_classes - 1).bit_length()))
        ancestors = (label.astype("int64").reshape([batch, 1]) + num_classes) // levels
        path, code = ancestors // 2 - 1, ancestors % 2
    if code is None or path.ndim != 2:
        raise ShapeError("a tree needs a matrix of paths and one of codes")
    depth = same_shape(path.shape, code.shape, "the shapes of the paths and the codes")[1]
    same(path.shape[0], batch, "batch sizes")
    is_node = op.equal(op.cumsum((path < 0).astype("int64"), 1), 0)
    nodes = op.where(is_node, path, 0).flatten()
    scores = op.sum(op.index_select(w, nodes, 0).reshape([batch, depth, width]) * x[:, None], [2])
    if bias is not None:
        scores = scores + op.index_select(bias.flatten(), nodes, 0).reshape(scores.shape)
    scores = op.where(is_node, op.clip(scores, -_SCORE_LIMIT, _SCORE_LIMIT), 0)
    softened = -op.logsigmoid(-scores)
    return op.sum(softened - op.where(op.equal(code, 0), 0, scores), [1], None, True), softened, None


@composite()
def embedding_with_scaled_gradient(x: Tensor, weight: Tensor, padding_idx: int) -> Tensor:
    return op.embedding(x, weight, padding_idx)


@embedding_with_scaled_gradient.gradient
def _(g: Tensor, x: Tensor, weight: Tensor, padding_idx: int) -> list[Tensor | None]:
    """Each row gets the mean over its uses."""
    ids, shares = x.flatten(), g.reshape([x.size, weight.shape[1]])
    if padding_idx != -1:
        shares = op.where(op.equal(ids, padding_idx)[:, None], 0, shares)
    uses = op.index_add(filled(weight.shape[:1], 0, "int64"), ids, filled(ids.shape, 1, "int64"), 0)
    sums = op.index_add(filled(weight.shape, 0, g.dtype), ids, shares, 0)
    return [None, sums / op.maximum(uses, 1).astype(g.dtype)[:, None]]
