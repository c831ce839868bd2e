"""What the optimiser must leave alone, and what it must not need."""

from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xpir
from tests import oracle
from tests.compare import assert_outputs_close
from tests.optimiser.graphs import Net
from tests.passes.programs import X, evaluate, random_program
from tests.shared import shared_files
from xpir.dialects.aliasing import all_ops
from xpir.dialects.syntax import parse_module
from xpir.dialects.verify import verify
from xpir.dialects.weights import Weights, attach_weights, parameter_names
from xpir.ops import op
from xpir.transforms.optimiser import constants

IMAGE = [None, 2, None, None]


def counts(program):
    return Counter(each.name.partition(".")[2] for each in all_ops(program.module))


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.sampled_from(["paddle", "numpy"]))
def test_programs_that_overwrite_memory_keep_their_meaning(seed, target):
    module = random_program(Random(seed))
    expected = evaluate(module)
    program = xpir.Program(module).apply(f"optimize{{target={target}}}")
    verify(module)
    assert {name: y.tolist() for name, y in program.compile(optimise=False)(x=X).items()} == expected


@pytest.mark.parametrize("target", ["paddle", "numpy"])
def test_a_written_parameter_is_no_constant(target):
    module = parse_module("""
        %x = pd_op.data "x" : tensor<1x1xf32>
        %w = pir.parameter "w" : tensor<1x1xf32>
        %new = pd_op.add_(%w, %x) : tensor<1x1xf32>
        %same = pir.parameter "w" : tensor<1x1xf32>
        %a = pd_op.matmul(%x, %same) : tensor<1x1xf32>
        %y = pd_op.multiply(%a, %same) : tensor<1x1xf32>
        pd_op.fetch(%y) {name = "y", col = 0} : tensor<1x1xf32>
    """)
    attach_weights(module, Weights({"w": np.float32([[3]])}))
    program = xpir.Program(module).apply(f"optimize{{target={target}}}")
    assert set(parameter_names(module)) == {"w"}
    assert program.compile(optimise=False)(x=np.float32([[2]]))["y"] == 2 * 5 * 5


def test_without_weights_it_needs_none():
    program = Net(0).build(
        IMAGE, "conv", "batch_norm", lambda _, x: x * op.sum(op.exp(op.full([99], 0.0, x.dtype)))
    )
    names = parameter_names(program.module)
    attach_weights(program.module, Weights(dict.fromkeys(names)))
    program.apply("optimize")
    assert parameter_names(program.module) == names
    assert (counts(program)["batch_norm"], counts(program)["exp"]) == (1, 0)


def test_weights_that_no_rule_needs_are_not_read():
    class Unread:
        def read(self):
            raise AssertionError("read")

    program = Net(0, taps=0).build(IMAGE, "pointwise", "activation", "pointwise", "activation")
    attach_weights(program.module, Weights(dict.fromkeys(program.weights, Unread())))
    assert counts(program.apply("optimize{target=onnx}"))["conv2d"] == 2


def test_folding_does_not_blow_a_model_up(monkeypatch):
    def tables(net, x):
        large = op.exp(net.weight(1, 2, 1, 1).expand([1, 2, 1000, 1000]))
        return x + large + sum(op.sum(op.tanh(net.weight(1000))) for _ in range(5))

    monkeypatch.setattr(constants, "MAX_FOLDED_BYTES", 3 * 8 * 1000 + 100)
    found = counts(Net(0).build(IMAGE, tables).apply("optimize"))
    assert (found["expand"], found["exp"], found["tanh"]) == (1, 1, 2)


def test_a_weight_that_many_layers_share_is_not_copied():
    def unrolled(net, x):
        weights = net.weight(4, 4)
        for _ in range(20):
            x = op.tanh(x @ weights * 0.5)
        return x

    assert len(parameter_names(Net(0).build([None, 4], unrolled).apply("optimize").module)) == 1


def test_a_zero_gain_before_padding_is_not_divided_by():
    net = Net(0, taps=0)
    program = net.build(IMAGE, lambda net, x: net.plain(x * net.stored([[[0]], [[2]]]) + 1, 3, (3, 3)))
    x = net.random.standard_normal((1, 2, 3, 3))
    assert_outputs_close(program.compile()(x=x), program.compile(optimise=False)(x=x), 1e-12)


@pytest.mark.parametrize("penalty", [-1e4, -1e9, -3e38])
def test_a_masks_penalty_does_not_drown_the_bias_after_it(penalty):
    bias = np.array([0.1, 0.2, 0.3], "float32")
    with xpir.Builder() as builder:
        builder.output("y", (1 - builder.input("mask", [None, 3], "float32")) * penalty + bias)
    y = xpir.Program(builder.module).compile()(mask=np.array([[1, 0, 1]], "float32"))["y"]
    np.testing.assert_allclose(y, [[0.1, penalty + 0.2, 0.3]], rtol=1e-6)


def test_outputs_that_become_equal_stay_apart_for_paddle(tmp_path):
    def twins(net, x):
        net.outputs += [
            op.relu(x * 1),
            op.relu(x + 0),
            x + 0,
            x * 1,
            op.assign(net.weight(2)),
            net.weight(3) * 2,
        ]
        return op.relu(x)

    program, inputs = Net(0, "float32").build([None, 4], twins), {"x": np.float32([[1, -2, 3, 4]])}
    expected = program.compile(optimise=False)(inputs)
    program.apply("optimize").save(tmp_path / "model.json")
    assert_outputs_close(oracle.run(tmp_path / "model.json", inputs, "predictor"), expected)


def test_a_scale_that_it_emits_survives_paddles_fusions(tmp_path):
    program = Net(0, "float32").build(
        [None, 4], lambda net, x: op.dropout(x + net.weight(4), None, 0.25, True)[0]
    )
    inputs = {"x": np.float32([[1, -2, 3, 4]])}
    expected = program.compile(optimise=False)(inputs)
    program.apply("drop-identities").save(tmp_path / "model.json")
    assert_outputs_close(oracle.run(tmp_path / "model.json", inputs, "onednn"), expected)


@pytest.mark.parametrize("path", shared_files("samples/edge/*.json", "samples/dist/mlp*/[0134]_*.json"))
def test_samples_stay_valid_and_keep_their_interface(path, tmp_path):
    program = xpir.load(path)
    before = program.info()
    program.apply("optimize").save(tmp_path / "model.json")
    after = xpir.load(tmp_path / "model.json").info()
    assert [each["name"] for each in after["outputs"]] == [each["name"] for each in before["outputs"]]
    placed = [name for name in before["ops"] if name.startswith("dist_op")]
    assert [after["ops"].get(name) for name in placed] == [before["ops"][name] for name in placed]
