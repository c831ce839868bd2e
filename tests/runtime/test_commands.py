"""`xpir run` and `xpir diff`."""

import re
from pathlib import Path

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_close, assert_outputs_close
from xpir.cli import execute
from xpir.dialects.syntax import value_names
from xpir.dialects.weights import attach_weights
from xpir.runtime import engines
from xpir.runtime.comparison import agree, gap_between

CONVNET = Path(__file__).parents[2] / "examples/models/convnet/inference.json"
INPUT = CONVNET.with_name("input.npz")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = execute(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return call


def test_run_saves_outputs_values_and_times(command):
    inputs = dict(np.load(INPUT))
    np.save("x.npy", inputs["x"])
    status, text = command("run", CONVNET, "-i", "x.npy", "-o", "out.npz", "--dump", "all.npz", "--profile")
    assert status == 0
    assert re.search(r"^total .* 100.0%", text, re.MULTILINE) and "conv2d" in text
    assert_outputs_close(np.load("out.npz"), oracle.run(CONVNET, inputs))

    module, dumped = xpir.load(CONVNET).module, dict(np.load("all.npz"))
    names, ops = value_names(module), [op for op in module.ops if op.name != "pir.null"]
    for op, (_, arrays) in zip(ops, oracle.values(CONVNET, inputs), strict=True):
        if op.name not in ("pir.parameter", "pd_op.data", "pd_op.fetch") and arrays[0] is not None:
            assert_close(dumped.pop(names[op.results[0]]), arrays[0])
    assert not dumped


def test_any_name_and_dtype_pass_through_files(command):
    with xpir.Builder() as builder:
        builder.output("file", builder.input("a/b=c", [2], "bfloat16") * 2)
    xpir.Program(builder.module).save("m.json")
    np.savez("in.npz", **{"a/b=c": np.array([0x3F80, 0x4000], "uint16").view("V2")})  # 1 and 2
    assert command("run", "m.json", "-i", "in.npz", "-o", "out.npz")[0] == 0
    assert np.load("out.npz")["file"].view("uint16").tolist() == [0x4000, 0x4080]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 1, "input 'x' is missing"),
        (["-i", "absent.npz"], 1, "absent.npz: No such file"),
        (["-i", CONVNET], 1, "it is not a .npy or .npz file"),
        (["-i", "cut.npz"], 1, "cut.npz: cannot read its arrays"),
        (["-i", "x=pickled.npy"], 1, "pickled.npy: cannot read its arrays"),
        (["-i", f"x={INPUT}"], 1, "it holds arrays by name"),
        (["-i", INPUT, "-i", INPUT], 2, "input 'x' is given twice"),
        (["-i", INPUT, "--dump", "all.txt"], 2, "must end in .npz"),
        (["-i", INPUT, "--engine", "iree", "--profile"], 2, "--profile needs the numpy engine"),
    ],
)
def test_run_refuses(command, arguments, status, message):
    Path("cut.npz").write_bytes(INPUT.read_bytes()[:200])
    np.save("pickled.npy", np.array([{}]))
    found, text = command("run", CONVNET, "-o", "out.npz", *arguments)
    assert found == status and message in text
    assert not Path("out.npz").exists()


def write_named(inputs, outputs):
    """A program with two inputs, `%a` and `%b`, and each output as a pair of a value and a name."""
    lines = [f'%{value} = pd_op.data "{name}"' for value, name in zip("ab", inputs, strict=True)]
    for i, (value, name) in enumerate(outputs):
        lines.append(f'%o{i} = pd_op.fetch(%{value}) {{name = "{name}", col = {i}}}')
    Path("m.mlir").write_text("".join(f"{line} : tensor<2xf32>\n" for line in lines))
    np.savez("in.npz", x=np.float32([1, 2]), y=np.float32([3, 4]))


@pytest.mark.parametrize("step", ["check", "info", "run -i in.npz", "export -o m.onnx", "export -o out.mlir"])
@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        ("xx", ["ap", "bq"], "m.mlir: op 1 (pd_op.data): an earlier input is also named 'x'"),
        ("xy", ["ap", "bp"], "m.mlir: op 3 (pd_op.fetch): an earlier output is also named 'p'"),
    ],
)
def test_a_name_stands_for_one_tensor(command, step, inputs, outputs, message):
    write_named(inputs, outputs)
    name, *options = step.split()
    assert command(name, "m.mlir", *options) == (1, f"error: {message}\n")
    assert command("opt", "m.mlir", "-o", "m.json")[0] == 0


def test_an_output_may_be_repeated(command):
    write_named("xy", ["ap", "aq", "ap", "aq"])
    assert command("opt", "m.mlir", "-O", "-o", "m.json")[0] == 0
    assert_outputs_close(
        xpir.load("m.json").compile()(np.load("in.npz")), dict.fromkeys("pq", np.float32([1, 2]))
    )


def spoil(module, name, position):
    """Change the weight of one op, and give that op's result."""
    op = [op for op in module.ops if op.name == name][position]
    weight = op.operands[1].owner.parameter_name.data
    weights = xpir.Program(module).weights
    attach_weights(module, weights.updated({weight: weights[weight] * 1.5}))
    return op.results[0]


@pytest.mark.parametrize("passes", ["dce", "decompose,cse,dce"])
def test_diff_names_the_first_op_that_differs(command, passes):
    program = xpir.load(CONVNET)
    names = value_names(program.module)
    xpir.load(CONVNET).apply(passes).save("same.json")
    spoilt = spoil(program.module, "pd_op.conv2d", 1)
    program.apply(passes).save("spoilt.json")
    status, text = command("diff", CONVNET, "same.json", "-i", INPUT)
    assert status == 0 and "same, within 0.0001" in text
    status, text = command("diff", CONVNET, "spoilt.json", "-i", INPUT)
    assert status == 1
    assert re.search(
        rf"first at %{names[spoilt]}, from op \d+ \(pd_op.conv2d.*\(0.5 of the largest value", text
    )
    assert command("diff", CONVNET, "spoilt.json", "-i", INPUT, "--tolerance", 10)[0] == 0


def test_diff_finds_the_op_that_an_engine_gets_wrong(command, monkeypatch):
    def faulty(module):
        run = xpir.Program(module).compile(kernels={"pd_op.softmax": lambda x, axis: x})
        return lambda arrays: list(run(x=arrays[0]).values())

    assert command("diff", CONVNET, "-i", INPUT, "--engine", "onnxruntime")[0] == 0
    monkeypatch.setattr(engines, "faulty", faulty, raising=False)
    monkeypatch.setitem(engines.OTHER_ENGINES, "iree", "runtime.engines.faulty")
    status, text = command("diff", CONVNET, "-i", INPUT, "--engine", "iree")
    assert status == 1 and "first at %softmax" in text
    assert command("diff", CONVNET, "-i", INPUT)[0] == 2


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ([np.nan, np.inf, 1], [np.nan, np.inf, 1.00001], True),
        ([np.inf, 1], [np.inf, 1.1], False),
        ([np.nan, 1], [1.0, 1], False),
        ([0.0], [1e-30], False),
        ([2**60], [2**60 + 1], False),
        ([1.0], [[1.0]], False),
        ([], [], True),
    ],
)
def test_what_counts_as_the_same(a, b, same):
    assert agree(gap_between(np.array(a), np.array(b)), 1e-4) == same
