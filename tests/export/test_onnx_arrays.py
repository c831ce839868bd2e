"""Tensor arrays become ONNX sequences, though Paddle changes them in place."""

import numpy as np
import onnx
import pytest

import xpir
from tests import oracle
from tests.compare import assert_outputs_close
from tests.runtime.test_tensor_arrays import exported, growing_loop
from xpir.runtime.compiled.onnx_runtime import load


def rewriting_loop(paddle, x, n):
    joined, _, stacked, _, length = growing_loop(paddle, x, n)
    return joined, stacked, length


def carried_array(paddle, x, n):
    """Members of several sizes, appended in a branch."""

    def body(i, array):
        def append():
            paddle.tensor.array_write(x[: i + 1] * 2, paddle.tensor.array_length(array), array)

        paddle.static.nn.cond(i % 2 == 0, append)
        return [i + 1, array]

    start = [paddle.zeros([1], "int64"), paddle.tensor.create_array("float32", [x + 1])]
    _, array = paddle.static.nn.while_loop(lambda i, _: i < n, body, start)
    length = paddle.tensor.array_length(array)
    return paddle.tensor.array_read(array, length - 1).reshape([-1]), length


def copy_and_pop(paddle, x, n):
    array = paddle.tensor.create_array("float32", [x + 1, x * 2, x[:1] - 3, x * x, x])
    copy = paddle.assign(array)
    popped, last = paddle._C_ops.array_pop(array, 1), paddle._C_ops.slice_array_dense(copy, [-2])
    return (
        popped,
        last,
        paddle.tensor.array_read(array, n) * 2,
        *map(paddle.tensor.array_length, (array, copy)),
    )


def sliced(paddle, x, n):
    array = paddle.tensor.create_array("float32", [x + 1, x * 2, x - 3, x * x, x * 5])
    parts = [paddle._C_ops.slice_array(array, *bounds) for bounds in (([1], [-1]), ([-2], [99]), (n, n + 2))]
    return [paddle.tensor.manipulation.tensor_array_to_tensor(part, 0)[0] for part in parts]


@pytest.mark.parametrize("build", [rewriting_loop, carried_array, copy_and_pop, sliced])
def test_against_paddle(build, tmp_path):
    source = exported(build, tmp_path)
    xpir.load(source).export(path := tmp_path / "m.onnx")
    onnx.checker.check_model(path, full_check=True)
    run = load(path, threads=1)
    for rows, n in (2, 0), (2, 1), (4, 3):
        inputs = {"x": np.random.default_rng(0).normal(size=(rows, 3)).astype("float32"), "n": np.array([n])}
        expected = oracle.run(source, inputs)
        assert_outputs_close(xpir.load(source).compile()(inputs), expected, 1e-6)
        assert_outputs_close(dict(zip(expected, run(list(inputs.values())), strict=True)), expected, 1e-6)


def test_a_python_list_has_its_dtype_only_in_its_type(tmp_path):
    (source := tmp_path / "m.mlir").write_text("""
        %x = pd_op.data "x" : tensor<?xf64>
        %list = pd_op.create_array {dtype = undefined} : !pd_op.tensor_array<tensor<?xf64>>
        %end = pd_op.array_length(%list) : tensor<1xi64>
        %same = pd_op.array_write_(%list, %x, %end) : !pd_op.tensor_array<tensor<?xf64>>
        %y, %n = pd_op.array_to_tensor(%list) {axis = 1, use_stack = true} : tensor<?x?xf64>, tensor<?xi32>
        %fetch = pd_op.fetch(%y) {name = "y", col = 0} : tensor<?x?xf64>
    """)
    x = np.arange(3.0)
    assert_outputs_close(xpir.load(source).compile("onnxruntime")(x=x), {"y": x[:, None]})
