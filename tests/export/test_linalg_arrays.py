"""Tensor arrays become dense tensors in upstream MLIR, though Paddle changes them in place."""

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_outputs_close
from tests.export.test_onnx_arrays import carried_array, copy_and_pop
from tests.runtime.test_tensor_arrays import exported, growing_loop, inputs, list_operations


@pytest.mark.upstream
@pytest.mark.parametrize("build", [growing_loop, list_operations, carried_array, copy_and_pop])
def test_against_paddle(build, tmp_path):
    path = exported(build, tmp_path)
    run = xpir.load(path).compile("mlir")
    for given in inputs(2, 1), inputs(4, 3):
        assert_outputs_close(run(given), oracle.run(path, given), 1e-6)


@pytest.mark.upstream
def test_members_of_several_sizes_are_joined(tmp_path):
    """Paddle joins only members of one shape."""

    def build(paddle, x, n):
        array = paddle.tensor.create_array("float32", [x + 1, x[:, :1] * 2, x[:, :2]])
        return paddle.tensor.manipulation.tensor_array_to_tensor(array, 1)

    given = inputs(2, 1)
    x, (joined, sizes) = given["x"], xpir.load(exported(build, tmp_path)).compile("mlir")(given).values()
    np.testing.assert_array_equal(joined, np.concatenate([x + 1, x[:, :1] * 2, x[:, :2]], 1))
    assert sizes.tolist() == [3, 1, 2]
