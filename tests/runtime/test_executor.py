"""What the executor adds to the ops' kernels: aliasing, chains, tapes, buffer reuse and checks."""

import tracemalloc
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xpir
from tests.ops.samples import MODULES
from tests.passes.programs import X, evaluate, program, random_program
from tests.passes.test_aliasing import SHARING
from xpir import op
from xpir.dialects import catalog
from xpir.dialects.syntax import parse_module
from xpir.dialects.weights import Weights, attach_weights
from xpir.errors import InputError, UnsupportedError
from xpir.runtime import chains
from xpir.runtime.executor import Executor


def compiled(function, **inputs):
    """Each input is a shape, or a shape and a dtype."""
    with xpir.Builder() as builder:
        values = [builder.input(name, *x if type(x) is tuple else [x]) for name, x in inputs.items()]
        results = function(*values)
        for number, result in enumerate(results if isinstance(results, list) else [results]):
            builder.output(f"out{number}", result)
    return xpir.Program(builder.module).compile()


def assert_runs_as_paddle_would(module):
    run, x = xpir.Program(module).compile(), X.copy()
    for _ in range(3):  # the third run plays tapes, and none may leave a trace
        assert {name: array.tolist() for name, array in run(x=x).items()} == evaluate(module)
        assert x.tolist() == X.tolist()


@pytest.mark.parametrize("case", SHARING)
def test_in_place_ops_reach_what_they_reach_in_paddle(case):
    assert_runs_as_paddle_would(program(*SHARING[case]))


@settings(max_examples=200)
@given(st.integers(0, 2**32))
def test_random_programs_that_overwrite_memory(seed):
    assert_runs_as_paddle_would(random_program(Random(seed)))


def test_a_written_weight_changes_for_one_run_only():
    body = """%w = pir.parameter "w" : $T  %same = pir.parameter "w" : $T  %new = pd_op.add_(%w, %x) : $T
    %after = pd_op.add(%same, %x) : $T"""
    for passes in ("dce", "remove-inplace"):
        module, w = program(body, ["%after"]), np.array([10, 20], "float32")
        attach_weights(module, Weights({"w": w}))
        run = xpir.Program(module).apply(passes).compile()
        assert [run(x=X)["out0"].tolist() for _ in range(2)] == [[12, 24], [12, 24]]
        assert w.tolist() == [10, 20]


def test_a_write_through_a_strided_view_is_refused():
    body = "%v = pd_op.view_shape(%a) {dims = [1, 2]} : $V  %b = pd_op.abs_(%v) : $V"
    with pytest.raises(UnsupportedError, match="view_shape"):
        xpir.Program(program(body, ["%a"])).compile()


@pytest.mark.parametrize("family", MODULES)
def test_sample_calls_give_the_same_on_every_run(family):
    """One sample of each op, through lowering, folding, chains and then tapes."""
    for sample in {sample.name: sample for sample in MODULES[family].SAMPLES}.values():
        if sample.lacks.keys() & {"run", "shape"} or catalog.signature(sample.name).is_random:
            continue
        expected, run = sample.evaluate(), sample.program().compile()
        for _ in range(3):
            for (name, found), wanted in zip(run(sample.inputs).items(), expected.values(), strict=True):
                message = f"{sample.name}, {name}"
                assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype), message
                tolerance = 1e-2 if found.itemsize == 2 else 1e-5
                np.testing.assert_allclose(
                    found.astype(complex), wanted.astype(complex), tolerance, 1e-6, err_msg=message
                )


# Each as an op, and in NumPy.
STEPS = [
    (lambda a, b: a + b, np.add),
    (lambda a, b: a * b, np.multiply),
    (lambda a, b: a - b * 0.5, lambda a, b: a - b * 0.5),
    (lambda a, b: op.maximum(a, b), np.maximum),
    (lambda a, b: op.relu(a), lambda a, b: np.maximum(a, 0)),
    (lambda a, b: op.tanh(a), lambda a, b: np.tanh(a)),
    (lambda a, b: op.hardswish(a), lambda a, b: a * np.clip(a + 3, 0, 6) / 6),
    (lambda a, b: op.where(a > b, a, b * 1.0), np.maximum),
    (lambda a, b: op.scale(a, 1.0), lambda a, b: a),
    (lambda a, b: op.flip(a, [-1]), lambda a, b: a[..., ::-1]),
    (lambda a, b: op.squeeze(op.unsqueeze(a, [0]), [0]), lambda a, b: a),
    (lambda a, b: op.cumsum(a, -1), lambda a, b: a.cumsum(-1)),
]


