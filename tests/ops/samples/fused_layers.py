from tests.ops.sample import call, fixed, floats, ints
from tests.ops.unfused import unfused

X, Y, ROWS = floats(2, 3, 4), floats(2, 3, 4, low=0.5, seed=1), floats(3, 4)
W, BIAS = fixed(floats(4, 5)), fixed(floats(5))
VECTORS = [fixed(floats(4, seed=seed)) for seed in range(4)]


def elementwise(name, activation, alpha, beta, function):
    """Only Paddle's oneDNN kernel applies what is fused."""
    sample = call(f"fused_elementwise_{name}", X, Y, -1, activation, alpha, beta, 0.5, [1])
    return unfused(sample, lambda p, f, x, y: (function(f, x, y) * 0.5).unsqueeze(1))


SAMPLES = [
    call("fc", X, W, BIAS, 2, "relu"),
    call("fc", X, fixed(floats(12, 5)), None, 1),
    call("fc", ROWS, W, fixed(floats(1, 5))),
    unfused(
        call("fc", ROWS, fixed(floats(8, 9)), BIAS, 1, "", True), lambda p, f, x, w, b: x @ w[:4, :5] + b
    ),
    unfused(call("gemm_epilogue", X, W, floats(2, 3, 5), 2, "gelu"), lambda p, f, x, w, b: f.gelu(x @ w + b)),
    unfused(
        call("fused_gemm_epilogue", X, W, BIAS, False, False, "gelu"),
        lambda p, f, x, w, b: f.gelu(x @ w + b, True),
    ),
    unfused(
        call("fused_gemm_epilogue", ROWS, floats(5, 3), BIAS, True, True, "none"),
        lambda p, f, x, w, b: x.T @ w.T + b,
    ),
    call("fusion_repeated_fc_relu", ROWS, [W, fixed(floats(5, 4))], [BIAS, VECTORS[0]]).but(results=(1,)),
    call("fusion_squared_mat_sub", ROWS, floats(4, 2), 0.5).but(results=(3,)),
    unfused(
        call("fusion_transpose_flatten_concat", [X, floats(2, 3, 2)], [0, 2, 1], 1, 1),
        lambda p, f, *xs: p.concat([x.transpose([0, 2, 1]).flatten(1) for x in xs], 1),
    ),
    unfused(call("fused_bias_act", X, VECTORS[0]), lambda p, f, x, b: f.gelu(x + b)),
    unfused(
        call("fused_bias_act", X.astype("float16"), act_method="swiglu"),
        lambda p, f, x: f.silu(x[..., :2]) * x[..., 2:],
    ),
    unfused(call("fused_bias_act", X, act_method="geglu"), lambda p, f, x: f.gelu(x[..., :2]) * x[..., 2:]),
    unfused(
        call("fused_bias_act", ints(3, 4, dtype="int32"), *VECTORS, "relu", "fp32", 0.25),
        lambda p, f, x, b, scales, shift, smooth: (
            ((f.relu(x.astype("float32") * scales + b) + shift) * smooth * 127 / 4)
            .round()
            .clip(-127, 127)
            .astype("int8")
        ),
    ),
    unfused(call("fused_dropout_add", X, Y, None, 0.25, True, "upscale_in_train"), lambda p, f, x, y: x + y),
    unfused(
        call("fused_dropout_add", X, Y, None, 0.25, True, "downscale_in_infer"),
        lambda p, f, x, y: x * 0.75 + y,
    ),
    unfused(
        call("fused_scale_bias_add_relu", X, *VECTORS[:2], Y, *VECTORS[2:], True, False),
        lambda p, f, x, a, b, y, c, d: f.relu(x * a + b + y * c + d),
    ),
    unfused(
        call("fused_scale_bias_add_relu", X, *VECTORS[:2], Y, None, None, False, False),
        lambda p, f, x, a, b, y: f.relu(x * a + b + y),
    ),
    *[call(f"fused_elementwise_{name}", X, Y[0]) for name in ("add", "sub", "mul", "div")],
    unfused(call("fused_elementwise_sub", floats(3), X, 1), lambda p, f, x, y: x[:, None] - y),
    elementwise("add", "swish", 1.0, 0.0, lambda f, x, y: f.silu(x + y)),
    elementwise("sub", "leaky_relu", 0.25, 0.0, lambda f, x, y: f.leaky_relu(x - y, 0.25)),
    elementwise("mul", "clip", -1.0, 0.5, lambda f, x, y: (x * y).clip(-1, 0.5)),
    *[
        call("fused_elemwise_activation", X, floats(3, 4, seed=2), functions, -1, 0.5, True)
        for functions in (
            ["elementwise_add", "scale"],
            ["gelu", "elementwise_add"],
            ["elementwise_mul", "tanh"],
        )
    ],
    call("fused_elemwise_add_activation", X, floats(3), ["relu", "elementwise_add"], 1, 0.0, True),
]

INVALID = [call("fc", X, W, BIAS, 1), call("fused_dropout_add", X, ROWS, None, 0.5, True, "upscale_in_train")]
