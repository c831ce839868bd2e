"""The sample calls on 16-bit floats. Each must give Paddle's float32 answer, rounded once.

One call of each op is tried; XPIR_SWEEP=1 tries every call, on every engine.
"""

import os
from functools import cache

import numpy as np
import pytest

from tests.ops import test_linalg, test_onnx
from tests.ops.sample import TOLERANCES, call, fixed, floats
from tests.ops.samples import labelled
from xpir.dialects import catalog
from xpir.dialects.types import numpy_dtype
from xpir.errors import ShapeError
from xpir.export.linalg.convert import to_linalg
from xpir.ops import Tensor
from xpir.ops.definition import Rules, as_results, checked_definition, definition_of
from xpir.ops.dtypes import HALVES
from xpir.ops.eager import Eager
from xpir.ops.tensor import tensors_in

SWEEPS = "XPIR_SWEEP" in os.environ
REFUSED = {"nextafter", "complex", "as_complex", "fft_r2c", "stft"}  # Paddle has them on no device
UNLIKE = {
    "as_strided": "it counts bytes",
    "view_dtype": "it counts bytes",
    "bincount": "it gives float64 for any weights but float32",
    "generate_proposals": "rounded scores tie, and Paddle's order of ties is arbitrary",
}
# Their later results are statistics or counts, which Paddle gives as float32.
KEEP_SINGLES = {
    *("batch_norm", "sync_batch_norm_", "layer_norm", "group_norm", "instance_norm", "rms_norm"),
    *("fused_fc_elementwise_layernorm", "fused_bias_residual_layernorm", "add_group_norm_silu"),
    *("fused_rms_norm_quant", "fused_rms_norm_ext", "fused_batch_norm_act", "fused_bn_add_activation"),
    *("quantize_linear", "moving_average_abs_max_scale", "fake_quantize_range_abs_max"),
    *("fake_quantize_moving_average_abs_max", "fake_quantize_dequantize_moving_average_abs_max"),
}
# Runtimes have fast convolutions in 16 bits, so these round as the ops that they were fused from do.
ROUND_TWICE = {
    "conv2d_transpose_bias",
    "depthwise_conv2d_bias",
    "depthwise_conv3d_bias",
    "fused_conv2d_add_act",
}

_BIG = floats(2, 768, low=-900, high=900)
_LONG = floats(6000, 2, low=0)
_WIDE = floats(1, 1, 2, 3001)
# Calls on which arithmetic in 16 bits overflows, stalls, or misplaces a position.
HARD = [
    call("sum", _LONG, [0]),
    call("mean", _LONG * 50, [0]),
    call("cumsum", _LONG, 0),
    call("matmul", _LONG, _LONG, True),
    call("index_add", floats(1, 2), np.zeros(6000, "int64"), _LONG, 0),
    call("put_along_axis", floats(1, 2), np.zeros((6000, 2), "int64"), _LONG, 0, "add"),
    call(
        "pool2d",
        floats(1, 2, 64, 64, low=0, high=900),
        [1, 1],
        [1, 1],
        [0, 0],
        False,
        True,
        "NCHW",
        "avg",
        False,
        True,
        "EXPLICIT",
    ),
    call("softmax", _BIG * 60, -1),
    call("sigmoid", floats(8, low=-11.2, high=-11.1)).but(tolerance=1e-2),
    call("layer_norm", _BIG, None, None, 1e-12, 1),
    call("p_norm", _BIG, 2.0, -1, 1e-12, False, False),
    call("norm", _BIG, 1, 1e-10, False),
    call("bilinear_interp", _WIDE, None, None, None, "NCHW", -1, 2, 4500, [], "bilinear", False, 0),
    call("grid_sample", _WIDE, floats(1, 4, 4, 2, low=-1, high=1), "bilinear", "zeros", False).but(
        tolerance=2e-2
    ),
    call("nms", fixed(np.float32([[0, 0, 600, 600], [8, 8, 600, 600], [0, 0, 300, 300]])), 0.5),
]


def short_name(sample):
    return sample.name.removeprefix("pd_op.")


def usual_calls():
    found = {}
    for label, sample in labelled().items():
        has_singles = any(x.dtype == np.float32 and x.size for x in sample.tensor_inputs.values())
        if has_singles and not (sample.halves or sample.draws or "run" in sample.lacks):
            found.setdefault(label if SWEEPS else sample.name, (label, sample))
    return dict(found.values())


USUAL = usual_calls()
CALLS = {label: x for label, x in USUAL.items() if short_name(x) not in REFUSED}
CALLS |= {f"hard-{short_name(sample)}": sample for sample in HARD}


