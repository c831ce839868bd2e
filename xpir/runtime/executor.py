"""The NumPy engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xpir.ops.eager import Eager
from xpir.ops.tensor import Opaque, Value
from xpir.runtime.calls import Kernels, borrowed
from xpir.runtime.planner import Planner
from xpir.runtime.steps import Frame, Profile

# NumPy gathers rows that are shorter than its buffer, which makes a broadcast several times slower.
_UFUNC_BUFFER = 512
# glibc keeps free memory up to twice the largest block that it has seen freed, if that is under 32 MiB.
# Freeing such a block, untouched, spares later runs from faulting the same pages in again and again.
_HEAP_BLOCK = 31 * 2**20


class Executor:
    """Runs a program of the kernel dialect. It plans once; runs share nothing, so threads may make them.

    `kernels` gives the ops that have no definition, such as collectives, and overrides those that have.
    """

    def __init__(self, module: ModuleOp, kernels: Kernels | None = None) -> None:
        with Eager(), np.errstate(all="ignore"):
            planner = Planner(module, kernels or {})
        np.empty(_HEAP_BLOCK, np.uint8)
        outputs = planner.outputs
        if all(column is not None for column, _, _ in outputs):
            outputs.sort(key=lambda output: output[0] or 0)
        self._inputs = list(planner.inputs.values())
        self._outputs = {name: slot for _, name, slot in outputs}.values()
        self._plan, self._frame, self._variables = planner.plan, planner.frame, planner.variables

    def __call__(self, arrays: Sequence[np.ndarray], profile: Profile | None = None) -> list[Any]:
        """From the inputs to the outputs, both in order. Times are added to `profile`."""
        frame = Frame(self._frame)
        frame.profile = profile
        for slot, array in zip(self._inputs, arrays, strict=True):
            frame[slot] = borrowed(array)
        for slot, variable in self._variables.items():
            frame[slot] = variable.copy()
        with Eager(), np.errstate(all="ignore"):
            np.setbufsize(_UFUNC_BUFFER)  # errstate restores it
            self._plan.run(frame)
        given: set[int] = set()
        return [_handed_over(frame[slot], given) for slot in self._outputs]


def _handed_over(value: Value, given: set[int]) -> Any:
    """An output is the caller's own: it shares memory with no input, weight or other output."""
    if value is None:
        return None
    if isinstance(value, Opaque):
        return _handed_over(list(value.data), given)
    if isinstance(value, list):
        return [_handed_over(item, given) for item in value]
    array = value if isinstance(value, np.ndarray) else value.data
    if id(array) in given or not array.flags.carray:
        return array.copy()
    given.add(id(array))
    return array
