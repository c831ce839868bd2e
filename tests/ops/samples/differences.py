"""Calls that Paddle's kernels get wrong, held to NumPy or SciPy: see docs/paddle-differences.md."""

import numpy as np
from scipy.special import gammaincc

from tests.ops.sample import array, call, floats

SAMPLES = [
    call("cumsum", array([1.5]), 0, False, True).but(reference=lambda x: np.zeros_like(x)),
    call("cumprod", array([1.5]), 0, True, False).but(reference=lambda x: np.ones_like(x)),
    call("p_norm", array(1.5), 0.0, 0).but(reference=lambda x: np.linalg.norm(x.ravel(), 0)),
    call("frobenius_norm", floats(2, 3, dtype="complex64"), [0, 1], False, True).but(
        reference=lambda x: np.linalg.norm(x).astype(x.dtype)
    ),
    call("svdvals", floats(1, 2, 2, 2)).but(reference=lambda x: np.linalg.svd(x, compute_uv=False)),
    call("baddbmm", floats(2, 3), floats(2, 2, 4), floats(2, 4, 3), 0.5, 2.0).but(
        reference=lambda input, x, y: input / 2 + 2 * x @ y
    ),
    call("gammaincc", floats(3, low=1, high=4), array([2])).but(reference=lambda x, y: gammaincc(x, y)),
    call("shuffle_channel", floats(1, 4, 2, 2, dtype="float64"), 2).but(
        reference=lambda x: x[:, [0, 2, 1, 3]]
    ),
    call("histogram", array([-1, 0, 1, 1], "int32"), None, 4, -1.0, 1.8).but(
        reference=lambda input: np.histogram(input, 4, (-1, 1.8))[0]
    ),
]