@cache
def rounded(sample):
    """On numbers that both dtypes hold, so that one answer of Paddle's serves."""
    with np.errstate(over="ignore"):
        return sample.with_floats(lambda _, x: np.float32(np.float16(x.astype(numpy_dtype("bfloat16")))))


def halved(sample, dtype):
    single = rounded(sample)
    narrow = single.with_floats(lambda _, x: x.astype(numpy_dtype(dtype)))
    tolerance = max(sample.tolerance or 0, TOLERANCES[dtype])
    return narrow.but(reference=lambda **_: tuple(single.expected.values()), tolerance=tolerance)


def each_call(where=lambda sample: True):
    chosen = {label: sample for label, sample in CALLS.items() if where(sample)}
    return pytest.mark.parametrize("sample", chosen.values(), ids=chosen)


def has_own(form):
    """The other ops reach a target only through these. A reference may hold answers for fixed inputs."""

    def where(sample):
        is_chosen = SWEEPS or sample in HARD or definition_of(sample.name).has(form)
        return is_chosen and not (form in sample.lacks or sample.reference or short_name(sample) in UNLIKE)

    return where


@each_call(has_own("kernel"))
def test_numpy(sample):
    for dtype, optimise in zip(HALVES, (True, False), strict=True):
        narrow = halved(sample, dtype)
        narrow.assert_matches(narrow.evaluate())
        narrow.assert_matches(narrow.program().compile(optimise=optimise)(narrow.inputs))


@each_call(has_own("onnx"))
def test_onnx_runtime(sample):
    if not test_onnx.is_complex(rounded(sample)):
        for dtype in HALVES:
            test_onnx.check(halved(sample, dtype))


@each_call(has_own("linalg"))
def test_linalg_verifies(sample):
    for dtype in HALVES:
        to_linalg(halved(sample, dtype).program().module).function.verify()


@pytest.mark.upstream
@each_call(lambda sample: has_own("linalg")(sample) and (SWEEPS or sample.name == "pd_op.sigmoid"))
def test_upstream_mlir(sample):
    for (_, narrow), outputs in test_linalg.run_together(
        "linalg", [halved(sample, x) for x in HALVES]
    ).items():
        narrow.assert_matches(outputs)


class RoundingCounter(Eager):
    """Notes each primitive that computes on a number which this very call has rounded to 16 bits."""

    def __init__(self):
        super().__init__()
        self.rounded, self.offenders = set(), []

    def call(self, signature, arguments):
        definition = checked_definition(signature, arguments)
        if (returned := definition.expand(signature.name, arguments)) is not None:
            return as_results(signature, returned)
        assert isinstance(definition, Rules)
        results, operands = super().call(signature, arguments), list(tensors_in(list(arguments.values())))
        is_cast = signature.name == "pd_op.cast" and operands[0].dtype != "bool"
        computes = is_cast or (
            definition.call(signature.name, arguments).flops() and not self._selects(signature)
        )
        if computes and not self.rounded.isdisjoint(operands):
            self.offenders.append(signature.name)
        if computes or not self.rounded.isdisjoint(operands):
            self.rounded.update(x for x in tensors_in(results) if x.dtype in HALVES)
        return results

    @staticmethod
    def _selects(signature):
        return signature.name.removeprefix("pd_op.") in ("max", "min", "maximum", "minimum", "abs", "floor")


@each_call(lambda sample: short_name(sample) not in ROUND_TWICE)
def test_it_rounds_once(sample):
    """This holds for all values, where the other tests see only some."""
    with RoundingCounter() as counter, np.errstate(all="ignore"):
        halved(sample, "float16").outputs_from(lambda _, value, __: Tensor.of(np.asarray(value)))
    assert counter.offenders == []


def follows_operands(sample):
    """Whether the results' dtype is neither fixed nor named by an attribute."""
    attributes = {x.name: x.default for x in catalog.signature(sample.name).attributes} | sample.arguments
    return attributes.get("dtype") != "float32" and short_name(sample) not in ("accuracy", "histogram")


@each_call(follows_operands)
def test_result_dtypes(sample):
    outputs = [x.dtype.name for x in halved(sample, "bfloat16").evaluate().values()]
    assert "float32" not in (outputs[:1] if short_name(sample) in KEEP_SINGLES else outputs)


@pytest.mark.parametrize("name", sorted(REFUSED))
def test_refusal(name):
    sample = next(x for x in USUAL.values() if short_name(x) == name)
    with pytest.raises(ShapeError, match=name):
        halved(sample, "float16").program()
