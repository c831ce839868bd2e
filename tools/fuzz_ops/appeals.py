"""Paddle is not always right. Where it differs from xpir, it is asked again in other ways.

Each appeal takes a call, xpir's results and Paddle's, and holds only if Paddle then contradicts itself.
"""

from collections.abc import Callable

import numpy as np

from tests.ops.sample import Sample
from tools.fuzz_ops import in_paddle
from tools.fuzz_ops.compare import Arrays, difference
from tools.fuzz_ops.draw import Variation, filled
from xpir import XpirError


def _ask(call: Sample) -> Arrays | None:
    try:
        return in_paddle.run(call.program(dynamic=False), call.inputs, afresh=True)
    except XpirError:
        return None


def _ask_broadcast(call: Variation) -> Arrays | None:
    whole = call.broadcast()
    return None if whole is None else _ask(whole)


def _changes_its_answer(call: Sample, ours: Arrays, theirs: Arrays) -> bool:
    again = _ask(call)
    return again is None or difference(again, theirs, [call]) is not None


def _sides_with_us_in_double(call: Sample, ours: Arrays, theirs: Arrays) -> bool:
    exact = _ask(call.with_arrays(lambda _, x: x.astype(np.float64) if x.dtype == np.float32 else x))
    if exact is None or [x.dtype for x in ours] != [x.dtype for x in theirs]:
        return False
    return not difference(ours, [x.astype(y.dtype) for x, y in zip(exact, ours, strict=True)], [call])


def _sides_with_us_once_broadcast(call: Variation, ours: Arrays, theirs: Arrays) -> bool:
    answer = _ask_broadcast(call)
    return answer is not None and not difference(ours, answer, [call])


def _breaks_its_pattern_when_empty(call: Sample, ours: Arrays, theirs: Arrays) -> bool:
    """Many kernels return early on an empty operand, with a dtype, a rank or a size that no other gets."""
    if all(x.size for x in call.inputs.values()):
        return False
    smaller, larger = _ask(filled(call, 11)), _ask(filled(call, 23))
    if smaller is None or larger is None:
        return False

    def follows(x: np.ndarray, a: np.ndarray, b: np.ndarray) -> bool:
        sizes = zip(x.shape, a.shape, b.shape, strict=False)
        return (x.dtype, x.ndim) == (a.dtype, a.ndim) and all(size == m for size, m, n in sizes if m == n)

    return all(map(follows, ours, smaller, larger)) and not all(map(follows, theirs, smaller, larger))


def misreads_a_size_of_1(call: Variation, theirs: Arrays) -> bool:
    """For a call that xpir refuses: whether Paddle neither checks the operand nor broadcasts it."""
    answer = _ask_broadcast(call)
    return answer is not None and difference(theirs, answer, [call]) is not None


APPEALS: dict[str, Callable[[Variation, Arrays, Arrays], bool]] = {
    "Paddle gives two answers": _changes_its_answer,
    "Paddle gives ours in float64": _sides_with_us_in_double,
    "Paddle gives ours if the operand comes broadcast": _sides_with_us_once_broadcast,
    "Paddle treats an empty operand unlike any other": _breaks_its_pattern_when_empty,
}
