"""What Paddle prints reads, prints back the same, and saves as a model that Paddle runs."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_close, assert_outputs_close
from tests.shared import shared_files
from xpir.dialects.attributes import kind_of, to_python
from xpir.dialects.create import is_counted
from xpir.dialects.weights import Weights, attach_weights
from xpir.formats.files import format_program, parse_program

EXAMPLES = sorted((Path(__file__).parents[2] / "examples/models").iterdir())


def through_text(path, folder):
    """The JSON model that xpir makes of Paddle's print of this one."""
    (folder / "printed.pir").write_text(oracle.text(path))
    shutil.copy(path.with_suffix(".pdiparams"), folder / "printed.pdiparams")
    xpir.load(folder / "printed.pir").save(folder / "again.json")
    return folder / "again.json"


@pytest.mark.parametrize(
    "path", shared_files("samples/edge/*.txt", "samples/kernel/*.txt", "samples/dist/*/[0-9]*.txt")
)
def test_sample_prints_back(path):
    expected = re.sub(r" \[id:\d+\]", "", path.read_text())
    assert format_program(xpir.load(path).module, ".pir") == expected


@pytest.mark.parametrize("path", shared_files("samples/kernel/*.txt"))
def test_kernel_sample_survives_mlir_syntax(path):
    module = xpir.load(path).module
    again = parse_program(format_program(module, ".mlir").encode())
    assert format_program(again, ".pir") == format_program(module, ".pir")


def test_model_text_is_paddles_and_means_what_its_file_does(model):
    text, from_file = oracle.text(model.source), xpir.load(model.source).module
    from_text = parse_program(text.encode())
    assert format_program(from_file, ".pir") == text
    assert format_program(from_text, ".pir") == text
    for read, saved in zip(*(filter(is_counted, m.walk()) for m in (from_text, from_file)), strict=True):
        assert (read.name, read.result_types) == (saved.name, saved.result_types)
        assert read.location == saved.location or read.name == "pir_cf.while"  # its layer is not printed
        for key, attribute in read.attributes.items():
            if attribute != (wanted := saved.attributes[key]):
                assert kind_of(attribute) == kind_of(wanted), (read.name, key)
                assert to_python(attribute) == pytest.approx(to_python(wanted), rel=5e-6)


@pytest.mark.parametrize("model", ["PP-LCNet_x0_25_textline_ori"], indirect=True)
def test_paddle_runs_a_released_model_read_from_text(model, tmp_path):
    model.check(oracle.run(through_text(model.path, tmp_path), model.inputs(), "predictor"))


@pytest.mark.parametrize("folder", EXAMPLES, ids=lambda folder: folder.name)
def test_paddle_runs_an_example_read_from_text(folder, tmp_path):
    path, inputs = folder / "inference.json", dict(np.load(folder / "input.npz"))
    again = through_text(path, tmp_path)
    assert_outputs_close(oracle.run(again, inputs, "predictor"), oracle.run(path, inputs, "predictor"))


def test_paddle_runs_a_program_read_from_old_spellings(tmp_path):
    x, w = np.linspace(-3, 3, 12, dtype="float32").reshape(2, 6), np.arange(6, dtype="float32") / 4
    program = xpir.load(Path(__file__).with_name("old.pir"))
    attach_weights(program.module, Weights({"w": w}))
    program.save(tmp_path / "new.json")
    total = (x + w).reshape(2, 2, 3)
    expected = (np.where(total > 0, total, total / 10) * -0.5 + 1).prod(2, keepdims=True)
    assert_close(oracle.run(tmp_path / "new.json", {"x": x}, "predictor")["y"], expected)
