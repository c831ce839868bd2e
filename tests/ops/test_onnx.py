"""Each op's sample calls as ONNX: they pass the full check, and match Paddle in ONNX Runtime.

The other opsets get one call of each op; XPIR_SWEEP=1 gives them every call.
"""

import os

import onnx

from tests.ops.samples import each_sample, labelled
from xpir.errors import UnsupportedError
from xpir.export.onnx import DEFAULT_OPSET, OPSETS
from xpir.export.onnx.convert import to_onnx
from xpir.runtime.compiled.onnx_runtime import load

FIRST_CALLS = {sample.name: sample for sample in reversed(labelled().values())}


def check(sample, dynamic=True, opset=DEFAULT_OPSET):
    model = to_onnx(sample.program(dynamic).module, opset)
    content = model.to_bytes()
    onnx.checker.check_model(content, full_check=True)
    outputs = load(content, threads=1)([sample.inputs[name] for name in model.input_names])
    sample.assert_matches(dict(zip(model.output_names, outputs, strict=True)))


def is_chosen(sample):
    return "onnx" not in sample.lacks and (FIRST_CALLS[sample.name] is sample or "XPIR_SWEEP" in os.environ)


@each_sample("onnx")
def test_onnx(sample):
    check(sample)
    check(sample, dynamic=False)


@each_sample("onnx", is_chosen)
def test_other_opsets(sample):
    check(sample, opset=OPSETS[-1])
    try:
        check(sample, opset=OPSETS[0])
    except UnsupportedError as error:  # An op may need a later opset, if it says so.
        assert f"opset {OPSETS[0]}" in str(error)
