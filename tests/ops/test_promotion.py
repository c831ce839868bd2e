"""Operands of two dtypes: the builder casts them as Paddle's API does, so that Paddle runs the program."""

from functools import cache

import numpy as np
import pytest

from tests import oracle
from tests.ops.sample import bools, call, floats, run_in_paddle
from xpir.ops.dtypes import PROMOTING

PAIRS = {
    "half": (floats(2, 3, low=0.5, dtype="float16"), floats(2, 3, low=0.4)),
    "double": (floats(2, 3, low=0.5), floats(2, 3, low=0.4, dtype="float64")),
    "scalar": (floats(low=0.5, dtype="float64"), floats(2, 3, low=0.4)),
    "scalars": (floats(low=0.5), floats(low=0.4, dtype="float64")),
}
COMPLEX_PAIRS = {
    "complex": (floats(3, 3), floats(3, 3, dtype="complex64")),
    "complex-double": (floats(3, dtype="complex64"), floats(3, dtype="float64")),
    "complex-scalar": (floats(3), floats(dtype="complex128")),
    "complex-scalar-beside-complex": (floats(3, dtype="complex64"), floats(dtype="complex128")),
}
# Ops whose operands have one shape, with the arguments before and after those.
SAME_SHAPED = {"where": ([bools(2, 3)], []), "huber_loss": ([], [1.0]), "cross": ([], [1]), "atan2": ([], [])}


def cases():
    for name in (name.removeprefix("pd_op.") for name in PROMOTING):
        before, after = SAME_SHAPED.get(name, ([], []))
        for kind, pair in (PAIRS | COMPLEX_PAIRS if name in ("add", "multiply") else PAIRS).items():
            if name not in SAME_SHAPED or "scalar" not in kind:
                yield f"{name}-{kind}", (name, [*before, *pair, *after])
    yield "matmul-complex", ("matmul", [*COMPLEX_PAIRS["complex"], False, False])


CASES = dict(cases())
del CASES["floor_divide-scalar"]  # Paddle's dynamic mode is unlike its static one here


@cache
def paddles_answers():
    def answer_all(calls):
        import paddle

        def answer(name, arguments):
            tensors = [paddle.to_tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]
            return getattr(paddle._C_ops, name)(*tensors).numpy()

        return {label: answer(*each) for label, each in calls.items()}

    return oracle.call(answer_all, CASES)


@pytest.mark.parametrize("label", CASES)
def test_promotion(label):
    name, arguments = CASES[label]
    sample = call(name, *arguments).but(results=(0,), reference=lambda **_: paddles_answers()[label])
    sample.assert_matches(sample.evaluate())
    if label.endswith(("half", "complex")):
        sample.assert_matches(run_in_paddle(sample.program(), sample.inputs))
