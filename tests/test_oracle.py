"""The oracle and the comparison helpers, which every other test trusts."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests import oracle
from tests.compare import assert_close, assert_outputs_close
from tests.oracle.client import request

X = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)


@pytest.fixture(scope="module")
def affine(tmp_path_factory):
    def build(paddle, x):
        weight = paddle.create_parameter(
            [3], "float32", "w", default_initializer=paddle.nn.initializer.Constant(2)
        )
        x.exp()  # dead
        return [x * weight, x.sum(0)]

    return oracle.export(
        build, {"x": ((-1, 3), "float32")}, tmp_path_factory.mktemp("oracle") / "affine.json"
    )


@pytest.mark.parametrize("engine", ["executor", "predictor", "onednn"])
def test_runs_a_program(affine, engine):
    expected = {"fetch_name_0": X * 2, "fetch_name_1": X.sum(0)}
    assert_outputs_close(oracle.run(affine, {"x": X}, engine), expected, 0)


def test_gives_gradients_of_inputs_and_parameters(affine):
    found = oracle.gradients(affine, {"x": X}, {"fetch_name_0": X})
    assert_outputs_close(dict(sorted(found.items())), {"w": (X * X).sum(0), "x": X * 2}, 0)
    assert oracle.gradients(affine, {"x": X}, {"fetch_name_1": X[0]})["w"] is None


def test_traces_every_op(affine):
    assert dict(oracle.shapes(affine, {"x": X}))["pd_op.sum"] == [(3,)]
    assert_close(dict(oracle.values(affine, {"x": X}))["pd_op.exp"][0], np.exp(X), 1e-6)


def test_prints_and_runs_passes(affine):
    assert oracle.text(affine).count(" = ") == oracle.passes(affine, []) == oracle.passes(affine) + 1


def test_bfloat16_crosses_in_both_directions(tmp_path):
    inputs = {"x": X.astype(ml_dtypes.bfloat16)}
    path = oracle.export(lambda paddle, x: x.T, inputs, tmp_path / "m.json")
    assert_close(oracle.run(path, inputs)["fetch_name_0"], inputs["x"].T, 0)


def test_outlives_errors_and_crashes(affine):
    with pytest.raises(oracle.PaddleError, match="shape"):
        oracle.run(affine, {"x": X.T})
    with pytest.raises(oracle.PaddleCrash):
        oracle.call(lambda: os.abort())
    assert oracle.call(pow, 2, 5) == 32


def test_each_module_keeps_a_worker_of_its_own():
    first, other, again = (request(task, (), {}) for task in (os.getpid, lambda: os.getpid(), os.getpid))
    assert first == again != other


def test_cache_follows_content(affine, tmp_path, monkeypatch):
    monkeypatch.setenv("XPIR_TEST_CACHE", str(tmp_path))
    for scale in (1, 2, 1):
        assert_close(oracle.run(affine, {"x": X * scale})["fetch_name_0"], X * scale * 2, 0)
    assert len(list((tmp_path / "oracle").iterdir())) == 2


@pytest.mark.parametrize("wrong", [X + 0.01, X.T, X.astype(np.float64), np.where(X > 4, np.nan, X), X[::-1]])
def test_comparison_notices(wrong):
    with pytest.raises(AssertionError):
        assert_outputs_close({"y": wrong}, {"y": X})


def test_rows_in_any_order_must_still_pair_up():
    assert_outputs_close({"y": X[::-1]}, {"y": X}, any_row_order=True)
    with pytest.raises(AssertionError):
        assert_outputs_close({"y": X[[0, 0]]}, {"y": X}, any_row_order=True)


def test_model_inputs_give_outputs_worth_comparing(model):
    first = next(iter(model.expected().values()))
    assert np.isfinite(first).all()
    assert np.ptp(first) > 0.01 * np.abs(first).max()


@pytest.mark.parametrize(("ci", "summary"), [("", "1 skipped"), ("true", "1 error")])
def test_missing_shared_folder_skips_except_in_ci(ci, summary):
    test = f"{__file__}::{test_model_inputs_give_outputs_worth_comparing.__name__}"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-rsE", "-p", "no:cacheprovider", test],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"XPIR_SHARED": "", "CI": ci},
        capture_output=True,
        text=True,
    )
    assert summary in done.stdout
    assert "set XPIR_SHARED" in done.stdout
