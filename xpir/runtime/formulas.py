"""Finds the ops that work element by element, by tracing their definitions."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import TensorType
from xdsl.ir import SSAValue

from xpir.dialects.catalog import Signature
from xpir.dialects.types import dtype_of, shape_of
from xpir.errors import XpirError
from xpir.ops.definition import Arguments, Primitive
from xpir.ops.primitives.elementwise import Cast, Elementwise, Where
from xpir.ops.tensor import Tensor, Value
from xpir.runtime.calls import Call
from xpir.runtime.recording import NotRecordableError, Recorder


class Node:
    """One primitive in a formula: `function(*operands, out)`."""

    def __init__(self, function: Callable[..., Any], operands: Sequence["Term"], dtype: str) -> None:
        self.function, self.operands, self.dtype = function, operands, dtype


Term = Node | SSAValue | np.ndarray


class Formula(NamedTuple):
    nodes: list[Node]  # in an order that computes them
    result: Node


_PLAIN_DTYPES = {"float32", "float64", "int32", "int64", "bool"}  # those for which a ufunc needs no cast
_LOGIC = {operator.and_: np.bitwise_and, operator.or_: np.bitwise_or, operator.xor: np.bitwise_xor}
_UFUNCS = _LOGIC | {
    operator.eq: np.equal,
    operator.ne: np.not_equal,
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.gt: np.greater,
    operator.ge: np.greater_equal,
}


def formula_of(call: Call, constants: Mapping[SSAValue, Value]) -> Formula | None:
    """The op's first result, with all that depends only on constants worked out; None for other ops."""
    op, signature = call.op, call.signature
    if call.supplied or call.writes or call.views:
        return None
    if not op.results or any(result.first_use for result in op.results[1:]):
        return None
    if any(signature.operands[index].mutable for index in call.varying):
        return None
    if not all(value in constants or isinstance(value.type, TensorType) for value in op.operands):
        return None
    with _Formulas() as recorder:
        operands = [
            constants[value] if value in constants else recorder.unknown(value) for value in op.operands
        ]
        try:
            result = recorder.call(signature, call.arguments(operands))[0]
        except XpirError:  # a true fault shows again when the op runs
            return None
    if not isinstance(result, Tensor) or not isinstance(result.value, Node):
        return None
    return Formula(recorder.nodes[: recorder.nodes.index(result.value) + 1], result.value)


class _Formulas(Recorder):
    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[Node] = []

    def unknown(self, value: SSAValue) -> Tensor:
        tensor = self.scope.unknown(shape_of(value.type), dtype_of(value.type), "size")
        tensor.value = value
        return tensor

    def note(self, signature: Signature, arguments: Arguments, call: Primitive) -> list[Value]:
        if not isinstance(call, Elementwise | Cast | Where):
            raise NotRecordableError(signature.name)
        operands = {name: value for name, value in arguments.items() if isinstance(value, Tensor)}
        names = [operand.name for operand in signature.operands if operand.name in operands]
        kernel = _direct(call, {x.dtype for x in operands.values()}) or _through_copy(call, names, arguments)
        terms = [x.value if x.data is None else x.data for x in map(operands.__getitem__, names)]
        self.nodes.append(Node(kernel, terms, call.out.dtype))
        return [Tensor(call.out.shape, call.out.dtype, self.nodes[-1])]


def _direct(call: Primitive, dtypes: set[str]) -> Callable[..., Any] | None:
    """A kernel that writes straight into its last argument."""
    if not {*dtypes, call.out.dtype} <= _PLAIN_DTYPES:
        return None
    if isinstance(call, Cast):
        return lambda x, out: np.copyto(out, x, "unsafe")
    if not isinstance(call, Elementwise) or len(dtypes) > 1:
        return None
    kernel = _UFUNCS.get(call.member.kernel, call.member.kernel)
    if call.name == "divide" and dtypes <= {"float32", "float64"}:
        return np.divide
    return (
        kernel if isinstance(kernel, np.ufunc) and (dtypes != {"bool"} or kernel in _LOGIC.values()) else None
    )


def _through_copy(call: Primitive, operands: list[str], arguments: Arguments) -> Callable[..., None]:
    """A kernel that makes its own result, called as a ufunc is."""
    rules, name = type(call), call.name
    attributes = {key: value for key, value in arguments.items() if key not in operands}

    def function(*arrays: np.ndarray) -> None:
        tensors = dict(zip(operands, map(Tensor.of, arrays), strict=False))
        arrays[-1][...] = rules(name, attributes | tensors).kernel()

    return function
