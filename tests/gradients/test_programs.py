"""Gradients of whole programs: control flow, second derivatives, options, real models."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xpir
from tests import oracle
from tests.compare import assert_close, assert_outputs_close, relative_error
from tests.ops.sample import floats, run_in_paddle
from xpir import Builder, cond, op, while_loop
from xpir.errors import InputError, UnsupportedError
from xpir.ops import scalar

EXAMPLES = Path(__file__).parents[2] / "examples"
X, W = floats(2, 3, dtype="float64"), floats(3, dtype="float64", seed=1)


def built(function):
    with Builder() as builder:
        builder.output(
            "y", function(builder.input("x", [None, 3], "float64"), builder.input("w", [None], "float64"))
        )
    return xpir.Program(builder.module)


def assert_matches_differences(program, inputs):
    """Gives the gradient program's inputs and outputs."""
    run, backward = program.compile(), program.grad()
    outputs = run(inputs)
    seeds = {name: floats(*y.shape, dtype="float64", seed=5) for name, y in outputs.items()}
    seed_names = [x["name"] for x in backward.info()["inputs"] if x["name"] not in inputs]
    given = inputs | dict(zip(seed_names, seeds.values(), strict=True))
    found = backward.compile()(given)
    for name, x in inputs.items():
        step = floats(*x.shape, dtype="float64", seed=9) * 1e-6
        above, below = run(inputs | {name: x + step}), run(inputs | {name: x - step})
        change = sum(((above[key] - below[key]) * seed).sum() for key, seed in seeds.items()) / 2
        gradient = [
            y for key, y in found.items() if key not in outputs and re.fullmatch(f"{name}(@GRAD)+", key)
        ]
        predicted = (gradient[0] * step).sum() if gradient else 0
        assert predicted == pytest.approx(change, rel=1e-5, abs=1e-11), name
    return backward, given, found


def repeated(x, w):
    def step(i, y, total):
        return [i < 2, i + 1, op.tanh(y * w), total + y]

    _, y, total = while_loop(op.sum(x) < 100, [scalar(0, "int64"), x, x * 0], step)
    return y + total


def growing(x, w):
    (rows,) = while_loop(op.sum(x) < 100, [x], lambda y: [op.numel(y) < 20, op.concat([op.sin(y) * w, x])])
    return op.sum(rows * rows, [0])


def branch_in_loop(x, w):
    def step(i, y):
        return [i < 2, i + 1, *cond(op.equal(i, 1), lambda: [repeated(y, w)], lambda: [y * x])]

    return while_loop(op.sum(x) < 100, [scalar(0, "int64"), x], step)[1]


def convolutions(x, w):
    image, vector = x.reshape((1, 1, x.shape[0], 3)), w.reshape([3])
    y = op.conv2d(image, (vector[:, None] * vector).reshape((3, 1, 1, 3)), [1, 1], [1, 1])
    y = op.depthwise_conv2d(
        op.tanh(y), op.cos(vector[:, None] - vector).reshape((3, 1, 3, 1)), [1, 1], [1, 0], groups=3
    )
    return op.sin(op.conv2d_transpose(y, vector.reshape((3, 1, 1, 1)), [2, 2]))


def complex_arithmetic(x, w):
    z = op.complex(x, x * w)
    return abs(op.exp(z) * z + z / (z * z + 3)) + op.imag(op.sin(z))


FUNCTIONS = {
    "convolutions": convolutions,
    "broadcast": lambda x, w: op.tanh(x * w + w) * x,
    "lists": lambda x, w: op.stack([part * op.sum(w) for part in op.split(x * x, [1, 2], 1)[1:] * 2]),
    "then": lambda x, w: cond(op.sum(x) < 100, lambda: [op.softmax(x * w, 1)], lambda: [x])[0],
    "else": lambda x, w: cond(op.sum(x) > 100, lambda: [x * w], lambda: [x])[0] * x,
    "decided": lambda x, w: (
        cond(scalar(False, "bool"), lambda: [op.concat([x, x], 1)], lambda: [x * w])[0] * x
    ),
    "loop": repeated,
    "no turns": lambda x, w: while_loop(op.sum(x) > 100, [x], lambda y: [op.sum(y) > 100, y * w])[0] * w,
    "growing loop": growing,
    "nested": branch_in_loop,
    "norm": lambda x, w: op.layer_norm(x, w, None)[0] * x,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_first_derivatives_run_everywhere(name):
    backward, inputs, found = assert_matches_differences(built(FUNCTIONS[name]), {"x": X, "w": W})
    assert_outputs_close(run_in_paddle(backward, inputs), found, 1e-9)
    assert_outputs_close(backward.compile("onnxruntime")(inputs), found, 1e-6)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "nested"])
