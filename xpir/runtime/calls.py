"""One kernel op, read once and then called many times."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import NoneType
from xdsl.ir import SSAValue

from xpir.dialects.attributes import to_python
from xpir.dialects.pd_kernel import KernelOp, source_signature
from xpir.errors import UnsupportedError
from xpir.ops.context import current
from xpir.ops.definition import Arguments, as_results
from xpir.ops.tensor import Opaque, Tensor, Value, map_tensors, tensors_in
from xpir.transforms.inplace import kernel_aliases, kernel_writes

# By op name: a function that takes the op's arguments by name, as arrays, and returns its results.
Kernels: TypeAlias = Mapping[str, Callable[..., Any]]


class Call:
    """A kernel op, with its attributes and constant operands already in the form that definitions take."""

    def __init__(self, op: KernelOp, constants: Mapping[SSAValue, Value], kernels: Kernels) -> None:
        signature = source_signature(op.op_name.data)
        if signature is None:
            raise UnsupportedError(f"no kernel for {op.op_name.data}")
        self.op, self.signature = op, signature
        self.supplied = kernels.get(signature.name)
        self.writes = {
            result: operand
            for result, operand in kernel_writes(op).items()
            if not isinstance(op.operands[operand].type, NoneType)
        }
        self.views = {r: x for r, x in kernel_aliases(op).items() if r not in kernel_writes(op)}
        self.fixed: Arguments = {
            item.name: to_python(op.attributes[item.name]) for item in signature.attributes
        }
        self.varying: list[int] = []  # positions among the signature's operands
        for index, operand in enumerate(signature.operands):
            if operand.is_variadic or op.operands[index] not in constants:
                self.varying.append(index)
            else:
                value = constants[op.operands[index]]
                self.fixed[operand.name] = current().attribute(operand, value) if operand.mutable else value

    def arguments(self, operands: Sequence[Value]) -> Arguments:
        arguments = self.fixed.copy()
        for index in self.varying:
            operand, value = self.signature.operands[index], operands[index]
            if operand.mutable:
                value = current().attribute(operand, value)
            arguments[operand.name] = list(operands[index:]) if operand.is_variadic else value
        return arguments

    def __call__(self, operands: Sequence[Value]) -> list[Value]:
        arguments = self.arguments(operands)
        if self.supplied is None:
            results = current().call(self.signature, arguments)
        else:
            returned = self.supplied(**{name: map_tensors(_data, value) for name, value in arguments.items()})
            results = [borrowed(value) for value in as_results(self.signature, returned)]
        results = [map_tensors(_new_handle, value) for value in results]
        _freeze_shared(list(tensors_in(results)), list(tensors_in(list(operands))))
        for result, operand in self.views.items():
            _tie(results[result], operands[operand])
        for result, operand in self.writes.items():
            if results[result] is not None:
                assign(operands[operand], results[result])
            results[result] = operands[operand]
        return results


def borrowed(value: Any) -> Value:
    """Somebody else's array, or list of them, which the executor must never write into."""
    if value is None or isinstance(value, list):
        return value and [borrowed(item) for item in value]
    view = np.asarray(value).view()
    view.flags.writeable = False
    return Tensor.of(view)


def assign(target: Value, source: Value) -> None:
    """An in-place write. A handle is one of Paddle's variables: all who hold it see its new array."""
    for variable, value in zip(tensors_in(target), tensors_in(source), strict=True):
        variable.shape, variable.dtype, variable.data = value.shape, value.dtype, value.data
        for view in variable.value or ():
            if view is not variable and view.data.size == value.data.size:
                view.dtype, view.data = value.dtype, value.data.reshape(view.shape)
                freeze([view, variable])


def _tie(view: Tensor, variable: Tensor) -> None:
    """Variables that share memory list one another in their `value`."""
    view.value = variable.value = variable.value or [variable]
    view.value.append(view)


def freeze(value: Value) -> None:
    for tensor in tensors_in(value):
        if isinstance(tensor.data, np.ndarray):
            tensor.data.flags.writeable = False


def _freeze_shared(results: list[Tensor], operands: list[Tensor]) -> None:
    """Only an array that nothing else sees stays writeable, and so fit to be donated."""
    if any(isinstance(tensor, Opaque) for tensor in (*results, *operands)):
        freeze([*results, *operands])  # a tensor array keeps what is put into it
        return
    if len(results) > 2:
        freeze(results)  # quicker than comparing every pair
    for index, result in enumerate(results):
        for other in operands if len(results) > 2 else (*operands, *results[:index]):
            if np.may_share_memory(result.data, other.data):
                freeze([result, other])


def _data(tensor: Tensor) -> Any:
    return tensor.data


def _new_handle(tensor: Tensor) -> Tensor:
    return tensor.copy()
