"""Going up to Paddle 3.3's format, and down to older ones."""

import os
import subprocess

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_close
from tests.formats.programs import EXAMPLE_NAMES, EXAMPLES, data, op, program, read, tagged, tensor, write
from tests.shared import get_model
from tools.fuzz import comparable
from xpir.dialects.create import attribute_values
from xpir.errors import UnsupportedError


def ops_that_changed(paddle, x):
    """One call of each op whose attributes changed, where a CPU program can hold it."""
    layers, cube = paddle.nn.functional, x.unsqueeze(0)
    return [
        x + paddle.create_parameter([1], "float32"),  # Paddle 3.0 insists on a weights file
        layers.max_pool2d(x, 2),
        layers.lp_pool2d(x, 2.0, 2),
        layers.avg_pool3d(cube, 2),
        paddle.expand_as(x, cube),
        paddle.kthvalue(x, 2)[0],
        paddle.repeat_interleave(x, 2, axis=1),
        layers.leaky_relu(x, 0.1),
        layers.softplus(x, 1.3, 7.7),
        paddle.logit(layers.sigmoid(x), 1e-3),
        layers.pad(cube, [1, 0, 0, 1, 1, 1], value=0.3, data_format="NCDHW"),
        paddle._C_ops.group_norm(x, None, None, 1e-4, 2, "NCHW"),
        *(layers.interpolate(x, scale_factor=1.5, mode=mode) for mode in ("nearest", "bilinear", "bicubic")),
        layers.interpolate(x[0], scale_factor=2.0, mode="linear", data_format="NCW"),
        layers.interpolate(cube, scale_factor=2.0, mode="trilinear", data_format="NCDHW"),
    ]


INPUT = {"x": np.random.default_rng(0).normal(size=(2, 4, 6, 6)).astype("float32")}


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    return oracle.export(ops_that_changed, INPUT, tmp_path_factory.mktemp("changed") / "new.json")


def upgraded_by_paddle(path, target):
    def load_and_save():
        import paddle

        paddle.enable_static()
        loaded = paddle.static.Program()
        paddle.base.core.deserialize_pir_program(str(path), loaded)
        paddle.base.core.serialize_pir_program(loaded, str(target))

    oracle.call(load_and_save)
    return comparable(read(target))


@pytest.mark.parametrize(("release", "version"), [("3.0", 1), ("3.1", 2), ("3.2", 3)])
def test_going_up_gives_what_paddle_gives(changed, release, version, tmp_path):
    xpir.load(changed).save(old := tmp_path / "old.json", paddle=release)
    assert read(old)["base_code"]["version"] == version
    assert read(old)["program"] != read(changed)["program"]
    xpir.load(old).save(tmp_path / "ours.json", paddle="3.3")
    assert comparable(read(tmp_path / "ours.json")) == upgraded_by_paddle(old, tmp_path / "paddle.json")


@pytest.mark.parametrize("model", ["PP-OCRv5_mobile_det", "PP-OCRv6_medium_rec"], indirect=True)
def test_a_released_model_goes_up_as_in_paddle(model, tmp_path):
    xpir.load(model.source).save(tmp_path / "ours.json", paddle="3.3")
    assert comparable(read(tmp_path / "ours.json")) == upgraded_by_paddle(
        model.source, tmp_path / "paddle.json"
    )


def test_saving_for_a_release_leaves_the_program_as_it_was(tmp_path):
    loaded = xpir.load(EXAMPLES / "convnet")
    loaded.save(tmp_path / "old.json", paddle="3.0")
    loaded.save(tmp_path / "same.json")
    assert (tmp_path / "same.json").read_bytes() == (EXAMPLES / "convnet/inference.json").read_bytes()


def one_op(tmp_path, tag, results=1, version=4, **attributes):
    call = op(tag, [1], {number + 2: tensor([4]) for number in range(results)}, **attributes)
    return xpir.load(write(tmp_path / "in.json", program(data(1, "x", [4]), call, version=version)))


