"""Definitions run on arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xpir.dialects.catalog import Signature
from xpir.errors import UnsupportedError
from xpir.ops.definition import Arguments, Rules, as_results, checked_definition
from xpir.ops.dtypes import array_of
from xpir.ops.scope import Scope
from xpir.ops.tensor import Tensor, Value
from xpir.ops.tracer import Body, Branch, LoopFacts, Tracer


class Eager(Tracer):
    """Every tensor's `data` is its array. A result may share memory with an operand."""

    def __init__(self) -> None:
        super().__init__(Scope())

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        definition, name = checked_definition(signature, arguments), signature.name
        returned = definition.expand(name, arguments) if isinstance(definition, Rules) else None
        if returned is None:
            returned = definition.form("kernel", name, arguments)
        if returned is NotImplemented:
            returned = definition.expand(name, arguments)
            if returned is None:
                raise UnsupportedError(f"{name} has no kernel")
        return [_handle(value) for value in as_results(signature, returned)]

    def scalar(self, value: Any, dtype: str) -> Tensor:
        return Tensor.of(array_of(value.data.reshape(()) if isinstance(value, Tensor) else value, dtype))

    def constant(self, array: np.ndarray) -> Tensor:
        return Tensor.of(array)

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        return list(if_true() if condition.data.item() else if_false())

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts | None = None
    ) -> list[Value]:
        while condition.data.item():
            condition, *values = body(*values)
        return list(values)


def _handle(value: Any) -> Value:
    if isinstance(value, list):
        return [_handle(item) for item in value]
    return value if value is None or isinstance(value, Tensor) else Tensor.of(value)
