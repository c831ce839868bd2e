"""Each call on complex numbers, in a program whose inputs and outputs hold their two parts."""

import numpy as np
import onnx

from tests.ops.sample import floats
from tests.ops.samples import each_sample
from xpir import Program
from xpir.builder import Builder
from xpir.export.onnx.convert import to_onnx
from xpir.ops import op
from xpir.ops.dtypes import is_complex
from xpir.runtime.compiled.onnx_runtime import load

STEP = 1e-6


def has_complex(sample):
    is_made = sample.name.startswith(("pd_op.fft", "pd_op.stft", "pd_op.complex", "pd_op.as_complex"))
    return is_made or any(x.dtype.kind == "c" for x in sample.inputs.values())


def in_parts(sample, wide=False):
    """The program and its inputs."""
    inputs = {}

    def declare(name, value, is_fixed):
        x = np.stack([value.real, value.imag], -1) if value.dtype.kind == "c" else np.asarray(value)
        inputs[name] = x = x.astype("float64") if wide and x.dtype == "float32" else x
        shape = [None if size and not is_fixed else size for size in value.shape]
        given = builder.input(name, [*shape, *x.shape[value.ndim :]], x.dtype.name)
        return op.as_complex(given) if value.dtype.kind == "c" else given

    with Builder() as builder:
        for name, y in sample.outputs_from(declare).items():
            builder.output(name, op.as_real(y) if is_complex(y.dtype) else y)
    return Program(builder.module), inputs


@each_sample("complex onnx", has_complex)
def test_onnx_computes_on_pairs(sample):
    program, inputs = in_parts(sample)
    model = to_onnx(program.module)
    onnx.checker.check_model(content := model.to_bytes(), full_check=True)
    outputs = load(content, threads=1)([inputs[name] for name in model.input_names])
    sample.assert_matches(
        {
            name: y.view(expected.dtype)[..., 0] if expected.dtype.kind == "c" else y
            for y, (name, expected) in zip(outputs, sample.expected.items(), strict=True)
        }
    )


def is_smooth(sample):
    is_discrete = sample.name == "pd_op.equal"
    return (
        has_complex(sample) and not is_discrete and all(np.isfinite(x).all() for x in sample.inputs.values())
    )


@each_sample("complex gradient", is_smooth)
def test_gradient_through_complex_numbers(sample):
    program, inputs = in_parts(sample, wide=True)
    run, sources = program.compile(), [name for name, x in inputs.items() if x.dtype == "float64"]
    seeds = {name: floats(*y.shape, dtype=y.dtype.name) for name, y in run(inputs).items()}
    found = program.grad(list(seeds), sources).compile()(
        inputs | {f"{name}@GRAD": g for name, g in seeds.items()}
    )
    for name in sources:
        direction = floats(*inputs[name].shape, dtype="float64", seed=3)
        ahead, behind = (run(inputs | {name: inputs[name] + direction * step}) for step in (STEP, -STEP))
        slope = sum(((ahead[key] - behind[key]) * g).sum() for key, g in seeds.items()) / (2 * STEP)
        np.testing.assert_allclose((found[f"{name}@GRAD"] * direction).sum(), slope, 1e-4, 1e-6)
