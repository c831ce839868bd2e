"""Released models, exported as a user would, checked in full, and held to Paddle at several sizes."""

import onnx
import pytest

from tests.shared import get_model
from xpir.cli import execute
from xpir.runtime.compiled.onnx_runtime import load

# Beside each model's listed size.
OTHER_SIZES = {
    "_det": [{"x": (2, 3, 32, 64)}, {"x": (1, 3, 128, 32)}],
    "_rec": [{"x": (1, 3, 48, 37)}, {"x": (3, 3, 48, 64)}],
    "_ori": [{"x": (1, 3, 80, 160)}, {"x": (5, 3, 80, 160)}],
    "Layout-S": [{"image": (2, 3, 480, 480), "scale_factor": (2, 2)}],
    "plus-L": [],  # only its batch size is free, and one picture takes seconds
    "SLANet": [{"x": (2, 3, 100, 76)}],
    "UVDoc": [{"image": (1, 3, 37, 50)}],
}


def export(model, path, *options):
    assert execute(["export", str(model.path), "-o", str(path), *options]) == 0
    onnx.checker.check_model(path, full_check=True)
    return onnx.load(path)


def test_model_matches_paddle(model, tmp_path):
    exported = export(model, path := tmp_path / "m.onnx")
    assert [item.domain for item in exported.opset_import] == [""]
    run, graph = load(path, threads=1), exported.graph
    (others,) = (sizes for ending, sizes in OTHER_SIZES.items() if model.name.endswith(ending))
    for sizes in [{}, *others]:
        inputs = model.inputs(**sizes)
        outputs = run([inputs[item.name] for item in graph.input])
        model.check({item.name: array for item, array in zip(graph.output, outputs, strict=True)}, inputs)


def test_a_detector_cut_before_its_nms_at_a_fixed_shape_is_static(tmp_path):
    options = "--cut-before multiclass_nms3 --shape image=1,3,480,480 --shape scale_factor=1,2 --verify"
    graph = export(get_model("PP-DocLayout-S"), tmp_path / "m.onnx", *options.split()).graph
    values = [*graph.input, *graph.output, *graph.value_info]
    assert all(dim.dim_value > 0 for value in values for dim in value.type.tensor_type.shape.dim)
    assert not {"Shape", "Loop", "If"} & {node.op_type for node in graph.node}


@pytest.mark.parametrize("model", ["PP-OCRv5_mobile_det", "PP-DocLayout-S", "SLANet"], indirect=True)
def test_the_oldest_opset_verifies_on_made_up_inputs(model, tmp_path):
    export(model, tmp_path / "m.onnx", "--opset", "13", "--verify")
