import numpy as np

from tests.ops.sample import array, bools, call, fixed, floats, ints

X, MATRIX, CPU = floats(2, 3, 4), floats(3, 4), (1, 0, "")


def dims(*values):
    return array(values, "int64")


SAMPLES = [
    call("roll", X, [1, -6], [1, -1]),
    call("roll", ints(2, 3), [4], []),
    call("roll", X, dims(-1), [2]),
    call("roll", X, [-1], [1]),  # its cut, 1 % size, holds an integer 1 / size
    call("reverse", X, [0, 2]).but(reference=lambda x: x[::-1, :, ::-1]),  # it has no kernel of its own
    call("meshgrid", [floats(2), floats(3), floats()]),
    call("expand_as", floats(3, 1), X, [2, 3, 4]),
    call("broadcast_tensors", [floats(3, 1), floats(2, 1, 4)]),
    call("reduce_as", X, floats(3, 1)),
    *[call("repeat_interleave", X, 2, axis) for axis in (1, -1)],
    call("repeat_interleave_with_tensor_index", X, dims(2, 0, 1), 1).but(depends_on_data=True),
    call("unbind", fixed(X), -2),
    call("unstack", X, 0, 2),
    call("crop", X, [1, -1, 2], [1, 1, 2]),
    call("crop", X, dims(2, 2, 2), dims(0, 1, 1)),
    *[
        call(name, [MATRIX, floats(3, 4, seed=1)], 1, n)
        for name in ("partial_concat", "partial_sum")
        for n in (2, -1)
    ],
    # Paddle has these two kernels only in its eager mode.
    call("as_strided", X, [3, 2], [4, 2], 4).but(
        reference=lambda input: input.ravel()[[[1, 3], [5, 7], [9, 11]]]
    ),
    call("view_shape", X, [6, -1]).but(reference=lambda input: input.reshape(6, -1)),
    *[call(name, x, k) for name in ("tril", "triu") for x, k in ((X, 0), (MATRIX, 1), (bools(3, 3), -1))],
    *[call("diagonal", X, *rest) for rest in ((), (1, 1, 2), (-1, -1, 0), (5, 1, 2))],
    *[call("diag_embed", MATRIX, *rest) for rest in ((), (1, 0, 2), (-2, -1, 1))],
    *[call("diag", *rest) for rest in ((floats(3), 1, 2.0), (ints(2), -1), (MATRIX, -1))],
    *[
        call("fill_diagonal", *rest)
        for rest in (
            (MATRIX, 5.0, 1),
            (floats(7, 3), 5.0, 0, True),
            (floats(7, 3), 5.0, -1),
            (floats(2, 2, 2), 5.0, 0, True),
        )
    ],
    call("fill_diagonal_tensor", X, floats(2, 3), 1, 1, 2),
    call("fill_diagonal_tensor", floats(3, 4), floats(1, 3), 1, 0, 1),
    call("eye", 3, 4, "float32"),
    call("eye", array([2], "int64"), -1, "int32"),
    *[call(name, 3, 4, 1, "int64") for name in ("tril_indices", "triu_indices")],
    *[
        call(name, [2, 3], "int32").but(reference=lambda n=n: np.full((2, 3), n, "int32"))
        for name, n in (("zeros", 0), ("ones", 1), ("empty", 0))
    ],
    *[
        call(name, X).but(reference=lambda x, n=n: np.full_like(x, n))
        for name, n in (("zeros_like", 0), ("ones_like", 1), ("empty_like", 0))
    ],
    call("fill", X, 1.5),
    call("full_batch_size_like", X, [5, -1], "float32", 2.0, 1, 1),
    *[call("is_empty", x) for x in (X, floats(0, 2))],
    *[
        call("linspace", array([-1.0]), array([4.0]), fixed(array([n], "int32")), "float32", CPU)
        for n in (1, 6)
    ],
    call("linspace", array([0], "int64"), array([10], "int64"), fixed(array([4], "int32")), "int64", CPU),
    call("logspace", array([0.0]), array([2.0]), fixed(array([5], "int32")), array([3.0]), "float64").but(
        tolerance=1e-6
    ),
]

INVALID = [
    call("unbind", floats(), 0),
    call("multiplex", [floats(), floats()], ints(1, 1)),
    call("reduce_as", floats(1), floats(1, 1)),
    call("tril", floats(3)),
    call("crop", X, [2, 3, 4], [0, 1, 0]),
    call("as_strided", X, [5, 5], [5, 1]),
]
