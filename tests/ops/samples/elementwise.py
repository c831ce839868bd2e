import numpy as np

from tests.ops.sample import array, bools, call, floats, ints

X, Y = floats(2, 3), floats(2, 3, seed=1)
SPECIAL = array([0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 100, -100, np.inf, -np.inf, np.nan])
DOMAINS = {
    (-2, 2): "exp expm1 sin cos atan sinh cosh tanh asinh erf sigmoid abs sign floor ceil round assign",
    (0.1, 3): "log log1p sqrt",
    (-0.9, 0.9): "tan asin acos atanh",
    (1.1, 3): "acosh",
}
ARITHMETIC = ["add", "subtract", "multiply", "divide", "maximum", "minimum", "remainder", "floor_divide"]
COMPARISONS = ["equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"]
DIVISORS = array([[2, -3, 4], [-1, 5, -2]], "int64")

SAMPLES = [
    *[
        call(name, floats(2, 3, low=low, high=high, dtype=dtype))
        for (low, high), names in DOMAINS.items()
        for name in names.split()
        for dtype in ("float32", "float64")
    ],
    *[call(name, SPECIAL) for name in ("sigmoid", "tanh", "erf", "abs", "floor", "ceil", "round", "log")],
    *[call(name, array([1e-10, -1e-9])) for name in ("expm1", "log1p")],
    *[call(name, ints(4, low=1)) for name in ("exp", "log")],
    *[call(name, ints(4)) for name in ("abs", "sign", "floor", "round", "bitwise_not", "logical_not")],
    *[call("exp", floats(3, dtype=dtype)) for dtype in ("float16", "bfloat16", "complex64")],
    call("exp", floats()),
    call("exp", floats(0, 3)),
    call("abs", floats(3, dtype="complex64")),
    call("bitwise_not", bools(4)),
    call("bitwise_not", ints(4, low=0, dtype="uint8")),
    call("logical_not", bools(4)),
    *[call(name, X, Y) for name in ARITHMETIC],
    *[call(name, floats(2, 1, 3), floats(4, 1)) for name in ARITHMETIC],
    *[call(name, ints(2, 3, low=-20, high=20), DIVISORS) for name in ARITHMETIC],
    *[call(name, X, array([[np.nan, 0, 1], X[1]])) for name in ("maximum", "minimum")],
    call("add", X, floats()),
    call("add", floats(0, 3), floats(3)),
    call("add", array([2**31 - 1], "int32"), array([1], "int32")),
    call("multiply", floats(3, dtype="float16"), floats(3, dtype="float16", seed=1)),
    call("multiply", floats(3, dtype="complex64"), floats(3, dtype="complex64", seed=1)),
    call("elementwise_pow", floats(2, 3, low=0.2), floats(3)),
    call("elementwise_pow", ints(4), ints(4, low=0, high=4)),
    *[
        call("elementwise_pow", array([-1, 2, -1, 3, 0], dtype), array([-(2**31), -64, -3, -1, 64], dtype))
        for dtype in ("int32", "int64")
    ],
    *[call(name, ints(2, 3, low=0, high=3), ints(3, low=0, high=3)) for name in COMPARISONS],
    *[call(name, array([1, np.nan, 2, 0]), array([1, 1, np.nan, 3])) for name in COMPARISONS],
    *[
        call(f"{kind}_{word}", *operands)
        for kind in ("logical", "bitwise")
        for word in ("and", "or", "xor")
        for operands in ((bools(2, 4), bools(4)), (ints(2, 4, dtype="int32"), ints(4, dtype="int32")))
    ],
    *[call("cast", X * 3, dtype) for dtype in ("int32", "int64", "bool", "float64", "float16", "int8")],
    *[call("cast", x, "float32") for x in (ints(3), bools(3), ints(3, low=0, high=256, dtype="uint8"))],
    call("where", bools(2, 3), X, Y),
    call("where", bools(2, 3), ints(2, 3), ints(2, 3, seed=1)),
]

INVALID = [
    call("subtract", bools(3), bools(3)),
    call("add", floats(2, 3), floats(4)),
    call("add", floats(3), ints(3)),
    call("bitwise_and", X, Y),
    call("where", X, X, Y),
]
