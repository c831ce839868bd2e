"""A tracer that passes each call on to another, and remembers how to differentiate it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from xdsl.ir import Operation

from xpir.dialects.catalog import Signature
from xpir.dialects.create import describe
from xpir.errors import UnsupportedError, XpirError
from xpir.ops.autodiff.control import Differentiated, branch, captured_by, loop
from xpir.ops.context import current
from xpir.ops.definition import Arguments, Rules, as_results, as_returned, checked_definition
from xpir.ops.dtypes import is_inexact
from xpir.ops.rules import filled
from xpir.ops.tensor import Opaque, Tensor, Value, map_tensors, tensors_in
from xpir.ops.tracer import Body, Branch, LoopFacts, Tracer
from xpir.symbolic import Dim

Gradients: TypeAlias = list[Tensor | None]


class Entry(NamedTuple):
    operands: list[Tensor]
    results: list[Tensor]
    backward: Callable[[Gradients], Sequence[Tensor | None]]  # from the results' gradients to the operands'
    operation: Operation | None


class Tape(Tracer):
    """A tensor is active if it is one of `sources`, or holds floats that were computed from one."""

    def __init__(self, inner: Tracer, sources: Iterable[Tensor], is_repeat: bool = False) -> None:
        """`is_repeat` says that these calls have run before, and must give the same values again."""
        super().__init__(inner.scope)
        self.inner, self.is_for_paddle = inner, inner.is_for_paddle
        self.active = set(sources)
        self.entries: list[Entry] = []
        self._is_repeat = is_repeat

    def is_active(self, value: Value) -> bool:
        return any(tensor in self.active for tensor in tensors_in(value))

    def record(self, operands: Value, results: Value, backward: Callable[[Gradients], Any]) -> None:
        flat = list(tensors_in(results))
        self.active.update(x for x in flat if is_inexact(x.dtype) or isinstance(x, Opaque))
        self.entries.append(Entry(list(tensors_in(operands)), flat, backward, self.scope.operation))

    def refuse(self, operands: Value, results: Value, cause: str) -> None:
        """Record a step that is an error only if a gradient has to pass through it."""

        def backward(_: Gradients) -> Gradients:
            raise UnsupportedError(cause)

        self.record(operands, results, backward)

    def gradients(
        self, seeds: Iterable[tuple[Tensor, Tensor | None]], sources: Sequence[Tensor]
    ) -> Gradients:
        """Call it on the inner tracer. None means that no seed depends on that source."""
        known: dict[Tensor, Tensor] = {}

        def accumulate(pairs: Iterable[tuple[Tensor, Tensor | None]]) -> None:
            for tensor, part in pairs:
                if part is not None and tensor in self.active:
                    part = part if isinstance(tensor, Opaque) else part.astype(tensor.dtype)
                    known[tensor] = known[tensor] + part if tensor in known else part

        accumulate(seeds)
        for operands, results, backward, operation in reversed(self.entries):
            arrived = [known.pop(result, None) for result in results]
            if any(part is not None for part in arrived):
                try:
                    with self.inner.caused_by(operation):
                        accumulate(zip(operands, backward(arrived), strict=True))
                except XpirError as error:
                    error.place = error.place or (operation and describe(operation))
                    raise
        return [known.get(source) for source in sources]

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        definition, name = checked_definition(signature, arguments), signature.name
        operands = [arguments[operand.name] for operand in signature.operands]
        is_active, is_primitive = self.is_active(operands), isinstance(definition, Rules)
        # A random composite is expanded so that its gradient sees the very numbers that it drew.
        is_random = signature.is_random and not arguments.get("is_test")
        if is_random or (is_active and (is_primitive or not definition.has("gradient"))):
            if (returned := definition.expand(name, arguments)) is not None:
                return as_results(signature, returned)
            if is_random and self._is_repeat:
                raise UnsupportedError(f"{name} draws random numbers inside a region, which has no gradient")
        with self.inner:
            results = self.inner.call(signature, arguments)
        if is_active:
            given = list(tensors_in(operands))
            results = [map_tensors(lambda x: x.alias() if x in given else x, value) for value in results]
            self.record(operands, results, partial(self._backward, signature, arguments, results))
        return results

    def _backward(
        self, signature: Signature, arguments: Arguments, results: list[Value], arrived: Gradients
    ) -> Gradients:
        definition, name = checked_definition(signature, arguments), signature.name
        operands = [arguments[operand.name] for operand in signature.operands]
        parts = iter(arrived)
        g = [map_tensors(lambda _: next(parts), value) for value in results]
        g = [list(map(or_zeros, a, b)) if isinstance(b, list) else a for a, b in zip(g, results, strict=True)]
        given = definition.form("gradient", name, arguments, as_returned(g), out=as_returned(results))
        if given is not NotImplemented and not self.is_active(operands[len(given) :]):
            return [
                part
                for value, gradient in zip(operands, [*given, *[None] * len(operands)], strict=False)
                for part in (
                    gradient if isinstance(gradient, list) else [gradient for _ in tensors_in(value)]
                )
            ]
        if isinstance(definition, Rules):
            raise UnsupportedError(f"{name} has no gradient")
        sources = list(tensors_in(operands))
        return pull_back(lambda: as_results(signature, definition.expand(name, arguments)), sources, arrived)

    def _differentiated(self, made: Differentiated) -> list[Value]:
        self.record(made.operands, made.results, made.backward)
        return made.results

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        with self.inner:
            captured = captured_by(lambda: [if_true(), if_false()], self.active)
            if not captured:
                return self.inner.cond(condition, if_true, if_false)
            return self._differentiated(branch(condition, if_true, if_false, captured, pull_back))

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts | None = None
    ) -> list[Value]:
        with self.inner:
            captured = captured_by(lambda: body(*[map_tensors(_blank, x) for x in values]), self.active)
            if not captured and not self.is_active(list(values)):
                return self.inner.while_loop(condition, values, body, facts)
            return self._differentiated(
                loop(condition, values, body, facts or LoopFacts(), captured, pull_back)
            )

    def scalar(self, value: Any, dtype: str) -> Tensor:
        if isinstance(value, Tensor):
            return super().scalar(value, dtype)
        with self.inner:
            return self.inner.scalar(value, dtype)

    def constant(self, array: np.ndarray) -> Tensor:
        with self.inner:
            return self.inner.constant(array)

    def sizes(self, dims: Sequence[Dim], near: Sequence[Tensor] = ()) -> Tensor:
        with self.inner:
            return self.inner.sizes(dims, near)

    def source(self, operation: Operation) -> Tensor:
        raise UnsupportedError("an input or a parameter inside a region has no gradient")


def _blank(tensor: Tensor) -> Tensor:
    return tensor.copy() if isinstance(tensor, Opaque) else tensor.like()


def or_zeros(gradient: Tensor | None, like: Tensor) -> Tensor:
    return filled(like.shape, 0, like.dtype) if gradient is None else gradient


def pull_back(
    function: Callable[[], Value], sources: Sequence[Tensor], seeds: Sequence[Tensor | None]
) -> Gradients:
    """Run `function` again, and give the gradients of `sources` from one seed for each tensor it returns.

    A source that is listed twice has its whole gradient in the first place.
    """
    tape = Tape(current(), [x for x in sources if is_inexact(x.dtype) or isinstance(x, Opaque)], True)
    with tape:
        results = list(tensors_in(function()))
    pairs = [(x, seed.reshape(x.shape)) for x, seed in zip(results, seeds, strict=False) if seed is not None]
    unique = dict(zip(sources, tape.gradients(pairs, sources), strict=True))
    return [unique.pop(source, None) for source in sources]
