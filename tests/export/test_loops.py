"""The language of linalg forms, compiled by real back ends and held to NumPy."""

import math
import operator
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from xpir.dialects.types import numpy_dtype
from xpir.export.linalg.module import LinalgModule
from xpir.ops.scope import Origin, Scope
from xpir.ops.tensor import Tensor
from xpir.runtime.compiled import iree, upstream
from xpir.symbolic import broadcast, evaluate, product, symbol

ENGINES = [pytest.param(iree, id="iree"), pytest.param(upstream, id="mlir", marks=pytest.mark.upstream)]
N, M, K = symbol("n"), symbol("m"), symbol("k")
random = np.random.default_rng(0)


def compile_form(engine, form, *inputs):
    """`inputs` are (shape, dtype) pairs; `form` gives a list of tensors."""
    tensors = [Tensor(*item) for item in inputs]
    symbols = Scope()
    symbols.origins = {size: Origin(x, axis) for x in tensors for axis, size in enumerate(x.shape)}
    module = LinalgModule(symbols)
    for position, tensor in enumerate(tensors):
        module.add_input(f"x{position}", tensor)
    module.finish({f"y{i}": result for i, result in enumerate(form(module.builder, *tensors))})
    module.function.verify()
    run = engine.load(module)
    return lambda *arrays: run(arrays)


def check(actual, expected):
    for position, (a, e) in enumerate(zip(actual, expected, strict=True)):
        e = np.asarray(e)
        assert (a.shape, a.dtype) == (e.shape, e.dtype), position
        if e.dtype.kind in "biu":
            np.testing.assert_array_equal(a, e, err_msg=str(position))
        else:
            tolerance = {2: 1e-2, 4: 1e-5, 8: 1e-12}[e.real.itemsize]
            wide = np.complex128
            np.testing.assert_allclose(
                a.astype(wide), e.astype(wide), tolerance, tolerance, err_msg=str(position)
            )


def floats(*shape):
    return random.standard_normal(shape, np.float32)


