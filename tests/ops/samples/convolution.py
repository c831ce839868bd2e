from tests.ops.sample import array, call, fixed, floats


def weights(*shape, **options):
    return fixed(floats(*shape, **options))


X, W = floats(2, 4, 7, 6), weights(6, 4, 3, 2)
LAST, VOLUME = floats(2, 7, 6, 4), floats(1, 2, 4, 5, 3)
SMALL, SPREAD = floats(2, 4, 3, 4), weights(4, 3, 3, 2)
PLAIN = {"padding_algorithm": "EXPLICIT", "groups": 1, "dilations": [1, 1], "data_format": "NCHW"}

SAMPLES = [
    call("conv2d", X, W, [1, 1], [1, 0]),
    call("conv2d", X, weights(6, 2, 3, 2), [2, 1], [0, 2, 1, 0], dilations=[1, 2], groups=2),
    call("conv2d", X, W, [2, 3], padding_algorithm="SAME", dilations=[2, 2]),
    call("conv2d", X, weights(2, 4, 3, 3), [2, 2], padding_algorithm="SAME"),
    call("conv2d", LAST, W, [1, 2], [3, 3], "VALID", data_format="NHWC"),
    call("conv2d", floats(1, 4, 2, 6), W, [2, 2]),  # the only window overhangs
    call("conv2d", floats(1, 2, 4, 4, dtype="float64"), floats(3, 2, 2, 2, dtype="float64")),
    call("conv2d", floats(1, 2, 4, 4, dtype="float16"), weights(3, 2, 1, 1, dtype="float16")),
    call("depthwise_conv2d", X, weights(4, 1, 3, 3), [2, 1], [1, 1], groups=4),
    call("depthwise_conv2d", LAST, weights(8, 1, 2, 3), groups=4, data_format="NHWC"),
    call("conv3d", VOLUME, weights(3, 2, 2, 3, 1), [1, 2, 1], [1, 1, 0], dilations=[2, 1, 1]),
    call("conv3d", VOLUME, weights(3, 1, 2, 2, 2), [2, 1, 2], [0] * 6, "SAME", 3, data_format="NDHWC"),
    call("conv2d_transpose", SMALL, weights(4, 2, 2, 2), [2, 2]),
    call("conv2d_transpose", SMALL, SPREAD, [2, 3], [1, 0, 0, 1], [1, 2], groups=2, dilations=[1, 2]),
    call("conv2d_transpose", SMALL, SPREAD, [2, 2], [1, 0], output_size=array([6, 8], "int64")),
    call("conv2d_transpose", SMALL, SPREAD, [2, 1], padding_algorithm="SAME"),
    call("conv2d_transpose", SMALL, SPREAD, [1, 2], [1, 1], data_format="NHWC"),
    call("depthwise_conv2d_transpose", SMALL, weights(4, 1, 4, 4), [2, 2], [1, 1], groups=4),
    call("conv3d_transpose", VOLUME, weights(2, 2, 2, 1, 3), [2, 1, 2], [0, 0, 1], [1, 0, 1]),
    call("conv2d_grad", X, W, floats(2, 6, 4, 3), [2, 2], [1, 0], **PLAIN),
    call(
        "conv2d_grad",
        *(LAST, weights(6, 2, 3, 2), floats(2, 4, 2, 6), [2, 3], [0, 0]),
        **PLAIN | {"groups": 2, "padding_algorithm": "SAME", "data_format": "NHWC"},
    ),
    call(
        "depthwise_conv2d_grad",
        *(X, weights(4, 1, 3, 3), floats(2, 4, 7, 4), [1, 1], [1, 1]),
        **PLAIN | {"groups": 4, "dilations": [1, 2]},
    ),
    call(
        "conv3d_grad",
        *(VOLUME, weights(3, 2, 2, 3, 1), floats(1, 3, 3, 3, 3), [1, 2, 1], [0, 1, 0]),
        **PLAIN | {"dilations": [1, 1, 1], "data_format": "NCDHW"},
    ),
]

INVALID = [
    call("conv2d", X, weights(6, 3, 3, 3)),
    call("conv2d", X, weights(6, 4, 8, 3)),
    call("conv2d", X, weights(5, 2, 3, 3), groups=2),
    call("conv2d", X, W, [0, 1]),
    call("conv2d", VOLUME, W),
    call("conv2d_transpose", SMALL, SPREAD, [2, 2], output_size=[9, 8]),
    call("conv2d_grad", X, W, X, [1, 1], [0, 0], **PLAIN),
]
