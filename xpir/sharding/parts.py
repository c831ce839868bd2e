"""The primitives into which a call expands, each with its rule."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xpir.dialects.catalog import Signature
from xpir.errors import UnsupportedError
from xpir.ops import Factors, Shape, Tensor
from xpir.ops.definition import Arguments, as_results, as_returned, checked_definition, definition_of
from xpir.ops.dtypes import is_inexact
from xpir.ops.inference import ShapeTracer, infer
from xpir.ops.scope import Scope
from xpir.ops.tensor import Value, map_tensors, tensors_in
from xpir.sharding.pieces import at_nominal
from xpir.sharding.rules import Option, Rule, unsplit
from xpir.symbolic import Expr, symbols_of


def operands_of(signature: Signature, arguments: Arguments) -> list[Tensor]:
    """A call's tensors in the order of its factors, then those that stand for a Scalar."""
    ordered = sorted(signature.operands, key=lambda operand: bool(operand.mutable))
    return list(tensors_in([arguments[operand.name] for operand in ordered]))


def with_operands(signature: Signature, arguments: Arguments, operands: Sequence[Tensor]) -> Arguments:
    ordered, rest = sorted(signature.operands, key=lambda operand: bool(operand.mutable)), iter(operands)
    return arguments | {
        each.name: map_tensors(lambda _: next(rest), arguments[each.name]) for each in ordered
    }


def map_sizes(function: Callable[[Expr], Any], argument: Any) -> Any:
    """An IntArray or a Scalar, with `function` applied to each symbolic size in it."""
    if isinstance(argument, tuple):
        return tuple(function(item) if isinstance(item, Expr) else item for item in argument)
    return function(argument) if isinstance(argument, Expr) else argument


@dataclass(eq=False)
class Part:
    """One call of a primitive. Without a rule, it is replicated."""

    signature: Signature
    arguments: Arguments
    operands: list[Tensor]
    results: list[Tensor]
    rule: Rule | None
    resize: Callable[..., Arguments] | None
    is_heavy: bool  # whether it does more than one operation for each element, as a matrix product does

    @property
    def ports(self) -> list[Tensor]:
        return [*self.operands, *self.results]

    def flops(self, shapes: Sequence[Shape], nominal: Mapping[str, int]) -> int:
        """On one rank's static shapes: its operands', then its results'."""
        operands = [x.like(shape) for x, shape in zip(self.operands, shapes, strict=False)]
        arguments = with_operands(self.signature, self.arguments, operands) | (
            self.resize(shapes) if self.resize else {}
        )
        fixed = {name: map_sizes(lambda size: at_nominal(size, nominal), x) for name, x in arguments.items()}
        call = definition_of(self.signature.name).call(self.signature.name, fixed)  # pyright: ignore
        call.out = as_returned(
            [x.like(shape) for x, shape in zip(self.results, shapes[len(operands) :], strict=True)]
        )
        with ShapeTracer(Scope()):
            return call.flops()

    def matching(self, placements: Option, ranks: int) -> Option | None:
        """The option along one axis that starts with these placements."""
        if self.rule is not None:
            return self.rule.matching(placements, ranks)
        only = unsplit(len(self.operands), len(self.results), self.signature.is_random)
        return only if only[: len(placements)] == placements else None


def marked(x: Tensor) -> Tensor:
    """A handle is its own `value`, so that an alias of it leads back to it."""
    x.value = x
    return x


def _original(x: Tensor) -> Tensor:
    return x.value if isinstance(x.value, Tensor) else x


class Recorder(ShapeTracer):
    """Expands each call, and notes the primitives whose results are not known already."""

    def __init__(self, scope: Scope, symbols: set[str], rules: dict[Any, Rule]) -> None:
        super().__init__(scope)
        self.symbols, self.rules = symbols, rules
        self.parts: list[Part] = []

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        definition = checked_definition(signature, arguments)
        arguments = {name: map_tensors(_original, value) for name, value in arguments.items()}
        if (returned := definition.expand(signature.name, arguments)) is not None:
            return [map_tensors(_original, value) for value in as_results(signature, returned)]
        returned = infer(self.scope, signature, arguments)
        results = list(map(marked, tensors_in(returned)))
        if any(result.data is None for result in results):
            operands, rule, resize = operands_of(signature, arguments), None, None
            call = definition.call(signature.name, arguments)  # pyright: ignore[reportAttributeAccessIssue]
            call.out = as_returned(returned)
            if self.is_settled(arguments, results) and (factors := call.factors()) is not NotImplemented:
                rule, resize = self._rule(factors, operands, results, signature.is_random), factors.resize
            is_heavy = call.flops() not in (0, *(x.size for x in (*results, *operands)))
            self.parts.append(Part(signature, arguments, operands, results, rule, resize, is_heavy))
        return returned

    def is_settled(self, arguments: Arguments, results: list[Tensor]) -> bool:
        """Whether the call's sizes all follow from those of the inputs, and none from data."""
        values = list(arguments.values())
        shapes = [x.shape for x in (*tensors_in(values), *results)]
        groups = (value if isinstance(value, tuple) else [value] for value in (*values, *shapes))
        return all(
            symbols_of(size) <= self.symbols for group in groups for size in group if isinstance(size, Expr)
        )

    def _rule(self, factors: Factors, operands: list[Tensor], results: list[Tensor], is_random: bool) -> Rule:
        shapes = tuple(tensor.shape for tensor in (*operands, *results))
        labels = [tuple(map(tuple, each)) for each in (factors.operands, factors.results, factors.linear)]
        risky = frozenset(port for port, x in enumerate(operands) if _is_risky(x))
        others = tuple(factors.whole), factors.reduce, factors.indexed, tuple(factors.sizes.items())
        key = shapes, risky, is_random, *labels, others
        if key not in self.rules:
            self.rules[key] = Rule(factors, shapes, len(operands), risky, is_random)
        return self.rules[key]

    def cond(self, *_: Any) -> Any:
        raise UnsupportedError("control flow is not split")

    while_loop = cond  # pyright: ignore[reportAssignmentType]


def _is_risky(x: Tensor) -> bool:
    return is_inexact(x.dtype) and not (x.is_constant and np.isfinite(x.data).all() and x.data.all())