ARITHMETIC = [operator.add, operator.mul, operator.eq, operator.ne]
ORDER = [operator.lt, operator.ge]
DIVISION = [operator.sub, operator.floordiv, operator.mod]
BITS = [operator.and_, operator.xor, lambda x, _: ~x]
SHIFTS = [operator.lshift, operator.rshift]
SIGN = [lambda x, _: -x, lambda x, _: abs(x)]
REALS = [0.0, -0.0, 1.5, -2.0, 7.0, math.inf, math.nan]
OPERATORS = {
    "bool": ([False, True], ARITHMETIC + ORDER + BITS),
    "uint8": ([0, 1, 7, 200, 255], ARITHMETIC + ORDER + DIVISION + BITS + SHIFTS),
    "int32": ([0, 1, -1, 7, -3, 40, -(2**31)], ARITHMETIC + ORDER + DIVISION + BITS + SHIFTS + SIGN),
    "float32": (REALS, [*ARITHMETIC, *ORDER, *DIVISION, *SIGN, operator.truediv]),
    "complex64": ([1j, 2 - 3j, -1.5], [*ARITHMETIC, *SIGN, operator.sub, operator.truediv]),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("dtype", OPERATORS)
def test_operators_mean_what_they_do_in_numpy(engine, dtype):
    values, functions = OPERATORS[dtype]
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.array(values, dtype)] * 2))
    with np.errstate(all="ignore"):
        expected = [function(x, y) for function in functions]

    def form(b, x, y):
        return [
            b.compute(x.shape, result.dtype.name, lambda i, f=f: f(b.read(x, i), b.read(y, i)))
            for f, result in zip(functions, expected, strict=True)
        ]

    check(compile_form(engine, form, ([N], dtype), ([N], dtype))(x, y), expected)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_math_and_casts_in_other_precisions(engine, dtype):
    x = np.array([0.0, 0.5, 1.75, 3.0]).astype(numpy_dtype(dtype))
    targets = ["bool", "uint8", "int64", "float32"]

    def form(b, x):
        functions = [
            b.compute(x.shape, dtype, lambda i, n=n: b.math(n, b.read(x, i))) for n in ("exp", "sin")
        ]
        return [*functions, *(b.convert(x, target) for target in targets), b.constant(np.flip(values))]

    values = x
    expected = [np.exp(x), np.sin(x), *(x.astype(target) for target in targets), x[::-1]]
    check(compile_form(engine, form, ([N], dtype))(x), expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_powers_and_angles_at_their_corners(engine):
    values = np.array([0.0, -0.0, 1, -1, 0.5, -2.5, 3, -4, np.inf, -np.inf, np.nan], np.float32)
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))

    def form(b, x, y):
        elements = [lambda i, n=n: b.math(n, b.read(x, i), b.read(y, i)) for n in ("powf", "atan2")]
        elements += [lambda i, n=n: b.read(x, i) ** n for n in (4, -3, 0.5)]
        return [b.compute(x.shape, "float32", element) for element in elements]

    with np.errstate(all="ignore"):
        expected = [x**y, np.arctan2(x, y), *(np.power(x, np.full_like(x, n)) for n in (4, -3, 0.5))]
    check(compile_form(engine, form, ([N], "float32"), ([N], "float32"))(x, y), expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_sizes_of_one_broadcast_at_run_time(engine):
    def form(b, x, y):
        shape = (broadcast(N, M), 3)
        return [
            b.compute(
                shape, "float32", lambda *i: b.read_broadcast(x, shape, i) + b.read_broadcast(y, shape, i)
            )
        ]

    run = compile_form(engine, form, ([N, 3], "float32"), ([M, 1], "float32"))
    for n, m in [(4, 4), (1, 5), (5, 1)]:
        x, y = floats(n, 3), floats(m, 1)
        check(run(x, y), [x + y])


@pytest.mark.parametrize("engine", ENGINES)
def test_moving_elements(engine):
    def form(b, x, places):
        return [
            b.reshape(x, [N * 2, 3, 1, M]),
            b.reshape(x, [M, 3, 2 * N]),
            b.transpose(x, [2, 0, 1]),
            b.slice(x, [0, 4, M - 1], [N, 2, M], [1, -2, -1]),
            b.slice(x, [0, 1, 1], [N, 3, M - 1]),
            b.update(x, b.full([N, 2, M], 7, "float32"), [0, 1, 0]),
            b.update(x, b.slice(x, [0, 0, 0], [N, 3, M]), [0, 5, 0], [1, -2, 1]),
            b.concat([x, x], 2),
            b.pad(x, [1, 0, 2], [0, 0, N], -1),
            b.pad(x, [0, -1, 2], [0, 1, 0]),
            b.compute([K], "float32", lambda i: b.read(x, 0, b.read(places, i), 0)),
            b.compute([K], "float32", lambda i: b.read(x, 0, b.read(places, i), 0, outside=9)),
            b.constant(np.array([True, False, True])),
            b.constant(np.array([0.0, -0.0, np.inf], np.float32)),
            b.full([N, 0], 1, "int64"),
            b.concat([b.full([1], N, "int64"), places, b.full([2], M, "int64")], 0),
        ]

    run = compile_form(engine, form, ([N, 6, M], "float32"), ([K], "int64"))
    for n, m in [(2, 5), (3, 1)]:
        x = floats(n, 6, m)
        filled, reversed_ = x.copy(), x.copy()
        filled[:, 1:3], reversed_[:, 5::-2] = 7, x[:, :3]
        expected = [
            x.reshape(n * 2, 3, 1, m),
            x.reshape(m, 3, 2 * n),
            x.transpose(2, 0, 1),
            x[:, 4:0:-2, ::-1],
            x[:, 1:4, 1:],
            filled,
            reversed_,
            np.concatenate([x, x], 2),
            np.pad(x, [(1, 0), (0, 0), (2, n)], constant_values=-1),
            np.pad(x[:, 1:], [(0, 0), (0, 1), (2, 0)]),
            x[0, [2, 0, 5], 0],
            np.array([x[0, 2, 0], 9, 9], np.float32),
            [True, False, True],
            np.array([0.0, -0.0, np.inf], np.float32),
            np.ones((n, 0), np.int64),
            [n, 2, -(2**40), 2**40, m, m],
        ]
        check(run(x, np.array([2, -(2**40), 2**40])), expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_products_and_windows(engine):
    weights = {1: floats(6, 4, 3, 2), 2: floats(6, 2, 3, 2), 4: floats(4, 1, 3, 2)}
    matrix = floats(9, 5)

    def form(b, x):
        return [
            b.matmul(x, b.constant(matrix)),
            b.matmul(x, b.transpose(x, [0, 1, 3, 2])),
            *(b.convolve(x, b.constant(w), [2, 1], [1, 2], groups) for groups, w in weights.items()),
            *(b.pool(x, kind, [2, 3], [2, 1]) for kind in ("max", "sum")),
        ]

    def convolve(x, w, groups):
        windows = sliding_window_view(x, (3, 3), (2, 3))[:, :, ::2, :, :, ::2]
        pairs = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
        return np.concatenate([np.einsum("nchwij,fcij->nfhw", *pair) for pair in pairs], 1)

    run = compile_form(engine, form, ([N, 4, M, 9], "float32"))
    for n, m in [(1, 7), (2, 12)]:
        x = floats(n, 4, m, 9)
        windows = sliding_window_view(x, (2, 3), (2, 3))[:, :, ::2]
        convolutions = [convolve(x, w, groups) for groups, w in weights.items()]
        check(
            run(x),
            [x @ matrix, x @ x.swapaxes(2, 3), *convolutions, windows.max((4, 5)), windows.sum((4, 5))],
        )


@pytest.mark.parametrize("engine", ENGINES)
def test_sorting_scanning_and_scattering(engine):
    count = symbol("count", 0)

    def form(b, x):
        def larger(total, item):
            wins = (item[0] > total[0]) | ((item[0] == total[0]) & (item[1] < total[1]))
            return tuple(b.select(wins, new, old) for new, old in zip(item, total, strict=True))

        best = b.reduce([N], ("int32", "int64"), [M], (-1, 0), larger, lambda i, r: (b.read(x, *i, *r), *r))
        ranks = b.cumulate(b.compute([M], "int64", lambda i: b.read(x, 0, i) > 2), 0, operator.add)
        b.define(count, b.read(ranks, M - 1))
        places = b.compute([count], "int64", lambda i: b.search(M, lambda j: b.read(ranks, j) <= i))
        ones = b.full([M], 1, "int64")
        histogram = b.scatter(
            b.full([6], 0, "int64"), b.reshape(b.slice(x, [0, 0], [1, M]), [M]), ones, 0, operator.add
        )
        return [b.argsort(x, 1), b.argsort(x, 1, descending=True), *best, places, histogram]

    run = compile_form(engine, form, ([N, M], "int32"))
    for x in [np.zeros((1, 1), np.int32), *(random.integers(1, 6, (2, m), np.int32) for m in (2, 13, 64))]:
        orders = [np.argsort(keys, 1, kind="stable") for keys in (x, -x)]
        rest = [x.max(1), x.argmax(1), np.flatnonzero(x[0] > 2), np.bincount(x[0], minlength=6)]
        check(run(x), [*orders, *rest])


@st.composite
def regroupings(draw):
    """Two shapes of one size, made of the same factors in any order."""
    factors = draw(st.lists(st.sampled_from([1, 1, 2, 3, N, M]), max_size=5))

    def grouped(items):
        cuts = sorted(draw(st.sets(st.integers(1, max(len(items), 1)))) | {0, len(items)})
        return tuple(product(items[start:stop]) for start, stop in pairwise(cuts))

    return grouped(factors), grouped(draw(st.permutations(factors)))


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=4)
@given(cases=st.lists(regroupings(), min_size=12, max_size=12))
def test_any_reshape_keeps_the_order_of_elements(engine, cases):
    def form(b, _, *tensors):
        return [b.reshape(x, new) for x, (_, new) in zip(tensors, cases, strict=True)]

    def sizes(shape):
        return [evaluate(size, {"n": 2, "m": 5}) for size in shape]

    run = compile_form(engine, form, ([N, M], "float32"), *((old, "float32") for old, _ in cases))
    arrays = [floats(*sizes(old)) for old, _ in cases]
    check(
        run(floats(2, 5), *arrays), [x.reshape(sizes(new)) for x, (_, new) in zip(arrays, cases, strict=True)]
    )
