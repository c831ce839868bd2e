"""A short run of the differential fuzzer in tools/fuzz_ops, and proof that it sees a fault."""

from collections import Counter

import numpy as np
import pytest

from tests.ops.sample import array, call, floats, ints
from tools.fuzz_ops import in_paddle
from tools.fuzz_ops.draw import SAMPLES, Variation
from tools.fuzz_ops.trial import Finding, Trial
from xpir.errors import UnsupportedError
from xpir.ops import require, same_shape
from xpir.ops.primitives.elementwise import Elementwise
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
    require(self.x.dtype != "float64", "planted")
    return self.x.like()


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
        for seed in range(200):
            Trial(seed, ["flip"], Counter()).run()


def check(sample, shrunk=None, **changes):
    arguments = sample.arguments | changes
    Trial(0, [], counts := Counter()).check_call(
        Variation(sample.name, arguments, source=sample, shrunk=shrunk)
    )
    return list(counts)


def test_an_empty_operand_excuses_only_paddle(monkeypatch):
    assert check(call("nansum", floats(2, 3), [0], "float64"), x=floats(2, 0)) == [
        "passed over: Paddle treats an empty operand unlike any other"
    ]
    monkeypatch.setattr(Flip, "kernel", lambda self: np.flip(self.x.data, self.axis).astype("float64"))
    with pytest.raises(Finding, match="float64"):
        check(call("flip", floats(2, 3), [0]), x=floats(2, 0))


def test_a_size_of_1_excuses_a_refusal_only_if_paddle_does_not_broadcast(monkeypatch):
    rows = call("multiplex", [floats(3, 2), floats(3, 2, seed=1)], ints(3, 1, low=0, high=2, dtype="int32"))
    assert check(rows, ("index", (3, 1)), index=array([[1]], "int32")) == [
        "passed over: Paddle neither checks nor broadcasts a size of 1"
    ]
    monkeypatch.setattr(
        Elementwise, "infer", lambda self: self.x.like(same_shape(self.x.shape, self.y.shape))
    )
    with pytest.raises(Finding, match="but xpir raises"):
        check(call("add", floats(3), floats(3)), ("y", (3,)), y=floats(1))


def test_paddle_cannot_take_all_memory():
    small, large = (call("full", shape, 1.0, "float32").program() for shape in ([2, 3], [2**15, 2**14]))
    np.testing.assert_array_equal(in_paddle.run(small, {}), [np.ones((2, 3))])
    assert in_paddle.run(large, {}) is None


@pytest.mark.parametrize("name", ["remainder", "maximum", "logsigmoid", "ceil"])
def test_complex_numbers_have_no_order(name):
    operands = [floats(3, dtype="complex64")] * (2 if name in ("remainder", "maximum") else 1)
    with pytest.raises(UnsupportedError, match="complex"):
        call(name, *operands).program()
