"""The released models, optimised and saved, in Paddle."""

import pytest

import xpir
from tests import oracle
from tests.shared import get_model


def saved(model, folder):
    xpir.load(model.path).apply("optimize").save(folder / "inference.json", paddle="3.0")
    return folder / "inference.json"


def test_it_matches_the_original(model, tmp_path):
    path = saved(model, tmp_path)
    assert "batch_norm" not in path.read_text().replace("batch_norm2d", "")
    model.check(oracle.run(path, model.inputs()))


@pytest.mark.parametrize(("engine", "size"), [("onednn", (2, 3, 128, 96)), ("predictor", (1, 3, 32, 64))])
def test_the_predictors_run_the_text_detector(engine, size, tmp_path):
    model = get_model("PP-OCRv5_mobile_det")
    inputs = model.inputs(x=size)
    model.check(oracle.run(saved(model, tmp_path), inputs, engine), inputs, 1e-3)


@pytest.mark.parametrize(("name", "share"), [("PP-OCRv5_mobile_det", 0.8), ("PP-OCRv5_server_det", 0.6)])
def test_the_detectors_do_less_arithmetic(name, share):
    program = xpir.load(get_model(name).path).set_shapes({"x": [1, 3, 640, 640]})
    assert program.optimised("onnx").info()["flops"] < share * program.info()["flops"]
