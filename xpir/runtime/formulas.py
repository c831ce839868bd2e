"""Finds the ops that work element by element, by tracing their definitions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import TensorType
from xdsl.ir import SSAValue

from xpir.dialects.catalog import Signature
from xpir.dialects.types import dtype_of, shape_of
from xpir.errors import XpirError
from xpir.ops.definition import Arguments, Rules, as_results, checked_definition
from xpir.ops.eager import Eager
from xpir.ops.primitives.elementwise import Cast, Elementwise, Where
from xpir.ops.tensor import Tensor, Value, tensors_in
from xpir.ops.tracer import Body, Branch, LoopFacts
from xpir.runtime.calls import Call
from xpir.symbolic import Expr


class Node:
    """One primitive in a formula: `function(*operands, out)`."""

    def __init__(self, function: Callable[..., Any], operands: Sequence["Term"], dtype: str) -> None:
        self.function, self.operands, self.dtype = function, operands, dtype


Term = Node | SSAValue | np.ndarray


class Formula(NamedTuple):
    nodes: list[Node]  # in an order that computes them
    result: Node


class _NotElementwiseError(Exception):
    pass


def formula_of(call: Call, constants: Mapping[SSAValue, Value]) -> Formula | None:
    """The op's first result, with all that depends only on constants worked out; None for other ops."""
    op, signature = call.op, call.signature
    if call.supplied or call.writes or signature.has_effects or signature.is_random:
        return None
    if not op.results or any(result.first_use for result in op.results[1:]):
        return None
    if any(signature.operands[index].mutable for index in call.varying):
        return None
    if not all(value in constants or isinstance(value.type, TensorType) for value in op.operands):
        return None
    with _Recorder() as recorder:
        operands = [
            constants[value] if value in constants else recorder.unknown(value) for value in op.operands
        ]
        try:
            result = recorder.call(signature, call.arguments(operands))[0]
        except (_NotElementwiseError, XpirError):  # a true fault shows again when the op runs
            return None
    if not isinstance(result, Tensor) or not isinstance(result.value, Node):
        return None
    return Formula(recorder.nodes[: recorder.nodes.index(result.value) + 1], result.value)


class _Recorder(Eager):
    """Runs calls on constants, notes elementwise primitives on anything else, and gives up on the rest."""

    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[Node] = []

    def unknown(self, value: SSAValue) -> Tensor:
        # Sizes may be 0 here, so nothing is assumed of them that some run could prove false.
        tensor = self.scope.unknown(shape_of(value.type), dtype_of(value.type), "size")
        tensor.value = value
        return tensor

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        tensors = list(tensors_in(list(arguments.values())))
        if all(tensor.data is not None for tensor in tensors):
            if any(map(_has_symbol, arguments.values())):
                raise _NotElementwiseError
            return super().call(signature, arguments)
        definition, name = checked_definition(signature, arguments), signature.name
        if (expanded := definition.expand(name, arguments)) is not None:
            return as_results(signature, expanded)
        if not isinstance(definition, Rules) or not issubclass(definition.rules, Elementwise | Cast | Where):
            raise _NotElementwiseError
        names = [
            operand.name for operand in signature.operands if isinstance(arguments[operand.name], Tensor)
        ]
        out = definition.call(name, arguments).out
        kernel = definition.rules.member.kernel if issubclass(definition.rules, Elementwise) else None
        if not isinstance(kernel, np.ufunc) or {x.dtype for x in (*tensors, out)} not in _PLAIN_FLOATS:
            kernel = _through_copy(definition, name, names, arguments)
        terms = [x.value if x.data is None else x.data for x in map(arguments.__getitem__, names)]
        self.nodes.append(Node(kernel, terms, out.dtype))
        return [Tensor(out.shape, out.dtype, self.nodes[-1])]

    def scalar(self, value: Any, dtype: str) -> Tensor:
        if isinstance(value, Expr) or (isinstance(value, Tensor) and value.data is None):
            raise _NotElementwiseError
        return super().scalar(value, dtype)

    def attribute(self, operand: Any, value: Any) -> Any:
        if any(tensor.data is None for tensor in tensors_in(value)):
            raise _NotElementwiseError
        return super().attribute(operand, value)

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        raise _NotElementwiseError

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts | None = None
    ) -> list[Value]:
        raise _NotElementwiseError


_PLAIN_FLOATS = ({"float32"}, {"float64"})


def _has_symbol(value: Any) -> bool:
    return isinstance(value, Expr) or (isinstance(value, tuple) and any(map(_has_symbol, value)))


def _through_copy(
    definition: Rules, name: str, operands: list[str], arguments: Arguments
) -> Callable[..., None]:
    """A kernel that makes its own result, called as a ufunc is."""
    attributes = {key: value for key, value in arguments.items() if key not in operands}

    def function(*arrays: np.ndarray) -> None:
        tensors = dict(zip(operands, map(Tensor.of, arrays), strict=False))
        arrays[-1][...] = definition.call(name, attributes | tensors).kernel()

    return function
