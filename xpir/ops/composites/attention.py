"""Fused attention, its masked softmaxes and its rotary embedding.

Results that only Paddle's backward kernels read, such as seeds and logarithms of sums, are absent.
"""

import math
from collections.abc import Sequence
from typing import Any

from xpir.errors import UnsupportedError
from xpir.ops import Tensor, composite, divide_exactly, iota, op, require, same, scalar
from xpir.ops.composites.fused_layers import activated, dropped, plus
from xpir.ops.composites.fused_norms import normalized
from xpir.ops.dtypes import wide
from xpir.symbolic import Dim

_SWAP = (0, 2, 1, 3)  # between [batch, position, head, width] and [batch, head, position, width]
_UPSCALE = "upscale_in_train"
_SEEDS = ("fixed_seed_offset", "rng_name")


def _heads_first(*tensors: Tensor) -> list[Tensor]:
    require(all(x.ndim == 4 for x in tensors), "queries, keys and values must have rank 4")
    return [x.transpose(_SWAP) for x in tensors]


def _causal(queries: Dim, keys: Dim, lead: Dim = 0) -> Tensor:
    """Which keys each query sees: those up to its own position, plus `lead`."""
    return iota(keys) <= (iota(queries) + lead)[:, None]


def _before(lengths: Tensor, count: Dim) -> Tensor:
    """For each batch entry, which of `count` positions it fills, as [batch, 1, 1, count]."""
    return iota(count) < lengths.astype("int64").reshape([lengths.size, 1, 1, 1])


def _for_each_head(x: Tensor, heads: Dim) -> Tensor:
    """Neighbouring query heads may share one head of keys and values."""
    batch, groups, length, width = x.shape
    if groups == heads:
        return x
    copies = divide_exactly(heads, groups, "the count of query heads")
    return x[:, :, None].expand([batch, groups, copies, length, width]).reshape([batch, heads, length, width])


def _attend(
    operands: Sequence[Tensor],
    scale: float | None = None,
    bias: Tensor | None = None,
    seen: Tensor | None = None,
    dropout: tuple[float, bool, str] = (0, True, _UPSCALE),
) -> Tensor:
    """Operands and result have their heads first. A query that sees no key gives zeros."""
    q, k, v = operands
    require(q.ndim == k.ndim == v.ndim == 4, "queries, keys and values must have rank 4")
    k, v = (_for_each_head(x, q.shape[1]) for x in (k, v))
    factor = op.rsqrt(scalar(q.shape[3], q.dtype)) if scale is None else scale
    scores = plus(op.matmul(q * factor, k, False, True), bias)
    if seen is None:
        return dropped(op.softmax(scores, -1), *dropout) @ v
    sees_any = op.any(seen, [-1], True)
    weights = op.softmax(op.where(seen | ~sees_any, scores, -math.inf), -1)
    return op.where(sees_any, dropped(weights, *dropout) @ v, 0)


@composite(ignores=_SEEDS, widen=True)
def flash_attn(
    q: Tensor, k: Tensor, v: Tensor, attn_mask: Tensor | None, dropout: float, causal: bool, is_test: bool
) -> Tensor:
    """If it is causal, the last query sees the last key."""
    operands = _heads_first(q, k, v)
    seen = _causal(q.shape[1], k.shape[1], k.shape[1] - q.shape[1]) if causal else None
    return _attend(operands, None, attn_mask, seen, (dropout, is_test, _UPSCALE)).transpose(_SWAP)


@composite(ignores=_SEEDS, widen=True)
def flash_attn_qkvpacked(
    qkv: Tensor, attn_mask: Tensor | None, dropout: float, causal: bool, is_test: bool
) -> Tensor:
    require(qkv.ndim == 5, "it takes [batch, position, groups + 2, head, width]")
    require(qkv.shape[2] >= 3, "it needs queries, keys and values")
    q = op.flatten(qkv[:, :, :-2], 2, 3)
    return flash_attn.body(q, qkv[:, :, -2], qkv[:, :, -1], attn_mask, dropout, causal, is_test)


