"""What the sample calls of the spatial ops cannot show: every size, and Paddle's predictor."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import oracle
from tests.ops.sample import call, fixed, floats
from tests.ops.samples import convolution, pooling, resampling
from xpir.ops.analysis import infer_shapes
from xpir.ops.interface import outputs_of
from xpir.symbolic import evaluate, symbols_of

FAMILIES = [*convolution.SAMPLES, *pooling.SAMPLES, *resampling.SAMPLES]
GRAD_CALLS = {sample.name: sample for sample in reversed(FAMILIES) if sample.name.endswith("_grad")}


def last_size(sample):
    """The formula of the result's last size, and the constraints."""
    module = sample.program().module
    shapes = infer_shapes(module)
    return shapes.shape(outputs_of(module)["out0"])[-1], shapes.constraints


@given(st.integers(1, 40), st.integers(1, 20), st.integers(1, 2**20))
def test_a_formula_for_a_scaled_size_agrees_with_doubles(top, bottom, multiple):
    scale = top / bottom
    formula, _ = last_size(resampling.resize("linear", floats(1, 1, 20), scale=[scale]))
    if symbols_of(formula) == {"x_2"}:
        for size in multiple, multiple * bottom:
            assert evaluate(formula, {"x_2": size}) == int(size * scale)
    else:  # only a scale that was rounded down can leave a product short of an integer
        numerator, denominator = scale.as_integer_ratio()
        assert numerator * bottom < top * denominator


WINDOWS = {
    "conv": call("conv2d", floats(1, 1, 1, 9), fixed(floats(1, 1, 1, 3)), [1, 3], dilations=[1, 3]),
    "pool": pooling.pool("avg", floats(1, 1, 1, 9), [1, 5], [1, 2], [0, 0, 1, 0]),
    "ceil": pooling.pool("max", floats(1, 1, 1, 9), [1, 6], [1, 2], ceil_mode=True),
}


@pytest.mark.parametrize("sample", WINDOWS.values(), ids=WINDOWS)
def test_a_window_takes_the_sizes_that_paddle_does(sample, tmp_path):
    formula, constraints = last_size(sample)
    sample.program().save(path := tmp_path / "model.json")
    name = next(iter(sample.inputs))
    for size in range(1, 12):
        try:
            count = oracle.run(path, sample.inputs | {name: floats(1, 1, 1, size)})["out0"].shape[-1]
        except oracle.PaddleError:
            count = 0
        sizes = {f"{name}_{axis}": n for axis, n in enumerate((1, 1, 1, size))}
        assert (0 if constraints.violated(sizes) else evaluate(formula, sizes)) == count


@pytest.mark.parametrize("sample", GRAD_CALLS.values(), ids=GRAD_CALLS)
def test_the_predictor_runs_a_grad_op(sample, tmp_path):
    sample.program().save(path := tmp_path / "model.json")
    for name, expected in oracle.run(path, sample.inputs, "predictor").items():
        np.testing.assert_allclose(sample.evaluate()[name], expected, atol=1e-4)


def test_a_convolution_gradient_that_nothing_uses_is_left_out():
    sample = GRAD_CALLS["pd_op.conv2d_grad"]
    for result in 0, 1:
        one = sample.but(results=(result,))
        one.assert_matches(one.program().compile()(one.inputs))


def test_a_convolution_of_nothing_has_gradients_of_zero():
    sample = call("conv2d_transpose", floats(2, 3, 7, 0), floats(3, 1, 2, 3), [2, 1], [1, 0])
    program = sample.program().grad(["out0"], ["filter"])
    outputs = program.compile()(sample.inputs | {"out0@GRAD": np.ones((2, 1, 12, 2), np.float32)})
    np.testing.assert_array_equal(outputs["filter@GRAD"], np.zeros((3, 1, 2, 3)))


def test_a_convolution_of_nothing_exports_as_zeros():
    sample = call("conv2d_transpose", floats(3, 0, 3, 0), floats(0, 3, 3, 3), [2, 3], [1, 0, 0, 1], [1, 2])
    sample.assert_matches(sample.program().compile("onnxruntime")(sample.inputs))
