from tests.ops.sample import PADDLES_GRADIENT_IS_WRONG, call, fixed, floats

X, LAST = floats(2, 8, 2, 4), floats(2, 2, 4, 8)

SAMPLES = [
    call("shuffle_channel", floats(2, 8, 2, 4), 2).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    *[call(name, X, 2) for name in ("pixel_shuffle", "pixel_unshuffle", "channel_shuffle")],
    *[call(name, LAST, 2, "NHWC") for name in ("pixel_shuffle", "pixel_unshuffle", "channel_shuffle")],
    call("temporal_shift", floats(4, 7, 2, 1), 2),
    call("temporal_shift", fixed(floats(3, 1, 2, 10)), 3, 0.35, "NHWC"),
    call("maxout", X, 2),
    call("maxout", LAST, 4, -1),
    call("lrn", X, 3, 2.0, 0.5, 0.75, "NCHW"),
    call("lrn", LAST, 5, 1.0, 0.1, 0.5, "NHWC"),
    call("unfold", floats(2, 2, 4, 5), [2, 3], [1, 1], [0, 0, 0, 0], [1, 1]),
    call("unfold", floats(1, 2, 5, 6), [3, 2], [2, 3], [1, 0, 2, 1], [1, 2]),
    call("fold", floats(2, 12, 9), [4, 5], [2, 3], [1, 1], [0, 0, 0, 0], [1, 1]),
    call("fold", floats(1, 12, 6), [5, 6], [3, 2], [2, 3], [1, 1, 1, 1], [1, 2]),
]

INVALID = [
    call("pixel_shuffle", X, 3),
    call("pixel_unshuffle", X, 4),
    call("channel_shuffle", X, 3),
    call("temporal_shift", X, 3),
    call("maxout", X, 3),
    call("lrn", X, 4),
    call("unfold", X, [3, 3], [1, 1], [0, 0, 0, 0], [1, 1]),
    call("fold", floats(2, 12, 8), [4, 5], [2, 3], [1, 1], [0, 0, 0, 0], [1, 1]),
]
