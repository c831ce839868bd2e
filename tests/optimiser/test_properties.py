"""On random networks, the optimised program computes what the original does, at every size."""

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import xpir
from tests import oracle
from tests.compare import assert_outputs_close
from tests.optimiser.graphs import IMAGE_PIECES, SEQUENCE_PIECES, Net
from xpir.dialects.verify import verify
from xpir.errors import InputError, ShapeError

IMAGES = [(1, 2, 1, 1), (2, 2, 1, 2), (2, 2, 4, 8), (1, 2, 5, 3), (1, 2, 8, 4)]
SEQUENCES = [(1, 1, 4), (2, 3, 4), (3, 2, 4)]
seeds = st.integers(0, 2**32)
targets = st.sampled_from(["paddle", "onnx", "numpy", "mlir"])


def optimised(program, target):
    copy = xpir.Program(program.module.clone()).apply(f"optimize{{target={target}}}")
    verify(copy.module)
    return copy


def check(seed, shapes, pieces, target):
    net = Net(seed)
    try:
        program = net.build([None, 2, None, None] if shapes is IMAGES else [None, None, 4], *pieces)
    except ShapeError:
        reject()
    before, after = (each.compile(optimise=False) for each in (program, optimised(program, target)))
    for shape in shapes:
        x = net.random.standard_normal(shape)
        try:
            expected = before(x=x)
        except (InputError, ShapeError):
            continue
        for name, found in after(x=x).items():
            # Doubles round far below this; the float32 attributes of activations do not.
            np.testing.assert_allclose(found, expected[name], 1e-5, 1e-6, strict=True)


@settings(max_examples=120)
@given(seeds, st.lists(st.sampled_from(IMAGE_PIECES), min_size=2, max_size=4), targets)
def test_image_networks(seed, pieces, target):
    check(seed, IMAGES, pieces, target)


@settings(max_examples=150)
@given(seeds, st.lists(st.sampled_from(SEQUENCE_PIECES), min_size=2, max_size=4), targets)
def test_sequence_networks(seed, pieces, target):
    check(seed, SEQUENCES, pieces, target)


@settings(max_examples=14)
@given(seeds)
def test_heavy_convolutions(seed):
    check(seed, IMAGES, ["heavy"], "onnx")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "pieces",
    [
        ("pyramid", "affine", "concatenated", "activation", "transposed", "activation", "transposed"),
        ("heavy", "affine", "siblings", "affine", "branches", "gate", "upsampled"),
        ("classifier", "layer_norm", "attention", "spelled_out", "constants", "layouts", "control"),
    ],
    ids=lambda pieces: pieces[0],
)
def test_each_runtime_agrees_with_paddle_on_the_original(pieces, seed, tmp_path):
    net, is_image = Net(seed, "float32", taps=0), pieces[0] != "classifier"
    program = net.build([None, 2, None, None] if is_image else [None, None, 4], *pieces)
    inputs = {"x": net.random.standard_normal((2, 2, 6, 10) if is_image else (2, 3, 4), np.float32)}
    program.save(tmp_path / "original.json")
    expected = oracle.run(tmp_path / "original.json", inputs)
    optimised(program, "paddle").save(tmp_path / "optimised.json", paddle="3.0")
    for engine in ("executor", "predictor"):
        assert_outputs_close(oracle.run(tmp_path / "optimised.json", inputs, engine), expected)
    assert_outputs_close(program.compile("onnxruntime")(inputs), expected)
