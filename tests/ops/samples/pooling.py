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
    pool("avg", X, [2, 2], [2, 2], ceil_mode=True),
    pool("avg", X.astype("float64"), [3, 2], [2, 2], [1, 0]),
    pool("max", X, [3, 3], [2, 2], [1, 1], ceil_mode=True),
]
SAMPLES += [backward(SAMPLES[i]) for i in (0, 5, 8, 10, 11, 16, 17)]


def adaptive_maximum(rows, columns):
    def bins(size, count):
        return [slice(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]

    def reference(x):
        cells = [
            [x[..., r, c].max((2, 3)) for c in bins(x.shape[3], columns)] for r in bins(x.shape[2], rows)
        ]
        return np.array(cells).transpose(2, 3, 0, 1)

    # Paddle's CPU kernel forgets `adaptive` for a maximum.
    return pool("max", X, [rows, columns], adaptive=True).but(reference=reference)


def norm(x, window, strides, paddings, p, **options):
    return call("lp_pool2d", x, window, strides, paddings, pooling_type="lp", norm_type=p, **options)


POSITIVE = floats(2, 2, 5, 4, low=0.5)
PLACES = array([[[[0, 3], [13, 10]], [[5, 2], [8, 15]]]], "int32")
SAMPLES += [
    pool("max", floats(2, 0, 3, 6), [3, 3], [2, 2], [1, 1]),
    adaptive_maximum(1, 1),
    adaptive_maximum(3, 4),
    adaptive_maximum(7, 2),
    call("max_pool2d_with_index", X, [3, 2], [2, 2], [1, 0]),
    call("max_pool2d_with_index", X, [2, 2], [2, 2], [1, 1], ceil_mode=True).but(results=(1,)),
    call("max_pool2d_with_index", X, [3, 4], adaptive=True),
    call("max_pool2d_with_index", X, [2, 2], global_pooling=True),
    call("max_pool3d_with_index", VOLUME, [2, 2, 2], [2, 1, 2], [0, 1, 0], ceil_mode=True),
    call("max_pool3d_with_index", VOLUME, [3, 2, 1], adaptive=True),
    call("fractional_max_pool2d", X, [3, 4], [0, 0], 0.3),
    call("fractional_max_pool2d", X, [3, 2], [2, 3], 0.8),
    call("fractional_max_pool3d", VOLUME, [2, 3, 2], [0, 0, 0], 0.6),
    call("unpool", floats(1, 2, 2, 2), PLACES, [2, 2], [2, 2], [0, 0], [4, 4], "NCHW"),
    call("unpool", floats(1, 2, 2, 2), PLACES, [2, 2], [2, 2], [0, 0], array([5, 4], "int64"), "NCHW"),
    call("unpool3d", floats(1, 2, 1, 2, 2), PLACES[:, :, None], [2, 2, 2], [2, 2, 2], [0, 0, 0], [2, 4, 4]),
    norm(X, [2, 3], [2, 1], [0, 1], 2.0),
    norm(POSITIVE, [2, 2], [2, 2], [0, 0], 1.5, ceil_mode=True, data_format="NHWC"),
    norm(POSITIVE, [2, 2], [1, 1], [0, 0], 3.0, global_pooling=True),
    norm(X, [2, 2], [2, 2], [0, 0], float("inf")),
]

INVALID = [
    pool("max", X, [9, 2]),
    pool("avg", X, [2, 2], [0, 1]),
    pool("avg", X, [0, 1], adaptive=True),
    call("max_pool2d_with_index", X, [2, 2, 2]),
    call("unpool", X, PLACES, [2, 2], [2, 2], [0, 0], [4, 4], "NCHW"),
    norm(X, [2, 2], [2, 2], [0, 0], 0.0),
]
