"""Upstream tools load the dialects from IRDL, and hold programs to them."""

import subprocess
import sys
from pathlib import Path

import pytest

import xpir
from tests.shared import shared_files
from xpir.formats.files import format_program

ROOT = Path(__file__).parents[2]
IREE_OPT = Path(sys.executable).with_name("iree-opt")
TOOLS = pytest.mark.parametrize(
    "tool", [pytest.param(IREE_OPT, id="iree"), pytest.param("mlir-opt-22", marks=pytest.mark.upstream)]
)
SOFTMAX = """
%x = "pd_op.data"() {name = "x", shape = array<i64: 2>, dtype = #pd_op.dtype<"float32">,
                     place = #pd_op.place<0, 0, "">} : () -> tensor<2xf32>
%y = "pd_op.softmax"(%x) {axis = -1 : i32} : (tensor<2xf32>) -> tensor<2xf32>
"""


def upstream(tool, text, *options):
    command = [tool, f"--irdl-file={ROOT / 'dialects/pir.irdl'}", "--mlir-print-debuginfo", *options]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def assert_round_trip(tool, path, folder):
    program = xpir.load(path)
    done = upstream(
        tool, format_program(program.module, ".mlir", generic=True), "--allow-unregistered-dialect"
    )
    assert done.returncode == 0, done.stderr[:1000]
    (folder / "back.mlir").write_text(done.stdout)
    assert format_program(xpir.load(folder / "back.mlir").module, ".pir") == format_program(
        program.module, ".pir"
    )


def test_generated_files_are_current():
    """In a process of its own, where no test has registered an op."""
    stale = "[path for path, text in generated().items() if path.read_text() != text]"
    code = f"from tools.make_dialects import generated; print(*{stale})"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split() == []


@pytest.mark.upstream
def test_released_models_come_back_unchanged(model, tmp_path):
    assert_round_trip("mlir-opt-22", model.source, tmp_path)


@pytest.mark.upstream
@pytest.mark.parametrize(
    "path",
    shared_files("samples/edge/*.json", "samples/kernel/*.txt", "samples/dist/*_train/[03]*.json"),
    ids=str,
)
def test_samples_come_back_unchanged(path, tmp_path):
    assert_round_trip("mlir-opt-22", path, tmp_path)


@TOOLS
def test_control_flow_comes_back_unchanged(tool, tmp_path):
    assert_round_trip(tool, ROOT / "examples/models/loop", tmp_path)


@TOOLS
def test_a_program_without_lists_or_regions_needs_no_unregistered_dialect(tool):
    assert upstream(tool, SOFTMAX).returncode == 0


@TOOLS
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "(%x) {axis = -1 : i32} : (tensor<2xf32>)",
            "() {axis = -1 : i32} : ()",
            "expects exactly 1 operands",
        ),
        ("{axis = -1 : i32}", "", '"axis" is expected but not provided'),
        ("-1 : i32", '"-1"', "builtin.integer"),
        ('dtype<"float32">', "dtype<32>", "builtin.string"),
        ("-> tensor<2xf32>\n%y", "-> i32\n%y", "does not satisfy"),
        ("pd_op.softmax", "pd_op.softmax_v9", "softmax_v9"),
    ],
)
def test_a_wrong_op_is_rejected(tool, old, new, message):
    text = SOFTMAX.replace(old, new)
    text = text.replace("(tensor<2xf32>)", "(i32)") if "i32\n" in new else text
    done = upstream(tool, text, "--allow-unregistered-dialect")
    assert done.returncode == 1 and message in done.stderr
