"""Definitions that are algorithms, on random inputs, against SciPy and NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from tests import oracle
from tests.compare import assert_outputs_close
from tests.ops.sample import array, call, floats
from xpir import load
from xpir.errors import XpirError
from xpir.ops import Tensor, op
from xpir.ops.definition import Composite, as_results, checked_definition
from xpir.ops.eager import Eager


class ByDefinition(Eager):
    """Passes over direct kernels, so that it computes what the exports do."""

    def call(self, signature, arguments):
        definition = checked_definition(signature, arguments)
        if not isinstance(definition, Composite):
            return super().call(signature, arguments)
        return as_results(signature, definition.expand(signature.name, arguments))


def defined(name, *arguments):
    with ByDefinition(), np.errstate(all="ignore"):
        results = op[f"pd_op.{name}"](*[Tensor.of(x) if isinstance(x, np.ndarray) else x for x in arguments])
    return [x.data for x in results] if isinstance(results, tuple) else results.data


WIDE = np.concatenate([np.geomspace(1e-12, 600, 300), -np.geomspace(1e-3, 60, 300)])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lgamma", special.gammaln),
        ("digamma", special.digamma),
        *[(x, getattr(special, x)) for x in ("i0", "i0e", "i1", "i1e")],
    ],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 2e-7)])
def test_special_function(name, expected, dtype, tolerance):
    x = WIDE.astype(dtype)
    with np.errstate(over="ignore"):
        wanted = expected(x.astype("float64")).astype(dtype)
    np.testing.assert_allclose(defined(name, x), wanted, tolerance, 1e-13 * ("gamma" in name))


@pytest.mark.parametrize("order", [1, 2, 5, 12])
def test_polygamma(order):
    np.testing.assert_allclose(
        defined("polygamma", WIDE[:300], order), special.polygamma(order, WIDE[:300]), 1e-11
    )


def test_erfinv():
    x = np.concatenate([np.geomspace(1e-100, 0.5, 200), np.geomspace(1e-6, 0.5, 200) - 1])
    np.testing.assert_allclose(defined("erfinv", x), special.erfinv(x), 1e-10)


def test_gammaincc():
    a, x = np.geomspace(0.01, 2000, 30)[:, None], np.append(np.geomspace(1e-6, 3000, 40), [0, np.inf])
    np.testing.assert_allclose(defined("gammaincc", a, x), special.gammaincc(a, x), 1e-9, 1e-14)


@given(st.data(), st.sampled_from([32, 64]))
def test_nextafter_is_exact(data, width):
    pairs = data.draw(st.lists(st.tuples(st.floats(width=width), st.floats(width=width)), min_size=1))
    x, y = np.array(pairs, f"float{width}").T
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(defined("nextafter", x, y), np.nextafter(x, y))


@given(st.data())
def test_einsum(data):
    terms = data.draw(st.lists(st.text("abcd", max_size=4), min_size=1, max_size=3))
    sizes = dict(zip("abcd", data.draw(st.tuples(*[st.integers(0, 3)] * 4)), strict=True))
    result = "".join(data.draw(st.permutations(sorted(set("".join(terms)))))[: data.draw(st.integers(0, 4))])
    operands = [floats(*map(sizes.get, term), dtype="float64", seed=i) for i, term in enumerate(terms)]
    equation = f"{','.join(terms)}->{result}"
    found = call("einsum", operands, equation).but(results=(0,)).evaluate()["out0"]
    np.testing.assert_allclose(found, np.einsum(equation, *operands), 1e-10, 1e-12, strict=True)


@settings(max_examples=25)
@given(st.integers(1, 7), st.integers(1, 7), st.integers(0, 7), st.sampled_from(["float64", "complex128"]))
def test_factors_multiply_back_at_any_rank(rows, columns, rank, dtype):
    x = floats(2, rows, rank, dtype=dtype) @ floats(2, rank, columns, dtype=dtype, seed=1)
    u, s, vh = defined("svd", x)
    q, r = defined("qr", x)
    p, lower, upper = defined("lu_unpack", *defined("lu", x)[:2])
    values, vectors = defined("eigh", gram := x @ x.conj().mT)
    np.testing.assert_allclose(s, np.linalg.svd(x, compute_uv=False), atol=1e-11)
    for product in (u * s[:, None] @ vh, q @ r, p @ lower @ upper):
        np.testing.assert_allclose(product, x, atol=1e-11)
    np.testing.assert_allclose(vectors * values[:, None] @ vectors.conj().mT, gram, atol=1e-9)
    for basis in (u, vh.conj().mT, q, vectors):
        np.testing.assert_allclose(basis.conj().mT @ basis - np.eye(basis.shape[-1]), 0, atol=1e-11)


def test_a_seed_repeats_and_no_seed_does_not():
    def draws(seed):
        run = call("uniform", [4000], "float32", 0.0, 1.0, seed).program().compile()
        return run({})["out0"], run({})["out0"]

    np.testing.assert_array_equal(*draws(5))
    assert not np.array_equal(*draws(0))
    first, other = draws(5)[0], draws(6)[0]
    assert np.abs(np.corrcoef([first[1:], first[:-1], other[1:]]) - np.eye(3)).max() < 0.06


def test_a_sequence_longer_than_its_logits_is_refused():
    sample = call("warpctc", floats(2, 1, 3), array([[1]], "int32"), array([3], "int64"), array([1], "int64"))
    with pytest.raises(XpirError, match=r"pd_op\.warpctc.*out of bounds"):
        sample.but(results=(0,)).program().compile(optimise=False)(sample.inputs)


def test_a_singular_matrix_is_an_error_that_names_the_op():
    sample = call("inverse", array([[1, 2], [2, 4]]))
    with pytest.raises(XpirError, match=r"pd_op\.inverse.*Singular"):
        sample.program().compile()(sample.inputs)


def _transforms(paddle, x):
    spectrum = paddle.fft.rfft2(x)
    frames = paddle.signal.stft(x, 4, 2)
    return [paddle.fft.irfft2(spectrum * spectrum), paddle.abs(frames), paddle.real(paddle.fft.fftn(x))]


def _algebra(paddle, x):
    square = x @ x.T + paddle.eye(4)
    linalg = paddle.linalg
    return [
        linalg.pinv(x),
        linalg.cond(square),
        linalg.norm(x, "nuc", [0, 1]),
        linalg.cov(x),
        paddle.einsum("ij,kj,kl", x, x, x),
    ]


def _statistics(paddle, x):
    return [
        paddle.std(x, 1),
        paddle.median(x, 0),
        paddle.quantile(x, 0.3, 1),
        paddle.logaddexp(x, x * 2),
        paddle.cdist(x, x + 1),
    ]


def _losses(paddle, x):
    functional, labels, target = paddle.nn.functional, paddle.argmin(x, 1), paddle.sin(x) ** 2
    return [
        functional.cross_entropy(x, labels, label_smoothing=0.1),
        functional.cross_entropy(x, labels, target[0]),
        functional.binary_cross_entropy_with_logits(x, target, pos_weight=target[0]),
        functional.smooth_l1_loss(x, target),
        functional.normalize(x),
    ]


@pytest.mark.parametrize("build", [_transforms, _algebra, _statistics, _losses])
def test_paddles_own_programs(build, tmp_path):
    """Paddle's Python layer chooses the ops and their attributes."""
    inputs = {"x": floats(4, 8)}
    path = oracle.export(build, inputs, tmp_path / "model.json")
    for engine in ("numpy", "onnxruntime"):
        assert_outputs_close(load(path).compile(engine)(inputs), oracle.run(path, inputs))
