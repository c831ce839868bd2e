"""Programs with tensor arrays, as Paddle builds and runs them."""

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_outputs_close
from xpir.errors import InputError


def growing_loop(paddle, x, n):
    array, zero = paddle.tensor.create_array("float32"), paddle.zeros([1], "int64")
    paddle.tensor.array_write(paddle.exp(x), zero, array)

    def body(i):
        last = paddle.tanh(paddle.tensor.array_read(array, i)) + 1
        paddle.tensor.array_write(last, i + 1, array)
        paddle.tensor.array_write(paddle.sin(last), i, array)
        return [i + 1]

    paddle.static.nn.while_loop(lambda i: i < n, body, [paddle.zeros([1], "int64")])
    join = paddle.tensor.manipulation.tensor_array_to_tensor
    return *join(array, 1), *join(array, 0, use_stack=True), paddle.tensor.array_length(array)


def list_operations(paddle, x, n):
    ops = paddle._C_ops
    array = paddle.tensor.create_array("float32", [x + 1, x * 2, x[:1] - 3, x * x])
    copy, middle = paddle.assign(array), ops.slice_array(array, [1], [-1])
    popped = ops.array_pop(array, 1)
    lengths = map(paddle.tensor.array_length, (array, copy, middle))
    return popped, ops.slice_array_dense(middle, [-1]), paddle.tensor.array_read(array, n - 1) * 2, *lengths


def inputs(rows, n):
    return {"x": np.random.default_rng(0).normal(size=(rows, 3)).astype("float32"), "n": np.array([n])}


def exported(build, folder):
    return oracle.export(build, {"x": ([-1, 3], "float32"), "n": ([1], "int64")}, folder / "model.json")


@pytest.mark.parametrize("build", [growing_loop, list_operations])
def test_against_paddle(build, tmp_path):
    path = exported(build, tmp_path)
    run = xpir.load(path).compile()
    for given in (inputs(2, 3), inputs(2, 3), inputs(2, 3), inputs(4, 2)):
        assert_outputs_close(run(given), oracle.run(path, given), 1e-6)


def test_an_index_outside_the_array_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"array_read.*index 3 is outside an array of 3"):
        xpir.load(exported(list_operations, tmp_path)).compile()(inputs(2, 4))
