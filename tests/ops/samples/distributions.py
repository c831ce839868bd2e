"""Draws cannot equal Paddle's, so their distributions are compared."""

import numpy as np

from tests.ops.sample import array, call

SHAPE = [50, 100]
UNSEEDED = {"linalg": "MLIR has no source of random numbers"}


def all_of(value, dtype="float32"):
    return np.full(SHAPE, value, dtype)


def draw(low, high, name, *arguments, **named):
    sample = call(name, *arguments, **named)
    return sample.but(draws=(low, high), lacks={} if sample.arguments.get("seed") else UNSEEDED)


SAMPLES = [
    draw(-1, 3, "uniform", SHAPE, "float32", -1.0, 3.0, 7),
    draw(0, 1, "uniform", SHAPE, "float64", 0.0, 1.0, 0),
    draw(2, 3, "uniform", array(SHAPE, "int64"), "float32", array([2]), array([3]), 0),
    draw(-1, 2, "uniform_inplace", all_of(0), -1.0, 2.0, 3),
    draw(-1, 1, "uniform_random_batch_size_like", all_of(0), [200, -1], 0, 1, seed=5),
    call("uniform_random_batch_size_like", all_of(0)[:3], [-1, 3], 0, 0, 2.0, 2.0, 1, 2, 3, 5.0),
    draw(-np.inf, np.inf, "gaussian", SHAPE, 1.0, 2.0, 3, "float32"),
    draw(-np.inf, np.inf, "gaussian", SHAPE, 0.0, 1.0, 0, "float64"),
    draw(-np.inf, np.inf, "gaussian_inplace", all_of(0), -1.0, 0.5, 9),
    draw(-1, 2, "truncated_gaussian_random", SHAPE, 1.0, 2.0, 4, -1.0, 2.0),
    draw(0, np.inf, "exponential_", all_of(0), 2.0),
    draw(-2, 4, "randint", -2, 5, SHAPE),
    draw(0, 999, "randint", 0, 1000, SHAPE, "int32"),
    draw(3, 7, "random", all_of(0), 3, 8),
    draw(0, 4999, "randperm", 5000, "int64"),
    draw(0, 1, "bernoulli", all_of(0.3)),
    draw(0, 2, "multinomial", array([1, 5, 2, 0]), 5000, True),
    draw(1, 3, "multinomial", np.tile(array([0, 1, 5, 2]), (2500, 1)), 2, False),
    draw(0, 1, "gumbel_softmax", np.tile(array([0, 1, -1, 2]), (2500, 1)), 0.5),
    draw(0, 1, "gumbel_softmax", np.tile(array([[0], [1], [-1]]), 2000), 1.0, True, 0),
    *[draw(0, np.inf, "standard_gamma", all_of(alpha)) for alpha in (0.4, 3)],
    draw(0, 1, "dirichlet", np.tile(array([0.5, 1, 4]), (3000, 1))),
    draw(0, 30, "binomial", all_of(30), all_of(0.3)),
    *[draw(0, np.inf, "poisson", all_of(rate)) for rate in (1.5, 200)],
]

INVALID = [call("uniform", [2, -3], "float32", 0.0, 1.0, 0), call("randint", 3, 3, [2])]
