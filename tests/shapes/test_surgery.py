import json
from pathlib import Path

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_close
from xpir import Builder, op
from xpir.cli import execute
from xpir.errors import InputError

CONVNET = Path(__file__).parents[2] / "examples/models/convnet"


@pytest.fixture
def folded():
    """relu(x @ w), folded into rows of 8, times v."""
    with Builder() as builder:
        hidden = op.relu(builder.input("x", [None, 3]) @ builder.parameter("w", np.ones((3, 2), "float32")))
        builder.output("y", hidden.reshape([-1, 8]) * builder.parameter("v", np.ones(8, "float32")))
    return xpir.Program(builder.module)


def test_info_gives_formulas_and_arithmetic(folded):
    facts = folded.info()
    assert facts["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["x_0", 3]}]
    assert facts["outputs"] == [{"name": "y", "dtype": "float32", "shape": ["x_0//4", 8]}]
    assert facts["constraints"] == ["x_0 % 4 == 0"]
    assert folded.set_shapes({"x": [8, 3]}).info()["flops"] == 2 * 8 * 3 * 2 + 16 + 16


def test_sizes_are_fixed_and_freed(folded):
    assert "tensor<2x8xf32>" in str(folded.set_shapes({"x": [8, 3]}))
    assert "tensor<?x8xf32>" in str(folded.set_shapes({"x": [None, 3]}))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x": [6, 3]}, r"is 6, but op \d+ \(pd_op.reshape\) needs x_0 % 4 == 0; .* x_0 = 4 or 8"),
        ({"x": [4, 5]}, r"is 5, but op \d+ \(pd_op.matmul\) needs x_1 == 3; .* x_1 = 3"),
        ({"x": [4]}, "has 2 dimensions, not 1"),
        ({"x": [-2, 3]}, "cannot have the shape"),
        ({"xx": [4, 3]}, "no input 'xx'; did you mean 'x'"),
    ],
)
def test_a_refused_size_changes_nothing(folded, shapes, message):
    before = str(folded)
    with pytest.raises(InputError, match=message):
        folded.set_shapes(shapes)
    assert str(folded) == before


@pytest.mark.parametrize("name", ["%3", "%relu_3", "relu_3"])
def test_new_outputs_drop_unused_weights(folded, tmp_path, name):
    folded.set_outputs([name, "%2"]).save(path := tmp_path / "cut.json")
    outputs = oracle.run(path, {"x": np.float32([[1, 2, -4]])}, "predictor")
    assert {name: x.tolist() for name, x in outputs.items()} == {"relu_3": [[0, 0]], "matmul_2": [[-1, -1]]}
    assert list(xpir.load(path).weights) == ["w"]


def test_a_cut_gives_the_values_that_the_op_read(tmp_path):
    path, inputs = tmp_path / "cut.json", dict(np.load(CONVNET / "input.npz"))
    assert execute(["opt", str(CONVNET), "--cut-before", "softmax", "-o", str(path)]) == 0
    values = oracle.values(CONVNET / "inference.json", inputs)
    before = values[[name for name, _ in values].index("pd_op.softmax") - 1][1][0]
    (actual,) = oracle.run(path, inputs).values()
    assert_close(actual, before)


def test_renaming(folded):
    run = folded.rename({"x": "y", "y": "图/1"}).compile()
    assert list(run(y=np.ones((4, 3), "float32"))) == ["图/1"]
    with pytest.raises(InputError, match="already taken"):
        folded.rename({"y": "w"})


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--cut-before", "sofmax"], 1, "no op 'sofmax'; did you mean 'softmax'"),
        (["--outputs", "%99999"], 1, "no value '%99999'"),
        (["--shape", "x=1,three"], 2, "expected NAME=SIZE"),
        (["--rename", "x"], 2, "expected OLD=NEW"),
    ],
)
def test_mistakes_on_the_command_line(capsys, options, status, message):
    assert execute(["opt", str(CONVNET), *options]) == status
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("model", ["PP-OCRv5_mobile_det"], indirect=True)
def test_a_detector_names_the_nearest_heights(model, capsys):
    assert execute(["info", str(model.source), "--shape", "x=1,3,100,640"]) == 1
    assert "x_2 = 96 or 125" in capsys.readouterr().err
    assert execute(["info", str(model.source), "--shape", "x=1,3,125,640", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["outputs"][0]["shape"] == [1, 1, 128, 640]


def test_every_sample_checks_and_has_info(shared, capsys):
    for pattern in ("edge/*", "kernel/*", "dist/*/[0-4]*"):
        for path in (shared / "samples").glob(pattern):
            assert execute(["check", str(path)]) == execute(["info", str(path)]) == 0, capsys.readouterr().err


@pytest.mark.parametrize("engine", ["numpy", "onnxruntime"])
def test_an_empty_input_is_checked_and_run_at_its_own_sizes(engine):
    with Builder() as builder:
        x = builder.input("x", [None, 1, None, 3])
        builder.output("first", x[:1])
        builder.output("y", op.conv2d(x, builder.parameter("w", np.ones((2, 1, 3, 3), "float32"))))
    run = xpir.Program(builder.module).compile(engine)
    assert [y.shape for y in run(x=np.ones((0, 1, 4, 3), "float32")).values()] == [(0, 1, 4, 3), (0, 2, 2, 1)]
    with pytest.raises(xpir.XpirError, match="conv2d"):
        run(x=np.ones((1, 1, 0, 3), "float32"))
