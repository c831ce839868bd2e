"""Creation, reduction, the matrix product and indexing."""

import numpy as np

from tests.ops.sample import PADDLES_GRADIENT_IS_WRONG, array, bools, call, floats, ints

X = floats(2, 3, 4)
AXES = [([], False), ([1], False), ([-1, 0], True), ([], True)]

SAMPLES = [
    *[call("add_n", [floats(2, 3, seed=seed) for seed in range(count)]) for count in (1, 3)],
    call("increment", floats(1), 2.5),
    call("increment", ints(1)),
    *[call("full", [2, 3], 1.5, dtype) for dtype in ("float32", "int64", "bool", "float64")],
    call("full", [], -np.inf),
    call("full", [10, 10], 2),
    call("full_int_array", [2**62, -1], "int64"),
    call("full_int_array", [], "int64"),
    call("assign_value", [2, 2], "float32", [1.5, 2.0, -3.0, 0.1]),
    call("assign_value", [70], "int32", list(range(70))),
    call("assign_value_", floats(2), [2], "float32", [1.0, 2.0]),
    call("full_with_tensor", floats(1), [2, 3]),
    call("full_with_tensor", ints(1), array([2, 3], "int64"), "int64"),
    call("full_like", X, 2.5),
    call("full_like", X, 3, "int32"),
    call("arange", 0, 70, 1, "int64"),
    call("arange", 0.5, 5.6, 1.5, "int64"),
    call("arange", array([0.5]), array([4.6]), array([1.5]), "int32").but(depends_on_data=True),
    call("arange", 10, -3, -4, "int32"),
    call("arange", 0.5, 2.0, 0.4, "float32"),
    call("range_v2", 10, -2, -4, "int32"),
    call("range_v2", 0.0, 1.0, 0.1, "float32"),
    call("range_v2", 0.0, 0.3, 0.1, "float64"),
    call("range_v2", array([1.0]), array([2.1]), array([0.25]), "float32").but(depends_on_data=True),
    call("arange", array([1], "int64"), array([9], "int64"), 3, "int64"),
    call("arange", array([1.0]), array([2.1]), array([0.25]), "float32").but(depends_on_data=True),
    *[call(name, X) for name in ("shape", "shape64", "numel")],
    *[call(name, X, axis, keepdim=keep) for name in ("sum", "max", "min", "mean") for axis, keep in AXES],
    *[call("prod", X, axis, keep, False) for axis, keep in AXES],
    call("prod", array([[0, 2, 3], [0, 0, 4]]), [1], False, False),
    call("prod", ints(2, 3), [0], False, True),
    *[call(name, ints(2, 3), [0]) for name in ("sum", "max", "min")],
    *[call(name, floats(), []) for name in ("sum", "max", "mean")],
    call("max", array([[1, 3, 3], [2, 2, 2]]), [1]),
    call("prod", ints(2, 3, low=2**20, high=2**30, dtype="int32"), [1], False, False),
    call("sum", ints(2, 3, low=2**61, high=2**63 - 1), []),
    call("sum", ints(2, 3, low=2**30, high=2**31 - 1, dtype="int32"), [1], "int32"),
    call("sum", ints(0, 3), [0]),
    call("sum", bools(2, 3), [1]),
    call("sum", ints(2, 3, dtype="int32"), [1]),
    call("sum", X, [1], "float64"),
    call("sum", floats(0, 3), [0]),
    *[call(name, floats(300, dtype="float16"), []) for name in ("sum", "mean")],
    *[
        call("cumsum", X, 1, False, exclusive, reverse)
        for exclusive in (False, True)
        for reverse in (False, True)
    ],
    call("cumsum", ints(2, 3), -1, True),
    call("cumsum", floats(), 0),
    *[
        call("matmul", floats(*x), floats(*y, seed=1), transpose_x, transpose_y)
        for x, y, transpose_x, transpose_y in [
            ((2, 3), (3, 4), False, False),
            ((5, 2, 3), (3, 4), False, False),
            ((5, 2, 3), (4, 3), False, True),
            ((5, 3, 2), (3, 4), True, False),
            ((2, 1, 3, 2), (5, 4, 3), True, True),
            ((3,), (3,), False, False),
            ((3,), (2, 3, 4), False, False),
            ((2, 4, 3), (3,), False, False),
        ]
    ],
    call("matmul", ints(2, 3), ints(3, 2)),
    call("matmul", floats(2, 3, dtype="float16"), floats(3, 2, dtype="float16")),
    call("index_select", X, array([2, 0, 2], "int64"), 1),
    call("index_select", X, array([0, -1], "int64"), 1).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    call("index_select", ints(3, 2), array([1], "int32"), -2),
    call("index_add", X, array([2, 0, 2], "int64"), floats(2, 3, 4, seed=1), 1),
    call("index_add", floats(3, 0), array([2, 0], "int64"), floats(2, 0), 0),
    *[call("nonzero", x).but(depends_on_data=True) for x in (bools(3, 4), array([0, 1.5, 0]), array([0, 0]))],
    call("scale", X, 2.0, 0.5, True),
    call("scale", X, floats(1), 0.5, False),
    call("scale", ints(3), 2.0, 1.0, True),
    *[call("softmax", X, axis) for axis in (-1, 0, 1)],
    call("softmax", array([[1000, 999, -np.inf]]), -1),
    call("softmax", floats(2, 5, dtype="float16"), -1),
    call("softmax", floats(), 0),
]

INVALID = [
    call("matmul", floats(2, 3), floats(4, 2)),
    call("sum", X, [3]),
    call("softmax", X, -4),
    call("arange", 0, 5, 0, "int64"),
    call("index_select", X, floats(2), 0),
]
