"""Norms, moments and other reductions that sums and extremes give."""

import math
from typing import Any

from xpir.ops import (
    Graph,
    IntArray,
    Tensor,
    axes_of,
    axis_of,
    composite,
    op,
    put,
    require,
    scalar,
)
from xpir.ops.dtypes import is_complex, is_inexact
from xpir.ops.primitives.reduction import reduce_node
from xpir.symbolic import product

Axes = tuple[int, ...]


def _kept(result: Tensor, x: Tensor, axis: IntArray) -> Tensor:
    """A reduction's result, ready to broadcast against `x`."""
    reduced = axes_of(axis, x.ndim)
    return result.reshape([1 if i in reduced else size for i, size in enumerate(x.shape)])


@composite()
def amax(x: Tensor, axis: Axes, keepdim: bool) -> Tensor:
    return op.max(x, axis, keepdim)


@composite()
def amin(x: Tensor, axis: Axes, keepdim: bool) -> Tensor:
    return op.min(x, axis, keepdim)


@amax.gradient
@amin.gradient
def shared_among_ties(g: Tensor, out: Tensor, x: Tensor, axis: Axes) -> list[Tensor]:
    is_extreme = op.equal(x, _kept(out, x, axis))
    return [op.where(is_extreme, _kept(g, x, axis) / op.sum(is_extreme, axis, g.dtype, True), 0)]


@composite()
def mean_all(x: Tensor) -> Tensor:
    return op.mean(x, [], False)


@composite()
def nansum(x: Tensor, axis: IntArray, dtype: str | None, keepdim: bool) -> Tensor:
    return op.sum(op.where(op.isnan(x), 0, x) if is_inexact(x.dtype) else x, axis, dtype, keepdim)


@composite(widen=True)
def logsumexp(x: Tensor, axis: Axes, keepdim: bool, reduce_all: bool) -> Tensor:
    axis = () if reduce_all else axis
    peak = op.max(x, axis, True)
    peak = op.where(op.isfinite(peak), peak, 0)
    total = op.sum(op.exp(x - peak), axis, None, keepdim)
    return op.log(total) + peak.reshape(total.shape)


@logsumexp.gradient
def _(g: Tensor, out: Tensor, x: Tensor, axis: Axes, reduce_all: bool) -> list[Tensor]:
    axis = () if reduce_all else axis
    return [_kept(g, x, axis) * op.exp(x - _kept(out, x, axis))]


@composite(widen=True, ignores=["unbiased"])
def var(x: Tensor, axis: Axes, keepdim: bool, correction: float) -> Tensor:
    count = scalar(product([x.shape[each] for each in axes_of(axis, x.ndim)]), x.dtype)
    squares = op.sum(op.square(x - op.mean(x, axis, True)), axis, None, keepdim)
    return squares / op.maximum(count - correction, 0)


@composite(widen=True)
def std(x: Tensor, axis: Axes, keepdim: bool, unbiased: bool, correction: float) -> Tensor:
    return _root(op.var(x, axis, keepdim, unbiased, correction), 2)


@composite()
def variance(x: Tensor, axis: Axes, keepdim: bool) -> Tensor:
    return op.var(x, axis, keepdim, False, 0.0)


def _root(total: Tensor, order: float) -> Tensor:
    """At 0, where the slope is infinite, the gradient is 0."""
    is_zero = op.equal(total, 0)
    return op.where(is_zero, 0, op.pow(op.where(is_zero, 1, total), 1 / order))


def _norm(x: Tensor, order: float, axis: IntArray, keepdim: bool) -> Tensor:
    if order == 2 and not is_complex(x.dtype):
        return op.sqrt(op.sum(x * x, axis, None, keepdim))
    size = abs(x)
    if order == 0:
        return op.sum(op.not_equal(size, 0), axis, size.dtype, keepdim)
    if math.isinf(order):
        return (op.amax if order > 0 else op.amin)(size, axis, keepdim)
    return op.pow(op.sum(op.pow(size, order), axis, None, keepdim), 1 / order)