def test_second_derivatives(name):
    backward, inputs, _ = assert_matches_differences(built(FUNCTIONS[name]), {"x": X, "w": W})
    assert_matches_differences(backward, inputs)


def test_complex_arithmetic():
    assert_matches_differences(built(complex_arithmetic), {"x": X, "w": W})


@pytest.mark.parametrize("is_shared", [False, True])
def test_gains_after_a_convolution(is_shared):
    shapes = {
        "x": (2, 2, 4, 4),
        "w": (3, 2, 3, 3),
        "bias": (3, 1, 1),
        "gain": (1,),
        "mean": (3,),
        "scale": (3,),
    }
    with Builder() as builder:
        x, w, bias, gain, mean, scale = (builder.input(*item, "float64") for item in shapes.items())
        y = gain * (op.conv2d(x, w) + bias)
        z = op.batch_norm(y, mean, scale * scale, scale, None, True, 0.9, 0.1, "NCHW", False, False)[0]
        builder.output("y", op.tanh(z + y if is_shared else z))
    inputs = {name: floats(*shape, dtype="float64", seed=i) for i, (name, shape) in enumerate(shapes.items())}
    backward, _, found = assert_matches_differences(program := xpir.Program(builder.module), inputs)
    assert_close(found["y"], program.compile()(inputs)["y"], 1e-12)
    (convolution,) = (each for each in backward.module.ops if each.name == "pd_op.conv2d")
    assert convolution.operands[1].owner.name == "pd_op.multiply"


def test_a_loop_keeps_only_what_its_gradient_reads():
    loop = next(each for each in built(repeated).grad().module.ops if each.regions)
    histories = [x for x in loop.result_types if len(x.get_shape()) == 3]
    assert len(histories) == 1  # that of y, and not of the total


def test_an_optimised_loop_runs_in_paddle():
    def step(x, w):
        return lambda i, y: [i < 2, i + 1, op.concat([y[:, 1:] * w[:2], op.sin(y[:, :1])], 1)]

    program = built(lambda x, w: while_loop(op.sum(x) < 100, [scalar(0, "int64"), x], step(x, w))[1])
    backward, inputs, found = assert_matches_differences(program, {"x": X, "w": W})
    assert_outputs_close(run_in_paddle(backward.optimised(), inputs), found, 1e-9)


def test_paddles_predictor_gives_two_equal_gradients(tmp_path):
    with Builder() as builder:
        builder.output("y", op.exp(builder.input("x", [2]) + builder.parameter("w", np.float32([0, 1]))))
    xpir.Program(builder.module).grad().save(path := tmp_path / "grad.json")
    found = oracle.run(path, {"x": np.zeros(2, "float32"), "y@GRAD": np.ones(2, "float32")}, "predictor")
    for name in ("x@GRAD", "w@GRAD"):
        assert_close(found[name], np.exp(np.float32([0, 1])))


def test_a_size_that_turns_out_to_be_one_is_summed_over():
    _, _, found = assert_matches_differences(built(FUNCTIONS["broadcast"]), {"x": X, "w": W[:1]})
    assert found["w@GRAD"].shape == (1,)


