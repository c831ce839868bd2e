import numpy as np

from tests.ops.sample import array, call, floats

X, VOLUME = floats(2, 3, 7, 6), floats(1, 2, 4, 5, 3)
USUAL = {
    "ceil_mode": False,
    "exclusive": True,
    "data_format": "NCHW",
    "global_pooling": False,
    "adaptive": False,
    "padding_algorithm": "EXPLICIT",
}


def pool(kind, x, window, strides=None, paddings=None, **options):
    rank = x.ndim - 2
    geometry = window, strides or [1] * rank, paddings or [0] * rank
    return call(f"pool{rank}d", x, *geometry, pooling_type=kind, **USUAL | options)


def backward(sample):
    """The call of the gradient op that goes with a call of pool2d or pool3d."""
    out = np.array(sample.evaluate()["out0"])
    return call(f"{sample.name}_grad", out=out, out_grad=floats(*out.shape, seed=1), **sample.arguments)


SAMPLES = [
    pool("max", X, [3, 3], [2, 2], [1, 1]),
    pool("avg", X, [3, 2], [3, 2]),
    pool("avg", floats(1, 2, 2, 6), [3, 2], [3, 2]),  # the only window overhangs
    pool("max", X, [2, 3], [2, 2], ceil_mode=True),
    pool("max", X, [2, 2], ceil_mode=True, padding_algorithm="SAME"),
    pool("avg", X, [3, 3], [2, 2], padding_algorithm="SAME"),
    pool("avg", X, [3, 3], [1, 1], [1, 1], exclusive=False),
    pool("avg", X, [3, 3], [2, 2], [1, 1], ceil_mode=True, exclusive=False),
    pool("avg", X, [3, 3], [1, 2], [0, 2, 2, 0], exclusive=False, data_format="NHWC"),
    pool("avg", X, [2, 2], [2, 2], [1, 1], ceil_mode=True, exclusive=False),  # a window of padding alone
    pool("avg", X, [1, 1], adaptive=True),
    pool("avg", X, array([3, 4], "int64"), adaptive=True),
    pool("avg", X, [1, 3], adaptive=True),
    pool("max", X, [2, 2], global_pooling=True),
    pool("avg", floats(1, 2, 4, 4, dtype="float16"), [2, 2], [2, 2]),
    pool("max", floats(1, 2, 4, 4, dtype="float64"), [2, 2], [2, 2]),
    pool("max", VOLUME, [2, 3, 2], [2, 1, 1], [0, 1, 1], data_format="NCDHW"),
    pool("avg", VOLUME, [2, 2, 2], [1, 2, 2], [1, 0, 0], ceil_mode=True, data_format="NDHWC"),
    pool("avg", VOLUME, [3, 2, 2], adaptive=True, data_format="NCDHW"),
]
SAMPLES += [backward(SAMPLES[i]) for i in (0, 5, 8, 10, 11, 16, 17)]

INVALID = [pool("max", X, [9, 2]), pool("avg", X, [2, 2], [0, 1]), pool("avg", X, [0, 1], adaptive=True)]
