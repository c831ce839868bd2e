import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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
    call("conv2d_transpose", SMALL.astype("float64"), SPREAD.astype("float64"), [2, 1], [1, 0], groups=2),
    call("depthwise_conv2d_transpose", SMALL, weights(4, 1, 4, 4), [2, 2], [1, 1], groups=4),
    call("conv3d_transpose", VOLUME, weights(2, 2, 2, 1, 3), [2, 1, 2], [0, 0, 1], [1, 0, 1]),
    call("conv3d_transpose", VOLUME, weights(3, 1, 2, 1, 2), [1, 2, 1], data_format="NHWC"),
    call("conv2d_grad", X, W, floats(2, 6, 4, 3), [2, 2], [1, 0], **PLAIN),
    call("conv2d_grad", X, W, floats(2, 6, 2, 2), [3, 3], [0, 0], **PLAIN).but(results=(1,)),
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


def correlate(x, w):
    """An unpadded convolution of stride 1, in which filter `i` reads every channel, or channel `i` alone."""
    windows = sliding_window_view(x, w.shape[2:], tuple(range(2, x.ndim)))
    windows = windows.reshape(*windows.shape[: x.ndim], -1)
    flat = w.reshape(*w.shape[:2], -1)
    return (
        np.einsum("nc...t,fct->nf...", windows, flat)
        if w.shape[1] > 1
        else np.einsum("nc...t,cot->nc...", windows, flat)
    )


# Paddle's CPU build has no kernels for these.
SAMPLES += [
    call("depthwise_conv2d_bias", X, weights(4, 1, 3, 3), weights(4), groups=4).but(
        reference=lambda input, filter, bias: correlate(input, filter) + bias[:, None, None]
    ),
    call("depthwise_conv3d_bias", VOLUME, weights(2, 1, 2, 2, 2), None, groups=2).but(
        reference=lambda input, filter: correlate(input, filter)
    ),
    call("conv2d_transpose_bias", SMALL, weights(4, 3, 1, 1), weights(3), data_format="NHWC").but(
        reference=lambda x, filter, bias: x @ filter[..., 0, 0] + bias
    ),
    call("fused_conv2d_add_act", X, W, weights(6), floats(2, 6, 5, 5)).but(
        reference=lambda input, filter, bias, residual_data: np.maximum(
            correlate(input, filter) + bias[:, None, None] + residual_data, 0
        )
    ),
    call(
        "fused_conv2d_add_act", LAST, weights(3, 1, 1, 4), None, None, data_format="NHWC", activation="tanh"
    ).but(reference=lambda input, filter: np.tanh(input @ filter[:, 0, 0].T)),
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