def test_in_place_forms_follow_their_op(tmp_path):
    loaded = one_op(tmp_path, "1.leaky_relu_", version=1, negative_slope=tagged("0.a_f32", 0.25))
    assert str(loaded.module.body.block.last_op.attributes["negative_slope"].type) == "f64"
    loaded.save(tmp_path / "out.json")
    assert comparable(read(tmp_path / "out.json")) == comparable(read(tmp_path / "in.json"))


def test_a_new_attribute_gets_its_default(tmp_path):
    two, zero = tagged("0.a_i32", 2), tagged("0.a_i32", 0)
    loaded = one_op(tmp_path, "1.repeat_interleave", version=2, repeats=two, axis=zero)
    assert attribute_values(loaded.module.body.block.last_op)["output_size"] == -1


REPEAT = {"repeats": tagged("0.a_i32", 2), "axis": tagged("0.a_i32", 0), "output_size": tagged("0.a_i64", 8)}
KTH = {"k": tagged("0.a_i64", 2**31), "axis": tagged("0.a_i32", 0), "keepdim": tagged("0.a_bool", False)}


@pytest.mark.parametrize(
    ("tag", "results", "attributes", "release", "message"),
    [
        ("1.repeat_interleave", 1, REPEAT, "3.1", "3.1 cannot express output_size = 8; save for Paddle 3.2"),
        ("1.kthvalue", 2, KTH, "3.0", "3.0 cannot express k = 2147483648"),
        ("1.leaky_relu", 1, {"negative_slope": tagged("0.a_f64", 1e300)}, "3.2", "express negative_slope"),
        ("1.rint", 1, {}, "3.1", "Paddle 3.1 has no pd_op.rint"),
        ("1.from_the_future", 1, {}, "3.2", "Paddle 3.2 has no pd_op.from_the_future"),
    ],
)
def test_what_an_older_paddle_cannot_express_is_refused(tmp_path, tag, results, attributes, release, message):
    loaded = one_op(tmp_path, tag, results, **attributes)
    with pytest.raises(UnsupportedError, match=rf"op 1 \(pd_op{tag[1:]}\).*{message}"):
        loaded.save(tmp_path / "out.json", paddle=release)
    assert not (tmp_path / "out.json").exists()
    loaded.save(tmp_path / "out.json", paddle="3.3")


PREDICT = """
import sys, numpy, paddle
assert paddle.__version__ == "3.0.0"
for stem in sys.argv[1:]:
    config = paddle.inference.Config(stem + ".json", stem + ".pdiparams")
    config.disable_mkldnn()
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)
    for name, array in numpy.load(stem + "-in.npz").items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    outputs = {name: predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()}
    numpy.savez(stem + "-out.npz", **outputs)
"""


@pytest.mark.upstream
def test_paddle_3_0_runs_models_saved_for_it(changed, tmp_path):
    if not (python := os.environ.get("XPIR_PADDLE30_PYTHON")):
        pytest.skip("set XPIR_PADDLE30_PYTHON to a Python that has paddlepaddle 3.0.0")
    released = get_model("PP-OCRv6_medium_rec")
    cases = {"released": (released.path, released.inputs()), "changed": (changed, INPUT)}
    for name in EXAMPLE_NAMES:
        cases[name] = EXAMPLES / name / "inference.json", dict(np.load(EXAMPLES / name / "input.npz"))
    for name, (path, inputs) in cases.items():
        xpir.load(path).save(tmp_path / f"{name}.json", paddle="3.0")
        np.savez(tmp_path / f"{name}-in.npz", **inputs)
    done = subprocess.run([python, "-c", PREDICT, *cases], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    for name, (path, inputs) in cases.items():
        outputs = np.load(tmp_path / f"{name}-out.npz")
        for key, expected in oracle.run(path, inputs, "predictor").items():
            assert_close(outputs[key], expected, name=f"{name}, {key}")
