import numpy as np

from tests.ops.sample import PADDLES_GRADIENT_IS_WRONG, array, call, floats, ints

X, A = floats(2, 3, 4), floats(2, 3)
TIED = array([[1, 3, 3], [-2, -2, 0]])

SAMPLES = [
    *[
        call(name, *arguments)
        for name in ("amax", "amin")
        for arguments in ((X, [0, -1], True), (TIED, [1]), (ints(2, 3),), (floats(),))
    ],
    *[call("mean_all", x) for x in (X, floats(), floats(3, dtype="float16"))],
    call("nansum", array([[1, np.nan], [2, 3]]), [1]),
    call("nansum", X, [0, 2], "float64", True),
    call("nansum", ints(2, 3, dtype="int32")),
    call("logsumexp", X * 50, [1]),
    call("logsumexp", X, [0, -1], True),
    call("logsumexp", X, [0], False, True),
    call("logsumexp", floats(), [], False, True),
    call("logsumexp", array([[-np.inf, -np.inf], [-np.inf, 0], [np.inf, 0]]), [1]).but(
        reference=lambda x: np.logaddexp.reduce(x, 1)  # Paddle gives NaN where the largest is infinite
    ),
    *[
        call(name, X, *arguments)
        for name in ("var", "std")
        for arguments in (([1],), ([], True, False, 0.0), ([0, -1], True, True, 2.0))
    ],
    call("var", X, [1], False, False, 1.0),
    call("variance", X, [1], True),
    *[call("p_norm", X, order, 1) for order in (2.0, 1.0, 3.0, 0.5, -1.0, 0.0, np.inf, -np.inf)],
    call("p_norm", X, 2.0, -1, keepdim=True),
    call("p_norm", X, 2.0, 0, asvector=True),
    call("p_norm", X, 1.5, 0, keepdim=True, asvector=True),
    call("p_norm", array([[0, 0], [3, 4]])),
    call("p_norm", floats(2, 3, dtype="float16")),
    call("p_norm", floats(), asvector=True),
    call("frobenius_norm", X, [1, 2], False, False),
    call("frobenius_norm", X, [0], True, True),
    call("spectral_norm", X, floats(3), floats(8), 1, 2).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    call("spectral_norm", A, floats(2), floats(3), 0, 0).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    call("l1_norm", X),
    call("squared_l2_norm", X),
    *[call("dist", A, floats(3), p) for p in (2.0, 1.0, 0.0, np.inf)],
    call("norm", X, 1, 1e-3, False),
    call("norm", X, -1, 1e-10, True),
    *[call("clip_by_norm", A, limit) for limit in (1.0, 100.0)],
    call("renorm", X, 2.0, 1, 3.0),
    call("renorm", X, 1.0, 2, 6.0),
    call("renorm", X, 2.0, -2, 3.0),
    *[call("trace", X, *arguments) for arguments in ((0, 0, 1), (1, -1, 1), (-1, 1, 2), (5, 0, 2))],
    call("trace", ints(3, 3, dtype="int32")),
]

INVALID = [call("p_norm", X, 2.0, 3), call("trace", X, 0, 1, 1)]
