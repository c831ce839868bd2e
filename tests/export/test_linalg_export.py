"""Whole programs through `xpir export`, the pass, the engines, their cache and MLIR's bindings."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_outputs_close
from xpir.builder import Builder
from xpir.cli import execute
from xpir.errors import InputError, MissingExtraError, UnsupportedError
from xpir.ops import cond, op, scalar, while_loop
from xpir.runtime.compiled import cache

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/models"
ENGINES = ["iree", pytest.param("mlir", marks=pytest.mark.upstream)]
DIALECTS = {"func", "arith", "math", "complex", "tensor", "linalg", "scf"}


def example(name):
    path = EXAMPLES / name / "inference.json"
    return path, dict(np.load(path.with_name("input.npz")))


def built(function, **inputs):
    """A program of `function`, on inputs given as (shape, dtype)."""
    with Builder() as builder:
        results = function(*(builder.input(name, *spec) for name, spec in inputs.items()))
        for position, result in enumerate(results):
            builder.output(f"y{position}", result)
    return xpir.Program(builder.module)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["convnet", "transformer", "loop"])
def test_one_compiled_example_matches_paddle_at_two_sizes(name, engine):
    path, inputs = example(name)
    run = xpir.load(path).compile(engine=engine)
    for arrays in (inputs, {key: np.concatenate([x, -x[:1]]) if x.ndim else x for key, x in inputs.items()}):
        assert_outputs_close(run(arrays), oracle.run(path, arrays, "predictor"), 1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_sizes_that_branches_loops_and_data_decide(engine):
    def program(x, steps):
        def grow(count, a, b):
            return [count + 1 < steps, count + 1, op.concat([a, b * 2], 0), b + 1]

        _, grown, last = while_loop(steps > 0, [scalar(0, "int64"), x * 3, x - 1], grow)
        chosen = cond(steps > 2, lambda: [grown[1:], last * 2], lambda: [x + 1, grown * 2])
        return [grown, *chosen, op.nonzero(grown > 4)]

    run = built(program, x=([None, None], "float32"), steps=([], "int64")).compile(engine=engine)
    for shape, steps in [((2, 3), 0), ((1, 5), 2), ((3, 2), 3)]:
        x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape) * (steps > 0)
        grown = np.concatenate([x * 3, *((x - 1 + step) * 2 for step in range(steps))])
        chosen = [grown[1:], (x - 1 + steps) * 2] if steps > 2 else [x + 1, grown * 2]
        outputs = run(x=x, steps=np.array(steps))
        for actual, expected in zip(outputs.values(), [grown, *chosen, np.argwhere(grown > 4)], strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("engine", ENGINES)
def test_inputs_are_checked_and_never_changed(engine):
    program = built(lambda x, y: [x, x[:, :2], op.concat([x, y], 0)], x=([None] * 2,), y=([None] * 2,))
    run, x = program.compile(engine=engine), np.arange(12, dtype=np.float32).reshape(4, 3).T
    for actual, expected in zip(run(x=x, y=x).values(), [x, x[:, :2], np.concatenate([x, x])], strict=True):
        np.testing.assert_array_equal(actual, expected)
        assert not np.shares_memory(actual, x)
    with pytest.raises(InputError):
        run(x=x, y=x.T)


@pytest.mark.upstream
def test_released_model_exports_to_registered_ops(model, tmp_path):
    xpir.load(model.path).export(path := tmp_path / "model.mlir")
    done = subprocess.run(
        ["mlir-opt-22", path, "--print-op-stats", "-o", os.devnull], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[:2000]
    names = set(re.findall(r"(\w+\.[\w.]+) *, \d+", done.stderr))
    assert {name.partition(".")[0] for name in names} <= DIALECTS | {"builtin"}
    assert "linalg.conv_2d_nchw_fchw" in names


@pytest.mark.parametrize("model", ["PP-LCNet_x0_25_textline_ori", "PP-OCRv5_mobile_det"], indirect=True)
def test_released_model_matches_paddle_through_iree(model):
    run = xpir.load(model.path).compile(engine="iree")
    batch, channels, height, width = model.shapes["x"]
    growth = 32 if "det" in model.name else 0
    for shape in [(batch, channels, height, width), (batch + 1, channels, height + growth, width - growth)]:
        model.check(run(inputs := model.inputs(x=shape)), inputs)


@pytest.mark.parametrize(
    "command", [["export"], ["opt", "-p", "convert-pir-to-linalg"]], ids=["export", "pass"]
)
def test_exported_file_is_all_that_iree_needs(command, tmp_path):
    path, inputs = example("mlp")
    assert execute([*command, str(path), "-o", str(tmp_path / "m.mlir")]) == 0
    np.save(tmp_path / "x.npy", inputs["x"])
    commands = [
        "iree-compile m.mlir -o m.vmfb --iree-hal-target-device=local"
        " --iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic",
        "iree-run-module --module=m.vmfb --device=local-sync --function=main --input=@x.npy --output=@y.npy",
    ]
    for tool, *arguments in map(str.split, commands):
        subprocess.run([Path(sys.executable).with_name(tool), *arguments], cwd=tmp_path, check=True)
    assert_outputs_close({"fetch_name_0": np.load(tmp_path / "y.npy")}, oracle.run(path, inputs), 1e-5)


def test_export_refuses_and_writes_nothing(tmp_path, capsys):
    bare = tmp_path / "bare.json"
    bare.write_bytes(example("mlp")[0].read_bytes())
    (custom := tmp_path / "custom.mlir").write_text(
        '%x = pd_op.data "x" : tensor<2xf32>\n'
        '%y = "custom_op.wobble"(%x) : (tensor<2xf32>) -> tensor<2xf32>\n'
        '%z = pd_op.fetch(%y) {name = "y", col = 0} : tensor<2xf32>\n'
    )
    for model, cause in [(bare, "has no values"), (custom, "custom_op.wobble")]:
        assert execute(["export", str(model), "-o", str(tmp_path / "out.mlir")]) == 1
        assert cause in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"bare.json", "custom.mlir"}
    text = custom.read_text()
    assert execute(["export", str(custom), "-o", str(custom)]) == 2
    assert custom.read_text() == text


def test_names_stay_text():
    names = ['a"} \\ #-}\n', "7 é", "7 è"]
    with Builder() as builder:
        weights = [builder.parameter(name, np.full(2, i, np.float32)) for i, name in enumerate(names)]
        builder.output(names[0], op.concat([builder.input(names[0], [1]), *weights], 0))
    outputs = xpir.Program(builder.module).compile(engine="iree")({names[0]: np.float32([9])})
    assert outputs[names[0]].tolist() == [9, 0, 0, 1, 1, 2, 2]


class TestCache:
    @pytest.fixture(autouse=True)
    def _private(self, tmp_path, monkeypatch):
        monkeypatch.setenv("XPIR_CACHE", str(tmp_path))
        self.folder, self.builds = tmp_path / "compiled", 0

    def compile(self, source=b"source", recipe="flags"):
        def build(path):
            self.builds += 1
            (result := path.with_name("result")).write_bytes(path.read_bytes().upper())
            return result

        with cache.compiled(lambda stream: stream.write(source), recipe, build) as path:
            assert path.read_bytes() == source.upper()
        return self.builds

    def test_is_found_by_content(self):
        builds = [self.compile(), self.compile(), self.compile(b"other"), self.compile(recipe="other")]
        assert builds == [1, 1, 2, 3]

    def test_damaged_entry_is_rebuilt(self):
        self.compile()
        [entry] = self.folder.iterdir()
        entry.write_bytes(b"SOUR")
        assert [self.compile(), self.compile()] == [2, 2]

    def test_folder_that_others_can_write_is_not_used(self):
        self.compile()
        self.folder.chmod(0o777)
        assert [self.compile(), self.compile()] == [2, 3]

    def test_stays_within_its_limit(self, monkeypatch):
        monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 25)
        for number in range(5):
            self.compile(f"source {number:3}".encode())
        assert len(list(self.folder.iterdir())) == 2

    def test_failed_build_leaves_nothing(self):
        def build(path):
            cache.run_tool([sys.executable, "-c", "raise SystemExit('error: no good')"], path.parent)

        with pytest.raises(UnsupportedError, match="no good"), cache.compiled(lambda _: None, "", build):
            pass
        assert not list(self.folder.iterdir())


def test_missing_tools_say_how_to_get_them(monkeypatch):
    monkeypatch.setenv("XPIR_MLIR_OPT", "no-such-tool")
    program = xpir.load(example("mlp")[0])
    with pytest.raises(MissingExtraError, match="mlir-22-tools"):
        program.compile(engine="mlir")
    with pytest.raises(MissingExtraError, match="conda-forge"):
        xpir.to_mlir(program, bindings="no_such_bindings")


BRIDGE = """
import importlib, sys, xpir
from xpir.formats.files import format_program
bindings, *paths = sys.argv[1:]
for path in paths:
    program = xpir.load(path)
    module = xpir.to_mlir(program, bindings=bindings)
    assert isinstance(module, importlib.import_module(bindings).Module) and module.operation.verify()
    back = xpir.from_mlir(module, program.weights)
    assert format_program(back.module, ".json") == format_program(program.module, ".json")
    assert all(map(back.weights.has_values, program.weights))
    lowered = xpir.to_mlir(program, linalg=True, bindings=bindings)
    assert lowered.operation.verify() and lowered.body.operations[0].name.value == "main"
"""


@pytest.mark.parametrize(
    "bindings", ["iree.compiler.ir", pytest.param("mlir.ir", marks=pytest.mark.upstream)]
)
def test_bindings_take_a_program_and_give_it_back(bindings):
    python = sys.executable if bindings != "mlir.ir" else os.environ.get("XPIR_MLIR_PYTHON")
    if python is None:
        pytest.skip("needs a Python with MLIR's bindings and xpir's dependencies: set XPIR_MLIR_PYTHON")
    paths = [EXAMPLES / name for name in ("convnet", "transformer", "loop")]
    subprocess.run([python, "-c", BRIDGE, bindings, *paths], cwd=ROOT, check=True)


def test_iree_refuses_what_it_miscompiles():
    with xpir.Builder() as builder:
        for name in "ab":
            builder.output(f"{name}_values", xpir.op.svdvals(builder.input(name, [None, None])))
    with pytest.raises(xpir.XpirError, match="several nests of loops"):
        xpir.Program(builder.module).compile("iree")
