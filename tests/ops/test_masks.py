"""The sample calls with masks and NaNs among their data, held to Paddle.

docs/paddle-differences.md lists the ops on which xpir does not follow Paddle here.
"""

import numpy as np
import pytest

from tests.ops import test_onnx
from tests.ops.sample import floats
from tests.ops.samples import labelled

MASKED = (
    "softmax max min amax amin argmax argmin argsort cummax cummin logsumexp maximum minimum where "
    "masked_fill add multiply scale clip exp expm1 sigmoid tanh relu relu6 hardsigmoid elu tril pad "
    "cumsum sum mean isinf isfinite"
)
WITH_NAN = (
    "softmax log_softmax max min argsort maximum minimum fmax fmin clip where sum mean cumsum matmul "
    "layer_norm softshrink hardshrink thresholded_relu leaky_relu gelu sigmoid isnan isfinite"
)
CASES = [
    *[(name, value) for name in MASKED.split() for value in (-np.inf, -1e9)],
    *[(name, np.nan) for name in WITH_NAN.split()],
]


def first_call(name):
    """That takes several float32 numbers."""
    return next(
        sample
        for sample in labelled().values()
        if sample.name == f"pd_op.{name}"
        and any(x.dtype == np.float32 and x.size > 4 for x in sample.tensor_inputs.values())
    )


@pytest.mark.parametrize(("name", "value"), CASES)
def test_planted(name, value):
    plain = first_call(name)
    target = next(key for key, x in plain.tensor_inputs.items() if x.dtype == np.float32 and x.size > 4)
    places = floats(plain.inputs[target].size).argsort()[:2].tolist()

    def plant(key, x):
        x = x.copy()
        x.put(places if key == target else [], value)
        return x

    sample = plain.with_floats(plant)
    sample.assert_matches(sample.program().compile()(sample.inputs))
    test_onnx.check(sample)
