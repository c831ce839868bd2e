import numpy as np

from tests.ops.sample import call, fixed, floats, ints

A, B = floats(2, 3), floats(3, 4)
EQUATIONS = {
    "ij,jk->ik": [(2, 3), (3, 4)],
    "bhqd,bhkd->bhqk": [(2, 2, 3, 4), (2, 2, 5, 4)],
    "bqc,bchw->bqhw": [(2, 3, 4), (2, 4, 2, 3)],
    "ijk->ki": [(2, 3, 4)],
    "ii->i": [(3, 3)],
    "iji->": [(3, 2, 3)],
    "i,j->ij": [(2,), (3,)],
    "i,i->": [(3,), (3,)],
    "abc,cd->db": [(2, 3, 4), (4, 5)],
}


def einsum(equation, *operands):
    return call("einsum", list(operands), equation).but(results=(0,))


def by_numpy(equation, *operands):
    """Paddle's Python layer rewrites these forms, which its kernel does not take."""
    return einsum(equation, *operands).but(reference=lambda **x: np.einsum(equation, *x.values()))


SAMPLES = [
    call("bmm", floats(2, 3, 4), floats(2, 4, 5)),
    call("bmm", floats(2, 3, 4, dtype="float16"), floats(2, 4, 1, dtype="float16")),
    call("mv", A, floats(3)),
    call("dot", floats(3), floats(3, seed=1)),
    call("dot", A, floats(2, 3, seed=1)),
    call("dot", ints(3, dtype="int32"), ints(3, dtype="int32", seed=1)),
    call("dot", floats(3, dtype="complex64"), floats(3, dtype="complex64", seed=1)),
    call("addmm", floats(2, 4), A, B),
    call("addmm", floats(4), A, B, 0.5, -2.0),
    call("addmm", fixed(floats(2, 1)), A, B, 0.0, 2.0),
    call("baddbmm", floats(2, 3, 5), floats(2, 3, 4), floats(2, 4, 5), 0.5, 2.0),
    call("linear_v2", floats(2, 2, 3), B, floats(4)),
    call("linear_v2", A, floats(4, 3), floats(4), True),
    call("legacy_matmul", A, floats(4, 3), False, True, 0.5),
    call("matmul_with_flatten", floats(2, 3, 2), floats(6, 4)),
    call("matmul_with_flatten", floats(2, 3, 4), floats(2, 2, 3), 2, 2),
    call("bilinear", A, floats(2, 4), floats(5, 3, 4), floats(1, 5)),
    call("bilinear", A, floats(2, 4), floats(5, 3, 4)),
    call("kron", floats(1, 3, 2, 2, 2), floats(2, 3)),
    einsum("ij,j->i", floats(2, 1), floats(3)),
    call("kron", A, floats(3, 2)),
    call("kron", ints(2), ints(2, 1, 3)),
    call("cross", A, floats(2, 3, seed=1), -1),
    call("cross", fixed(floats(2, 3, 3)), fixed(floats(2, 3, 3, seed=1))),
    call("cross", ints(3), ints(3, seed=1)),
    call("multi_dot", [A, B]),
    call("multi_dot", [floats(5, 2), A, B, floats(4)]),
    call("multi_dot", [floats(2), A, floats(3)]),
    *[
        einsum(equation, *[floats(*shape, seed=i) for i, shape in enumerate(shapes)])
        for equation, shapes in EQUATIONS.items()
    ],
    einsum("ij,jk->ik", floats(2, 3, dtype="complex64"), floats(3, 2, dtype="complex64")),
    by_numpy("jk, ij", B, A),
    by_numpy("ij,jk,kl->li", A, B, floats(4, 2)),
    by_numpy("...ij,...jk->...ik", floats(2, 2, 3), floats(2, 3, 2)),
    by_numpy("...j,...j->...", floats(2, 1, 3), floats(4, 3)),
    by_numpy("ij,jk->ik", fixed(floats(2, 1)), B),
]

INVALID = [
    call("bmm", floats(2, 3, 4), floats(3, 4, 5)),
    call("addmm", floats(3), A, B),
    call("cross", floats(2, 4), floats(2, 4)),
    *[einsum(equation, A, B) for equation in ("ij,kj->ik", "ijk,jk->i", "ij,jk->iz", "ij->i", "i1,jk->i")],
]
