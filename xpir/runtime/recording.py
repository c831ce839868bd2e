"""Runs a definition on tensors whose contents are unknown, and notes the primitives that it calls."""

from collections.abc import Sequence
from typing import Any

from xpir.dialects.catalog import Operand, Signature
from xpir.errors import XpirError
from xpir.ops.definition import Arguments, Definition, Primitive, Rules, as_results, checked_definition
from xpir.ops.eager import Eager
from xpir.ops.tensor import Opaque, Tensor, Value, has_symbol, tensors_in
from xpir.ops.tracer import Body, Branch, LoopFacts
from xpir.symbolic import Expr


class NotRecordableError(XpirError):
    """What the definition does depends on more than the recorder knows."""


class Recorder(Eager):
    """Calls on constants run at once. A subclass notes the others, and may give up on any."""

    def note(self, signature: Signature, arguments: Arguments, call: Primitive) -> list[Value]:
        """The results of a primitive, as new handles without data."""
        raise NotImplementedError

    def expands(self, definition: Definition) -> bool:
        return True

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        tensors = list(tensors_in(list(arguments.values())))
        if signature.is_random or signature.has_effects or any(isinstance(x, Opaque) for x in tensors):
            raise NotRecordableError(signature.name)
        if all(tensor.data is not None for tensor in tensors):
            if any(map(has_symbol, arguments.values())):
                raise NotRecordableError(signature.name)
            return super().call(signature, arguments)
        definition = checked_definition(signature, arguments)
        if not self.expands(definition):
            raise NotRecordableError(signature.name)
        if (expanded := definition.expand(signature.name, arguments)) is not None:
            return as_results(signature, expanded)
        if not isinstance(definition, Rules):
            raise NotRecordableError(signature.name)
        return self.note(signature, arguments, definition.call(signature.name, arguments))

    def scalar(self, value: Any, dtype: str) -> Tensor:
        if isinstance(value, Expr):
            raise NotRecordableError("a size")
        if isinstance(value, Tensor) and value.data is None:
            return value.reshape(()).astype(dtype)
        return super().scalar(value, dtype)

    def attribute(self, operand: Operand, value: Any) -> Any:
        if any(tensor.data is None for tensor in tensors_in(value)):
            raise NotRecordableError(operand.name)
        return super().attribute(operand, value)

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        raise NotRecordableError("a branch")

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts | None = None
    ) -> list[Value]:
        raise NotRecordableError("a loop")
