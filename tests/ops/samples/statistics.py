import numpy as np

from tests.ops.sample import PADDLES_GRADIENT_IS_WRONG, array, call, floats, ints

X = floats(2, 3, 4)
GAPS = array([[1, np.nan, 3, 2], [np.nan] * 4, [4, 0, np.inf, 5]])


def with_index(name, *arguments):
    """Paddle has these only for GPUs."""
    x, dim, keepdims, flatten = arguments
    options = {"axis": None if flatten else dim, "keepdims": keepdims}
    answers = getattr(np, name)(x, **options), getattr(np, f"arg{name}")(x, **options)
    return call(f"{name}_with_index", *arguments).but(reference=lambda x: answers)


SAMPLES = [
    call("median", array([2**31 - 1, 0, 2**31 - 2], "int32"), [], False, "avg"),
    call("cumprod", floats(2, 5), -1),
    call("cumprod", array([2, 0, 3, 0.5]), 0),
    *[call("cumprod", X, 1, *flags) for flags in ((True, False), (False, True), (True, True))],
    call("cumprod", ints(4, dtype="int32"), 0),
    call("cumprod", floats(), 0),
    call("logcumsumexp", floats(2, 5) * 60),
    call("logcumsumexp", X, 1, False, False, True),
    call("logcumsumexp", floats(2, 3), 0, True),
    call("logcumsumexp", floats(3), 0, False, True),
    *[
        call(name, *arguments)
        for name in ("cummax", "cummin")
        for arguments in ((X, 1), (ints(2, 7, low=0, high=3), -1, "int32"), (GAPS, 1))
    ],
    call("kthvalue", X, 2),
    call("kthvalue", X, 3, 1, True),
    call("kthvalue", array([5, -1, 3], "int64"), 1, 0),
    call("kthvalue", floats()).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    call("mode", array([[2, 1, 2, 3, 1], [4, 4, 0, 4, 0]])),
    call("mode", ints(5, 3, low=0, high=3), 0, True),
    *[with_index(name, X, *rest) for name in ("max", "min") for rest in ((1, False, False), (0, True, True))],
    *[
        call(name, *arguments)
        for name in ("median", "nanmedian")
        for arguments in (
            (X, [-1], False),
            (X, [1], True, "min"),
            (X, [0, 2]),
            (floats(5), [], False),
            (GAPS, [1], False, "min"),
            (array([7, 1, 4, 2], "int64"), [0], False),
        )
    ],
    call("nanmedian", GAPS, [1], False),
    call("median", GAPS, [1], False).but(results=(0,)),  # beside a NaN, Paddle leaves the second place unset
    call("accuracy", floats(5, 2), ints(5, 2, low=0, high=3), ints(5, 1, low=0, high=3)),
    call("histogram", X, None, 5, -1.0, 1.5),
    call("histogram", ints(9), None, 4),
    call("histogram", array([2, 2]), None, 3),
    call("histogram", X, floats(2, 3, 4, low=0), 4, -2.0, 2.0).but(
        lacks={"gradient": "float32 totals are too coarse for differences"}
    ),
    call("histogram", X, None, 4, -1.0, 2.0, True),
    *[
        call("bincount", ints(6, low=0, dtype="int32"), *rest).but(depends_on_data=True)
        for rest in ((), (floats(6), 9), (ints(6),))
    ],
]

INVALID = [
    call("kthvalue", X, 5),
    call("cumprod", X, 3),
    call("median", X, [0], False, "max"),
    call("bincount", X),
]