@composite(ignores=[*_SEEDS, "max_seqlen_q", "max_seqlen_k"], widen=True)
def flash_attn_unpadded(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    scale: float,
    dropout: float,
    causal: bool,
    is_test: bool,
) -> Tensor:
    """Sequences lie end to end. Every pair of positions is scored, so memory grows as the total squared."""

    def places(count: Dim, bounds: Tensor) -> tuple[Tensor, Tensor]:
        """Each position's sequence, and how far it is from that sequence's end."""
        positions, bounds = iota(count), bounds.astype("int64")
        sequence = op.sum((positions[:, None] >= bounds[1:]).astype("int64"), [1])
        return sequence, op.index_select(bounds, op.minimum(sequence + 1, bounds.size - 1), 0) - positions

    operands = _heads_first(q[None], k[None], v[None])
    (of_q, left_q), (of_k, left_k) = places(q.shape[0], cu_seqlens_q), places(k.shape[0], cu_seqlens_k)
    seen = op.equal(of_q[:, None], of_k)
    seen = seen & (left_q[:, None] <= left_k) if causal else seen
    return _attend(operands, scale, None, seen, (dropout, is_test, _UPSCALE)).transpose(_SWAP)[0]


@composite(ignores=["max_seqlen_q", "max_seqlen_k"], widen=True)
def memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    causal: bool,
    dropout_p: float,
    scale: float,
    is_test: bool,
) -> Tensor:
    """If it is causal, the first query sees the first key. A negative scale asks for the usual one."""
    operands = _heads_first(query, key, value)
    seen = _causal(query.shape[1], key.shape[1]) if causal else None
    out = _attend(operands, None if scale < 0 else scale, bias, seen, (dropout_p, is_test, _UPSCALE))
    return out.transpose(_SWAP)


def _within(lengths: Sequence[Tensor], queries: Dim, keys: Dim, causal: bool) -> Tensor:
    seen = _before(lengths[0], queries).transpose([0, 1, 3, 2]) & _before(lengths[1], keys)
    return seen & _causal(queries, keys) if causal else seen


@composite(widen=True)
def variable_length_memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seq_lens: Tensor,
    kv_seq_lens: Tensor,
    mask: Tensor | None,
    scale: float,
    causal: bool,
    pre_cache_length: int,
) -> Tensor:
    """Its heads come first. Rows past a sequence's length, which Paddle leaves unwritten, are zeros."""
    if pre_cache_length:
        raise UnsupportedError(f"attention with pre_cache_length={pre_cache_length} is not implemented")
    require(query.ndim == key.ndim == 4, "queries and keys must have rank 4")
    queries, keys = query.shape[2], key.shape[2]
    if mask is not None:  # it may be made for the longest sequence that the model takes
        require(mask.ndim == 4, "the mask must have rank 4")
        mask = mask[:, :, :queries, :keys]
    return _attend([query, key, value], scale, mask, _within([seq_lens, kv_seq_lens], queries, keys, causal))


@composite(widen=True)
def fused_dot_product_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    cu_seqlen_q: Tensor | None,
    cu_seqlen_kv: Tensor | None,
    scaling_factor: float,
    dropout_probability: float,
    is_training: bool,
    mask_type_str: str,
    bias_type_str: str,
) -> Tensor:
    if bias_type_str not in ("none", "post_scale_bias"):
        raise UnsupportedError(f"attention with bias_type_str={bias_type_str!r} is not implemented")
    require(
        mask_type_str in ("none", "causal", "padding", "padding_causal"),
        f"there is no mask {mask_type_str!r}",
    )
    operands, causal = _heads_first(q, k, v), "causal" in mask_type_str
    seen = _causal(q.shape[1], k.shape[1]) if causal else None
    if "padding" in mask_type_str:
        lengths = [ends[1:] - ends[:-1] for ends in (cu_seqlen_q, cu_seqlen_kv) if ends is not None]
        require(len(lengths) == 2, "a padding mask needs cu_seqlen_q and cu_seqlen_kv")
        seen = _within(lengths, q.shape[1], k.shape[1], causal)
    bias = None if bias_type_str == "none" else bias
    out = _attend(operands, scaling_factor, bias, seen, (dropout_probability, not is_training, _UPSCALE))
    return out.transpose(_SWAP)


