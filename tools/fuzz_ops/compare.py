"""When two answers count as the same."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tests.ops.sample import TOLERANCES, Sample
from xpir import Program, XpirError

TOLERANCE = 2e-4  # as a share of the largest value
Arrays = list[np.ndarray]
Inputs = dict[str, np.ndarray]


def run_in_numpy(program: Program, inputs: Inputs) -> Arrays:
    return list(program.compile(optimise=False)(inputs).values())


def difference(actual: Arrays, expected: Arrays, calls: list[Sample], share: float = 1) -> str | None:
    halves = [2 * TOLERANCES[dtype] for call in calls for dtype in call.halves]
    tolerance = share * max(TOLERANCE, *halves, *(call.tolerance or 0 for call in calls))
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


def _jumps(run: Callable[[], Arrays], usual: Arrays, calls: list[Sample]) -> bool:
    try:
        return difference(run(), usual, calls, 0.25) is not None
    except (XpirError, np.linalg.LinAlgError):  # a matrix has become singular
        return True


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
        if _jumps(partial(run_in_numpy, other, inputs | nudged(inputs, phase)), usual, calls):
            return True
    return False


def magnifies_errors(call: Sample, computed: Arrays) -> bool:
    """Whether the answer jumps with such errors as another way of computing some operands would leave."""
    numbers, errors = np.random.default_rng(0), {}

    def blurred(_: str, x: np.ndarray) -> np.ndarray:
        if x.dtype.kind not in "fc" or not any(x is y for y in computed):
            return x
        noise = errors.setdefault(id(x), numbers.uniform(-1, 1, (2, *x.shape)))
        noise = noise[0] + 1j * noise[1] if x.dtype.kind == "c" else noise[0]
        return np.asarray(x + noise * max(1e-6, np.finfo(x.dtype).eps) * abs(x).max(initial=1), x.dtype)

    usual = [*call.evaluate().values()]
    for _ in range(12):
        errors.clear()
        if _jumps(lambda: [*call.with_arrays(blurred).evaluate().values()], usual, [call]):
            return True
    return False
