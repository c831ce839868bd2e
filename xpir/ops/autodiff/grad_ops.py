"""Paddle's `*_grad` ops, which mean what the forward op's definition says its gradient is."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import Any

from xpir.dialects import catalog
from xpir.dialects.catalog import REQUIRED, Signature
from xpir.errors import ShapeError, UnsupportedError
from xpir.ops.autodiff.control import captured_by
from xpir.ops.autodiff.tape import or_zeros, pull_back
from xpir.ops.context import current
from xpir.ops.definition import Arguments, Definition, Form, as_returned, definition_of
from xpir.ops.inference import infer
from xpir.ops.rules import known_same
from xpir.ops.tensor import Tensor, Value, map_tensors, tensors_in

SUFFIX = "_grad"
_RENAMED = {("pd_op.einsum", "x"): "x_shape"}  # a result that holds the operands


class GradOp(Definition):
    def __init__(self, signature: Signature, forward: Signature) -> None:
        super().__init__(())
        self.signature, self.forward = signature, forward
        # Paddle names a gradient after the result or the operand that it belongs to, but for a few.
        self.seeds = _matched(
            [x.name for x in signature.operands if x.name.endswith(SUFFIX)], forward.results
        )
        self.wanted = _matched([x.name for x in signature.results], forward.operands)
        # Without a result to carry it, what such a grad op is not given cannot matter to it.
        known = {*forward.arguments, *self.seeds}
        is_pure = not (forward.is_random or forward.has_effects)
        self.sees_no_result = is_pure and all(operand.name in known for operand in signature.operands)

    @property
    def takes(self) -> Collection[str]:
        tensors = [operand.name for operand in self.signature.operands if not operand.mutable]
        return {*self.forward.arguments, *tensors, "reduce_all"}

    def has(self, form: Form) -> bool:
        return False

    def form(self, form: Form, name: str, arguments: Arguments, *target: Any, out: Any = None) -> Any:
        return NotImplemented

    def expand(self, name: str, arguments: Arguments) -> Any:
        forward = self.forward
        seeds = {result: arguments[seed] for seed, result in self.seeds.items()}
        first = next(tensors_in(list(seeds.values())), None)
        if first is None:
            raise UnsupportedError(f"{name} has no gradient to start from")
        given, stand_ins = self._forward_arguments(arguments, first)
        # Handles of their own, so that one tensor that is two operands gets two gradients.
        given |= {
            key: map_tensors(Tensor.alias, given[key])
            for key in self.wanted.values()
            if given[key] not in stand_ins
        }
        in_order = [seeds.get(result.name) for result in forward.results]
        if not stand_ins:
            found = self._from_operands(given, in_order)
        elif (found := self._from_results(arguments, given, stand_ins, in_order)) is None:
            found = self._from_any_operand(given, stand_ins, in_order)
        return tuple(found.get(self.wanted[result.name]) for result in self.signature.results)

    def _forward_arguments(self, arguments: Arguments, seed: Tensor) -> tuple[Arguments, list[Tensor]]:
        """The forward call, with a stand-in for each tensor that the grad op does not receive."""
        given, stand_ins = {}, []
        tensors = {operand.name: operand for operand in self.forward.operands if not operand.mutable}
        defaults = {x.name: x.default for x in self.forward.attributes if x.default is not REQUIRED}
        for key in self.forward.arguments:
            if (name := _RENAMED.get((self.forward.name, key), key)) in arguments:
                given[key] = arguments[name]
            elif f"{key}_out" in arguments:  # batch_norm_grad has the updated statistics
                given[key] = arguments[f"{key}_out"]
            elif (
                key in tensors
                and tensors[key].optional
                and key not in self.wanted.values()
                and self.sees_no_result
            ):
                given[key] = None
            elif key in tensors and not tensors[key].is_list:
                stand_ins.append(given.setdefault(key, seed.like()))
            elif key == "dtype":
                given[key] = seed.dtype
            elif key in defaults and self.sees_no_result:
                given[key] = defaults[key]
            else:
                raise UnsupportedError(f"{self.signature.name} has no definition: it lacks {key}")
        if arguments.get("reduce_all"):
            given["axis"] = ()
        return given, stand_ins

    def _from_operands(self, given: Arguments, seeds: list[Value]) -> dict[str, Value]:
        def forward() -> list[Value]:
            results = current().call(self.forward, given)
            return [result for result, seed in zip(results, seeds, strict=True) if seed is not None]

        sources = list(tensors_in([given[key] for key in self.wanted.values()]))
        gradients = dict(zip(sources, pull_back(forward, sources, list(tensors_in(seeds))), strict=True))
        return {
            key: map_tensors(lambda x: or_zeros(gradients[x], x), given[key]) for key in self.wanted.values()
        }

    def _from_results(
        self, arguments: Arguments, given: Arguments, stand_ins: list[Tensor], seeds: list[Value]
    ) -> dict[str, Value] | None:
        """This serves if the forward op's own rule reads none of what is missing."""
        forward, definition = self.forward, definition_of(self.forward.name)
        missing = next(tensors_in(seeds)).like()
        out = as_returned([arguments.get(result.name, missing) for result in forward.results])

        def rule() -> Any:
            gradients = definition and definition.form(
                "gradient", forward.name, given, as_returned(seeds), out=out
            )
            return [missing] if gradients is NotImplemented else gradients

        if captured_by(rule, [*stand_ins, missing]):
            return None
        found = dict(zip([operand.name for operand in forward.operands], rule(), strict=False))
        return found if any(x is not None for x in found.values()) else None

    def _from_any_operand(
        self, given: Arguments, stand_ins: list[Tensor], seeds: list[Value]
    ) -> dict[str, Value]:
        """A gradient that needs neither an operand nor a result is the same at every value of that operand.

        So the seed serves as the first operand, if the forward op keeps its shape and dtype.
        """
        seed, main = seeds[0], given[self.forward.operands[0].name]
        if self.sees_no_result and stand_ins == [main] and isinstance(seed, Tensor):
            given = {key: seed.alias() if x is main else x for key, x in given.items()}
            with suppress(ShapeError):
                result = infer(current().scope, self.forward, given)[0]
                if result.dtype == seed.dtype and known_same(result.shape, seed.shape):
                    return self._from_operands(given, seeds)
        raise UnsupportedError(f"{self.signature.name} has no definition")


def _matched(gradients: list[str], forward: Any) -> dict[str, str]:
    names = [item.name for item in forward]
    return {
        name: stem if (stem := name.removesuffix(SUFFIX)) in names else names[min(i, len(names) - 1)]
        for i, name in enumerate(gradients)
    }


@cache
def derived_definition(name: str) -> Definition | None:
    stem = name.removesuffix("_").removesuffix(SUFFIX)
    signature, forward = catalog.signature(name), catalog.signature(stem)
    is_derived = (
        signature and forward and forward.operands and not stem.endswith(SUFFIX) and definition_of(stem)
    )
    return GradOp(signature, forward) if signature and forward and is_derived else None
