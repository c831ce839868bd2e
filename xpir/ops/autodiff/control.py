"""The gradients of `if` and `while`. Each runs its region again, so that only a loop's values are kept.

They are kept in ordinary tensors, not in PIR's stacks, which Paddle leaves out of the files that it saves and
which ONNX and linalg lack.
"""

from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple, TypeAlias

from xpir.dialects.catalog import Signature
from xpir.errors import UnsupportedError
from xpir.ops.context import current, op
from xpir.ops.definition import Arguments
from xpir.ops.dtypes import is_inexact
from xpir.ops.inference import ShapeTracer, settle_loop, truth
from xpir.ops.rules import cond, elements, filled, iota, scalar, while_loop
from xpir.ops.tensor import Tensor, Value, tensors_in
from xpir.ops.tracer import Body, Branch, LoopFacts
from xpir.symbolic import maximum, product

PullBack: TypeAlias = Callable[[Callable[[], Value], Sequence[Tensor], Sequence[Any]], list[Tensor | None]]


class Differentiated(NamedTuple):
    operands: list[Tensor]
    results: list[Value]
    backward: Callable[[list[Tensor | None]], Sequence[Tensor | None]]


class _Watcher(ShapeTracer):
    def __init__(self, watched: Container[Tensor]) -> None:
        super().__init__(current().scope)
        self.watched = watched
        self.seen: dict[Tensor, None] = {}

    def note(self, value: Value) -> Value:
        self.seen |= {tensor: None for tensor in tensors_in(value) if tensor in self.watched}
        return value

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        self.note(list(arguments.values()))
        return super().call(signature, arguments)

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        return super().cond(condition, lambda: self.note(if_true()), lambda: self.note(if_false()))

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts | None = None
    ) -> list[Value]:
        def watched(*carried: Value) -> Sequence[Value]:
            with self:
                return self.note(body(*carried))

        return super().while_loop(condition, self.note(list(values)), watched, facts)


def captured_by(function: Callable[[], Value], watched: Container[Tensor]) -> list[Tensor]:
    """Those of `watched` that `function` reads or returns. It runs on shapes alone."""
    with _Watcher(watched) as watcher, watcher.region():
        watcher.note(function())
    return list(watcher.seen)


def _zeros_for(tensors: Sequence[Tensor], gradients: Sequence[Tensor | None]) -> list[Tensor]:
    if any(type(x) is not Tensor for x in tensors):
        raise UnsupportedError("a region that reads a tensor array or a stack has no gradient")
    pairs = zip(tensors, gradients, strict=True)
    return [filled(x.shape, 0, x.dtype) if g is None else g.reshape(x.shape) for x, g in pairs]


def branch(
    condition: Tensor, if_true: Branch, if_false: Branch, captured: list[Tensor], pull_back: PullBack
) -> Differentiated:
    def backward(seeds: list[Tensor | None]) -> list[Value]:
        def side(function: Branch) -> Branch:
            return lambda: _zeros_for(captured, pull_back(function, captured, seeds))

        if (taken := truth(condition)) is not None:  # The seeds need not fit the other branch.
            return list(side(if_true if taken else if_false)())
        return cond(condition, side(if_true), side(if_false))

    return Differentiated(captured, cond(condition, if_true, if_false), backward)


class _History:
    """One loop value at every turn: the rows of a tensor or, if its shape varies, runs in a vector."""

    def __init__(self, first: Tensor, varying: Sequence[int]) -> None:
        self.shape, self.varying = first.shape, varying
        self.empty = [filled((0,) if varying else (0, *first.shape), 0, first.dtype)]
        if varying:  # a row for each turn: where its run starts, then its shape
            self.empty.append(filled((0, first.ndim + 1), 0, "int64"))

    def pushed(self, kept: Sequence[Tensor], value: Tensor) -> list[Tensor]:
        if not self.varying:
            return [op.concat([kept[0], value[None]])]
        row = op.concat([op.shape64(kept[0]), op.shape64(value)])
        return [op.concat([kept[0], value.flatten()]), op.concat([kept[1], row[None]])]

    def at(self, kept: Sequence[Tensor], turn: Tensor) -> Tensor:
        if not self.varying:
            return op.index_select(kept[0], turn[None]).reshape(self.shape)
        start, *sizes = elements(op.index_select(kept[1], turn[None]))
        shape = [maximum(sizes[axis], 0) if axis in self.varying else d for axis, d in enumerate(self.shape)]
        return op.index_select(kept[0], iota(product(shape)) + start).reshape(shape)


def loop(
    condition: Tensor,
    values: Sequence[Value],
    body: Body,
    facts: LoopFacts,
    captured: list[Tensor],
    pull_back: PullBack,
) -> Differentiated:
    if any(type(value) is not Tensor for value in values):

        def refuse(_: Any) -> Any:
            raise UnsupportedError("a loop that carries a tensor array, a list or a stack has no gradient")

        return Differentiated([*tensors_in(values), *captured], while_loop(condition, values, body), refuse)
    initial, count = settle_loop(current(), condition, values, body, facts).initial, len(values)
    floats = [i for i, value in enumerate(initial) if is_inexact(value.dtype)]
    histories = [
        _History(value, [axis for axis in range(value.ndim) if (i, axis) in facts.varying])
        for i, value in enumerate(initial)
    ]

    def by_history(kept: Sequence[Tensor]) -> list[tuple[_History, list[Tensor]]]:
        parts = iter(kept)
        return [(history, [next(parts) for _ in history.empty]) for history in histories]

    def forward(turns: Tensor, *state: Tensor) -> list[Value]:
        pairs = zip(by_history(state[count:]), state[:count], strict=True)
        kept = [part for (history, parts), value in pairs for part in history.pushed(parts, value)]
        again, *following = body(*state[:count])
        return [again, turns + 1, *following, *kept]

    empty = [part for history in histories for part in history.empty]
    turns, *final = while_loop(condition, [scalar(0, "int64"), *initial, *empty], forward)

    def undo_turn(remaining: Tensor, *gradients: Tensor) -> list[Value]:
        state = [history.at(parts, remaining - 1) for history, parts in by_history(final[count:])]
        sources = [*[state[i] for i in floats], *captured]

        def turn() -> list[Value]:
            following = body(*state)[1:]
            return [following[i] for i in floats]

        found = _zeros_for(sources, pull_back(turn, sources, gradients[: len(floats)]))
        totals = [a + b for a, b in zip(gradients[len(floats) :], found[len(floats) :], strict=True)]
        return [remaining > 1, remaining - 1, *found[: len(floats)], *totals]

    def backward(seeds: list[Tensor | None]) -> list[Tensor | None]:
        last = _zeros_for(
            [*[final[i] for i in floats], *captured], [seeds[i] for i in floats] + [None] * len(captured)
        )
        _, *gradients = while_loop(turns > 0, [turns, *last], undo_turn)
        first = {
            i: g.reshape(initial[i].shape)
            for i, g in zip(floats, gradients, strict=False)
            if initial[i] is values[i]
        }
        return [*map(first.get, range(count)), *gradients[len(floats) :]]

    return Differentiated([*values, *captured], final[:count], backward)
