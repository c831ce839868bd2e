import numpy as np

from tests.ops.sample import array, call, fixed, floats, ints

X = floats(3, 4)
P, Q = (floats(3, 4, low=0.05, high=0.95, seed=seed) for seed in (0, 1))
SOFT = P / P.sum(1, keepdims=True)
LABELS = array([[1], [3], [0]], "int64")
MAPS, MAP_LABELS = floats(2, 3, 2, 2), ints(2, 2, 2, low=0, high=3)
CTC = array([[1, 1, 2], [3, 2, 0], [0, 0, 0]], "int32"), array([5, 3, 4], "int64"), array([3, 2, 0], "int64")
TRANSDUCER = [array(x, "int32") for x in ([[1, 1], [3, 2], [0, 0]], [4, 2, 3], [2, 1, 0])]
TREE = array([[0, 1, 3], [0, 2, -1], [0, -1, 2]], "int64"), ints(3, 3, low=0, high=2)


def with_margins(*numbers):
    """Paddle has this op only on a GPU. The reference is the formula in its manual."""
    m1, m2, m3, scale = numbers

    def reference(logits, label):
        is_target = label == np.arange(logits.shape[1])
        powers = np.exp(scale * np.where(is_target, np.cos(m1 * np.arccos(logits) + m2) - m3, logits))
        shares = powers / powers.sum(1, keepdims=True)
        return shares, -np.log(shares[is_target])[:, None]

    return call("margin_cross_entropy", X / 2.5, LABELS, True, 0, 0, 1, *numbers).but(reference=reference)


def reduced_nll_loss(scores, labels, weights, ignored, reduction):
    """Paddle's own reduction would write past its result, so the reference reduces its separate losses."""

    def reference(input, label, weight):
        total = call("nll_loss", input, label, weight, ignored, "none").expected["out0"].sum()
        share = weight[label][label != ignored].sum(dtype=total.dtype)
        return total / share if reduction == "mean" else total, share

    return call("nll_loss", scores, labels, weights, ignored, reduction).but(reference=reference)


def cross_entropy(*arguments, **named):
    """Paddle's gradient passes over the first result."""
    return call("cross_entropy_with_softmax", *arguments, **named).but(results=(1,))


SAMPLES = [
    cross_entropy(X, LABELS),
    call("cross_entropy_with_softmax", X, LABELS).but(
        lacks={"paddle's gradient": "it leaves out the softmax's"}
    ),
    cross_entropy(X, LABELS, ignore_index=3),
    cross_entropy(X, array([[1], [-100], [0]], "int32")),
    cross_entropy(MAPS, MAP_LABELS[:, None], axis=1),
    cross_entropy(X, SOFT, soft_label=True),
    cross_entropy(SOFT, LABELS, use_softmax=False, ignore_index=0),
    cross_entropy(SOFT, Q, soft_label=True, use_softmax=False),
    cross_entropy(floats(3, 4, dtype="float16"), LABELS),
    *[
        call(
            "cross_entropy_with_softmax_grad",
            label,
            SOFT,
            fixed(floats(3, 1)),
            label is Q,
            use_softmax,
            True,
            3,
            -1,
        )
        for label in (LABELS, Q)
        for use_softmax in (True, False)
    ],
    call("bce_loss", P, Q),
    call("bce_loss", array([0, 1, 0, 1]), array([0, 0, 1, 1])),
    call("sigmoid_cross_entropy_with_logits", X * 30, Q),
    call("sigmoid_cross_entropy_with_logits", floats(3), array([1, -1, -1.5]), None, True, -1),
    call("sigmoid_cross_entropy_with_logits", X, Q, P * 3),
    call("sigmoid_cross_entropy_with_logits", floats(4), array([1, -1, 0, 0.5]), None, True, -1),
    call("huber_loss", X, Q, 1.0).but(results=(0,)),
    call("huber_loss", floats(), floats(seed=1), 0.1).but(results=(0,)),
    *[call("kldiv_loss", X, Q, reduction) for reduction in ("none", "mean", "sum", "batchmean")],
    call("kldiv_loss", X, -Q, "mean", True),
    call("kldiv_loss", floats(3), array([-0.5, 0, 0.5]), "none"),
    call("nll_loss", X, LABELS[:, 0]),
    # Only the first label is ignored: at any other, Paddle writes past the end of its reduced result.
    call("nll_loss", X, LABELS[:, 0], P[0], 1, "sum"),
    call("nll_loss", MAPS, array([2, 0, 0, 1, 0, 1, 1, 1], "int64").reshape(2, 2, 2), P[:, 0], 2, "mean"),
    reduced_nll_loss(X, LABELS[:, 0], P[0], 3, "sum"),
    reduced_nll_loss(MAPS, MAP_LABELS, P[:, 0], 1, "mean"),
    call("nll_loss", MAPS, MAP_LABELS, None, 1, "none"),
    call("warpctc", floats(5, 3, 4), *CTC).but(results=(0,)),
    call("warpctc", floats(5, 3, 5), *CTC, 4, True).but(
        results=(0,), lacks={"gradient": "it is scaled on purpose"}
    ),
    call("warpctc", floats(2, 1, 3), array([[1, 1]], "int32"), array([2], "int64"), array([2], "int64")).but(
        results=(0,)
    ),
    call("warprnnt", floats(3, 4, 3, 5), *TRANSDUCER).but(results=(0,)),
    call("warprnnt", floats(3, 4, 3, 5), *TRANSDUCER, 4, 0.5).but(
        results=(0,), lacks={"gradient": "it is scaled on purpose"}
    ),
    call(
        "hsigmoid_loss", X, array([[4], [0], [2]], "int64"), floats(4, 4), floats(4, 1), None, None, 5, False
    ).but(results=(0,)),
    call("hsigmoid_loss", X, LABELS, floats(4, 4), None, *TREE, 4, False).but(results=(0,)),
    with_margins(0.9, 0.5, 0.0, 8.0),
    with_margins(1.0, 0.0, 0.35, 30.0),
    call("log_loss", P[:, :1], Q[:, :1], 1e-4),
    call("hinge_loss", X[:, :1], array([[1], [0], [1]])),
    call("label_smooth", Q, None, 0.1),
    call("label_smooth", Q, SOFT[:1], 0.2),
    *[call("identity_loss", X, reduction) for reduction in (0, 1, 2)],
]

INVALID = [
    call("cross_entropy_with_softmax", X, ints(2, 1)),
    call("bce_loss", P, Q[0]),
    call("kldiv_loss", X, Q, "median"),
    call("nll_loss", X, LABELS),
]
