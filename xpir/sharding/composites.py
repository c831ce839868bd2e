"""When a composite can run as one op on each rank's shards, which keeps its name and its fast kernel."""

from collections.abc import Sequence
from typing import Any

from xpir.dialects.placements import Mesh, Sharding
from xpir.errors import XpirError
from xpir.ops import Tensor
from xpir.sharding.calls import Call, Trace
from xpir.sharding.parts import Part, marked, with_operands
from xpir.sharding.routes import go_together
from xpir.sharding.rules import Option


def options_of(part: Part, mesh: Mesh, shardings: Sequence[Sharding]) -> list[Option] | None:
    """For each axis, the option whose first ports have these shardings; None if an axis has none."""
    options = []
    for axis, ranks in enumerate(mesh.shape):
        placements = tuple(sharding.placements[axis] for sharding in shardings if sharding.mesh == mesh)
        if len(placements) < len(shardings):
            return None
        option = part.matching(placements, ranks)
        if option is None:
            return None
        options.append(option)
    return options if all(map(go_together, zip(*options, strict=True))) else None


class WholeComposites:
    """A composite runs whole if its primitives need no move and no mask, and it expands to the very same
    primitives on local shapes. `mean` over a split axis does not: it would divide by the local size."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._answers: dict[Any, list[Sharding] | None] = {}

    def results(self, call: Call, mesh: Mesh, operands: Sequence[Sharding]) -> list[Sharding] | None:
        """How the results lie, given how the operands do; None if the op must be expanded."""
        handles = [(call.operands.index(x), _contents(x)) for x in call.operands]
        key = call.signature.name, repr(call.arguments), mesh, *operands, *handles
        if key not in self._answers:
            self._answers[key] = self._find(call, mesh, operands)
        return self._answers[key]

    def _find(self, call: Call, mesh: Mesh, operands: Sequence[Sharding]) -> list[Sharding] | None:
        replicated, lie = Sharding.replicated(mesh), dict(zip(call.operands, operands, strict=True))
        if any(x.data is not None and sharding != replicated for x, sharding in lie.items()):
            return None
        for part in call.parts or ():
            options = options_of(part, mesh, [lie.get(x, replicated) for x in part.operands])
            if options is None or part.signature.is_random:
                return None
            if (rule := part.rule) and any(
                [*map(rule.to_mask, options, mesh.shape), *map(rule.splits_table, options)]
            ):
                return None
            for port, x in enumerate(part.results, len(part.operands)):
                lie[x] = Sharding(mesh, tuple(option[port] for option in options))
        shapes = {x: sharding.local_shape(x.shape) for x, sharding in lie.items()}
        if any(x.shape != shape for x, shape in shapes.items()) and not self._expands_alike(call, shapes):
            return None
        return [lie.get(x, replicated) for x in call.results]

    def _expands_alike(self, call: Call, shapes: dict[Tensor, tuple]) -> bool:
        local = {x: x if x.data is not None else marked(x.like(shapes[x])) for x in call.operands}
        arguments = with_operands(call.signature, call.arguments, [local[x] for x in call.operands])
        with self.trace.recorder() as recorder, recorder.region():
            assumed = recorder.scope.constraints.conditions()
            try:
                recorder.call(call.signature, arguments)
            except XpirError:
                return False
            if recorder.scope.constraints.conditions() != assumed:
                return False  # It would refuse some shards, as `squeeze` with no axes does one of size 1.
        wanted = [_outline(part, [shapes.get(x, x.shape) for x in part.ports]) for part in call.parts or ()]
        return wanted == [_outline(part, [x.shape for x in part.ports]) for part in recorder.parts]


def _contents(x: Tensor) -> str | None:
    return None if x.data is None else repr(x.data.tolist())


def _outline(part: Part, shapes: list[tuple]) -> Any:
    contents: list[Any] = [_contents(x) for x in part.operands]
    arguments = with_operands(part.signature, part.arguments, contents)
    return part.signature.name, shapes, repr(arguments | (part.resize(shapes) if part.resize else {}))