STEPS = [
    lambda a, b: a + b,
    lambda a, b: op.tanh(a) * b,
    lambda a, b: a / (b * b + 1),
    lambda a, b: op.mean(a, [0], True) - b,
    lambda a, b: op.softmax(a, -1),
    lambda a, b: op.cumsum(op.flip(a, [-1]), -1),
    lambda a, b: op.silu(a[..., :1] * b),
]


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=6)
)
def test_random_programs(steps):
    def function(*values):
        for step, a, b in steps:
            values += (step(values[a % len(values)], values[b % len(values)]),)
        return values[-1] + values[len(values) // 2]

    assert_matches_differences(built(function), {"x": X, "w": W})


def test_options_narrow_the_interface():
    with Builder() as builder:
        x, w = builder.input("x", [2]), builder.parameter("w", np.float32([2, 3]))
        builder.input("unused", [2])
        builder.output("y", x * w)
        builder.output("z", x * x)
        builder.output("place", op.argmax(x, 0))

    def names(**options):
        facts = xpir.Program(builder.module).grad(**options).info()
        return [
            " ".join(x["name"] for x in facts[side] if "@" in x["name"]) for side in ("inputs", "outputs")
        ]

    assert names() == ["y@GRAD z@GRAD", "x@GRAD w@GRAD"]
    assert names(of=["z"]) == ["z@GRAD", "x@GRAD"]
    assert names(wrt=["w", "unused"]) == ["y@GRAD z@GRAD", "w@GRAD unused@GRAD"]
    assert names(stop_gradient=True)[1] == "w@GRAD"
    with pytest.raises(InputError, match="'place' holds no floats"):
        names(of=["place"])
    with pytest.raises(InputError, match="did you mean 'unused'"):
        names(wrt=["unusd"])


def test_a_path_through_an_unknown_op_is_refused(tmp_path):
    (path := tmp_path / "m.mlir").write_text("""
        %x = pd_op.data "x" : tensor<2xf32>
        %w = pd_op.data "w" : tensor<2xf32>
        %odd = "custom_op.odd"(%x) : (tensor<2xf32>) -> tensor<2xf32>
        %sum = pd_op.add(%odd, %w) : tensor<2xf32>
        %y = pd_op.fetch(%sum) {name = "y", col = 0} : tensor<2xf32>""")
    program = xpir.load(path)
    before = str(program)
    with pytest.raises(UnsupportedError, match=r"custom_op.odd.* has no gradient"):
        program.apply("grad")
    assert str(program) == before
    assert "w@GRAD" in str(program.apply("grad{wrt=w}"))


def test_the_gradient_of_dropout_has_the_forward_mask():
    program = built(lambda x, w: op.dropout(x, None, 0.5, False, "upscale_in_train")[0])
    ones = np.ones((50, 3))
    found = program.grad().compile()({"x": ones, "w": W, "y@GRAD": ones})
    assert set(found["y"].flat) == {0, 2}
    assert_close(found["x@GRAD"], found["y"])


def assert_paddles_gradients(path, inputs):
    program = xpir.load(path)
    seeds = {name: floats(*y.shape, seed=4) for name, y in program.compile()(inputs).items()}
    theirs = {name: g for name, g in oracle.gradients(path, inputs, seeds).items() if g is not None}
    given = inputs | {f"{name}@GRAD": g for name, g in seeds.items()}
    ours = program.grad().compile()(given)
    # A gradient that is zero in exact arithmetic, such as a key's bias's, is only rounding.
    floor = 1e-5 * max(np.abs(g).max() for g in theirs.values())
    for name, g in theirs.items():
        assert np.abs(ours[f"{name}@GRAD"] - g).max() <= 2e-3 * np.abs(g).max() + floor, name
    assert len(theirs) > len(program.weights) / 2
    return program, given, ours


@pytest.mark.parametrize("model", ["PP-LCNet_x0_25_textline_ori", "PP-OCRv5_mobile_rec"], indirect=True)
def test_real_models(model, tmp_path):
    program, given, ours = assert_paddles_gradients(model.path, model.inputs())
    program.grad(wrt=["x"]).save(path := tmp_path / "grad.json")
    assert relative_error(oracle.run(path, given, "predictor")["x@GRAD"], ours["x@GRAD"]) < 2e-3


@pytest.mark.parametrize("name", ["transformer", "convnet"])
def test_example_models(name):
    folder = EXAMPLES / "models" / name
    assert_paddles_gradients(folder / "inference.json", dict(np.load(folder / "input.npz")))


def _training_program(paddle, x):
    nn = paddle.nn
    x.stop_gradient = False
    body = nn.Sequential(
        *(nn.Conv2D(3, 4, 3), nn.BatchNorm2D(4), nn.ReLU(), nn.MaxPool2D(2), nn.Hardswish(), nn.Flatten()),
        *(nn.Linear(16, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 8), nn.Sigmoid(), nn.Tanh()),
    )
    first, second = paddle.split(body(x), 2, axis=1)
    mixed = paddle.concat([first * second, first / (second + 2)], 1).reshape([2, 2, 4]).transpose([1, 0, 2])
    loss = (nn.functional.softmax(mixed)[:, 1] * 3 - mixed.exp().sum(1)).mean()
    return [loss, *paddle.autograd.ir_backward.grad(loss, [x, body[0].weight, body[1].weight, body[7].bias])]


def test_a_training_program_that_paddle_saved_runs(tmp_path):
    inputs = {"x": floats(2, 3, 6, 6)}
    path = oracle.export(_training_program, inputs, tmp_path / "train.json")
    program = xpir.load(path)
    assert len([name for name in program.info()["ops"] if name.endswith("_grad")]) > 15
    assert_outputs_close(program.compile()(inputs), oracle.run(path, inputs))


@pytest.mark.parametrize("model", ["PP-LCNet_x0_25_textline_ori"], indirect=True)
def test_fine_tuning_lowers_the_loss(model, tmp_path):
    command = [
        sys.executable,
        EXAMPLES / "fine_tune.py",
        model.path,
        path := tmp_path / "tuned.json",
        "--steps",
        "25",
    ]
    first, last = map(float, re.findall(r"(\d+\.\d+) at", subprocess.check_output(command, text=True)))
    assert last < first / 2
    inputs = model.inputs()
    tuned = oracle.run(path, inputs)
    assert_outputs_close(xpir.load(path).compile()(inputs), tuned)
    assert relative_error(*tuned.values(), *model.expected(inputs).values()) > 1e-3
