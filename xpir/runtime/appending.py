"""A tensor that a loop lengthens by `concat` grows in a buffer with room to spare, so the time is linear."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from xdsl.ir import Block, SSAValue

from xpir.ops.tensor import Tensor, Value
from xpir.runtime.calls import Call
from xpir.runtime.steps import Frame


def is_append(call: Call, constants: Mapping[SSAValue, Value]) -> bool:
    """Whether the call puts one tensor after a loop value, along the first axis."""
    if call.signature.name != "pd_op.concat" or call.supplied or call.op.operands[1] not in constants:
        return False
    parts = call.op.operands[0].owner
    is_pair = not isinstance(parts, Block) and parts.name == "pir_vec.combine" and len(parts.operands) == 2
    return is_pair and isinstance(parts.operands[0].owner, Block) and call.fixed["axis"] == 0  # pyright: ignore


class Append:
    """The frame's `slot` holds the buffer and the last result, a view of its first rows.

    Rows that a result shows are never written again, so earlier results stay good.
    """

    def __init__(self, call: Call, slot: int) -> None:
        self._call, self._slot = call, slot

    def __call__(self, frame: Frame, operands: list[Any]) -> list[Value]:
        old, new = operands[0]
        if not (old.shape and new.shape and (old.shape[1:], old.dtype) == (new.shape[1:], new.dtype)):
            return self._call(operands)
        start, stop = len(old.data), len(old.data) + len(new.data)
        buffer, latest = frame[self._slot] or (None, None)
        if buffer is None or old.data is not latest or stop > len(buffer):
            buffer = np.empty((2 * stop, *old.shape[1:]), old.data.dtype)
            buffer[:start] = old.data
        buffer[start:stop] = new.data
        latest = buffer[:stop]
        latest.flags.writeable = False
        frame[self._slot] = buffer, latest
        return [Tensor(latest.shape, old.dtype, None, latest)]
