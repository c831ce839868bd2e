"""Paddle has most of these kernels only for GPUs."""

import numpy as np

from tests.ops.sample import array, call, fixed, floats
from tests.ops.unfused import unfused

Q, K, V = floats(2, 3, 4, 2), floats(2, 5, 2, 2), floats(2, 5, 2, 2, seed=1)  # two query heads to a key head
SAME = [floats(2, 3, 2, 4, seed=seed) for seed in range(3)]
MASK, TOKENS, SCORES = floats(2, 1, 3, 5), floats(2, 3, 4), floats(1, 2, 4, 4)
A, B, C, D = (fixed(floats(4, seed=seed)) for seed in range(4))
SIN, COS, POSITIONS = floats(1, 3, 1, 4), floats(1, 3, 1, 4, seed=1), array([[2, 0, 1], [1, 1, 2]], "int64")
UPSCALE = "upscale_in_train"


def attend(p, q, k, v, scale=None, bias=0, diagonal=None):
    """On [batch, position, head, width]. A query sees the keys up to `diagonal`, if that is given."""
    k, v = (x.repeat_interleave(q.shape[2] // x.shape[2], 2) for x in (k, v))
    scores = p.einsum("bqhd,bkhd->bhqk", q, k) * (scale or q.shape[3] ** -0.5) + bias
    if diagonal is not None:
        scores = scores + p.full(scores.shape, -1e9).triu(diagonal + 1)
    return p.einsum("bhqk,bkhd->bqhd", p.nn.functional.softmax(scores), v)


def padded(p, q, k, v, lengths, key_lengths, bias, diagonal=None):
    out = p.zeros(q.shape)
    for i, (m, n) in enumerate(zip(lengths.tolist(), key_lengths.tolist(), strict=True)):
        one = slice(i, i + 1)
        out[one, :m] = attend(p, q[one, :m], k[one, :n], v[one, :n], 0.5, bias[one, :, :m, :n], diagonal)
    return out


def unpadded(causal):
    def reference(p, f, q, k, v, *_):
        pieces = [(q[None, :1], k[None, :2], v[None, :2]), (q[None, 1:], k[None, 2:], v[None, 2:])]
        return p.concat([attend(p, *piece, 0.5, 0, 1 if causal else None) for piece in pieces], 1)[0]

    bounds = array([0, 1, 3], "int32"), array([0, 2, 5], "int32")
    return unfused(
        call("flash_attn_unpadded", Q[0], K[0], V[0], *bounds, None, None, 2, 3, 0.5, 0.0, causal), reference
    )


def variable_length(causal):
    def reference(p, f, q, k, v, *others):
        operands = [x.transpose([0, 2, 1, 3]) for x in (q, k, v)]
        return padded(p, *operands, *others, 0 if causal else None).transpose([0, 2, 1, 3])

    operands = [x.transpose(0, 2, 1, 3).copy() for x in (Q, K, V)]
    lengths = array([2, 3], "int32"), array([5, 3], "int32")
    return unfused(
        call("variable_length_memory_efficient_attention", *operands, *lengths, MASK, 0.5, causal, 0),
        reference,
    )


def block(is_first, weight, bias, cache):
    def reference(p, f, x, a, b, weight, bias, *others):
        *cache, mask, projection, shift, c, d = others
        y = f.layer_norm(x, 4, a, b, 1e-3) if is_first else x
        qkv = y @ weight + bias if weight.ndim == 2 else p.einsum("bsi,thdi->bsthd", y, weight) + bias
        q, *kv = qkv.reshape([2, 3, 3, 2, 2]).unbind(2)
        kv = [p.concat([cache[0][i].transpose([0, 2, 1, 3]), kv[i]], 1) for i in (0, 1)] if cache else kv
        y = x + (attend(p, q, *kv, None, mask).flatten(2) @ projection + shift) * 0.75
        kept = [p.stack(kv).transpose([0, 1, 3, 2, 4])] if cache else []
        return *kept, y if is_first else f.layer_norm(y, 4, c, d, 1e-4)

    mask = MASK if cache is not None else floats(2, 1, 3, 3)
    operands = TOKENS, A, B, fixed(weight), fixed(bias), cache, mask, fixed(floats(4, 4)), A, C, D
    dropouts = 0.5, True, False, 0, UPSCALE, 0.25, False, 0, "downgrade_in_infer"
    sample = call(
        "fused_attention", *operands, 2, weight.ndim == 2, is_first, 1e-3, *dropouts, 1e-4, True, -1
    )
    return unfused(sample, reference)


def feedforward(is_first, activation):
    def reference(p, f, x, w1, b1, w2, b2, a, b, c, d):
        y = getattr(f, activation)((f.layer_norm(x, 4, a, b, 1e-3) if is_first else x) @ w1 + b1)
        y = x + y * 0.75 @ w2 + b2
        return y if is_first else f.layer_norm(y, 4, c, d, 1e-4)

    weights = fixed(floats(4, 5)), fixed(floats(5)), fixed(floats(5, 4)), A, A, B, C, D
    dropouts = 0.25, 0.5, "downgrade_in_infer", UPSCALE, True, False, False, 0, 0
    sample = call(
        "fused_feedforward",
        TOKENS,
        None,
        None,
        *weights,
        is_first,
        1e-3,
        1e-4,
        activation,
        *dropouts,
        True,
        -1,
    )
    return unfused(sample, reference)


def turn(p, x, sin, cos, neighbours=True):
    if neighbours:
        return x * cos + p.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(3) * sin
    return x * cos + p.concat([-x[..., 2:], x[..., :2]], -1) * sin


def turn_by_position(p, f, x):
    angles = p.to_tensor(np.arange(2)[:, None] / 100 ** np.array([0, 0, 0.5, 0.5]), "float32")[:, None, None]
    return turn(p, x, angles.sin(), angles.cos())


SAMPLES = [
    unfused(call("flash_attn", Q, K, V, None, MASK), lambda p, f, q, k, v, m: attend(p, q, k, v, None, m)),
    unfused(call("flash_attn", Q, K, V, causal=True), lambda p, f, *x: attend(p, *x, diagonal=2)),
    unfused(
        call("flash_attn", K, Q[:, :, :2].copy(), Q[:, :, 2:].copy(), causal=True),
        lambda p, f, q, k, v: p.concat([q[:, :2] * 0, attend(p, q[:, 2:], k, v, diagonal=0)], 1),
    ),
    unfused(
        call("flash_attn", *[x.astype("float16") for x in SAME], dropout=0.5, is_test=True),
        lambda p, f, *x: f.scaled_dot_product_attention(*x),
    ),
    unfused(
        call("flash_attn_qkvpacked", np.stack(SAME, 2), causal=True),
        lambda p, f, x: attend(p, *x.unbind(2), diagonal=0),
    ),
    *[unpadded(causal) for causal in (False, True)],
    unfused(
        call(
            "memory_efficient_attention",
            *SAME,
            floats(2, 2, 3, 3),
            *[None] * 4,
            -1,
            -1,
            False,
            0.0,
            -1.0,
            True,
        ),
        lambda p, f, q, k, v, bias: attend(p, q, k, v, None, bias),
    ),
    unfused(
        call(
            "memory_efficient_attention", Q[:, :, :2].copy(), K, V, *[None] * 5, -1, -1, True, 0.5, 0.25, True
        ),
        lambda p, f, *x: attend(p, *x, 0.25, 0, 0),
    ),
    *[variable_length(causal) for causal in (False, True)],
    unfused(
        call("fused_dot_product_attention", *SAME, None, None, None, 0.25, 0.5, False, "causal"),
        lambda p, f, *x: attend(p, *x, 0.25, 0, 0),
    ),
    unfused(
        call(
            "fused_dot_product_attention",
            *(Q, K, V, MASK, array([0, 2, 5], "int32"), array([0, 5, 8], "int32")),
            *(0.5, 0.0, True, "padding", "post_scale_bias"),
        ),
        lambda p, f, q, k, v, bias, m, n: padded(p, q, k, v, m[1:] - m[:-1], n[1:] - n[:-1], bias),
    ),
    unfused(
        call("self_dp_attention", np.stack(SAME, 2), 0.25, 2), lambda p, f, x: attend(p, *x.unbind(2), 0.25)
    ),
    unfused(
        call(
            "multihead_matmul",
            TOKENS,
            fixed(floats(4, 3, 4)),
            fixed(floats(3, 4)),
            floats(2, 1, 1, 3),
            alpha=0.25,
            head_number=2,
        ),
        lambda p, f, x, w, b, mask: attend(
            p, *[(x @ w[:, i] + b[i]).reshape([2, 3, 2, 2]) for i in range(3)], 0.25, mask
        ).flatten(2),
    ),
    block(True, floats(3, 2, 2, 4), floats(3, 2, 2), None),
    block(False, floats(4, 12), floats(12), floats(2, 2, 2, 2, 2)),
    feedforward(True, "gelu"),
    feedforward(False, "relu"),
    call("fused_softmax_mask", SCORES, floats(1, 1, 4, 4)),
    unfused(
        call("fused_softmax_mask_upper_triangle", SCORES),
        lambda p, f, x: f.softmax(x + p.full([4, 4], -1e9).triu(1)),
    ),
    unfused(
        call("fused_rotary_position_embedding", *SAME, SIN, COS),
        lambda p, f, *x: [turn(p, each, *x[3:]) for each in x[:3]],
    ),
    unfused(
        call(
            "fused_rotary_position_embedding",
            floats(2, 3, 2, 6),
            None,
            None,
            SIN[0, :, 0],
            COS[0, :, 0],
            POSITIONS,
            False,
        ),
        lambda p, f, x, sin, cos, i: p.concat(
            [turn(p, x[..., :4], sin[i][:, :, None], cos[i][:, :, None], False), x[..., 4:]], -1
        ),
    ),
    unfused(
        call("fused_rotary_position_embedding", SAME[0], time_major=True, rotary_emb_base=100.0),
        turn_by_position,
    ),
]

INVALID = [
    call("flash_attn", Q, floats(2, 5, 3, 2), floats(2, 5, 3, 2)),
    call("flash_attn", Q[0], K[0], V[0]),
]
