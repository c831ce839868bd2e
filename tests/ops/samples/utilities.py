from tests.ops.sample import array, call, fixed, floats, ints
from tests.ops.unfused import unfused

X = floats(2, 3, 4)


def view(x, dtype):
    """Paddle has this kernel only in eager mode."""
    sample = call("view_dtype", x, dtype).but(lacks={"onnx": "these opsets cannot reinterpret bits"})
    return unfused(sample, lambda p, f, x: x.view(dtype))


SAMPLES = [
    call("shape_broadcast", fixed(array([3, 1], "int32")), fixed(array([2, 1, 4], "int32"))),
    call("legacy_reshape", X, [0, -1]),
    call("trans_layout", X, [2, 0, 1]),
    view(X, "int32"),
    view(X, "uint8"),
    view(ints(2, 4, dtype="int16"), "int64"),
]
