from tests.ops.sample import array, call, fixed, floats, ints
from tests.ops.unfused import in_paddle

X, ONE, ZERO = floats(2, 3, 4), fixed(array([1.5])), fixed(array([0]))
TIES, UNIT = array([-200, -127.5, -2.5, -0.5, 0.49999997, 0.5, 1.5, 2.5, 300]), fixed(array([127]))
LEVELS = ints(2, 3, 4, low=-128, high=128, dtype="int8")
ACCUM, STATE = fixed(array([2.5])), fixed(array([1.75]))
STRAIGHT_THROUGH = {
    "gradient": "by design it is not the slope; tests/ops/test_quantization.py holds it to Paddle"
}


def scales(count):
    return fixed(floats(count, low=0.5))


def linear(name, x, scale, axis=-1, bits=8, qmax=127, results=(0,), **others):
    zero_point = fixed(scale * 0)
    return call(name, x, scale, zero_point, ACCUM, STATE, axis, bits, -qmax - 1, qmax, **others).but(
        results=results
    )


def dequantize(x, scale, axis=-1, bits=8, qmax=127):
    """Paddle 3.3's executor runs this op with quantize_linear's kernel. Its eager mode has the right one."""

    def eager(paddle, x, scale, zero_point, **_):
        attributes = "quant_axis", axis, "bit_length", bits, "qmin", -qmax - 1, "qmax", qmax
        return paddle._legacy_C_ops.dequantize_linear(x.astype("float32"), scale, zero_point, *attributes)

    return linear("dequantize_linear", x, scale, axis, bits, qmax).but(reference=in_paddle(eager))


def moving(name, is_test, round_type):
    sample = call(name, X, ONE, ACCUM, STATE, 0.8, 8, is_test, round_type)
    return sample.but(results=(0,) if is_test else None)


SAMPLES = [
    linear("quantize_linear", X, ONE),
    *[linear("quantize_linear", TIES, UNIT, round_type=kind) for kind in (0, 1)],
    linear("quantize_linear", X, scales(3), 1),
    linear("quantize_linear", X, scales(2), 0, 4, 7, round_type=1),
    linear("quantize_linear", X * 1e-6, ZERO),
    *[linear("quantize_linear", X**5, ONE, qmax=qmax) for qmax in (448, 57344)],
    linear("quantize_linear", X, ONE, only_observer=True),
    linear("quantize_linear", X, ONE, is_test=False, results=None),
    linear("quantize_linear", X, scales(3), 1, is_test=False, results=(0, 3)),
    dequantize(LEVELS, ONE),
    dequantize(LEVELS, scales(3), 1),
    dequantize(LEVELS.astype("float32"), scales(2), 0, 4, 7),
    linear("dequantize_linear", X, ONE, only_observer=True),
    call("moving_average_abs_max_scale", X, ACCUM, STATE, 0.8, False),
    call("moving_average_abs_max_scale", X, ACCUM, STATE, 0.8, True).but(
        results=(0,), reference=lambda x, **_: x
    ),  # Paddle crashes
    *[call("fake_quantize_abs_max", X, bits, kind) for bits, kind in ((8, 1), (4, 0))],
    *[call("fake_channel_wise_quantize_abs_max", X, 8, axis, axis) for axis in (0, 1)],
    *[moving("fake_quantize_moving_average_abs_max", is_test, int(is_test)) for is_test in (True, False)],
    call("fake_quantize_range_abs_max", X, ONE, None, 4, 8, True).but(results=(0,)),
    *[
        sample.but(lacks=STRAIGHT_THROUGH)
        for sample in (
            *[call("fake_quantize_dequantize_abs_max", X, 4, kind) for kind in (0, 1)],
            *[call("fake_channel_wise_quantize_dequantize_abs_max", X, 8, axis, axis) for axis in (0, 1)],
            *[moving("fake_quantize_dequantize_moving_average_abs_max", x, int(x)) for x in (True, False)],
        )
    ],
    call("fake_dequantize_max_abs", X, ONE, 127.0),
    call("dequantize_abs_max", LEVELS, ONE, 127.0),
    call("fake_channel_wise_dequantize_max_abs", X, [scales(3)], [8], 1),
    *[call("fake_channel_wise_dequantize_max_abs", X, [scales(2 + i), ONE], [8, 4], 0, i) for i in (1, 2)],
    call("dequantize_log", LEVELS, scales(128)),
]

INVALID = [linear("quantize_linear", X, scales(5), 1), linear("dequantize_linear", X, scales(2))]
