"""A short run of the differential fuzzer in tools/fuzz_ops, and proof that it sees a fault."""

from collections import Counter

import numpy as np
import pytest

from tests.ops.sample import call, floats
from tools.fuzz_ops import in_paddle
from tools.fuzz_ops.draw import SAMPLES
from tools.fuzz_ops.trial import Finding, Trial
from xpir.errors import ShapeError, UnsupportedError
from xpir.ops.primitives.slicing import Flip

SEEDS = range(150)
FLOORS = {
    "calls": 250,
    "refusals": 100,
    "programs of several calls": 60,
    "NumPy": 120,
    "NumPy, optimised": 120,
    "Paddle, optimised": 120,
    "ONNX Runtime": 110,
}


def test_fixed_seeds_find_nothing():
    counts, findings = Counter(), []
    for seed in SEEDS:
        try:
            Trial(seed, list(SAMPLES), counts).run()
        except Finding as finding:
            findings.append(f"seed {seed}: {finding}")
    assert not findings, "\n".join(findings)
    assert {what: counts[what] for what, floor in FLOORS.items() if counts[what] < floor} == {}


def _refuse(self):
    raise ShapeError("planted")


@pytest.mark.parametrize(
    ("rule", "fault", "message"),
    [
        ("kernel", lambda self: self.x.data, "the NumPy engine"),
        ("onnx", lambda self, g: self.x, "ONNX Runtime"),
        ("infer", _refuse, "but xpir raises"),
    ],
)
def test_a_planted_fault_is_found(monkeypatch, rule, fault, message):
    monkeypatch.setattr(Flip, rule, fault)
    with pytest.raises(Finding, match=message):
        for seed in range(20):
            Trial(seed, ["flip"], Counter()).run()


def test_paddle_cannot_take_all_memory():
    small, large = (call("full", shape, 1.0, "float32").program() for shape in ([2, 3], [2**15, 2**14]))
    np.testing.assert_array_equal(in_paddle.run(small, {}), [np.ones((2, 3))])
    assert in_paddle.run(large, {}) is None


@pytest.mark.parametrize("name", ["remainder", "maximum", "logsigmoid"])
def test_complex_numbers_have_no_order(name):
    operands = [floats(3, dtype="complex64")] * (1 if name == "logsigmoid" else 2)
    with pytest.raises(UnsupportedError, match="complex"):
        call(name, *operands).program()
