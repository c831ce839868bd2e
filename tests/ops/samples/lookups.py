import numpy as np

from tests.ops.sample import array, bools, call, fixed, floats, ints

X = floats(4, 3, 2)
REPEATED = array([[3, 1], [0, 2], [3, 1], [3, 1], [0, 1]], "int64")


def at(*values):
    return array(values, "int64")


def sized_by_data(*arguments):
    return call(*arguments).but(depends_on_data=True)


SAMPLES = [
    call("embedding", ints(2, 3, low=0, high=5), fixed(floats(5, 4))),
    call("embedding", array([1, 0, 1, 4], "int32"), fixed(floats(5, 4)), 1),
    call("embedding_with_scaled_gradient", array([[1, 0, 1], [4, 0, 0]], "int64"), floats(5, 4), 1).but(
        lacks={"gradient": "it is scaled on purpose"}
    ),
    call("embedding", at(1, 5, 0), fixed(floats(5, 4)), 5),
    call("lookup_table", fixed(floats(5, 4)), ints(2, 3, 1, low=0, high=5)),
    call("lookup_table", fixed(floats(5, 4)), at([1], [4], [0]), padding_idx=4),
    call("gather", X, at(2, 0, 2), 1),
    call("gather", X, array(3, "int32"), 0),
    call("gather", ints(4, 2), at([3], [0]), 0),
    call("index_select_strided", X, 2, 1).but(reference=lambda x: x[:, 2]),  # only for Paddle's eager mode
    call("index_sample", floats(2, 5), at([4, 0, 0], [1, 2, 3])),
    call("multiplex", [floats(3, 2), floats(3, 2, seed=1)], array([[1], [0], [1]], "int32")),
    call("scatter", X, at(2, 0), floats(2, 3, 2), True),
    call("scatter", X, at(2, 0, 2), floats(3, 3, 2), False),
    call("scatter", floats(4), array(1, "int64"), floats()),
    call("scatter_nd_add", X, fixed(at([1, 2], [0, 0], [1, 2])), floats(3, 2)),
    call("scatter_nd_add", floats(2, 0, 3), fixed(ints(0, 2)), floats(0, 3)),
    call("scatter_nd_add", X, fixed(at([[3]], [[1]])), floats(2, 1, 3, 2)),
    call("index_put", X, [at(3, 0), at(1, -1)], floats(2, 2)),
    call("index_put", X, [at(1, 1, 2)], floats(2), True),
    call("index_put", X, [bools(4, 3)], floats(1)),
    sized_by_data("masked_select", X, bools(4, 3, 2)),
    sized_by_data("masked_select", ints(2, 3), bools(3)),
    call("masked_fill", X, bools(3, 1), floats()),
    call("searchsorted", array([1, 3, 3, 7, 9]), array([[0, 3], [9, 10]])),
    call("searchsorted", fixed(at([1, 3, 3], [2, 4, 6])), at([3, 0], [7, 4]), True, True),
    call("shard_index", at([16], [1], [9]), 20, 2, 0),
    call("sequence_mask", at(1, 3, 0), 4, "float32"),
    call("sequence_mask", array([0.5, 1.5, -1.2, 2]), 3, "int64"),
    sized_by_data("sequence_mask", at([1, 3], [0, 2]), -1, "int64"),
    call("gather_tree", ints(3, 2, 2, low=0, high=9), ints(3, 2, 2, low=0, high=2)),
    sized_by_data("unique", REPEATED, True, True, True, [], "int64", True),
    sized_by_data("unique", fixed(REPEATED), True, True, True, [0], "int32", True),
    sized_by_data("unique", ints(2, 3, 6, low=0, high=2), True, True, True, [2], "int64", True),
    sized_by_data("unique", REPEATED, True, True, True, [1], "int64", True),
    sized_by_data("unique", array([2, 5, 1]), False, True, False, [], "int64", False).but(results=(0, 2)),
    sized_by_data("unique_consecutive", REPEATED, True, True, [0], "int64"),
    sized_by_data("unique_consecutive", array([1, 1, 2, 1, 1], "int32"), True, True, [], "int32"),
]

INVALID = [
    call("gather_tree", ints(3, 2, low=0), ints(3, 2, low=0)),
    call("gather", X, ints(2, 2), 0),
    call("scatter_nd_add", X, at([1, 2]), np.zeros((1, 3), "float32")),
]
