import numpy as np

from tests.ops.sample import PADDLES_GRADIENT_IS_WRONG, array, call, fixed, floats

A, BATCH, TALL, WIDE = floats(3, 3), floats(2, 3, 3), floats(4, 3), floats(2, 2, 3)
B, Z = floats(3, 2), floats(2, 2, dtype="complex64")
DOMINANT = BATCH + 4 * np.eye(3, dtype="float32")
POSITIVE = DOMINANT @ DOMINANT.mT
POSITIVE = (POSITIVE + POSITIVE.mT) / 2
SINGULAR = array([[1, 2, 3], [2, 4, 6], [1, 0, 1]])
PIVOTS = array([3, 3, 3], "int32")
PHASED = {"complex gradient": "the phase of a complex vector is arbitrary"}
GENERAL = {
    "linalg": "a general eigenproblem has no definition but LAPACK's",
    "onnx": "its results are complex",
}

SAMPLES = [
    *[call("lu", x) for x in (BATCH, TALL, WIDE, SINGULAR)],
    call("lu_unpack", TALL, PIVOTS),
    call("lu_unpack", WIDE, array([[2, 2], [1, 2]], "int32")),
    call("lu_solve", B, DOMINANT[0], PIVOTS, "N"),
    call("lu_solve", B, DOMINANT[0], PIVOTS, "T").but(lacks=PADDLES_GRADIENT_IS_WRONG),
    call("triangular_solve", DOMINANT, B),
    call("triangular_solve", DOMINANT[0], floats(2, 3, 2), False, True),
    call("triangular_solve", A, B, False, False, True).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    *[call("cholesky", POSITIVE, upper) for upper in (False, True)],
    call("cholesky_solve", B, np.triu(DOMINANT[0]), True),
    call("cholesky_solve", B, np.tril(DOMINANT)),
    *[call("qr", x) for x in (TALL, WIDE, Z)],
    call("qr", TALL, "complete"),
    call("qr", array([[-0.0, 2], [1, 1], [3, 0]])),
    call("qr", A, "r").but(results=(1,)),
    call("solve", A, B),
    call("solve", DOMINANT, floats(3)),
    call("solve", fixed(DOMINANT), fixed(floats(2, 3))),
    call("solve", DOMINANT, B),
    call("solve", fixed(floats(1, 1, 1)), floats(1)),
    *[call("inverse", x) for x in (DOMINANT, floats(4, 4, dtype="float64"), Z)],
    call("inverse", floats(2, 0, 0)),
    *[call("det", x) for x in (BATCH, floats(1, 1), Z)],
    *[call(name, x) for name in ("slogdet", "slogdet_v2") for x in (BATCH, A)],
    *[call("matrix_power", DOMINANT, n) for n in (5, 0, -2)],
    call("eigh", A + A.T).but(signless=True),
    call("eigh", BATCH + BATCH.mT).but(signless=True, lacks=PADDLES_GRADIENT_IS_WRONG),
    call("eigh", Z + Z.conj().T).but(signless=True, lacks=PHASED),
    call("eigvalsh", A + A.T, "L", False).but(results=(0,)),
    call("eigvalsh", floats(4, 4, dtype="float64"), "U", True).but(
        lacks={"gradient": "it is that of a symmetric matrix"}
    ),
    *[call("svd", x).but(signless=True) for x in (TALL, WIDE)],
    call("svd", Z).but(signless=True, lacks=PHASED),
    call("svd", TALL, True).but(
        signless=True, lacks={"gradient": "the vectors that complete a basis have none"}
    ),
    *[call("svdvals", x) for x in (WIDE, floats(4, 3, dtype="float64"))],
    call("eig", A).but(signless=True, lacks=GENERAL),
    call("eigvals", BATCH).but(lacks=GENERAL),
    call("matrix_rank", SINGULAR, 0.0),
    call("matrix_rank", BATCH, 1.5, False),
    call("matrix_rank", A + A.T, 1.0, False, True),
    call("matrix_rank_tol", BATCH, array([0.5, 2.5]), False),
    call("matrix_rank_atol_rtol", BATCH, array([0, 2.5])),
    call("matrix_rank_atol_rtol", BATCH, array(0.1), array([0.3, 0.9])),
    call("lstsq", fixed(TALL), floats(4, 2), 1e-7, "gelsd"),
    call("lstsq", fixed(WIDE), floats(2, 2, 1), 1e-7, "gels").but(results=(0,)),
    call("lstsq", SINGULAR, B, 1e-4, "gelsy").but(results=(0, 2)),
]

INVALID = [
    call("inverse", TALL),
    call("det", floats(3)),
    call("solve", A, floats(4, 2)),
    call("qr", A, "raw"),
]
