"""Affine maps, means and the softmax."""

from typing import Any

from xpir.ops import (
    Graph,
    IntArray,
    Scalar,
    Tensor,
    axes_of,
    axis_of,
    composite,
    known,
    op,
    require,
    same_shape,
    scalar,
)
from xpir.ops.dtypes import is_inexact
from xpir.ops.primitives.reduction import reduce_node
from xpir.symbolic import equal, product


@composite(widen=True)
def scale(x: Tensor, scale: Scalar, bias: Scalar, bias_after_scale: bool) -> Tensor:
    if bias != 0 and not bias_after_scale:
        x = x + scalar(bias, x.dtype)
    if scale != 1:
        x = x * scalar(scale, x.dtype)
    return x + scalar(bias, x.dtype) if bias != 0 and bias_after_scale else x


@composite()
def increment(x: Tensor, value: float) -> Tensor:
    require(equal(x.size, 1), f"it takes one element, not {x}")
    return x + scalar(value, x.dtype)


@composite(widen=True)
def add_n(inputs: list[Tensor]) -> Tensor:
    for other in inputs[1:]:
        same_shape(inputs[0].shape, other.shape)
    return sum(inputs[1:], inputs[0])


@composite(widen=True)
def mean(x: Tensor, axis: IntArray, keepdim: bool) -> Tensor:
    count = product([x.shape[each] for each in axes_of(axis, x.ndim)])
    exact = x if is_inexact(x.dtype) else x.astype("float32")
    return (op.sum(exact, axis, None, keepdim) / count).astype(x.dtype)


@mean.onnx
def _(g: Graph, x: Tensor, axis: IntArray, keepdim: bool) -> Any:
    if not is_inexact(x.dtype) or not all(known(size > 0) for size in x.shape):
        return NotImplemented
    return reduce_node(g, "ReduceMean", x, axes_of(axis, x.ndim), keepdim)


@composite(widen=True)
def softmax(x: Tensor, axis: int) -> Tensor:
    e = op.exp(x - op.max(x, [axis], keepdim=True))
    return e / op.sum(e, [axis], keepdim=True)


@softmax.gradient
def _(g: Tensor, out: Tensor, axis: int) -> list[Tensor]:
    return [out * (g - op.sum(g * out, [axis], keepdim=True))]


@softmax.onnx
def _(g: Graph, x: Tensor, axis: int) -> Any:
    return g.node("Softmax", x, axis=axis_of(axis, x.ndim)) if x.ndim else NotImplemented
