"""Each op's sample calls as ONNX: they pass the full check, and match Paddle in ONNX Runtime.

The other opsets get one call of each op; XPIR_SWEEP=1 gives them every call.
"""

import os

import numpy as np
import onnx
import pytest

from tests.ops.samples import each_sample, labelled
from xpir import Builder, Program, op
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


def is_complex(sample):
    return any(x.dtype.kind == "c" for x in [*sample.inputs.values(), *sample.expected.values()])


def is_chosen(sample):
    return "onnx" not in sample.lacks and (FIRST_CALLS[sample.name] is sample or "XPIR_SWEEP" in os.environ)


@each_sample("onnx")
def test_onnx(sample):
    if "onnx" not in sample.lacks and is_complex(sample):
        with pytest.raises(UnsupportedError, match="complex"):
            to_onnx(sample.program().module)
        return
    check(sample)
    check(sample, dynamic=False)


@each_sample("onnx", is_chosen)
def test_other_opsets(sample):
    for opset in OPSETS[0], OPSETS[-1]:
        try:
            check(sample, opset=opset)
        except UnsupportedError:
            # An op may need a later opset; ONNX Runtime's random numbers need an earlier one.
            assert opset < DEFAULT_OPSET or is_complex(sample) or sample.draws


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_relu_then_clip(dtype):
    with Builder() as builder:
        builder.output("y", op.clip(op.relu(builder.input("x", [3], dtype)), 1, 2))
    run = Program(builder.module).compile("onnxruntime", optimise=False)
    assert run(x=np.array([-1, 2, 5], dtype))["y"].tolist() == [1, 2, 2]
