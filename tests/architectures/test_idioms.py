"""What Paddle's Python API emits for indexing, assignment and control flow, held to its dynamic mode."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

import xpir
from tests import oracle
from tests.compare import assert_close
from tests.ops.sample import array, floats
from xpir.cli import execute

SOURCE = ast.parse(Path(__file__).with_name("idioms.py").read_text())
NAMES = [x.name for x in SOURCE.body if isinstance(x, ast.FunctionDef | ast.ClassDef) and x.name != "save"]
SPECS = {
    "x": ([None, None], "float32"),
    "image": ([None, 4, None, None], "float32"),
    "ids": ([None], "int64"),
}
CALLS = [
    {"x": floats(6, 7), "image": floats(2, 4, 6, 7), "ids": array([1, 3], "int64")},
    {"x": floats(9, 5), "image": floats(3, 4, 9, 5), "ids": array([2, 0, 3], "int64")},
]


@pytest.fixture(scope="module", params=NAMES)
def saved(request, tmp_path_factory):
    """The program's path, and pairs of inputs and Paddle's outputs."""
    name = request.param
    stem = str(tmp_path_factory.mktemp(name) / "model")
    pairs = oracle.call(lambda: import_module("tests.architectures.idioms").save(name, SPECS, CALLS, stem))
    return f"{stem}.json", pairs


@pytest.mark.parametrize("engine", ["numpy", "onnxruntime", pytest.param("mlir", marks=pytest.mark.upstream)])
def test_against_paddle(saved, engine):
    path, pairs = saved
    assert execute(["check", path]) == 0
    run = xpir.load(path).compile(engine)
    for inputs, expected in pairs:
        for i, (actual, wanted) in enumerate(zip(run(inputs).values(), expected, strict=True)):
            assert_close(actual, wanted, 1e-5, f"output {i}")
