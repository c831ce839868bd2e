"""The fast array routines against the definitions of their ops, written as plain loops."""

import math

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xpir.ops.kernels import convolution, depthwise, pooling
from xpir.ops.kernels.convolution import convolve, convolve_filter_grad, convolve_input_grad
from xpir.ops.kernels.pooling import pool_max, pool_max_grad, pool_sum, pool_sum_grad
from xpir.ops.kernels.selection import select
from xpir.ops.kernels.special import erf
from xpir.ops.kernels.summation import summed

quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@st.composite
def geometries(draw, most_dilation=3):
    axes = []
    for longest in (14, 5, 3)[: draw(st.integers(1, 3))]:
        taps, stride, dilation = (draw(st.integers(1, most)) for most in (4, 3, most_dilation))
        pad = draw(st.tuples(st.integers(0, 3), st.integers(0, 3)))
        size = max((taps - 1) * dilation + 1 - sum(pad), 1) + draw(st.integers(0, longest))
        axes.append((size, taps, stride, pad, dilation))
    return tuple(zip(*axes, strict=True))


def each_window(sizes, window, strides, pads, dilations):
    """The output's sizes, and for each tap its index into the padded input."""
    axes = list(zip(sizes, window, strides, pads, dilations, strict=True))
    counts = [(n + sum(p) - (k - 1) * d - 1) // s + 1 for n, k, s, p, d in axes]
    return counts, {
        tap: (
            ...,
            *(
                slice(t * d, t * d + c * s, s)
                for t, c, (_, _, s, _, d) in zip(tap, counts, axes, strict=True)
            ),
        )
        for tap in np.ndindex(*window)
    }


def plain_convolve(x, w, strides, pads, dilations, groups):
    counts, taps = each_window(x.shape[2:], w.shape[2:], strides, pads, dilations)
    x = np.pad(x, [(0, 0), (0, 0), *pads])
    x, w = x.reshape(len(x), groups, -1, *x.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
    total = sum(np.einsum("ngc...,goc->ngo...", x[index], w[..., *tap]) for tap, index in taps.items())
    return total.reshape(len(x), -1, *counts)


@quick
@given(
    geometries(),
    st.sampled_from([(1, 3, 4), (1, 8, 2), (3, 1, 1), (4, 1, 1), (2, 1, 2), (2, 3, 2)]),
    st.integers(1, 3),
    st.booleans(),
)
def test_convolution_and_its_adjoints(geometry, channels, batch, in_small_blocks):
    sizes, window, strides, pads, dilations = geometry
    groups, inputs, outputs = channels
    random = np.random.default_rng(0).standard_normal
    x, w = random((batch, groups * inputs, *sizes)), random((groups * outputs, inputs, *window))
    options = strides, pads, dilations, groups
    with pytest.MonkeyPatch.context() as patch:
        if in_small_blocks:
            patch.setattr(convolution, "MIN_COLUMNS", 1)
            patch.setattr(convolution, "CACHE_BYTES", 1)
            patch.setattr(depthwise, "CACHE_BYTES", 1)
        out = convolve(x, w, *options)
        grad = random(out.shape)
        x_grad = convolve_input_grad(grad, w, x.shape, *options)
        w_grad = convolve_filter_grad(x, grad, w.shape, *options)
        together = convolution.convolve_grads(x, w, grad, *options)
    for actual, expected in zip(together, (x_grad, w_grad), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-11)
    np.testing.assert_allclose(out, plain_convolve(x, w, *options), atol=1e-12)
    dx, dw = random(x.shape), random(w.shape)
    assert (x_grad * dx).sum() == pytest.approx((plain_convolve(dx, w, *options) * grad).sum())
    assert (w_grad * dw).sum() == pytest.approx((plain_convolve(x, dw, *options) * grad).sum())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("groups", [1, 4])
def test_a_non_finite_value_stays_in_its_windows(poison, groups):
    x, w = np.ones((1, 4, 13, 9), "float32"), np.ones((4, 4 // groups, 3, 3), "float32")
    x[0, 2, 5, 4] = poison
    options = (1, 1), [(1, 1), (1, 1)], (1, 1), groups
    expected = plain_convolve(x, w, *options)
    np.testing.assert_array_equal(convolve(x, w, *options), expected)
    np.testing.assert_array_equal(convolve_input_grad(x, w, x.shape, *options), expected)
    np.testing.assert_array_equal(convolution.convolve_grads(np.zeros_like(x), w, x, *options)[0], expected)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_floats_are_summed_in_float32(dtype):
    x = np.ones((1, 1, 64, 64), dtype)
    options = (1, 1), [(0, 0), (0, 0)]
    for out in convolve(x, x, *options, (1, 1), 1), pool_sum(x, (64, 64), *options):
        assert (out.dtype, out.item()) == (dtype, 4096)


def test_an_empty_batch():
    x, w = np.ones((0, 2, 5, 5)), np.ones((3, 2, 3, 3))
    options = (1, 1), [(0, 0), (0, 0)], (1, 1), 1
    out = convolve(x, w, *options)
    assert out.shape == (0, 3, 3, 3)
    assert convolve_input_grad(out, w, x.shape, *options).shape == x.shape
    assert not convolve_filter_grad(x, out, w.shape, *options).any()
    assert pool_max(x, (3, 3), *options[:2]).shape == (0, 2, 3, 3)


@quick
@given(geometries(most_dilation=1), st.booleans())
def test_pooling_and_its_gradients(geometry, in_small_blocks):
    sizes, window, strides, pads, _ = geometry
    random = np.random.default_rng(0)
    x = random.integers(-3, 3, (2, 2, *sizes)).astype(float)  # with many ties
    _, taps = each_window(*geometry)
    around = [(0, 0), (0, 0), *pads]
    inside = (..., *(slice(before, before + size) for size, (before, _) in zip(sizes, pads, strict=True)))
    low, zero = np.pad(x, around, constant_values=-np.inf), np.pad(x, around)
    stacked = np.stack([low[index] for index in taps.values()])
    with pytest.MonkeyPatch.context() as patch:
        if in_small_blocks:
            patch.setattr(pooling, "CACHE_BYTES", 1)
        largest, total = pool_max(x, window, strides, pads), pool_sum(x, window, strides, pads)
    np.testing.assert_array_equal(largest, stacked.max(0))
    np.testing.assert_array_equal(total, sum(zero[index] for index in taps.values()))

    grad = random.standard_normal(total.shape)
    max_grad, sum_grad = np.zeros(zero.shape), np.zeros(zero.shape)
    for number, index in enumerate(taps.values()):
        max_grad[index] += grad * (stacked.argmax(0) == number)
        sum_grad[index] += grad
    np.testing.assert_allclose(pool_max_grad(x, largest, grad, window, strides, pads), max_grad[inside])
    np.testing.assert_allclose(pool_sum_grad(grad, x.shape, window, strides, pads), sum_grad[inside])


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 4e-7), ("float64", 1e-15), ("float16", 1e-3)])
def test_erf(dtype, tolerance):
    limits = np.finfo(dtype)
    wide = np.geomspace(float(limits.tiny), float(limits.max) / 2, 2000)
    x = np.concatenate([np.linspace(-7, 7, 60001), wide, -wide, [np.inf, -np.inf, np.nan]]).astype(dtype)
    out = erf(x)
    assert out.dtype == dtype
    np.testing.assert_allclose(out, [math.erf(value) for value in x.tolist()], rtol=tolerance)
    assert erf(np.zeros((), dtype)).shape == ()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int64"])
def test_select_keeps_every_bit(dtype):
    random = np.random.default_rng(0)
    condition = random.random((3, 1000)) < 0.5
    x, y = np.frombuffer(random.bytes(2 * condition.size * np.dtype(dtype).itemsize), dtype).reshape(2, 3, -1)
    choices = [x, y[:, ::-1], y[0], np.array(0, dtype), np.array(-0.0, dtype), np.array(3, dtype)]
    for a in choices:
        for b in choices:
            assert select(condition, a, b).tobytes() == np.where(condition, a, b).tobytes()


@quick
@given(st.lists(st.tuples(st.sampled_from([0, 1, 2, 3, 40]), st.booleans()), max_size=4), st.booleans())
def test_sums_and_sums_of_products(sizes, is_transposed):
    shape, axes = [size for size, _ in sizes], tuple(i for i, (_, summed) in enumerate(sizes) if summed)
    x, y = (np.random.default_rng(seed).standard_normal(shape) for seed in (0, 1))
    x = np.array(x, order="F") if is_transposed else x
    np.testing.assert_allclose(summed(x, axes).ravel(), x.sum(axes).ravel(), atol=1e-9)
    np.testing.assert_allclose(summed(x, axes, y).ravel(), (x * y).sum(axes).ravel(), atol=1e-9)


@pytest.mark.parametrize("size", [2**22, 1_000_003])
def test_a_long_sum_keeps_its_precision(size):
    x = np.full(size, 0.1, np.float32)
    assert summed(x, (0,)).item() == pytest.approx(size * 0.1, rel=2e-5)
    assert summed(x, (0,), x).item() == pytest.approx(size * 0.01, rel=2e-5)
