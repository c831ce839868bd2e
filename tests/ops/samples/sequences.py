from tests.ops.sample import array, call, floats

SAMPLES = [
    *[
        call("viterbi_decode", floats(3, 5, 4), floats(4, 4), array([4, 1, 3], "int64"), tagged).but(
            depends_on_data=True
        )
        for tagged in (True, False)
    ],
    call("row_conv", floats(2, 4, 3), floats(2, 3)),
    *[call("add_position_encoding", floats(2, 3, width), 0.5, 2.0) for width in (6, 2)],
]
