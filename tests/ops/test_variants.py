"""In-place ops and Paddle's grad ops, whose meanings are derived from their forward ops'."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import oracle
from tests.ops.sample import Sample, floats
from tests.ops.samples import in_place_samples, labelled
from tests.ops.test_gradients import has_gradient
from xpir.cli import execute
from xpir.dialects import catalog
from xpir.errors import UnsupportedError
from xpir.ops.autodiff.grad_ops import GradOp
from xpir.ops.definition import definition_of

IN_PLACE = in_place_samples()


@pytest.mark.parametrize("name", IN_PLACE)
def test_an_in_place_op_gives_what_its_plain_op_does(name):
    sample = IN_PLACE[name]
    program, given = sample.but(name=name).program(), {key: x.copy() for key, x in sample.inputs.items()}
    sample.assert_matches(program.compile(optimise=False)(given))
    sample.assert_matches(program.apply("remove-inplace").compile()(given))
    np.testing.assert_equal(given, sample.inputs)


def grad_call(sample):
    """The call of the grad op that Paddle's backward pass would make, or None."""
    signature, forward = catalog.signature(f"{sample.name}_grad"), catalog.signature(sample.name)
    if (
        signature is None
        or not isinstance(definition_of(signature.name), GradOp)
        or forward.results[0].is_list
    ):
        return None
    if sample.lacks or sample.reference or sample.draws or sample.results or not has_gradient(sample):
        return None
    if not all(np.isfinite(x).all() for x in sample.inputs.values()):
        return None
    results = dict(zip([result.name for result in forward.results], sample.evaluate().values(), strict=False))
    first = next(iter(results.values()))
    seed = next(operand.name for operand in signature.operands if operand.name.endswith("_grad"))
    defaults = {
        x.name: x.default
        for x in (*forward.operands, *forward.attributes)
        if x.default is not catalog.REQUIRED
    }
    known = {"reduce_all": False} | defaults | sample.arguments | results
    known[seed] = floats(*first.shape, dtype=first.dtype.name, seed=11)
    return Sample(signature.name, {name: known[name] for name in signature.arguments if name in known})


def test_grad_ops_match_paddles():
    compared, wrong = set(), []
    for label, sample in labelled().items():
        if f"{sample.name}_grad" not in compared and (call := grad_call(sample)):
            try:
                outputs, _ = call.evaluate(), call.expected
            except (UnsupportedError, TypeError, oracle.PaddleError):  # refused, or not to be made this way
                continue
            compared.add(call.name)
            filled = {
                name: x for name, x in call.expected.items() if x is not None
            }  # Paddle may leave some out
            held = call.but(
                tolerance=max(sample.tolerance or 0, 1e-4),
                reference=lambda _held=filled, **_: tuple(_held.values()),
            )
            try:
                held.assert_matches({f"out{i}": outputs[name] for i, name in enumerate(filled)})
            except AssertionError:
                wrong.append(label)
    assert wrong == []
    assert len(compared) > 100


def test_the_support_table_is_current(capsys):
    stale = "[path for path, text in generated().items() if path.read_text() != text]"
    code = f"from tools.make_support import generated; print(*{stale})"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).split() == []
    assert execute(["ops", "--json"]) == 0
    table = json.loads(capsys.readouterr().out)
    assert all(table["pd_op.softmax"].values()) and all(table["pd_op.add_"].values())
    assert not table["pd_op.argmax"]["grad"]
