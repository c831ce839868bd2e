"""Tensors that grow in a loop."""

import numpy as np

import xpir
from xpir import Builder, op, while_loop
from xpir.ops import scalar


def test_a_growing_tensor_leaves_its_earlier_values_alone():
    def step(i, rows, older):
        grown = op.concat([rows, rows[-1:] + 1])
        other = op.concat([rows, rows[-1:] * -1])
        return [i < 20, i + 1, grown, op.concat([older, other[-2:]])]

    with Builder() as builder:
        x = builder.input("x", [None, 2])
        _, rows, older = while_loop(op.sum(x) < 1, [scalar(0, "int64"), x, x], step)
        builder.output("rows", rows)
        builder.output("older", older)
    run = xpir.Program(builder.module).compile()
    first, second = (run(x=np.full((1, 2), start, "float32")) for start in (0, -5))
    assert first["rows"][:, 0].tolist() == list(range(22))
    assert first["older"][1:, 0].tolist() == [sign * i for i in range(21) for sign in (1, -1)]
    assert second["rows"][:, 1].tolist() == list(range(-5, 17))
