"""Drawn calls of the detection and recurrent ops, in which ties, edges and empty lists are common.

XPIR_SWEEP=1 draws ten times as many.
"""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ops.sample import array, call, floats
from tests.ops.samples.recurrence import rnn
from xpir.errors import UnsupportedError

few = settings(max_examples=40 if "XPIR_SWEEP" in os.environ else 4)
sizes, seeds, flags = st.integers(1, 4), st.integers(0, 10**6), st.booleans()


def on_a_grid(count, seed):
    """Boxes on half pixels, so that edges coincide. Some are flat, and some lie outside a small map."""
    random = np.random.default_rng(seed)
    corner = random.integers(-4, 12, (count, 2))
    return (np.concatenate([corner, corner + random.integers(0, 12, (count, 2))], 1) / 2).astype("float32")


def distinct(*shape, seed):
    return (np.random.default_rng(seed).permutation(np.prod(shape)).reshape(shape) / np.prod(shape)).astype(
        "f"
    )


def check(sample):
    """The kernel, the definition and the ONNX export, each against Paddle."""
    sample.assert_matches(sample.evaluate())
    sample.assert_matches(sample.program().apply("decompose").compile(optimise=False)(sample.inputs))
    sample.assert_matches(sample.program().compile("onnxruntime")(sample.inputs))


@few
@given(
    st.sampled_from(["roi_align", "roi_pool", "psroi_pool"]), sizes, sizes, st.integers(0, 2), flags, seeds
)
def test_regions(name, height, width, ratio, flag, seed):
    x, boxes = floats(2, 2 * height * width, 5, 4, seed=seed), on_a_grid(5, seed)
    if name == "roi_align":
        boxes[:, 2:] += 0.5  # Paddle gives NaN for a box without samples
    rest = {"roi_align": (1.0, ratio, flag), "roi_pool": (0.5 + flag,), "psroi_pool": (2, 0.5 + flag)}[name]
    check(call(name, x, boxes, array([seed % 6, 5 - seed % 6], "int32"), height, width, *rest))


@few
@given(st.integers(1, 30), st.sampled_from([0.0, 0.25, 0.5]), seeds)
def test_nms(count, threshold, seed):
    check(call("nms", on_a_grid(count, seed), threshold))


@few
@given(st.integers(-1, 6), st.integers(-1, 9), flags, flags, seeds)
def test_matrix_nms(top, most, gaussian, normalized, seed):
    boxes, scores = on_a_grid(14, seed).reshape(2, 7, 4), distinct(2, 3, 7, seed=seed)
    boxes[:, 1] = boxes[:, 0]
    check(
        call("matrix_nms", boxes, scores, 0.3, top or 1, most, 0.1, gaussian, 2.0, seed % 3 - 1, normalized)
    )


@few
@given(st.integers(0, 14), st.integers(0, 6), st.sampled_from([1.0, 0.7]), flags, seeds)
def test_proposals(top, most, eta, pixels, seed):
    scores, deltas = distinct(2, 2, 2, 3, seed=seed), floats(2, 8, 2, 3, seed=seed)
    operands = scores, deltas, array([[8, 9], [seed % 5, 6]]), on_a_grid(12, seed), np.ones((12, 4), "f") / 4
    check(call("generate_proposals", *operands, top, most, 0.6, 1.5, eta, pixels))


@few
@given(sizes, st.integers(1, 2), st.integers(0, 2), seeds)
def test_deformable_conv_on_whole_and_half_pixels(taps, stride, pad, seed):
    side = (5 + 2 * pad - taps) // stride + 1
    offset = (floats(1, 2 * taps * taps, side, side, low=-8, high=8, seed=seed).round() / 2).astype("f")
    operands = floats(1, 2, 5, 5), offset, floats(2, 2, taps, taps), None
    check(call("deformable_conv", *operands, [stride] * 2, [pad] * 2, [1, 1], 1, 1, 1))


@few
@given(st.sampled_from(["LSTM", "GRU", "RNN_TANH", "RNN_RELU"]), st.integers(1, 3), flags, seeds)
def test_recurrence(mode, layers, both, seed):
    check(rnn(mode, layers, 1 + both, np.random.default_rng(seed).integers(0, 5, 3, "int32")))


def test_a_box_without_samples_gives_zero():
    sample = call(
        "roi_align", floats(1, 2, 4, 4), array([[1, 1, 1, 3]]), array([1], "int32"), 2, 2, 1.0, -1, True
    )
    check(sample.but(reference=lambda **_: np.zeros((1, 2, 2, 2), "float32")))


def test_training_drops_values_between_layers():
    check(rnn("GRU", 2, dropout=1.0))  # the one rate that leaves nothing to chance
    run = rnn("GRU", 2, dropout=0.5).program().compile()
    first, second = (run(rnn("GRU", 2).inputs) for _ in range(2))
    np.testing.assert_array_equal(first["out1"][0], second["out1"][0])
    assert not np.array_equal(first["out1"][1], second["out1"][1])


def test_what_is_not_implemented_is_refused():
    with pytest.raises(UnsupportedError, match="negative threshold"):
        call("nms", on_a_grid(3, 0), -0.5).program()
