"""Paddle's CPU build can only pack weights, so the references ask it where each weight goes."""

import numpy as np

from tests.ops.sample import call, fixed, floats, ints
from tests.ops.unfused import unfused

INPUTS, OUTPUTS = 128, 16


def unpacked(p, packed, scale, bits, arch):
    def codes(x):
        x = x.numpy().view("uint8").ravel().astype("int64")
        return (x if bits == 8 else np.stack([x % 16, x // 16], 1).ravel()) - 2 ** (bits - 1)

    places = np.arange(INPUTS * OUTPUTS).reshape(INPUTS, OUTPUTS)
    sources = 0
    for bit in range((places.size - 1).bit_length()):
        signs = p.to_tensor((places >> bit & 1) * 2 - 1, "float16")
        sources += (codes(p._C_ops.weight_quantize(signs, f"weight_only_int{bits}", arch, -1)[0]) > 0) << bit
    levels = p.to_tensor(codes(packed)[np.argsort(sources)].reshape(places.shape), "float32")
    return levels * (scale if scale.ndim == 1 else scale.repeat_interleave(INPUTS // len(scale), 0))


def operands(bits, group_size):
    scale = floats(OUTPUTS) if group_size == -1 else floats(INPUTS // group_size, OUTPUTS)
    return fixed(ints(OUTPUTS * bits // 8, INPUTS, low=-128, high=128, dtype="int8")), fixed(scale / 64)


def linear(bits, arch, group_size=-1, dtype="float32"):
    weight, scale = operands(bits, group_size)
    x, bias = floats(2, 3, INPUTS, dtype=dtype), fixed(floats(OUTPUTS, dtype=dtype))
    sample = call("weight_only_linear", x, weight, bias, scale.astype(dtype), f"int{bits}", arch, group_size)
    return unfused(sample, lambda p, f, x, w, b, s: x @ unpacked(p, w, s, bits, arch) + b)


SAMPLES = [
    linear(8, 80),
    linear(4, 90, 64),
    linear(8, 70, 128, "float16"),
    linear(4, 70),
    unfused(
        call("weight_dequantize", *operands(4, -1), "weight_only_int4"),
        lambda p, f, *x: unpacked(p, *x, 4, 80),
    ),
    unfused(call("apply_per_channel_scale", floats(2, 3), floats(3)), lambda p, f, x, scales: x * scales),
]

INVALID = [call("weight_dequantize", ints(16, 32, dtype="int8"), floats(16))]
