"""Whole networks, saved by Paddle with dynamic sizes, are checked, run and exported.

Each is held to Paddle's dynamic mode at two sizes of input.
"""

import filecmp
import os
import subprocess
from importlib import import_module

import numpy as np
import onnx
import pytest

import xpir
from tests import oracle
from tests.compare import assert_close
from tests.ops.sample import array, floats, ints
from xpir.cli import execute
from xpir.runtime.compiled.onnx_runtime import load


def images(side, channels=3, spare=7):
    return [floats(2, channels, side, side)], [floats(1, channels, side + spare, side + 2 * spare)]


SEQUENCES = [floats(2, 5, 16)], [floats(3, 2, 16)]
PADDED = [floats(2, 5, 16), array([5, 3], "int32")], [floats(3, 4, 16), array([1, 4, 2], "int32")]
# Two calls of each. A size in which they differ is saved as dynamic.
CALLS = {
    **dict.fromkeys(
        ["densenet", "mobilenetv1", "mobilenetv2", "mobilenetv3", "resnet", "resnext"], images(40)
    ),
    **dict.fromkeys(["squeezenet", "vgg"], images(40)),
    "alexnet": images(64),
    "googlenet": images(224, spare=1),
    "inceptionv3": images(75),
    "shufflenetv2": images(40, spare=0),  # Paddle can save only its batch size as dynamic
    "lenet": images(28, 1, 0),
    "transformer": ([floats(2, 5, 16), floats(2, 3, 16)], [floats(1, 2, 16), floats(1, 6, 16)]),
    "lstm": PADDED,
    "gru": SEQUENCES,
    "simple_rnn": SEQUENCES,
    "cell_loop": PADDED,
    "bert": ([ints(2, 7, low=0, high=6)], [ints(1, 4, low=0, high=50)]),
    "llama": (
        [ints(2, 4, low=0, high=50), floats(2, 3, 4, 4)],
        [ints(1, 1, low=0, high=50), floats(1, 7, 4, 4)],
    ),
    "unet": ([floats(2, 3, 8, 12), floats(2)], [floats(1, 3, 15, 7), floats(1)]),
    "two_stage": (
        [floats(2, 3, 32, 24), array([[32, 24], [30, 20]])],
        [floats(1, 3, 24, 40), array([[24, 40]])],
    ),
}
# Those whose MLIR is also compiled and run, which takes seconds. XPIR_SWEEP=1 does that for all.
COMPILED = CALLS if "XPIR_SWEEP" in os.environ else ["lstm", "cell_loop"]


@pytest.fixture(scope="module", params=CALLS)
def saved(request, tmp_path_factory):
    """The program's path, and pairs of inputs and Paddle's outputs."""
    name, calls = request.param, CALLS[request.param]
    specs = [
        ([x if x == y else None for x, y in zip(a.shape, b.shape, strict=True)], a.dtype.name)
        for a, b in zip(*calls, strict=True)
    ]
    folder = tmp_path_factory.mktemp(name, numbered=False)
    stem = str(folder / "model")
    answers = oracle.call(
        lambda: import_module("tests.architectures.networks").save(name, specs, calls, stem)
    )
    yield folder / "model.json", list(zip(calls, answers, strict=True))
    for file in folder.iterdir():
        file.unlink()


def by_position(run):
    return lambda inputs: run({f"x{i}": x for i, x in enumerate(inputs)}).values()


def assert_answers(run, pairs):
    for inputs, expected in pairs:
        for i, (actual, wanted) in enumerate(zip(run(inputs), expected, strict=True)):
            assert np.ptp(wanted) > 0
            assert_close(actual, wanted, 1e-3, f"output {i}")


def test_checks_and_runs(saved):
    path, pairs = saved
    assert execute(["check", str(path)]) == 0
    assert_answers(by_position(xpir.load(path).compile()), pairs)


def test_onnx(saved):
    path, pairs = saved
    xpir.load(path).export(target := path.with_suffix(".onnx"))
    onnx.checker.check_model(target, full_check=True)
    assert_answers(load(target, threads=1), pairs)


@pytest.mark.upstream
def test_mlir_verifies(saved):
    path, pairs = saved
    xpir.load(path).export(target := path.with_suffix(".mlir"))
    subprocess.run(["mlir-opt-22", target, "--emit-bytecode", "-o", path.with_suffix(".mlirbc")], check=True)
    if path.parent.name in COMPILED:
        assert_answers(by_position(xpir.load(path).compile("mlir")), pairs)


def test_saves_as_it_was(saved, tmp_path):
    path, _ = saved
    xpir.load(path).save(tmp_path / "copy.json")
    assert filecmp.cmp(path.with_suffix(".pdiparams"), tmp_path / "copy.pdiparams", shallow=False)
    (tmp_path / "copy.pdiparams").unlink()