def _unpacked(qkv: Tensor) -> list[Tensor]:
    require(qkv.ndim == 5, "it takes [batch, position, 3, head, width]")
    same(qkv.shape[2], 3, "the counts of packed operands")
    return _heads_first(*[qkv[:, :, i] for i in range(3)])


def _projected(x: Tensor, weight: Tensor, bias: Tensor | None, heads: Dim) -> list[Tensor]:
    """Queries, keys and values, from a weight that has them side by side."""
    require(x.ndim == 3, "the input must be [batch, position, width]")
    packed = plus(x @ weight, None if bias is None else bias.flatten())
    width = divide_exactly(packed.shape[2], 3 * heads, "the weight's width")
    return _unpacked(packed.reshape([*x.shape[:2], 3, heads, width]))


@composite(ignores=["head_number"], widen=True)
def self_dp_attention(x: Tensor, alpha: float) -> Tensor:
    return _attend(_unpacked(x), alpha).transpose(_SWAP)


@composite(widen=True)
def multihead_matmul(
    input: Tensor, w: Tensor, bias: Tensor, bias_qk: Tensor | None, alpha: float, head_number: int
) -> Tensor:
    out = _attend(_projected(input, op.flatten(w, 1, -1), bias, head_number), alpha, bias_qk)
    return op.flatten(out.transpose(_SWAP), 2, 3)


def _require_one_device(ring_id: int) -> None:
    if ring_id != -1:
        raise UnsupportedError(f"a fused layer with ring_id={ring_id} is not implemented")


@composite(
    ignores=["attn_dropout_fix_seed", "attn_dropout_seed", "dropout_fix_seed", "dropout_seed"], widen=True
)
def fused_attention(
    x: Tensor,
    ln_scale: Tensor | None,
    ln_bias: Tensor | None,
    qkv_weight: Tensor,
    qkv_bias: Tensor | None,
    cache_kv: Tensor | None,
    src_mask: Tensor | None,
    out_linear_weight: Tensor,
    out_linear_bias: Tensor | None,
    ln_scale_2: Tensor | None,
    ln_bias_2: Tensor | None,
    num_heads: int,
    transpose_qkv_wb: bool,
    pre_layer_norm: bool,
    epsilon: float,
    attn_dropout_rate: float,
    is_test: bool,
    attn_dropout_implementation: str,
    dropout_rate: float,
    dropout_implementation: str,
    ln_epsilon: float,
    add_residual: bool,
    ring_id: int,
) -> tuple[Any, ...]:
    """A transformer's attention block. Its last two results are the longer cache and the output."""
    _require_one_device(ring_id)
    heads: Dim = num_heads
    if not transpose_qkv_wb:
        require(qkv_weight.ndim == 4, "qkv_weight must be [3, head, width, input width]")
        heads, qkv_weight = qkv_weight.shape[1], op.flatten(qkv_weight, 0, 2).transpose([1, 0])
    y = normalized(x, ln_scale, ln_bias, epsilon) if pre_layer_norm else x
    q, k, v = _projected(y, qkv_weight, qkv_bias, heads)
    if cache_kv is not None:
        cache_kv = op.concat([cache_kv, op.stack([k, v], 0)], 3)
        k, v = op.unstack(cache_kv, 0, 2)
    y = _attend([q, k, v], None, src_mask, None, (attn_dropout_rate, is_test, attn_dropout_implementation))
    y = plus(op.flatten(y.transpose(_SWAP), 2, 3) @ out_linear_weight, out_linear_bias)
    y = plus(dropped(y, dropout_rate, is_test, dropout_implementation), x if add_residual else None)
    return *[None] * 18, cache_kv, y if pre_layer_norm else normalized(y, ln_scale_2, ln_bias_2, ln_epsilon)


