"""Commands on programs of another stage than their usual one, and calls that are easy to get wrong."""

import copy
import json
import shlex
import subprocess
import sys

import numpy as np
import pytest

import xpir
from tests.compare import assert_outputs_close
from tests.formats.programs import EXAMPLES
from xpir import Mesh, Replicate, Shard, op
from xpir.cli import execute
from xpir.dialects.syntax import parse_module
from xpir.dialects.verify import verify
from xpir.errors import FormatError, InputError, UnsupportedError
from xpir.transforms import PASSES

MLP = str(EXAMPLES / "mlp")


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    xpir.load(MLP).apply("pd-op-to-kernel").save("kernels.mlir")
    return "kernels.mlir"


def test_a_kernel_program_has_the_facts_of_its_source(kernels):
    ours, source = xpir.load(kernels).info(), xpir.load(MLP).info()
    assert "pd_kernel.phi_kernel" in ours.pop("ops")
    assert ours == {key: value for key, value in source.items() if key != "ops"}


@pytest.mark.parametrize(
    "line",
    [
        "export --verify -o out.onnx",
        "export -o out.mlir",
        "opt --shape x=3,16 --cut-before softmax -o out.json",
        "opt -p decompose -o out.json",
        "opt -p convert-pir-to-linalg -o out.mlir",
        "shard --mesh dp=2 --split x=dp,- -o out",
    ],
)
def test_commands_take_a_kernel_program(kernels, line):
    command, *options = line.split()
    assert execute([command, kernels, *options]) == 0


@pytest.mark.parametrize("passes", ["grad", "decompose"])
def test_a_rewritten_op_may_feed_a_reshard(passes):
    def built(is_placed):
        mesh = Mesh.of(dp=2)
        with xpir.DistBuilder() as builder:
            x = builder.input("x", [4, 6])
            y = op.softmax(builder.shard_tensor(x, mesh, [Shard(0)]) if is_placed else x, -1)
            builder.output("y", builder.reshard(y, mesh, [Replicate()]) if is_placed else y)
        return xpir.Program(builder.module).apply(passes)

    program, random = built(True), np.random.default_rng(0)
    verify(program.module)
    inputs = {x["name"]: random.random((4, 6), "float32") for x in program.info()["inputs"]}
    assert_outputs_close(program.compile()(inputs), built(False).compile()(inputs))
    assert program.shard().report()["bytes_per_rank"] > 0  # the gather is still asked for


_APPENDING = """
%x = pd_op.data "x" : tensor<3xf32>
%go = pd_op.data "go" : tensor<i1>
%list = pd_op.create_array : !pd_op.tensor_array<tensor<3xf32>>
%zero = pd_op.full {shape = [1], value = 0.0, dtype = int64} : tensor<1xi64>
WRITE
%y, %sizes = pd_op.array_to_tensor(%list) {axis = 0, use_stack = true} : tensor<?x3xf32>, tensor<?xi32>
%out = pd_op.fetch(%y) {name = "y", col = 0} : tensor<?x3xf32>
"""
_WRITE = "%same = pd_op.array_write_(%list, %x, %zero) : !pd_op.tensor_array<tensor<3xf32>>"


@pytest.mark.parametrize("write", [_WRITE, f"pir_cf.while(%go) do {{\n{_WRITE}\npir_cf.yield(%go)\n}}"])
def test_a_gradient_through_a_filled_tensor_array_is_refused_and_not_zero(write):
    program = xpir.Program(parse_module(_APPENDING.replace("WRITE", write)))
    with pytest.raises(UnsupportedError, match="array_to_tensor has no gradient"):
        program.grad(wrt=["x"])


def test_a_gradient_through_a_pylayer_is_refused_and_not_its_bodys():
    text = """
    %x = pd_op.data "x" : tensor<3xf32>
    %y = pir_cf.pylayer(%x) {backward_function_id = 0} : tensor<3xf32> do {
      %rounded = pd_op.floor(%x) : tensor<3xf32>
      pir_cf.yield(%rounded)
    }
    %out = pd_op.fetch(%y) {name = "y", col = 0} : tensor<3xf32>
    """
    with pytest.raises(UnsupportedError, match="backward is a Python function"):
        xpir.Program(parse_module(text)).grad()


def test_closed_standard_streams():
    line = f"{shlex.join([sys.executable, '-m', 'xpir'])} check - <&- >&-"
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("error: standard input: the file is empty")


def test_repeated_options_add_up(capsys):
    assert execute(["opt", MLP, "-p", "cse", "-p", "dce", "--timing"]) == 0
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == ["cse", "dce"]
    assert execute(["info", MLP, "--outputs", "%5", "--outputs", "%6", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["outputs"]) == 2


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("opt --shape x=1,16 --shape x=2,16", "given twice for 'x'"),
        ("opt -p decompose{keep=sofmax}", "no op 'sofmax'"),
        ("opt -p grad{wrt=linear_0.w_0}", "quote a name"),
        ("run -o same.npz --dump same.npz", "different files"),
    ],
)
def test_wrong_calls(line, words, capsys):
    command, *options = line.split()
    assert execute([command, MLP, *options]) == 2
    assert words in capsys.readouterr().err


def test_a_model_goes_by_the_prefix_that_paddle_takes():
    assert xpir.load(f"{MLP}/inference").source == xpir.load(MLP).source


@pytest.mark.parametrize(("suffix", "status"), [("json", 1), ("mlir", 0)])
def test_check_names_an_attribute_that_the_op_does_not_declare(suffix, status, tmp_path, capsys):
    text = '%x = pd_op.data "x" : tensor<3xf32>\n%y = pd_op.gelu(%x) {aproximate = true} : tensor<3xf32>'
    xpir.Program(parse_module(text)).save(path := tmp_path / f"m.{suffix}")
    assert execute(["check", str(path)]) == status
    assert "attribute 'aproximate'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "words"),
    [("%y = pd_op.relu %x", "result types are missing"), ("func.func @main() {}", "upstream MLIR")],
)
def test_slips_in_mlir_syntax(text, words):
    with pytest.raises(FormatError, match=words):
        parse_module(text)


def test_a_string_is_one_name():
    assert len(xpir.load(MLP).set_outputs("10").info()["outputs"]) == 1
    assert xpir.load(MLP).grad(wrt="linear_0.w_0").info()["outputs"][-1]["name"] == "linear_0.w_0@GRAD"
    with pytest.raises(InputError, match="at least one"):
        xpir.load(MLP).set_outputs([])


def test_a_copy_is_a_program_of_its_own():
    program = xpir.load(MLP)
    changed = copy.deepcopy(program).set_weights({"linear_1.b_0": np.full(8, 7, "float32")})
    assert (changed.weights["linear_1.b_0"] == 7).all() and (program.weights["linear_1.b_0"] != 7).all()
    assert program.weights.get("absent") is None


def test_the_manual_lists_every_pass():
    page = (EXAMPLES.parents[1] / "docs/passes.md").read_text()
    assert [name for name in PASSES if f"`{name}`" not in page] == []