def _norm_gradient(g: Tensor, out: Tensor, x: Tensor, order: float, axis: IntArray) -> Any:
    """Where an element is 0, so is its gradient."""
    if order == 0 or math.isinf(order) or is_complex(x.dtype):
        return NotImplemented
    share = x / _kept(out, x, axis)
    slope = share if order == 2 else op.sign(x) * op.pow(abs(share), order - 1)
    return [op.where(op.equal(x, 0), 0, _kept(g, x, axis) * slope)]


@composite(widen=True, ignores=["epsilon"])
def p_norm(x: Tensor, porder: float, axis: int, keepdim: bool, asvector: bool) -> Tensor:
    return _norm(x, porder, () if asvector else (axis,), keepdim)


@p_norm.gradient
def _(g: Tensor, out: Tensor, x: Tensor, porder: float, axis: int, asvector: bool) -> Any:
    return _norm_gradient(g, out, x, porder, () if asvector else (axis,))


@p_norm.onnx
def _(g: Graph, x: Tensor, porder: float, axis: int, keepdim: bool, asvector: bool) -> Any:
    if porder not in (1, 2) or x.ndim == 0 or x.dtype not in ("float32", "float64"):
        return NotImplemented
    return reduce_node(g, f"ReduceL{porder:g}", x, axes_of(() if asvector else (axis,), x.ndim), keepdim)


@composite(widen=True)
def frobenius_norm(x: Tensor, axis: IntArray, keep_dim: bool, reduce_all: bool) -> Tensor:
    return _norm(x, 2, () if reduce_all else axis, keep_dim).astype(x.dtype)


@frobenius_norm.gradient
def _(g: Tensor, out: Tensor, x: Tensor, axis: IntArray, reduce_all: bool) -> Any:
    return _norm_gradient(g, out, x, 2, () if reduce_all else axis)


@composite(widen=True)
def l1_norm(x: Tensor) -> Tensor:
    return op.sum(abs(x))


@composite(widen=True)
def squared_l2_norm(x: Tensor) -> Tensor:
    return op.sum(x * x).reshape([1])


@composite(widen=True)
def dist(x: Tensor, y: Tensor, p: float) -> Tensor:
    return op.p_norm(x - y, p, asvector=True)


@composite(widen=True)
def norm(x: Tensor, axis: int, epsilon: float, is_test: bool) -> tuple[Tensor, Tensor | None]:
    length = op.sqrt(op.sum(x * x, [axis], None, True) + epsilon)
    return x / length, None if is_test else length


@composite(widen=True)
def clip_by_norm(x: Tensor, max_norm: float) -> Tensor:
    require(max_norm > 0, "max_norm must be positive")
    return x * (max_norm / op.maximum(op.p_norm(x, asvector=True), max_norm))


@composite(widen=True)
def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    require(x.ndim > 0, "the operand has rank 0")
    axis = axis_of(axis, x.ndim)
    rows = x.moveaxis(axis, 0).reshape([x.shape[axis], product(put(x.shape, axis, 1))])
    length = op.p_norm(rows, p, 1).on_axis(axis, x.ndim)
    is_long = length > max_norm
    return x * op.where(is_long, max_norm / op.where(is_long, length, 1), 1)


@renorm.for_paddle
def _(x: Tensor, axis: int) -> dict[str, int]:
    return {"axis": axis_of(axis, x.ndim)}  # Paddle misreads a negative one


@composite()
def trace(x: Tensor, offset: int, axis1: int, axis2: int) -> Tensor:
    return op.sum(op.diagonal(x, offset, axis1, axis2), [-1], x.dtype)


@composite(widen=True)
def spectral_norm(weight: Tensor, u: Tensor, v: Tensor, dim: int, power_iters: int, eps: float) -> Tensor:
    """The weight over its largest singular value, which power iteration from `u` and `v` estimates."""
    dim = axis_of(dim, weight.ndim)
    matrix = weight.moveaxis(dim, 0).reshape([weight.shape[dim], product(put(weight.shape, dim, 1))])
    u, v = u.reshape(matrix.shape[:1]), v.reshape(matrix.shape[1:])
    for _ in range(power_iters):
        v = u @ matrix
        v /= op.p_norm(v) + eps
        u = matrix @ v
        u /= op.p_norm(u) + eps
    return weight / op.sum(u * (matrix @ v))