@composite(
    ignores=[f"dropout{i}_{name}" for i in "12" for name in ("seed", "fix_seed", "seed_val")], widen=True
)
def fused_feedforward(
    x: Tensor,
    linear1_weight: Tensor,
    linear1_bias: Tensor | None,
    linear2_weight: Tensor,
    linear2_bias: Tensor | None,
    ln1_scale: Tensor | None,
    ln1_bias: Tensor | None,
    ln2_scale: Tensor | None,
    ln2_bias: Tensor | None,
    pre_layer_norm: bool,
    ln1_epsilon: float,
    ln2_epsilon: float,
    act_method: str,
    dropout1_prob: float,
    dropout2_prob: float,
    dropout1_implementation: str,
    dropout2_implementation: str,
    is_test: bool,
    add_residual: bool,
    ring_id: int,
) -> Tensor:
    """The block that follows fused_attention."""
    _require_one_device(ring_id)
    y = normalized(x, ln1_scale, ln1_bias, ln1_epsilon) if pre_layer_norm else x
    y = activated(plus(y @ linear1_weight, linear1_bias), act_method)
    y = plus(dropped(y, dropout1_prob, is_test, dropout1_implementation) @ linear2_weight, linear2_bias)
    y = plus(dropped(y, dropout2_prob, is_test, dropout2_implementation), x if add_residual else None)
    return y if pre_layer_norm else normalized(y, ln2_scale, ln2_bias, ln2_epsilon)


@composite(widen=True)
def fused_softmax_mask(x: Tensor, mask: Tensor) -> Tensor:
    return op.softmax(plus(x, mask), -1)


@composite(widen=True)
def fused_softmax_mask_upper_triangle(X: Tensor) -> Tensor:
    require(X.ndim == 4, "the scores must have rank 4")
    length = same(X.shape[2], X.shape[3], "the counts of queries and of keys")
    return op.softmax(op.where(_causal(length, length), X, -math.inf), -1)


@composite()
def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    sin: Tensor | None,
    cos: Tensor | None,
    position_ids: Tensor | None,
    use_neox_rotary_style: bool,
    time_major: bool,
    rotary_emb_base: float,
) -> tuple[Any, ...]:
    """Paddle's "neox" style turns neighbours, and its other style turns the halves against each other."""
    require(q.ndim == 4, "queries must have rank 4")
    dtype, length = wide(q.dtype), q.shape[0 if time_major else 1]
    positions = iota(length)[None] if position_ids is None else position_ids
    require(positions.ndim == 2, "position_ids must be [batch, position]")
    positions = (positions.transpose([1, 0]) if time_major else positions)[:, :, None]
    if sin is None or cos is None:
        exponents = (iota(q.shape[3]) // 2 * 2).astype(dtype) / scalar(q.shape[3], dtype)
        angles = positions[..., None].astype(dtype) / scalar(rotary_emb_base, dtype) ** exponents
        sines, cosines = op.sin(angles), op.cos(angles)
    else:
        require(sin.ndim == cos.ndim and sin.ndim in (2, 4), "sin and cos must have rank 2 or 4")
        tables = [x if x.ndim == 2 else x.reshape([x.shape[1], x.shape[3]]) for x in (sin, cos)]
        sines, cosines = (op.embedding(positions, table.astype(dtype)) for table in tables)
    width = sines.shape[3]
    half = divide_exactly(width, 2, "the rotated width")

    def turned(x: Tensor) -> Tensor:
        require(x.shape[3] >= width, "sin and cos are wider than a head")
        part = (x if x.shape[3] == width else x[..., :width]).astype(dtype)
        axis = 4 if use_neox_rotary_style else 3
        first, second = op.split_with_num(
            part.reshape([*x.shape[:3], *([half, 2] if axis == 4 else [2, half])]), 2, axis
        )
        y = (part * cosines + op.concat([-second, first], axis).reshape(part.shape) * sines).astype(x.dtype)
        return y if x.shape[3] == width else op.concat([y, x[..., width:]], 3)

    return tuple(None if x is None else turned(x) for x in (q, k, v))
