"""When two answers count as the same."""

from typing import Any

import numpy as np

from tests.ops.sample import Sample
from xpir import Program

TOLERANCE = 2e-4  # as a share of the largest value
Arrays = list[np.ndarray]
Inputs = dict[str, np.ndarray]


def run_in_numpy(program: Program, inputs: Inputs) -> Arrays:
    return list(program.compile(optimise=False)(inputs).values())


def difference(actual: Arrays, expected: Arrays, calls: list[Sample], share: float = 1) -> str | None:
    tolerance = share * max(TOLERANCE, *(call.tolerance or 0 for call in calls))
    for a, b in zip(actual, expected, strict=True):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return f"{type_of(a)}, not {type_of(b)}"
        if calls[-1].signless:
            a, b = abs(a), abs(b)
        is_exact = b.dtype.kind in "iub"
        is_wrong = a != b if is_exact else ~(abs(a - b) <= tolerance * abs(b).max(initial=0.05))
        if is_wrong.any():
            return f"{a[is_wrong][:3]}, not {b[is_wrong][:3]}, in {is_wrong.sum()} places of {type_of(b)}"
    return None


def type_of(array: np.ndarray) -> str:
    return f"{array.dtype}{list(array.shape)}"


def is_unstable(program: Program, inputs: Inputs, calls: list[Sample]) -> bool:
    """Whether the answer jumps with the last bits of the inputs."""

    def nudged(arrays: Any, phase: int) -> Inputs:
        # Equal values stay equal, so that ties are still compared.
        return {
            name: np.asarray(x * (1 + 4e-7 * np.sin(1e4 * x.real + phase)), x.dtype)
            for name, x in arrays.items()
            if x.dtype.kind in "fc"
        }

    usual = run_in_numpy(program, inputs)
    for phase in range(6):
        other = Program(program.module.clone()).set_weights(nudged(program.weights, phase))
        if difference(run_in_numpy(other, inputs | nudged(inputs, phase)), usual, calls, 0.25):
            return True
    return False
