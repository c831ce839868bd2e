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
from xpir.ops.tensor import Tensor, Value, map_tensors, tensors_in
from xpir.runtime.tapes import Tape, record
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
        if self.supplied is None:  # a kernel may leave out the results that nothing reads
            self.fixed["wanted"] = tuple(result.first_use is not None for result in op.results)
        self.varying: list[int] = []  # positions among the signature's operands
        for index, operand in enumerate(signature.operands):
            if operand.is_variadic or op.operands[index] not in constants:
                self.varying.append(index)
            else:
                value = constants[op.operands[index]]
                self.fixed[operand.name] = current().attribute(operand, value) if operand.mutable else value
        varying = [signature.operands[index] for index in self.varying]
        self._tensor_names = [operand.name for operand in varying if not operand.mutable]
        pairs = list(zip(self.varying, varying, strict=True))
        self._tensors = [slice(i, None if x.is_variadic else i + 1) for i, x in pairs if not x.mutable]
        self._mutables = [i for i, x in pairs if x.mutable]
        self._tapes: dict[int, tuple[object, Tape | None]] = {}  # at most one: the last call's key and tape
        # A float that varies is no part of a shape, so it would seldom repeat.
        self._may_record = not any(operand.mutable == "Scalar" for operand in varying)

    def arguments(self, operands: Sequence[Value]) -> Arguments:
        arguments = self.fixed.copy()
        for index in self.varying:
            operand, value = self.signature.operands[index], operands[index]
            if operand.mutable:
                value = current().attribute(operand, value)
            arguments[operand.name] = list(operands[index:]) if operand.is_variadic else value
        return arguments

    def __call__(self, operands: Sequence[Value]) -> list[Value]:
        inputs: list[Tensor] = []
        for place in self._tensors:
            for value in operands[place]:
                inputs += value if type(value) is list else () if value is None else (value,)
        if self.supplied is None:
            results = self._defined(operands, inputs)
        else:
            arguments = {name: map_tensors(_lent, x) for name, x in self.arguments(operands).items()}
            results = [borrowed(value) for value in as_results(self.signature, self.supplied(**arguments))]
        _freeze_shared(results, inputs)
        for result, operand in self.views.items():
            _tie(results[result], operands[operand])
        for result, operand in self.writes.items():
            if results[result] is not None:
                assign(operands[operand], results[result])
            results[result] = operands[operand]
        return results

    def _defined(self, operands: Sequence[Value], inputs: list[Tensor]) -> list[Value]:
        """A tape is worth recording once two calls in a row agree in all but the tensors' contents."""
        key: list[Any] = [(x.shape, x.dtype) for x in inputs]
        for index in self._mutables:
            key += [(x.dtype, x.data.tolist()) for x in tensors_in(operands[index])]
        # Taking the tape out keeps other threads from it.
        recorded, tape = self._tapes.pop(0, (None, None))
        if tape is not None and key == recorded:
            results = tape.play(inputs)
        else:
            arguments, tape = self.arguments(operands), None
            results = [map_tensors(_new_handle, value) for value in current().call(self.signature, arguments)]
            if key == recorded and self._may_record:
                tape = record(self.signature, arguments, self._tensor_names)
                self._may_record = tape is not None
        self._tapes[0] = key, tape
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


def _freeze_shared(results: list[Value], operands: list[Tensor]) -> None:
    """Only an array that nothing else sees stays writeable, and so fit to be donated."""
    tensors = results if len(results) == 1 and type(results[0]) is Tensor else list(tensors_in(results))
    for result in tensors:
        for other in operands:
            if (
                type(result) is not Tensor or type(other) is not Tensor
            ):  # a tensor array keeps what it is given
                freeze([result, other])
            elif np.may_share_memory(result.data, other.data):
                result.data.flags.writeable = other.data.flags.writeable = False
    if len(tensors) == 2:
        _freeze_shared(tensors[:1], tensors[1:])
    elif len(tensors) > 2:
        freeze(tensors)


def _lent(tensor: Tensor) -> Any:
    """A caller's kernel may keep what it is given."""
    freeze(tensor)
    return tensor.data


def _new_handle(tensor: Tensor) -> Tensor:
    return tensor.copy()
