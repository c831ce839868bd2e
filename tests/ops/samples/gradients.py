import numpy as np

from tests.ops.sample import array, call, floats

X, MASK = floats(2, 3), array([[1, 0, 1], [0, 1, 1]], "uint8")


def _stacked(**parts):
    return np.stack(list(parts.values()), 1)


SAMPLES = [
    *[call(name, X, floats(6)) for name in ("reshape_grad", "flatten_grad")],
    call("split_grad", [X, floats(2, 1)], 1).but(reference=lambda **parts: _joined(parts)),
    call("split_with_num_grad", [X, floats(2, 3, seed=1)], 1).but(reference=lambda **parts: _joined(parts)),
    *[
        call(name, [X, floats(2, 3, seed=1)], 1).but(reference=_stacked)
        for name in ("unbind_grad", "unstack_grad")
    ],
    call("expand_as_grad", floats(1, 3), X, [2, 3]),
    call("pixel_shuffle_grad", floats(1, 2, 4, 2), 2, "NCHW"),
    call("pixel_unshuffle_grad", floats(1, 2, 3, 4), 2, "NHWC"),
    *[call(name, X, floats(2, 3, seed=1)) for name in ("reciprocal_grad", "rsqrt_grad")],
    call("selu_grad", X, floats(2, 3, seed=1), 1.5, 2.0),
    call("huber_loss_grad", X, floats(2, 3, seed=1), 1.0),
    *[
        call("dropout_grad", MASK, X, 0.25, is_test, mode)
        for is_test in (False, True)
        for mode in ("upscale_in_train", "downgrade_in_infer")
    ],
]


def _joined(parts):
    """Paddle turns these two into a concat, and has no kernel for them."""
    return np.concatenate(list(parts.values()), 1)
