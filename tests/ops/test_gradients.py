"""Each op's gradient, held to Paddle's autograd and to finite differences in float64."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests import oracle
from tests.ops.sample import floats
from tests.ops.samples import each_sample
from xpir.dialects import catalog

REAL = ("float32", "float64")
STEP = 1e-6


def float_inputs(sample):
    return {name: x for name, x in sample.tensor_inputs.items() if x.dtype.name in REAL}


def is_differentiable(sample):
    dtypes = {x.dtype.name for x in sample.inputs.values()}
    return bool(float_inputs(sample)) and not sample.halves and not any("complex" in name for name in dtypes)


@cache
def cotangents(sample):
    outputs = enumerate(sample.evaluate().items())
    return {
        name: floats(*y.shape, dtype=y.dtype.name, seed=i + 7)
        for i, (name, y) in outputs
        if y.dtype.name in REAL
    }


def gradients(sample, cotangents, floats_as=None):
    """Ours, by input name."""
    cast = {name: x.astype((floats_as or {}).get(x.dtype.name, x.dtype)) for name, x in sample.inputs.items()}
    program = sample.program(floats_as=floats_as)
    dtypes = {output["name"]: output["dtype"] for output in program.info()["outputs"]}
    seeds = {f"{name}@GRAD": g.astype(dtypes[name]) for name, g in cotangents.items()}
    outputs = program.grad(list(cotangents), list(float_inputs(sample))).compile()(cast | seeds)
    return {name: outputs[f"{name}@GRAD"] for name in float_inputs(sample)}


def paddles_gradients(sample, cotangents):
    """Empty where Paddle has no gradient for the op."""
    with TemporaryDirectory() as folder:
        sample.program(dynamic=False).save(path := Path(folder, "model.json"))
        try:
            return oracle.gradients(path, sample.inputs, cotangents)
        except oracle.PaddleError:
            return {}


def assert_near(actual, expected, tolerance, name):
    scale = max(np.abs(expected[np.isfinite(expected)]).max(initial=0), 1e-2)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, err_msg=name)


def slopes(sample):
    """For each float input, a direction and the slopes along it from the left and from the right."""
    run = sample.program(dynamic=False, floats_as={"float32": "float64"}).compile()
    inputs = {name: x.astype("float64") if x.dtype == "float32" else x for name, x in sample.inputs.items()}

    def loss(name, step):
        outputs = run(inputs | {name: inputs[name] + step})
        return sum((outputs[key] * g).sum() for key, g in cotangents(sample).items())

    for name, x in float_inputs(sample).items():
        direction = floats(*x.shape, dtype="float64", seed=3)
        if x.ndim > 1 and x.shape[-1] > 1 and np.array_equal(x, x.mT):  # a symmetric matrix must stay so
            direction = direction + direction.mT
        left, middle, right = (loss(name, direction * STEP * sign) for sign in (-1, 0, 1))
        yield name, direction, (middle - left) / STEP, (right - middle) / STEP


def has_gradient(sample):
    return is_differentiable(sample) and not sample.draws and bool(cotangents(sample))


@each_sample("gradient", has_gradient)
def test_finite_differences(sample):
    ours = gradients(sample, cotangents(sample), {"float32": "float64"})
    with np.errstate(all="ignore"):
        for name, direction, left, right in slopes(sample):
            assert ours[name].shape == direction.shape
            if abs(left - right) <= 1e-4 * (1 + abs(left)):  # not at a kink, a tie or an infinity
                assert_near((ours[name] * direction).sum(), np.asarray((left + right) / 2), 1e-3, name)


@each_sample("paddle's gradient", lambda x: has_gradient(x) and not x.reference and "gradient" not in x.lacks)
def test_paddles_autograd(sample):
    seeds = cotangents(sample)
    if not catalog.signature(sample.name).results[0].is_list:  # Paddle ignores those of the other results
        seeds = dict(list(seeds.items())[:1])
    theirs = paddles_gradients(sample, seeds)
    for name, actual in gradients(sample, seeds).items():
        assert (actual.shape, actual.dtype) == (sample.inputs[name].shape, sample.inputs[name].dtype)
        if theirs.get(name) is not None:
            is_defined = np.isfinite(sample.inputs[name]) & np.isfinite(theirs[name])
            assert_near(actual[is_defined], theirs[name][is_defined], max(sample.tolerance or 0, 1e-4), name)
