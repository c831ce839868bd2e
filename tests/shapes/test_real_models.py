"""Symbolic shapes, constraints and decomposition on released models, held to Paddle."""

import numpy as np
import pytest

import xpir
from tests import oracle
from xpir.dialects.create import is_counted, signature_of
from xpir.dialects.weights import attach_weights
from xpir.ops.analysis import infer_shapes
from xpir.ops.definition import Composite, definition_of
from xpir.ops.input_sizes import InputSizes
from xpir.ops.interface import inputs_of
from xpir.ops.tensor import Tensor
from xpir.symbolic import evaluate, symbols_of


def resized(module, inputs, batch, growth):
    """The inputs at another batch size, with every other dynamic size grown."""
    declared = {name: value.type.get_shape() for name, value in inputs_of(module).items()}
    return {
        name: np.resize(
            x,
            [
                n if d > 0 else n + growth if i else batch
                for i, (n, d) in enumerate(zip(x.shape, declared[name], strict=True))
            ],
        )
        for name, x in inputs.items()
    }


def count_true_formulas(path, inputs):
    """How many sizes were compared, and the symbols that are not the inputs'."""
    module = xpir.load(path).module
    shapes = infer_shapes(module)
    assert not shapes.unresolved
    sizes = {symbol: inputs[name].shape[axis] for symbol, (name, axis) in InputSizes(shapes).axes.items()}
    compared, others = 0, set()
    for op, (name, actual) in zip(filter(is_counted, module.ops), oracle.shapes(path, inputs), strict=True):
        for value, expected in zip(op.results, actual, strict=True):
            if value.first_use and type(shapes[value]) is Tensor and expected is not None:
                for formula, size in zip(shapes.shape(value), expected, strict=True):
                    others |= symbols_of(formula) - sizes.keys()
                    if symbols_of(formula) <= sizes.keys():
                        assert evaluate(formula, sizes) == size, f"{name}: {formula}"
                        compared += 1
    return compared, others


@pytest.mark.parametrize(("batch", "growth"), [(1, 0), (2, 29)])
def test_formulas_give_paddles_shapes(model, batch, growth):
    inputs = resized(xpir.load(model.source).module, model.inputs(), batch, growth)
    compared, others = count_true_formulas(model.path, inputs)
    assert compared > 300
    # What is left counts boxes that survive suppression, or steps that a decoder takes.
    assert {name.rpartition("_")[0] for name in others} <= {"nonzero", "value"}


@pytest.mark.parametrize("size", [(1, 3, 4), (2, 5, 1)])
def test_inference_overrides_a_false_stored_shape(shared, tmp_path, size):
    program = xpir.load(shared / "samples/edge/false_shape.json")
    (name,) = program.weights
    attach_weights(program.module, program.weights.updated({name: np.ones((2, 2, 3, 3), "float32")}))
    program.save(path := tmp_path / "model.json")
    assert count_true_formulas(path, {"x": np.ones((size[0], 2, *size[1:]), "float32")}) == (13, set())


def _heights_that_run(path):
    import paddle

    config = paddle.inference.Config(str(path), str(path.with_suffix(".pdiparams")))
    config.disable_onednn()
    config.disable_glog_info()
    config.switch_ir_optim(False)
    predictor, heights = paddle.inference.create_predictor(config), []
    for height in range(1, 201):
        predictor.get_input_handle("x").copy_from_cpu(np.zeros((1, 3, height, 4), "float32"))
        try:
            predictor.run()
        except (ValueError, RuntimeError):
            continue
        heights.append(height)
    return heights


@pytest.mark.parametrize("model", ["PP-OCRv5_mobile_det", "PP-OCRv5_server_det"], indirect=True)
def test_constraints_hold_for_exactly_the_heights_that_paddle_runs(model):
    constraints = " and ".join(f"({formula})" for formula in xpir.load(model.source).info()["constraints"])
    accepted = [height for height in range(1, 201) if eval(constraints, {"x_0": 1, "x_2": height, "x_3": 4})]
    assert accepted == oracle.call(_heights_that_run, model.path)
    assert len(accepted) < 40


def test_paddle_runs_the_decomposed_model(model, tmp_path):
    program = xpir.load(model.path).apply("decompose")
    names = {op.name for op in program.module.walk() if signature_of(op)}
    assert not {name for name in names if isinstance(definition_of(name), Composite)}
    program.save(path := tmp_path / "model.json")
    model.check(oracle.run(path, model.inputs()))
