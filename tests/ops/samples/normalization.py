import numpy as np

from tests.ops.sample import PADDLES_GRADIENT_IS_WRONG, call, fixed, floats

X = floats(2, 4, 3, 2)


def vector(size, seed):
    return fixed(floats(size, low=0.5, seed=seed))


def batch_norm(x, channels, is_test, data_format="NCHW", use_global_stats=False, name="batch_norm"):
    vectors = [vector(channels, seed) for seed in range(4)]
    sample = call(name, x, *vectors, is_test, 0.9, 1e-5, data_format, use_global_stats, False)
    return sample.but(results=(0,) if is_test or use_global_stats else (0, 1, 2, 3, 4))


def rms_norm(x, scale):
    """Paddle has this kernel only for GPUs."""
    inverse = np.mean(x * x + 1e-3, tuple(range(-scale.ndim, 0)), keepdims=True) ** -0.5
    return x * inverse * scale, inverse.reshape(x.shape[: -scale.ndim])


SAMPLES = [
    *[batch_norm(X, 4, is_test) for is_test in (True, False)],
    *[batch_norm(X, 2, is_test, "NHWC") for is_test in (True, False)],
    batch_norm(X, 4, False, use_global_stats=True),
    batch_norm(floats(3, 4), 4, True),
    batch_norm(floats(3, 4, 5), 4, False),
    call("batch_norm", X, vector(4, 0), vector(4, 1), None, None, True, 0.9, 1e-3, "NCHW", True, False).but(
        results=(0,)
    ),
    call("batch_norm", X, *(vector(4, seed) for seed in range(4)), True, 0.9, 1e-3, "NCHW", False, True).but(
        results=(0,), lacks=PADDLES_GRADIENT_IS_WRONG
    ),
    call("layer_norm", X, vector(2, 0), vector(2, 1), 1e-3, 3),
    call("layer_norm", X, vector(6, 0), vector(6, 1), 1e-5, 2).but(results=(0,)),
    call("layer_norm", floats(2, 5), None, None),
    call("layer_norm", floats(2, 5), vector(5, 0), None).but(results=(0,)),
    call("layer_norm", floats(2, 8, dtype="float16"), None, None),
    call("group_norm", X, vector(4, 0), vector(4, 1), 1e-5, 2),
    call("group_norm", floats(2, 3, 2, 6), vector(6, 0), None, 1e-5, 3, "NHWC"),
    call("group_norm", floats(2, 4, 5), None, None, 1e-5, 4).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    call("instance_norm", X, vector(4, 0), vector(4, 1)),
    call("instance_norm", floats(2, 3, 5), None, None),
    call("rms_norm", X, vector(2, 0), [2], 1e-3).but(reference=rms_norm),
    call("rms_norm", X, fixed(floats(3, 2)), [3, 2], 1e-3).but(reference=rms_norm),
    batch_norm(X, 4, True, name="sync_batch_norm_").but(
        reference=lambda **_: batch_norm(X, 4, True).expected["out0"]
    ),
]

INVALID = [
    batch_norm(X, 3, True),
    call("layer_norm", X, vector(5, 0), None, 1e-5, 3),
    call("group_norm", X, None, None, 1e-5, 3),
]
