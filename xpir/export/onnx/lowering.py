"""The tracer on which ops become ONNX nodes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from xpir.dialects.catalog import Signature
from xpir.dialects.types import numpy_dtype
from xpir.dialects.weights import weights_of
from xpir.errors import UnsupportedError
from xpir.export.onnx.graph import Body, GraphBuilder, Variable, Wire
from xpir.export.onnx.operators import NoKernelError, element_type
from xpir.ops.definition import Arguments, Composite, as_results, checked_definition
from xpir.ops.dtypes import is_complex
from xpir.ops.eager import Eager
from xpir.ops.graph import UNFOLDED
from xpir.ops.inference import infer, join, settle_loop, truth
from xpir.ops.interface import input_name, output_name, weight_name
from xpir.ops.lowering import Lowering
from xpir.ops.scope import MAX_DATA
from xpir.ops.tensor import Opaque, Tensor, Value, has_symbol, map_tensors, tensors_in
from xpir.ops.tracer import Body as LoopBody
from xpir.ops.tracer import Branch, LoopFacts
from xpir.symbolic import Dim

FOLDED_GROWTH = 4096  # bytes by which folding one op may enlarge the file
_ZERO = np.zeros(1, np.float32)


def _dense(value: Value) -> Tensor:
    if type(value) is not Tensor:
        raise UnsupportedError(f"the ONNX export passes only dense tensors, not {value}")
    return value


class OnnxLowering(Lowering):
    def __init__(self, program: ModuleOp, opset: int) -> None:
        self.graph = GraphBuilder(opset)
        super().__init__("onnx", self.graph)
        self.weights = weights_of(program)
        self.outputs: dict[str, Wire] = {}
        self.absent_weights: dict[str, Wire] = {}
        self._variables: list[Variable] = []  # the tensor arrays in scope

    # Values

    def constant(self, array: np.ndarray, name: str = "") -> Tensor:
        wire = self.graph.constant(array, name)
        return Tensor(array.shape, wire.dtype, wire, array if array.size <= MAX_DATA else None)

    def sizes(self, dims: Sequence[Dim], near: Sequence[Tensor] = ()) -> Tensor:
        if all(isinstance(dim, int) for dim in dims):
            return self.constant(np.array(dims, np.int64))
        return super().sizes(dims, near)

    def source(self, operation: Operation) -> Tensor:
        if (name := weight_name(operation)) is not None:
            if self.weights.has_values(name):
                return self.constant(self.weights[name], name)
            absent = _dense(super().source(operation))  # such as an RNN's state, which no form reads
            absent.value = self.absent_weights[name] = Wire(absent.dtype)
            return absent
        if (name := input_name(operation)) is None:
            raise UnsupportedError("it has no ONNX form")
        tensor = _dense(super().source(operation))
        element_type(tensor.dtype)
        tensor.value = Wire(tensor.dtype, tensor.shape, name=name)
        self.graph.body.inputs.append(tensor.value)
        return tensor

    def sink(self, operation: Operation, value: Value) -> None:
        if (name := output_name(operation)) is None:
            raise UnsupportedError("an ONNX model cannot change its weights")
        self.outputs[name] = self._shaped(_dense(value))

    def _shaped(self, tensor: Tensor) -> Wire:
        wire = self.graph.wire(tensor)
        if not wire.is_sequence:
            _dense(tensor).value = wire
            wire.shape = tensor.shape if wire.shape is None else wire.shape
        return wire

    # Ops

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        results = self._folded(signature, arguments) or self._empty(signature, arguments)
        if results is None:
            try:
                results = super().call(signature, arguments)
            except NoKernelError:
                definition = checked_definition(signature, arguments)
                if not isinstance(definition, Composite) or not definition.has("onnx"):
                    raise
                results = as_results(signature, definition.expand(signature.name, arguments))
        return self._settle(signature, arguments, results)

    def _folded(self, signature: Signature, arguments: Arguments) -> list[Value] | None:
        """The results of an op on large constants. Inference folds the small ones."""
        if signature.name in UNFOLDED:
            return None
        operands = list(tensors_in(list(arguments.values())))
        arrays = [self.graph.wire(operand).array for operand in operands]
        if any(array is None for array in arrays) or all(operand.is_constant for operand in operands):
            return None
        if signature.is_random or signature.has_effects or any(map(has_symbol, arguments.values())):
            return None
        results = list(tensors_in(infer(self.scope, signature, arguments)))
        if not all(type(x) is Tensor and isinstance(x.size, int) for x in results):
            return None
        if sum(map(_bytes, results)) > sum(map(_bytes, operands)) + FOLDED_GROWTH:
            return None
        given = {key: map_tensors(lambda x: Tensor.of(x.value.array), x) for key, x in arguments.items()}
        try:
            with Eager() as eager, np.errstate(all="ignore"):
                computed = eager.call(signature, given)
        except (ArithmeticError, IndexError):  # an index out of range fails only if it runs
            return None
        name = max(operands, key=_bytes).value.name
        return [map_tensors(lambda x: self.constant(x.data, name), value) for value in computed]

    def _empty(self, signature: Signature, arguments: Arguments) -> list[Value] | None:
        """Results with no elements need only their shapes. Many kernels mishandle an empty operand."""
        if signature.has_effects or not any(0 in x.shape for x in tensors_in(list(arguments.values()))):
            return None
        born = len(self.scope.symbols)
        results = infer(self.scope, signature, arguments)
        tensors = list(tensors_in(results))
        if len(self.scope.symbols) > born or any(0 not in x.shape or is_complex(x.dtype) for x in tensors):
            return None
        for x in tensors:
            shape = self.sizes(x.shape)
            x.value = self.graph.cast(self.graph.node("ConstantOfShape", shape, value=_ZERO), x.dtype)
        return results

    def _settle(self, signature: Signature, arguments: Arguments, results: list[Value]) -> list[Value]:
        """Note each result's shape. An array becomes a variable: its operand's, if the op is in place."""
        for position, result in enumerate(results):
            for tensor in tensors_in(result):
                wire = self._shaped(tensor)
                if not wire.is_sequence:
                    continue
                if tensor.value in self._variables:  # the form's own, which nothing else holds
                    self._variables.remove(tensor.value)
                if position in signature.inplace:
                    tensor.value = arguments[signature.operands[signature.inplace[position]].name].value
                    tensor.value.wire = wire
                else:
                    tensor.value = self._variable(wire)
        return results

    def _variable(self, wire: Wire) -> Variable:
        self._variables.append(Variable(wire))
        return self._variables[-1]

    def read_array(self, signature: Signature, arguments: Arguments, results: list[Value]) -> list[Value]:
        """Give values to the results of an op whose shapes inference cannot tell."""
        made = checked_definition(signature, arguments).form("onnx", signature.name, arguments, self.graph)
        if made is NotImplemented:
            raise UnsupportedError(f"{signature.name} has no onnx form")
        for position, wire in enumerate(as_results(signature, made)):
            if wire is None:
                results[position] = None
            else:
                results[position].value = wire
        return self._settle(signature, arguments, results)

    # Control flow

    def _flag(self, condition: Tensor) -> Wire:
        return self._shaped(condition.reshape(()))

    def _trace(self, body: Body, function: Branch) -> tuple[Sequence[Value], dict[Variable, Wire]]:
        """What a region yields, and what the arrays from outside it hold at its end."""
        before = {variable: variable.wire for variable in self._variables}
        with self.region(), self.graph.within(body):
            yielded = function()
        after, self._variables = {variable: variable.wire for variable in before}, list(before)
        yielded = [Opaque(x.type, self.graph.wire(x)) if isinstance(x, Opaque) else x for x in yielded]
        for variable, wire in before.items():
            variable.wire = wire
        return yielded, after

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        if (taken := truth(condition)) is not None:
            return list((if_true if taken else if_false)())
        born, bodies = len(self.scope.symbols), (Body(), Body())
        sides, endings = zip(*map(self._trace, bodies, (if_true, if_false)), strict=True)
        results = join(self.scope, condition, *sides, born=born)
        changed = [each for each in self._variables if any(end[each] is not each.wire for end in endings)]
        for body, side, ending in zip(bodies, sides, endings, strict=True):
            for value, result in zip(side, results, strict=True):
                if result is not None:
                    yielded = tensors_in(map_tensors(self._filler, result) if value is None else value)
                    body.outputs += map(self._shaped, yielded)
            body.outputs += [ending[variable] for variable in changed]
        branches = {"then_branch": bodies[0], "else_branch": bodies[1]}
        self._control("If", [self._flag(condition)], branches, bodies[0].outputs, results, changed)
        return results

    def _filler(self, like: Tensor) -> Tensor:
        """Nothing may read what only the other branch makes."""
        shape = [size if isinstance(size, int) else 1 for size in _dense(like).shape]
        return self.constant(np.zeros(shape, numpy_dtype(like.dtype)))

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: LoopBody, facts: LoopFacts | None = None
    ) -> list[Value]:
        """The arrays in scope are carried too, as the body may change them in place."""
        initial, carried, results = settle_loop(self, condition, values, body, facts)
        arrays = [i for i, value in enumerate(initial) if isinstance(value, Opaque)]
        for i in arrays:
            carried[i].value = results[i].value = initial[i].value

        def dense(state: Sequence[Value]) -> list[Tensor]:
            return list(tensors_in([value for i, value in enumerate(state) if i not in arrays]))

        variables = list(self._variables)
        start = [*map(self._shaped, dense(initial)), *[variable.wire for variable in variables]]
        loop = Body([Wire("int64", (), name="iteration"), Wire("bool", (), name="condition")])
        for tensor in dense(carried):
            tensor.value = Wire(tensor.dtype, tensor.shape, name="carried")
            loop.inputs.append(tensor.value)
        for variable in variables:
            variable.wire = Wire(variable.wire.dtype, name="array", is_sequence=True)
            loop.inputs.append(variable.wire)

        def step() -> list[Value]:
            again, *yielded = body(*carried)
            return [again.reshape(()), *yielded]

        (again, *yielded), ending = self._trace(loop, step)
        ending |= {initial[i].value: yielded[i].value for i in arrays}
        loop.outputs = [*map(self._shaped, [again, *dense(yielded)]), *ending.values()]
        self._control(
            "Loop", [None, self._flag(condition), *start], {"body": loop}, start, dense(results), variables
        )
        return results

    def _control(
        self,
        op_type: str,
        inputs: list[Wire | None],
        bodies: dict[str, Body],
        like: Sequence[Wire],
        results: Value,
        changed: Sequence[Variable],
    ) -> None:
        """Add the node. Its outputs, which are `like` these, go to the results and then to the arrays."""
        wires, tensors = (
            self.graph.add(op_type, inputs, [wire.dtype for wire in like], bodies),
            list(tensors_in(results)),
        )
        for wire, model in zip(wires, like, strict=True):
            wire.is_sequence = model.is_sequence
        for tensor, wire in zip(tensors, wires, strict=False):
            tensor.value = self._variable(wire) if wire.is_sequence else wire
            self._shaped(tensor)
        for variable, wire in zip(changed, wires[len(tensors) :], strict=True):
            variable.wire = wire


def _bytes(tensor: Tensor) -> int:
    return int(tensor.size) * numpy_dtype(tensor.dtype).itemsize
