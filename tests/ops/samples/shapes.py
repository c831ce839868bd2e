from tests.ops.sample import array, bools, call, fixed, floats, ints

X = floats(2, 3, 4)
BIG = 2**31 - 1


def dims(*values):
    return array(values, "int64")


SAMPLES = [
    *[call("reshape", X, shape) for shape in ([6, 4], [0, -1], [-1], [0, 0, 2, 2], [1, -1, 0])],
    call("reshape", X, dims(0, -1, 2)).but(depends_on_data=True),
    call("reshape", X, [dims(6), -1]).but(depends_on_data=True),
    call("reshape", floats(1), []),
    call("reshape", floats(0, 3), [3, 0]),
    call("reshape", floats(0, 4), [-1, 2]),
    call("reshape", floats(4, 0, 4), dims(0, -1, 2)).but(
        depends_on_data=True, lacks=dict.fromkeys(("onnx", "linalg"), "a 0 from data would copy a size")
    ),
    call("transpose", X, [2, 0, 1]),
    call("transpose", bools(2, 3), [-1, 0]),
    call("expand", floats(3, 1), [2, -1, 4]),
    call("expand", floats(), [2]),
    call("expand", floats(0, 1), dims(-1, 4)),
    call("expand", floats(3, 1), dims(-1, 4)),
    *[
        call("slice", X, axes, starts, ends, [1] * len(axes), decrease)
        for axes, starts, ends, decrease in [
            ([1], [1], [3], []),
            ([1, 1], [-1, -3], [BIG, -1], []),
            ([0, 2], [-1, -3], [BIG, -1], []),
            ([2], [1], [100], []),
            ([2], [3], [1], []),
            ([-1, -3], [1, 0], [3, 1], [-3]),
            ([1], [1], [2], [1]),
            ([0, 1, 2], [0, -1, 2], [1, BIG, 3], [0, 1, 2]),
        ]
    ],
    call("slice", X, [2], dims(-3), dims(3), [-1], []),
    call("slice", X, [1], [dims(2)], [dims(3)], [-1], [1]),
    *[
        call("strided_slice", X, axes, starts, ends, steps)
        for axes, starts, ends, steps in [
            ([2], [0], [4], [2]),
            ([1, 2], [-1, 3], [-BIG, 0], [-1, -2]),
            ([2], [1], [BIG], [3]),
            ([2], [BIG], [-5], [-1]),
        ]
    ],
    call("concat", [X, floats(2, 1, 4), floats(2, 2, 4)], 1),
    call("concat", [ints(2), ints(0), ints(3)], -1),
    call("pad", X, [0, 0, 1, 2, 0, 1], 1.5),
    call("pad", floats(2, 3), [1, 0, 0, 2], floats(1)),
    call("flip", X, [0, -1]),
    call("flip", ints(3), [0]),
    *[call("unsqueeze", X, axis) for axis in ([0], [-1], [1, 3], [3, 0], [-1, -1])],
    call("unsqueeze", floats(), [0]),
    call("squeeze", floats(2, 1, 3, 1), [1, -1]),
    call("squeeze", fixed(floats(1, 2, 1)), []),
    call("squeeze", fixed(floats(1, 2)), [0, 1]),
    *[call("flatten", X, start, stop) for start, stop in ((1, 2), (0, -1), (1, 1))],
    call("flatten", floats(), 0, -1),
    *[call("stack", [X, floats(2, 3, 4, seed=1)], axis) for axis in (0, 2, -1)],
    call("stack", [ints(), ints(seed=1)], 0),
    call("split", X, [1, -1, 1], 2),
    call("split", X, [2, 1], -2),
    call("split_with_num", X, 2, -1),
]

INVALID = [
    call("set_value_with_tensor", floats(4), floats(1), [3], [0], [-2], [0], [2], []),
    call("reshape", X, [5, -1]),
    call("reshape", X, [-1, -1]),
    call("reshape", X, [7]),
    call("transpose", X, [0, 0, 1]),
    call("expand", X, [2, 5, 4]),
    call("slice", X, [1], [3], [4], [1], [1]),
    call("concat", [X, floats(2, 3, 5)], 0),
    call("split", X, [1, 1], 2),
    call("split_with_num", X, 2, 1),
]
