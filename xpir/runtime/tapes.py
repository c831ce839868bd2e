"""A call that repeats with the same shapes replays its primitives' kernels, and skips its definition."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from xpir.dialects.catalog import Signature
from xpir.errors import XpirError
from xpir.ops.definition import Arguments, Composite, Definition, Primitive, as_results
from xpir.ops.tensor import Tensor, Value, map_tensors, tensors_in
from xpir.runtime.recording import NotRecordableError, Recorder

_MAX_KEPT = 2**16  # elements of the constants that one entry may keep alive, besides the op's own operands


class _Entry(NamedTuple):
    call: Primitive
    state: dict[str, Any]  # what the call knew before any data came; a kernel may cache more
    results: list[Tensor]
    operands: list[Tensor]
    dead: list[Tensor]


class Tape(Recorder):
    """Its handles hold the arrays of the run in progress, so one thread at a time may play it."""

    def __init__(self, signature: Signature, arguments: Arguments, varying: Collection[str]) -> None:
        super().__init__()
        self._entries: list[_Entry] = []
        self._given = list(tensors_in(list(arguments.values())))
        if any(type(tensor) is not Tensor for tensor in self._given):
            raise NotRecordableError("a tensor array")
        blanks = {name: map_tensors(Tensor.like, arguments[name]) for name in varying}
        self._inputs = list(tensors_in(list(blanks.values())))
        with self:
            self._results = self.call(signature, arguments | blanks)
        self._given = []
        self._outputs = list(tensors_in(self._results))
        if self.scope.symbols:
            raise NotRecordableError("a size that depends on data")
        for tensor in self._outputs:
            if type(tensor) is not Tensor or (tensor.data is not None and tensor.data.size > _MAX_KEPT):
                raise NotRecordableError("a result that is not to be kept")
            if tensor.data is not None:
                tensor.data.flags.writeable = False  # every play gives this array
        self._held = [tensor for tensor in (*self._inputs, *self._outputs) if tensor.data is None]
        live = set(self._held)
        for entry in reversed(self._entries):
            entry.dead.extend({x for x in (*entry.operands, *entry.results) if x.data is None} - live)
            live.update(entry.dead)
        made = {*self._inputs, *(result for entry in self._entries for result in entry.results)}
        if not live <= made:
            raise NotRecordableError("a handle that no primitive made")

    def expands(self, definition: Definition) -> bool:
        return not (isinstance(definition, Composite) and definition.has("kernel"))

    def note(self, signature: Signature, arguments: Arguments, call: Primitive) -> list[Value]:
        operands = list(tensors_in(list(arguments.values())))
        made = [x for x in operands if x.data is not None and not any(x is y for y in self._given)]
        outs = call.out if type(call.out) is tuple else (call.out,)
        if any(type(out) is not Tensor for out in outs) or sum(x.data.size for x in made) > _MAX_KEPT:
            raise NotRecordableError(signature.name)
        for tensor in made:
            tensor.data.flags.writeable = False
        results = [out.like() for out in outs]
        self._entries.append(_Entry(call, dict(call.__dict__), results, operands, []))
        return as_results(signature, tuple(results))

    def play(self, inputs: list[Tensor]) -> list[Value]:
        for blank, tensor in zip(self._inputs, inputs, strict=True):
            blank.data = tensor.data
        for call, state, made, _, dead in self._entries:
            returned = call.kernel()
            if type(returned) is np.ndarray:
                made[0].data = returned
            else:
                for result, array in zip(
                    made, returned if type(returned) is tuple else [returned], strict=False
                ):
                    result.data = _as_array(array)
            if len(call.__dict__) != len(state):
                call.__dict__ = state.copy()
            for tensor in dead:
                tensor.data = None
        results = [_taken(value) for value in self._results]
        for tensor in self._held:
            tensor.data = None
        return results


def _taken(value: Value) -> Value:
    """A kernel may leave out a result that nothing reads."""
    if type(value) is not Tensor:
        return map_tensors(Tensor.copy, value)
    return None if value.data is None else Tensor(value.shape, value.dtype, None, value.data)


def _as_array(value: Any) -> Any:
    return value.data if isinstance(value, Tensor) else None if value is None else np.asarray(value)


def record(signature: Signature, arguments: Arguments, varying: Collection[str]) -> Tape | None:
    """`varying` names the arguments whose tensors `play` receives; all else must stay the same."""
    try:
        return Tape(signature, arguments, varying)
    except XpirError:
        return None
