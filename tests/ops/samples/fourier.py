import numpy as np

from tests.ops.sample import array, call, floats, ints

X, Z = floats(3, 4), floats(3, 4, dtype="complex64")

SAMPLES = [
    call("complex", X, floats(4)),
    call("complex", floats(dtype="float64"), floats(2, dtype="float64")),
    *[
        call(name, z)
        for name in ("real", "imag", "conj", "angle", "as_real")
        for z in (Z, floats(dtype="complex128"))
    ],
    *[call(name, Z, floats(4, dtype="complex64")) for name in ("add", "subtract", "divide", "equal")],
    *[call(name, Z) for name in ("log", "sqrt")],
    call("matmul", Z, floats(2, 4, dtype="complex64"), False, True),
    call("scale", Z, 2.0, 0.5),
    call("pad", Z, [0, 1, 2, 0], 1.5),
    call("mean", Z, [1]),
    call("cast", Z, "complex128"),
    call("conj", X),
    call("angle", array([-1, 0, 2, np.nan])),
    call("as_complex", floats(3, 2)),
    call("fft_c2c", Z, [1], "backward", True),
    call("fft_c2c", Z, [0, 1], "backward", False),
    call("fft_c2c", floats(5, dtype="complex128"), [0], "ortho", True),
    call("fft_c2c", Z, [0], "forward", True),
    call("fft_r2c", X, [1], "backward", True, True),
    call("fft_r2c", X, [1, 0], "ortho", True, True),
    call("fft_r2c", X, [0, 1], "forward", True, False),
    call("fft_r2c", floats(2, 5, dtype="float64"), [1], "backward", False, True),
    call("fft_r2c", X, [1], "forward", False, False),
    call("fft_c2r", Z, [1], "backward", False),
    call("fft_c2r", Z, [0, 1], "ortho", False, 7),
    call("fft_c2r", Z, [1, 0], "backward", True, 4),
    call("fft_c2r", Z, [1], "forward", True),
    *[call("frame", x, 3, 2, axis) for x in (floats(8), floats(7, 2, 6)) for axis in (0, -1)],
    call("frame", ints(2, 5), 5, 1),
    *[call("overlap_add", x, 2, axis) for x in (X, floats(3, 2, 4)) for axis in (0, -1)],
    call("overlap_add", ints(2, 3), 1),
    call("stft", floats(2, 11), floats(4), 4, 3, False, True),
    call("stft", floats(2, 11), floats(5), 5, 2, True, True),
    call("stft", floats(2, 4), floats(4), 4, 1, False, False).but(
        reference=lambda x, window: np.fft.fft(x * window)[..., None].astype(
            "complex64"
        )  # Paddle's kernel fails
    ),
]

INVALID = [
    call("complex", X, ints(4)),
    call("as_complex", X),
    call("fft_r2c", X, [2], "backward", True, True),
    call("fft_c2c", Z, [0], "sideways", True),
    call("frame", floats(2), 3, 1),
]
