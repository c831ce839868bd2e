"""Paddle's `*_grad` ops, which mean what the forward op's definition says its gradient is."""

from collections.abc import Collection
from functools import cache
from typing import Any

from xpir.dialects import catalog
from xpir.dialects.catalog import Signature
from xpir.errors import UnsupportedError
from xpir.ops.autodiff.control import captured_by
from xpir.ops.autodiff.tape import or_zeros, pull_back
from xpir.ops.context import current
from xpir.ops.definition import Arguments, Definition, Form, as_returned, definition_of
from xpir.ops.tensor import Tensor, Value, map_tensors, tensors_in

SUFFIX = "_grad"


class GradOp(Definition):
    def __init__(self, signature: Signature, forward: Signature) -> None:
        super().__init__(())
        self.signature, self.forward = signature, forward
        # Paddle names a gradient after the result or the operand that it belongs to, but for a few.
        self.seeds = _matched(
            [x.name for x in signature.operands if x.name.endswith(SUFFIX)], forward.results
        )
        self.wanted = _matched([x.name for x in signature.results], forward.operands)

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
        if stand_ins:
            found = self._from_results(arguments, given, stand_ins, in_order)
        else:
            found = self._from_operands(given, in_order)
        return tuple(found.get(self.wanted[result.name]) for result in self.signature.results)

    def _forward_arguments(self, arguments: Arguments, seed: Tensor) -> tuple[Arguments, list[Tensor]]:
        """The forward call, with a stand-in for each tensor that the grad op does not receive."""
        given, stand_ins = {}, []
        tensors = {operand.name: operand for operand in self.forward.operands if not operand.mutable}
        for key in self.forward.arguments:
            if key in arguments or f"{key}_out" in arguments:  # batch_norm_grad has the updated statistics
                given[key] = arguments.get(key, arguments.get(f"{key}_out"))
            elif key in tensors and not tensors[key].is_list:
                stand_ins.append(given.setdefault(key, seed.like()))
            elif key == "dtype":
                given[key] = seed.dtype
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
    ) -> dict[str, Value]:
        """This serves if the forward op's own rule reads none of what is missing."""
        forward, definition = self.forward, definition_of(self.forward.name)
        missing = seeds[0].like()
        out = as_returned([arguments.get(result.name, missing) for result in forward.results])

        def rule() -> Any:
            gradients = definition and definition.form(
                "gradient", forward.name, given, as_returned(seeds), out=out
            )
            if gradients is NotImplemented:
                raise UnsupportedError(f"{self.signature.name} has no definition")
            return gradients

        if captured_by(rule, [*stand_ins, missing]):
            raise UnsupportedError(f"{self.signature.name} has no definition")
        return dict(zip([operand.name for operand in forward.operands], rule(), strict=False))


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
    is_derived = signature and forward and forward.operands and SUFFIX not in stem and definition_of(stem)
    return GradOp(signature, forward) if signature and forward and is_derived else None
