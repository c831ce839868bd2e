"""Whole models on the NumPy engine, held to Paddle."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_close, assert_outputs_close
from tests.shared import get_model, shared_files, shared_path
from xpir.dialects.types import dtype_of, shape_of
from xpir.dialects.weights import attach_weights, weights_of
from xpir.ops.interface import inputs_of
from xpir.runtime.executor import Executor

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/models"

# Besides the size that each model lists. The largest detector takes one size, and a batch of it is slow.
OTHER_SIZES = {
    "PP-OCRv5_mobile_det": [{"x": (2, 3, 64, 224)}, {"x": (1, 3, 256, 320)}],
    "PP-OCRv5_mobile_rec": [{"x": (1, 3, 48, 37)}, {"x": (3, 3, 48, 323)}],
    "PP-LCNet_x0_25_textline_ori": [{"x": (1, 3, 80, 160)}, {"x": (7, 3, 80, 160)}],
    "PP-OCRv5_server_det": [{"x": (2, 3, 64, 32)}],
    "PP-OCRv5_server_rec": [{"x": (1, 3, 48, 83)}],
    "PP-OCRv6_medium_rec": [{"x": (1, 3, 48, 83)}],
    "PP-DocLayout-S": [{"image": (2, 3, 480, 480), "scale_factor": (2, 2)}],
    "PP-DocLayout_plus-L": [],
    "SLANet": [{"x": (2, 3, 96, 160)}],
    "UVDoc": [{"image": (1, 3, 51, 77)}],
}


def test_released_model(model):
    run = xpir.load(model.path).compile()
    for sizes in [{}, *OTHER_SIZES.get(model.name, ())]:
        inputs = model.inputs(**sizes)
        model.check(run(inputs), inputs)


@pytest.mark.parametrize("name", ["mlp", "convnet", "transformer", "loop"])
def test_example_from_several_threads(name):
    inputs = dict(np.load(EXAMPLES / name / "input.npz"))
    batches = [inputs | {"x": inputs["x"][: 1 + i // 4] * (1 + i)} for i in range(8)]
    run = xpir.load(EXAMPLES / name).compile()
    expected = [run(batch) for batch in batches]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(run, batches * 5))
    finally:
        sys.setswitchinterval(interval)
    for outputs, wanted in zip(found, expected * 5, strict=True):
        assert_outputs_close(outputs, wanted, 1e-6)
    assert_outputs_close(found[0], oracle.run(EXAMPLES / name / "inference.json", batches[0], "predictor"))


def with_weights(program, random):
    arrays = {
        op.parameter_name.data: random.normal(size=op.result.type.get_shape()).astype("float32")
        for op in program.module.ops
        if op.name == "pir.parameter"
    }
    attach_weights(program.module, weights_of(program.module).updated(arrays))
    return program


@pytest.mark.parametrize(("name", "shape"), [("cpu", (2, 3, 8, 8)), ("control_flow", (2, 4))])
def test_kernel_program_that_paddle_printed(name, shape, tmp_path):
    printed, source = (
        with_weights(xpir.load(shared_path(f"samples/kernel/{name}.{suffix}")), np.random.default_rng(0))
        for suffix in ("txt", "json")
    )
    source.save(tmp_path / "model.json")
    x = np.random.default_rng(1).normal(size=shape).astype("float32")
    expected = oracle.run(tmp_path / "model.json", {"x": x}, "predictor")
    assert_outputs_close(printed.compile()(x=x), expected)
    assert_close(Executor(printed.module)([x])[0], expected["fetch_name_0"])

    def choices(program):
        ops = [op for op in program.module.walk() if op.name.startswith("pd_kernel.")]
        return [(op.name, op.op_name, op.kernel_name, op.kernel_key) for op in ops]

    assert choices(source.apply("pd-op-to-kernel")) == choices(printed)


@pytest.mark.parametrize("path", shared_files("samples/edge/nested_if.json", "samples/edge/false_shape.json"))
def test_rare_program(path, tmp_path):
    program = with_weights(xpir.load(path), random := np.random.default_rng(0))
    program.save(tmp_path / "model.json")
    run = program.compile()
    for sign in (1, -1):
        inputs = {}
        for name, value in inputs_of(program.module).items():
            shape = [3 if size == -1 else size for size in shape_of(value.type)]
            inputs[name] = np.asarray(sign * random.uniform(1, 3, shape), dtype_of(value.type))
        assert_outputs_close(run(inputs), oracle.run(tmp_path / "model.json", inputs))


def test_onednn_forms_run():
    inputs = dict(np.load(EXAMPLES / "convnet/input.npz"))
    program = xpir.load(EXAMPLES / "convnet").apply("pd-op-to-kernel{onednn=true},inplace")
    assert "onednn_to_paddle_layout" in str(program)
    (expected,) = oracle.run(EXAMPLES / "convnet/inference.json", inputs).values()
    assert_close(Executor(program.module)([inputs["x"]])[0], expected)
    assert_close(*program.compile()(inputs).values(), expected)


def test_the_example_reads_a_picture_without_paddle(tmp_path):
    from PIL import Image, ImageDraw, ImageFont

    lines = ["Invoice 2048", "Total: $31.50", "mail@example.org"]
    picture = Image.new("L", (330, 170), 255)
    for row, line in enumerate(lines):
        ImageDraw.Draw(picture).text((14, 12 + 52 * row), line, 0, ImageFont.load_default(30))
    picture.save(tmp_path / "page.png")
    script = "import runpy, sys; sys.modules['paddle'] = None; del sys.argv[0]; "
    script += "runpy.run_path(sys.argv[0], run_name='__main__')"
    folders = [get_model(f"PP-OCRv5_mobile_{task}").path.parent for task in ("det", "rec")]
    command = [sys.executable, "-c", script, ROOT / "examples/read_text.py", *folders, tmp_path / "page.png"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.stdout.splitlines() == lines, done.stderr
