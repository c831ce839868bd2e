"""The base of the exports: each op becomes its form for the target, or the ops that define it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xpir.dialects.catalog import Signature
from xpir.errors import UnsupportedError
from xpir.ops.definition import Arguments, Form, Rules, as_results, as_returned, checked_definition
from xpir.ops.inference import infer
from xpir.ops.scope import Scope
from xpir.ops.tensor import Tensor, Value, tensors_in
from xpir.ops.tracer import Tracer


class Lowering(Tracer):
    """A subclass supplies `constant`, control flow, `source` and `sink`. Each tensor's `value` is its own."""

    def __init__(self, form: Form, language: Any = None) -> None:
        """Forms receive `language`, or else this tracer."""
        super().__init__(Scope())
        self.form: Form = form
        self.language = self if language is None else language

    def constant(self, array: np.ndarray) -> Tensor:
        raise NotImplementedError

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        definition, name = checked_definition(signature, arguments), signature.name
        is_primitive = isinstance(definition, Rules)
        returned = definition.expand(name, arguments) if is_primitive else None
        if returned is None and (is_primitive or definition.has(self.form)):
            results = infer(self.scope, signature, arguments)
            if all(isinstance(result, Tensor) and result.is_constant for result in results):
                return _give_values(results, [self.constant(result.data) for result in results])
            made = definition.form(self.form, name, arguments, self.language, out=as_returned(results))
            if made is not NotImplemented:
                return _give_values(results, as_results(signature, made))
        if returned is None and (returned := definition.expand(name, arguments)) is None:
            dtypes = ", ".join(dict.fromkeys(x.dtype for x in tensors_in(list(arguments.values()))))
            raise UnsupportedError(f"{name} has no {self.form} form" + (f" for {dtypes}" if dtypes else ""))
        return as_results(signature, returned)


def _give_values(results: Sequence[Value], made: Sequence[Any]) -> list[Value]:
    for result, value in zip(results, made, strict=True):
        if isinstance(result, list):
            _give_values(result, value)
        elif result is not None:
            result.value = value.value if isinstance(value, Tensor) else value
    return list(results)
