import numpy as np

from tests.ops.sample import PADDLES_GRADIENT_IS_WRONG, array, bools, call, floats, ints

X, Y, POSITIVE = floats(2, 3), floats(2, 3, seed=1), floats(2, 3, low=0.2)
Z = floats(3, dtype="complex64")
SPECIAL = array([0.0, -0.0, 0.5, -1.5, 2.7, np.inf, -np.inf, np.nan])
EDGES = array([0.0, -0.0, 2, -2, np.inf, -np.inf])
NEAR = array([1, 1, 100, np.inf, np.nan, 0]), array([1 + 1e-6, 1.1, 100.5, np.inf, np.nan, 1e-9])
TINY = array([0, 1, -1, 1e-45, 1e-38, 3e-38, -1e-33, 3e38, 4, np.inf])
SHIFTED = array([[5], [-7], [100], [-128]], "int64")

SAMPLES = [
    *[call("pow", POSITIVE, y) for y in (1.7, 2, 3.0, 0.5, -1.0, 0.0, 1.0)],
    call("pow", X, 4.0),
    call("pow", ints(4), 3),
    call("pow", ints(4, dtype="int32"), 5.0),
    call("pow", floats(3, dtype="float16"), 3.0),
    call("pow", floats(0, 2), 2.0),
    call("pow", floats(dtype="float64", low=1), 0.25),
    *[call("square", x) for x in (X, ints(3), Z)],
    *[call("reciprocal", x) for x in (X, SPECIAL, Z)],
    *[call("rsqrt", x) for x in (POSITIVE, array([0, -1, np.nan]), floats(3, low=0.2, dtype="bfloat16"))],
    *[
        call(name, x)
        for name in ("log2", "log10")
        for x in (POSITIVE, SPECIAL, ints(3, low=1), floats(2, low=1, dtype="float64"))
    ],
    call("logit", floats(2, 3, low=0.1, high=0.9)),
    call("logit", array([-1, 0.1, 0.5, 0.95, 2]), 0.2),
    call("logit", array([-1, 0, 0.5, 1, 2]), 0.0),
    call("soft_relu", X, 1.0).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    call("lerp", X, Y, floats(3)),
    call("lerp", floats(2, 1), floats(3), floats()),
    *[call(name, x) for name in ("rint", "trunc") for x in (X * 3, SPECIAL, ints(3))],
    *[
        call("round", x, decimals)
        for x, decimals in ((X, 2), (X * 100, -1), (SPECIAL, 1), (ints(4, low=-99, high=99), -1))
    ],
    call("trunc_divide", X * 5, Y),
    call("trunc_divide", ints(4, low=-20, high=20), array([2, -3, 4, -5], "int64")),
    *[
        call(name, x)
        for name in ("isnan", "isinf", "isfinite")
        for x in (
            SPECIAL,
            SPECIAL.astype("float16"),
            ints(3),
            array([1, complex(1, np.inf), complex(np.nan, 0)], "complex64"),
        )
    ],
    call("isclose", *NEAR),
    call("isclose", *NEAR, 0.01, 0.0, True),
    call("allclose", X, X + 1e-7, 1e-5, 1e-6),
    call("allclose", X, Y),
    call("equal_all", X, X.copy()),
    call("equal_all", ints(2, 3), ints(2, 3, seed=1)),
    call("equal_all", X, X[:1]),
    call("equal_all", X, X[0]),
    *[
        call(name, *operands)
        for name in ("fmax", "fmin")
        for operands in (
            (X, Y[0]),
            (array([1, np.nan, np.nan]), array([np.nan, 2, np.nan])),
            (ints(4), ints(4, seed=1)),
        )
    ],
    call("heaviside", array([[-1, 0, 2], [0, 3, -4]]), Y[0]),
    call("heaviside", array([-1, 0, 2], "int64"), ints(3)),
    call("copysign", X, Y),
    call("copysign", floats(6), EDGES),
    call("copysign", ints(2, 3), ints(3)),
    call("copysign", bools(3), bools(2, 3)),
    call("atan2", X, Y),
    call("atan2", np.repeat(EDGES, 6), np.tile(EDGES, 6)),
    call("atan2", ints(4), ints(4, seed=1)),
    *[call("nextafter", TINY, np.full_like(TINY, to)).but(tolerance=1e-90) for to in (2, -np.inf)],
    call("nextafter", floats(3, dtype="float64"), floats(3, dtype="float64", seed=1)).but(tolerance=1e-90),
    *[
        call(name, SHIFTED.astype(dtype), array(counts, dtype), is_arithmetic)
        for name in ("bitwise_left_shift", "bitwise_right_shift")
        for dtype, counts, is_arithmetic in (
            ("int32", [0, 1, 5, 31, 32, -1], True),
            ("int64", [0, 1, 40, 63, 64], False),
            ("int8", [0, 1, 7, 8], False),
            ("uint8", [0, 1, 7, 8], True),
        )
    ],
]

INVALID = [call("bitwise_left_shift", X, Y), call("lerp", X, floats(4), floats())]
