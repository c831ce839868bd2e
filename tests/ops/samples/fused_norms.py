"""Paddle has these kernels only for GPUs, or for CPUs with AVX-512."""

from tests.ops.sample import call, fixed, floats, ints
from tests.ops.unfused import unfused

X, Y = floats(2, 3, 4), floats(2, 3, 4, seed=1)
A, B, C, D = (fixed(floats(4, low=0.5, seed=seed)) for seed in range(4))
PLAIN, INT8 = (-1.0, 0, 0.0, 0.0), (0.25, 1, 127.0, -127.0)


def layer_norm(p, f, x, b, y, scale, bias):
    total = x + y * 0.5 + b
    moments = total.mean(-1), (total.var(-1, unbiased=False) + 1e-3).rsqrt()
    return f.layer_norm(total, 4, scale, bias, 1e-3), total, *[moment.flatten() for moment in moments]


def rms_norm(x, scale):
    inverse = (x.square().mean(-1) + 1e-3).rsqrt()
    return x * inverse.unsqueeze(-1) * scale, inverse


def int8(x):
    return (x * 127 / 4).round().clip(-127, 127).astype("int8")


def batch_norm(f, x, scale, bias, mean, variance, z=0):
    return f.relu(f.batch_norm(x, mean, variance, scale, bias, True, 0.9, 1e-3, "NLC") + z), mean, variance


SAMPLES = [
    unfused(
        call("skip_layernorm", X, Y, A, B, 1e-3, -1),
        lambda p, f, x, y, a, b: f.layer_norm(x + y, 4, a, b, 1e-3),
    ),
    unfused(
        call(
            "fused_embedding_eltwise_layernorm",
            [ints(2, 3, low=0, high=5), ints(2, 3, low=0, high=2)],
            [fixed(floats(5, 4)), fixed(floats(2, 4))],
            A,
            B,
        ),
        lambda p, f, i, j, u, v, bias, scale: f.layer_norm(u[i] + v[j], 4, scale, bias),
    ),
    unfused(
        call("fused_fc_elementwise_layernorm", X, fixed(floats(4, 4)), Y, A, B, C, 2, "relu", 1e-3, 2),
        lambda p, f, x, w, y, a, b, c: f.layer_norm(f.relu(x @ w + a) + y, 4, b, c, 1e-3),
    ).but(results=(0,)),
    unfused(call("fused_bias_residual_layernorm", X, A, Y, B, C, 1e-3, 0.5, 2, *PLAIN), layer_norm),
    unfused(
        call("fused_bias_residual_layernorm", X, A, Y, None, None, 1e-3, 0.5, 2, *PLAIN),
        lambda p, f, x, a, y: x + y * 0.5 + a,
    ).but(results=(0,)),
    unfused(
        call("fused_bias_residual_layernorm", X, None, None, B, C, 1e-3, 1.0, 2, *INT8),
        lambda p, f, x, b, c: int8(f.layer_norm(x, 4, b, c, 1e-3)),
    ).but(results=(0,)),
    unfused(
        call("fused_rms_norm_quant", X, A, Y, B, C, 1e-3, 2, *PLAIN),
        lambda p, f, x, a, y, b, c: (rms_norm(x + a + y, b)[0] + c, x + a + y),
    ).but(results=(0, 1)),
    unfused(
        call("fused_rms_norm_quant", X, None, None, fixed(floats(12)), None, 1e-3, 1, *INT8),
        lambda p, f, x, b: int8(rms_norm(x.flatten(1), b)[0]).reshape(x.shape),
    ).but(results=(0,)),
    unfused(call("fused_rms_norm_ext", X, A, 1e-3), lambda p, f, x, a: rms_norm(x, a)),
    unfused(
        call("fused_bias_dropout_residual_layer_norm", X, Y, A, B, C, 0.25, True),
        lambda p, f, x, y, a, b, c: f.layer_norm((x + a) * 0.75 + y, 4, b, c),
    ),
    unfused(
        call("add_group_norm_silu", X, Y, A, B, 1e-3, 2, "NHWC", "silu"),
        lambda p, f, x, y, a, b: (f.silu(f.group_norm(x + y, 2, 1e-3, a, b, "NLC")), x + y),
    ).but(results=(0, 1)),
    unfused(call("add_group_norm_silu", X, groups=3), lambda p, f, x: f.group_norm(x, 3)).but(results=(0,)),
    unfused(
        call("fused_batch_norm_act", X, A, B, C, D, 0.9, 1e-3, "relu"), lambda p, f, *x: batch_norm(f, *x)
    ).but(results=(0, 1, 2)),
    unfused(
        call("fused_bn_add_activation", X, Y, A, B, C, D, 0.9, 1e-3, "relu"),
        lambda p, f, x, z, *vectors: batch_norm(f, x, *vectors, z),
    ).but(results=(0, 1, 2)),
]
