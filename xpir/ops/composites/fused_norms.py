"""Normalisations fused with the sum before them, or the activation after."""

from typing import Any

from xpir.ops import Tensor, axis_of, composite, op, require, same
from xpir.ops.composites.fused_layers import activated, dropped, plus, quantized
from xpir.ops.dtypes import wide


def normalized(x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float) -> Tensor:
    """Layer normalisation of the last axis."""
    return op.layer_norm(x, scale, bias, epsilon, x.ndim - 1)[0]


@composite(widen=True)
def skip_layernorm(
    x: Tensor, y: Tensor, scale: Tensor, bias: Tensor, epsilon: float, begin_norm_axis: int
) -> Tensor:
    return op.layer_norm(x + y, scale, bias, epsilon, axis_of(begin_norm_axis, x.ndim))[0]


@composite(widen=True)
def fused_embedding_eltwise_layernorm(
    ids: list[Tensor], embs: list[Tensor], bias: Tensor, scale: Tensor, epsilon: float
) -> Tensor:
    same(len(ids), len(embs), "the counts of ids and of tables")
    require(all(x.ndim in (2, 3) for x in ids), "ids must have a batch axis and a sequence axis")
    rows = [op.embedding(x.reshape(x.shape[:2]), table) for x, table in zip(ids, embs, strict=True)]
    return normalized(op.add_n(rows), scale, bias, epsilon)


@composite(widen="first")
def fused_fc_elementwise_layernorm(
    x: Tensor,
    w: Tensor,
    y: Tensor,
    bias0: Tensor | None,
    scale: Tensor | None,
    bias1: Tensor | None,
    x_num_col_dims: int,
    activation_type: str,
    epsilon: float,
    begin_norm_axis: int,
) -> tuple[Tensor, ...]:
    total = op.fc(x, w, bias0, x_num_col_dims, activation_type) + y
    out, *moments = op.layer_norm(total, scale, bias1, epsilon, begin_norm_axis)
    return out, *[moment.flatten() for moment in moments]


def _with_residual(x: Tensor, residual: Tensor | None, bias: Tensor | None, alpha: float = 1) -> Tensor:
    """In at least float32. Paddle's kernels add the bias only beside a residual."""
    x = x.astype(wide(x.dtype))
    if residual is None:
        return x
    return plus(x + (residual.astype(x.dtype) if alpha == 1 else residual.astype(x.dtype) * alpha), bias)


@composite()
def fused_bias_residual_layernorm(
    x: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float,
    begin_norm_axis: int,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> tuple[Any, ...]:
    """With neither weight nor bias it only adds. Its `variance` is one over the standard deviation."""
    total = _with_residual(x, residual, bias, residual_alpha)
    y, mean, variance = op.layer_norm(total, norm_weight, norm_bias, epsilon, begin_norm_axis)
    if norm_weight is None and norm_bias is None:
        y = (plus(total, bias) if residual is None else total).astype(x.dtype)
    elif quant_scale > 0:
        y = quantized(y, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
    else:
        y = y.astype(x.dtype)
    moments = [moment.flatten() for moment in (mean, op.rsqrt(variance + epsilon))]
    return y, None if residual is None else total.astype(x.dtype), *moments


@composite()
def fused_rms_norm_quant(
    x: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> tuple[Any, ...]:
    total, start = _with_residual(x, residual, bias), axis_of(begin_norm_axis, x.ndim)
    flat = op.flatten(total, start, -1)
    y, inverse = op.rms_norm(flat, norm_weight, [], epsilon)
    y = plus(y, norm_bias).reshape(x.shape)
    bounds = quant_max_bound, quant_min_bound
    y = quantized(y, quant_scale, quant_round_type, *bounds) if quant_scale > 0 else y.astype(x.dtype)
    return y, None if residual is None else total.astype(x.dtype), inverse


@composite()
def fused_rms_norm_ext(x: Tensor, scale: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """The result has the scale's dtype."""
    y, inverse = op.rms_norm(x.astype(wide(x.dtype)), scale, [], epsilon)
    return y.astype(scale.dtype), inverse


@composite(ignores=["dropout_fix_seed", "dropout_seed"], widen=True)
def fused_bias_dropout_residual_layer_norm(
    x: Tensor,
    residual: Tensor,
    bias: Tensor | None,
    ln_scale: Tensor | None,
    ln_bias: Tensor | None,
    dropout_rate: float,
    is_test: bool,
    dropout_implementation: str,
    ln_epsilon: float,
) -> Tensor:
    total = residual + dropped(plus(x, bias), dropout_rate, is_test, dropout_implementation)
    return normalized(total, ln_scale, ln_bias, ln_epsilon)


@composite()
def add_group_norm_silu(
    x: Tensor,
    residual: Tensor | None,
    scale: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
    groups: int,
    data_format: str,
    activation: str,
) -> tuple[Any, ...]:
    total = _with_residual(x, residual, None)
    y, *moments = op.group_norm(total, scale, bias, epsilon, groups, data_format)
    return (
        activated(y, activation).astype(x.dtype),
        None if residual is None else total.astype(x.dtype),
        *moments,
    )


@composite("fused_batch_norm_act", "fused_bn_add_activation", widen="first")
def fused_batch_norm_act(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    epsilon: float,
    act_type: str,
    z: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """It always trains, and has the channels last."""
    y, *others = op.batch_norm(x, mean, variance, scale, bias, False, momentum, epsilon, "NHWC", False, False)
    return activated(plus(y, z), act_type), *others
