"""Paddle's CPU build has no such ops, so each is held to its answer for the pd_op twin."""

from tests.ops.sample import call, floats

X = floats(2, 3, 4)


def twin(name, twin_name, *arguments, **named):
    sample = call(f"cinn_op.{name}", *arguments, **named)
    operand = {"input" if twin_name == "slice" else "x": sample.arguments["x"]}
    other = call(
        twin_name, **operand, **{key: value for key, value in sample.arguments.items() if key != "x"}
    )
    return sample.but(reference=lambda **_: other.expected["out0"])


SAMPLES = [
    twin("reduce_sum", "sum", X, [], False, None),
    twin("reduce_sum", "sum", X, [-1], True, "float64"),
    twin("reduce_prod", "prod", X, [1], False, False),
    twin("reduce_prod", "prod", floats(2, 2), [1], True, True),
    *[twin(f"reduce_{name}", name, X, axis, bool(axis)) for name in ("max", "min") for axis in ([], [0, 2])],
    twin("concat", "concat", [X, floats(2, 1, 4)], -2),
    twin("reshape", "reshape", X, [0, -1]),
    twin("slice", "slice", X, [0, 2], [1, -3], [2, 9], [1, 1], [0]),
]
