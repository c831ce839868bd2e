import numpy as np

from tests.ops.sample import PADDLES_GRADIENT_IS_WRONG, array, bools, call, fixed, floats, ints

X = floats(2, 3, 4)
TIES = array([[1, 3, 3, 0], [2, 2, 2, 5]])
INDEX = ints(2, 2, 4, low=0, high=3)
BIG = 2**31 - 1


def boxes(*shape):
    corner = floats(*shape, 2, low=0, high=6)
    return np.concatenate([corner, corner + floats(*shape, 2, low=3, high=8)], -1)


def nms(*arguments):
    return call("multiclass_nms3", *arguments).but(depends_on_data=True)


def one(value):
    return [array([value], "int64")]


SCORES = floats(2, 3, 12, low=0, high=1)

SAMPLES = [
    *[call("topk", X, 2, axis, largest) for axis, largest in ((-1, True), (1, False))],
    call("topk", ints(2, 6, low=-100, high=100), array([3], "int32")),
    call("topk", floats(), 1),
    *[call("argsort", X, axis, descending) for axis, descending in ((-1, True), (0, False))],
    *[call("argsort", TIES, -1, descending, True) for descending in (True, False)],
    *[call(name, *arguments) for name in ("argmax", "argmin") for arguments in ((X, 1), (TIES, -1, True))],
    call("argmax", X, 0, False, True, "int32"),
    call("argmin", ints(2, 3), 0, True, True),
    call("argmin", floats(), 0, True),
    call("take_along_axis", X, INDEX, 1),
    call("take_along_axis", ints(3, 4), array([[0, -1], [2, 2]], "int32"), -1),
    *[
        call("put_along_axis", X, INDEX, floats(2, 2, 4, seed=1), 1, reduce, include_self)
        for reduce in ("assign", "add", "mul", "amax", "amin", "mean")
        for include_self in (True, False)
    ],
    call("gather_nd", X, fixed(array([[1, 2], [0, -1], [1, 2]], "int64"))),
    call("gather_nd", X, fixed(array([1, 2, 3], "int32"))),
    call("gather_nd", X, fixed(ints(2, 2, 1, low=0, high=2))),
    call("one_hot", ints(2, 3, low=0, high=4), 4),
    call("one_hot", ints(3, low=0, high=4, dtype="int32"), array([5], "int32")),
    *[call("tile", X, counts) for counts in ([2], [1, 2, 3], [2, 1, 1, 2])],
    call("tile", ints(2), array([2, 3], "int64")),
    *[call(name, bools(3, 2), *rest) for name in ("any", "all") for rest in ((), ([1], True))],
    call("set_value", X, [1], [3], [1], [2], [], [], [1], [7.0]).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    call("set_value", X, [0, 0], [1, BIG], [1, 2], [0, 2], [0], [], [2], [7.0, 8.0]).but(
        lacks=PADDLES_GRADIENT_IS_WRONG
    ),
    call("set_value", X, [1], [3], [1], [-1], [], [], [1], [7.0]).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    call("set_value_with_tensor", X, floats(2, 4), [1], [2], [1], [1], [1], []),
    call("set_value_with_tensor", X, floats(2, 4), [1], [2], [1], [-2], [-2], []),
    call("set_value_with_tensor", X, floats(2, 4), one(2), one(3), [1], [1], [1], []),
    call("set_value_with_tensor", X, floats(2), [3], [0], [-2], [2], [], []),
    call("set_value_with_tensor", X, floats(2, 1, 2, 4), [1], [3], [1], [1], [], [1]).but(
        lacks=PADDLES_GRADIENT_IS_WRONG
    ),
    nms(boxes(2, 12), SCORES, None, 0.2, 8, 5, 0.4, True, 1.0, 0),
    nms(boxes(2, 12), SCORES, None, 0.1, -1, -1, 0.7, False, 0.9, -1),
    nms(boxes(2, 12), SCORES, None, 2.0, 8, 5),
    nms(boxes(12, 3), floats(12, 3, low=0, high=1), array([5, 7], "int32"), 0.2, 6, 4, 0.4, False, 1.0, -1),
]

INVALID = [call("topk", X, 5), call("take_along_axis", X, ints(2, 2), 0), call("gather_nd", X, ints(2, 4))]
