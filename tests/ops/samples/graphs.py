from tests.ops.sample import array, call, floats

X, IDS = floats(4, 3), array([0, 0, 2, 2], "int64")
EDGES = array([0, 1, 2, 0, 3], "int32"), array([1, 2, 1, 0, 1], "int32")
REDUCTIONS = "SUM", "MEAN", "MAX", "MIN"

SAMPLES = [
    sample.but(results=(0,))
    for sample in (
        *[call("segment_pool", X, IDS, how).but(depends_on_data=True) for how in REDUCTIONS],
        *[
            call("send_u_recv", X, *EDGES, how, [size])
            for how, size in zip(REDUCTIONS, (0, 6, 3, -1), strict=True)
        ],
        call("send_u_recv", X, *EDGES, "SUM", array([5], "int64")),
        call("send_ue_recv", X, floats(5, 3), *EDGES, "ADD", "MEAN"),
        call("send_ue_recv", X, floats(5, 2, 1), *EDGES, "MUL", "MAX", [3]),
        call("send_uv", X, floats(4, 3, seed=1), *EDGES, "ADD"),
        call("send_uv", X, floats(4, 1), *EDGES, "MUL"),
    )
]

INVALID = [call("send_u_recv", X, EDGES[0], IDS)]
