"""Quantised models as Paddle exports them, and the gradient that quantisation-aware training needs."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

import xpir
from tests import oracle
from tests.compare import assert_close
from tests.ops.sample import floats
from tests.ops.samples.quantization import SAMPLES, STRAIGHT_THROUGH
from tests.ops.test_gradients import cotangents, gradients, paddles_gradients

INPUTS = {"x": floats(2, 3, 8, 8)}


@pytest.fixture(scope="module")
def int8_model(tmp_path_factory):
    """Its path, and its answer in eager mode: Paddle's executor gets dequantize_linear wrong."""

    def export(stem, x):
        import paddle
        from paddle import nn, quantization
        from paddle.quantization.observers import AbsmaxObserver

        paddle.seed(0)
        model = nn.Sequential(nn.Conv2D(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(288, 10))
        model.eval()
        for layer in model[0], model[3]:
            layer.bias.set_value(paddle.randn(layer.bias.shape))
        observer = AbsmaxObserver()
        method = quantization.PTQ(quantization.QuantConfig(activation=observer, weight=observer))
        model = method.quantize(model)
        model(paddle.to_tensor(x))
        model = method.convert(model)
        answer = model(paddle.to_tensor(x)).numpy()
        paddle.jit.save(model, stem, [paddle.static.InputSpec(x.shape, name="x")])
        return answer

    path = tmp_path_factory.mktemp("int8") / "model.json"
    return path, oracle.call(export, str(path.with_suffix("")), INPUTS["x"])


@pytest.mark.parametrize("engine", ["numpy", pytest.param("mlir", marks=pytest.mark.upstream)])
def test_an_int8_model_matches_paddle(int8_model, engine):
    path, expected = int8_model
    (actual,) = xpir.load(path).compile(engine=engine)(INPUTS).values()
    assert_close(actual, expected)


def test_onnx_keeps_the_weights_in_int8(int8_model, tmp_path):
    xpir.load(int8_model[0]).export(tmp_path / "model.onnx")
    graph = onnx.load(tmp_path / "model.onnx").graph
    large = [x for x in graph.initializer if np.prod(x.dims) > 100]
    assert [x.data_type for x in large] == [onnx.TensorProto.INT8] * 2
    counts = Counter(node.op_type for node in graph.node)
    assert counts["DequantizeLinear"] == counts["QuantizeLinear"] + 2 > 2
    assert not counts["Cast"] and not counts["Round"]


def test_onnx_is_exact_and_lets_the_runtime_find_its_int8_kernels(int8_model, tmp_path):
    path, expected = int8_model
    xpir.load(path).export(tmp_path / "model.onnx")
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_DISABLE_ALL
    assert_close(
        onnxruntime.InferenceSession(tmp_path / "model.onnx", options).run(None, INPUTS)[0], expected
    )
    options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(tmp_path / "model.onnx", options)
    assert "QLinearConv" in {node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node}


@pytest.mark.parametrize("sample", [x for x in SAMPLES if x.lacks == STRAIGHT_THROUGH], ids=lambda x: x.name)
def test_rounding_passes_gradients_on(sample):
    seeds = {"out0": cotangents(sample)["out0"]}
    np.testing.assert_array_equal(gradients(sample, seeds)["x"], paddles_gradients(sample, seeds)["x"])
