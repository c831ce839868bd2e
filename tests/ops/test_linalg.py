"""Each op's sample calls, exported with dynamic sizes, compiled by real back ends and held to Paddle.

IREE compiles slowly, so it gets one call of each primitive; XPIR_SWEEP=1 gives it every call. The
sweep can fail on `svd`, where IREE is at fault: see docs/mlir.md.
"""

import os
from functools import partial

import pytest

from tests.ops.samples import each_sample, labelled
from xpir.builder import Builder
from xpir.errors import UnsupportedError, XpirError
from xpir.export.linalg.convert import to_linalg
from xpir.ops.definition import Rules, definition_of
from xpir.runtime.compiled import iree, upstream

BATCH = 8  # LLVM's time grows faster than a function does.
ENGINES = {"linalg": partial(upstream.load, level=0), "iree": iree.load}
FIRST_CALLS = {sample.name: sample for sample in reversed(labelled().values())}
IREE_LIMITS = ("math.erf", "unrealized_conversion_cast")  # Its two refusals, which docs/mlir.md lists.
finished = {}


def run_together(engine, samples):
    """One module for many calls: a compiler's start-up costs more than a call does."""
    with Builder() as builder:
        for number, sample in enumerate(samples):
            sample.add_to(builder, prefix=f"call{number}.")
    exported = to_linalg(builder.module)
    exported.function.verify()  # As xdsl-opt does after the pass.
    arrays = [array for sample in samples for array in sample.inputs.values()]
    outputs = {sample: {} for sample in samples}
    for name, array in zip(exported.outputs, ENGINES[engine](exported)(arrays), strict=True):
        number, _, own_name = name.removeprefix("call").partition(".")
        outputs[samples[int(number)]][own_name] = array
    return {(engine, sample): values for sample, values in outputs.items()}


def outputs_of(engine, sample, request):
    if (engine, sample) not in finished:
        peers = [
            x.callspec.params["sample"]
            for x in request.session.items
            if getattr(x, "function", None) is request.function
        ]
        peers = [x for x in peers if not x.lacks.keys() & {"linalg", engine}]
        start = peers.index(sample) if sample in peers else len(peers)
        try:
            finished.update(run_together(engine, peers[start : start + BATCH] or [sample]))
        except XpirError:  # Alone, each call answers for itself.
            finished.update({(engine, peer): None for peer in peers[start : start + BATCH]})
    return finished.pop((engine, sample), None) or run_together(engine, [sample])[engine, sample]


def suits_iree(sample):
    is_chosen = FIRST_CALLS[sample.name] is sample and isinstance(definition_of(sample.name), Rules)
    return "linalg" not in sample.lacks and (is_chosen or "XPIR_SWEEP" in os.environ)


@pytest.mark.upstream
@each_sample("linalg")
def test_upstream_mlir(sample, request):
    sample.assert_matches(outputs_of("linalg", sample, request))


@each_sample("iree", suits_iree)
def test_iree(sample, request):
    try:
        outputs = outputs_of("iree", sample, request)
    except UnsupportedError as error:
        if "XPIR_SWEEP" in os.environ and any(limit in error.cause for limit in IREE_LIMITS):
            pytest.xfail(error.cause[:200])
        raise
    sample.assert_matches(outputs)