@settings(max_examples=150)
@given(st.integers(0, 2**32), st.sampled_from([4, 16, 1000]))
def test_chains_and_reused_buffers_change_no_value(seed, block):
    random = Random(seed)
    script = [(random.choice(STEPS), random.randint(1, 2), random.randint(1, 3 + i)) for i in range(10)]
    kept = [-1, *(random.randrange(13) for _ in range(2))]
    generator = np.random.default_rng(seed)
    arrays = {
        name: generator.uniform(-1, 1, shape)
        for name, shape in {"c": (3, 1), "y": (5,), "x": (2, 3, 5)}.items()
    }

    def compute(side, *values):
        values = list(values)
        for step, a, b in script:
            values.append(step[side](values[-a], values[-b]))
        return [values[index] for index in kept]

    expected, originals = compute(1, *arrays.values()), {name: x.copy() for name, x in arrays.items()}
    run = compiled(lambda *x: compute(0, *x), **{name: (x.shape, "float64") for name, x in arrays.items()})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chains, "BLOCK", block)
        for _ in range(3):
            for found, wanted in zip(run(arrays).values(), expected, strict=True):
                np.testing.assert_allclose(found, wanted, atol=1e-12)
                found[...] = np.nan  # an output is the caller's own
    np.testing.assert_equal(arrays, originals)


def test_values_are_freed_and_buffers_reused():
    def peak(function):
        run, x = compiled(function, x=[None, 64]), np.ones((2**14, 64), "float32")
        tracemalloc.start()
        try:
            run(x=x)
            return tracemalloc.get_traced_memory()[1] / x.nbytes
        finally:
            tracemalloc.stop()

    def layers(x, count):
        for _ in range(count):
            x = op.hardswish(x @ np.eye(64, dtype="float32") + 1) * 2
        return x

    assert 1 <= peak(lambda x: layers(x, 1)) < 1.5
    assert 2 <= peak(lambda x: layers(x, 6)) < 2.5


def test_a_false_stored_type_does_not_mislead_a_chain():
    text = """%x = pd_op.data "x" : tensor<2xf32>
    %y = pd_op.relu(%x) : tensor<2xf32>
    %z = pd_op.add(%y, %y) : tensor<2xf32>
    pd_op.fetch(%z) {name = "z", col = 0} : tensor<2xf32>"""
    module = xpir.Program(parse_module(text)).apply("pd-op-to-kernel").module
    (z,) = Executor(module)([np.array([[-1, 2**40 + 1]])])
    assert z.tolist() == [[0, 2**41 + 2]]


def test_a_caller_may_supply_kernels():
    text = """%x = pd_op.data "x" : tensor<2xf32>
    %y = pd_op.seed {seed = 7, deterministic = true, rng_name = "", force_cpu = true} : tensor<1xi32>
    %z = pd_op.tanh(%x) : tensor<2xf32>
    %r = pd_op.add(%z, %z) : tensor<2xf32>
    pd_op.fetch(%y) {name = "y", col = 1} : tensor<1xi32>
    pd_op.fetch(%r) {name = "r", col = 0} : tensor<2xf32>"""
    kept = np.array([5, 6], "float32")
    kernels = {"pd_op.seed": lambda seed, **_: np.array([seed], "int32"), "pd_op.tanh": lambda x: kept}
    outputs = xpir.Program(parse_module(text)).compile(kernels=kernels)(x=X)
    assert [(name, array.tolist()) for name, array in outputs.items()] == [("r", [10, 12]), ("y", [7])]
    assert kept.tolist() == [5, 6]


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": ones(1, 4)}, r"input 'i' is missing; the model takes x: float32\[\?, \?\], i: int64\[1\]"),
        ({"X": ones(1, 4), "i": [0]}, "there is no input 'X', and input 'x' is missing"),
        ({"x": ones(1, 4, dtype="float64"), "i": [0]}, r"'x' must be float32\[\?, \?\], not float64\[1, 4\]"),
        ({"x": ones(4), "i": [0]}, r"not float32\[4\]"),
        ({"x": ones(1, 4), "i": [0, 0]}, r"'i' must be int64\[1\], not int64\[2\]"),
        ({"x": ones(1, 4), "i": [0.5]}, r"'i' must be int64\[1\], not float64\[1\]"),
        ({"x": [[1], [1, 2]], "i": [0]}, "input 'x' is not an array"),
        ({"x": ones(1, 6), "i": [0]}, r"pd_op.split_with_num.*4 or 8"),
        ({"x": ones(1, 4), "i": [3]}, r"op \d+ \(pd_op.index_select\): .*3"),
    ],
)
def test_bad_inputs_are_refused_in_the_models_terms(inputs, message):
    run = compiled(
        lambda x, i: op.index_select(op.split_with_num(x, 4, 1)[0], i, 0), x=[-1, -1], i=([1], "int64")
    )
    with pytest.raises(InputError, match=message):
        run(inputs)


def test_any_form_of_the_right_array_is_accepted():
    run = compiled(lambda x: x + 1, x=[None, 2])
    x = np.array([[1, 2], [3, 4]], "float32")
    for form in (x.tolist(), np.asfortranarray(x), x.astype(">f4"), x.repeat(2, 1)[:, ::2]):
        out = run(x=form)["out0"]
        assert (out.tolist(), out.dtype) == ([[2, 3], [4, 5]], np.float32)
    assert run(x=x[:0])["out0"].shape == (0, 2)
