import numpy as np

from tests.ops.sample import array, call, fixed, floats, ints

X = floats(2, 3, 4, low=-7, high=7)
KINKS = array([-100, -6, -3, -2.5, -1, -0.5, 0, 0.5, 1, 2.5, 3, 6, 100])
PLAIN = (
    "relu relu6 hardswish hardsigmoid silu swish gelu leaky_relu elu celu selu softplus logsigmoid softsign "
    "softshrink hardshrink thresholded_relu tanh_shrink stanh hardtanh"
)

SAMPLES = [
    *[call(name, x) for name in PLAIN.split() for x in (X, KINKS)],
    *[call(name, X.astype("float64")) for name in ("relu", "gelu", "silu", "softplus")],
    *[call(name, X.astype("float16")) for name in ("relu", "gelu", "silu", "hardswish")],
    call("relu", floats()),
    call("relu", floats(0, 2)),
    call("gelu", X, True),
    call("hardsigmoid", X, 1 / 6, 0.5),
    call("hardtanh", X, -1.0, 2.0),
    call("leaky_relu", X, 1.5),
    call("elu", X, 0.5),
    call("celu", X, 2.0),
    call("softplus", X, 2.0, 5.0),
    call("mish", X, 20.0),
    call("mish", KINKS, 20.0),
    call("thresholded_relu", X, 0.5, -1.0),
    call("log_softmax", X, 1),
    call("log_softmax", array([1000, 990, 950])),  # Paddle's CPU kernel clips differences past 64
    call("rrelu", X, is_test=True),
    call("swiglu", X, None),
    call("swiglu", X, floats(2, 3, 4)),
    call("clip", X, -1.0, 2.5),
    call("clip", KINKS, -1.0, 2.5),
    call("clip", X, array([-1]), float(np.finfo("float32").max)),
    call("clip", ints(5), -2, 3),
    call("prelu", X, fixed(floats(1))),
    call("prelu", X, fixed(floats(3)), "NCHW", "channel"),
    call("prelu", floats(2, 2, 2, 4), fixed(floats(4)), "NHWC", "channel"),
    call("prelu", X, fixed(floats(1, 3, 4)), "NCHW", "element"),
    *[call("dropout", X, None, 0.3, True, mode) for mode in ("upscale_in_train", "downgrade_in_infer")],
]

INVALID = [call("clip", X, 2.0, 1.0), call("prelu", X, floats(2), "NCHW", "channel")]
