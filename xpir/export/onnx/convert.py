"""From a PIR program to an ONNX graph."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from xpir.dialects.attributes import layer_path
from xpir.dialects.catalog import Signature
from xpir.dialects.create import describe, paddle_name
from xpir.dialects.types import numpy_dtype
from xpir.dialects.weights import weights_of
from xpir.errors import ShapeError, UnsupportedError
from xpir.export.onnx import DEFAULT_OPSET, OPSETS
from xpir.export.onnx.graph import Body, GraphBuilder, Wire
from xpir.export.onnx.model import OnnxModel
from xpir.export.onnx.operators import NoKernelError, element_type
from xpir.export.onnx.sigmoids import spell_out_sigmoids
from xpir.ops.context import current
from xpir.ops.definition import Arguments, Composite, as_results, checked_definition
from xpir.ops.eager import Eager
from xpir.ops.inference import infer, join, settle_loop, truth
from xpir.ops.interface import input_name, output_name, outputs_of, weight_name
from xpir.ops.lowering import Lowering
from xpir.ops.replay import Replay
from xpir.ops.scope import MAX_DATA
from xpir.ops.tensor import Tensor, Value, map_tensors, tensors_in
from xpir.ops.tracer import Body as LoopBody
from xpir.ops.tracer import Branch, LoopFacts
from xpir.symbolic import Dim, Expr

FOLDED_GROWTH = 4096  # bytes by which folding one op may enlarge the file


def _dense(value: Value) -> Tensor:
    if type(value) is not Tensor:
        raise UnsupportedError(f"the ONNX export passes only dense tensors, not {value}")
    return value


class _Converter(Lowering):
    def __init__(self, program: ModuleOp, opset: int) -> None:
        self.graph = GraphBuilder(opset)
        super().__init__("onnx", self.graph)
        self.weights = weights_of(program)
        self.outputs: dict[str, Wire] = {}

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
            return self.constant(self.weights[name], name)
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
        wire = tensor.value = self.graph.wire(tensor)
        if wire.shape is None:
            wire.shape = tensor.shape
        return wire

    # Ops

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        results = self._folded(signature, arguments)
        if results is None:
            try:
                results = super().call(signature, arguments)
            except NoKernelError:
                definition = checked_definition(signature, arguments)
                if not isinstance(definition, Composite) or not definition.has("onnx"):
                    raise
                results = as_results(signature, definition.expand(signature.name, arguments))
        for result in tensors_in(results):
            self._shaped(_dense(result))
        return results

    def _folded(self, signature: Signature, arguments: Arguments) -> list[Value] | None:
        """The results of an op on large constants. Inference folds the small ones."""
        operands = list(tensors_in(list(arguments.values())))
        arrays = [self.graph.wire(operand).array for operand in operands]
        if any(array is None for array in arrays) or all(operand.is_constant for operand in operands):
            return None
        if signature.is_random or signature.has_effects or any(map(_is_symbolic, arguments.values())):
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

    # Control flow

    def _flag(self, condition: Tensor) -> Wire:
        return self._shaped(condition.reshape(()))

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        if (taken := truth(condition)) is not None:
            return list((if_true if taken else if_false)())
        born, bodies, sides = len(self.scope.symbols), (Body(), Body()), []
        for body, branch in zip(bodies, (if_true, if_false), strict=True):
            with self.region(), self.graph.within(body):
                sides.append(branch())
        results = join(self.scope, condition, *sides, born=born)
        for body, side in zip(bodies, sides, strict=True):
            for value, result in zip(side, results, strict=True):
                if result is not None:
                    yielded = tensors_in(map_tensors(self._filler, result) if value is None else value)
                    body.outputs += [self._shaped(_dense(tensor)) for tensor in yielded]
        branches = {"then_branch": bodies[0], "else_branch": bodies[1]}
        self._control("If", [self._flag(condition)], results, branches)
        return results

    def _filler(self, like: Tensor) -> Tensor:
        """Nothing may read what only the other branch makes."""
        shape = [size if isinstance(size, int) else 1 for size in like.shape]
        return self.constant(np.zeros(shape, numpy_dtype(like.dtype)))

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: LoopBody, facts: LoopFacts | None = None
    ) -> list[Value]:
        initial, carried, results = settle_loop(self, condition, values, body, facts)
        loop = Body([Wire("int64", (), name="iteration"), Wire("bool", (), name="condition")])
        for tensor in tensors_in(carried):
            tensor.value = Wire(_dense(tensor).dtype, tensor.shape, name="carried")
            loop.inputs.append(tensor.value)
        with self.region(), self.graph.within(loop):
            again, *yielded = body(*carried)
            loop.outputs = [self._flag(again), *map(self._shaped, tensors_in(yielded))]
        start = [None, self._flag(condition), *map(self._shaped, tensors_in(initial))]
        self._control("Loop", start, results, {"body": loop})
        return results

    def _control(
        self, op_type: str, inputs: list[Wire | None], results: list[Value], bodies: dict[str, Body]
    ) -> None:
        tensors = list(tensors_in(results))
        wires = self.graph.add(op_type, inputs, [tensor.dtype for tensor in tensors], bodies)
        for tensor, wire in zip(tensors, wires, strict=True):
            tensor.value, wire.shape = wire, tensor.shape


def _is_symbolic(argument: Any) -> bool:
    return any(isinstance(item, Expr) for item in (argument if isinstance(argument, tuple) else [argument]))


def _bytes(tensor: Tensor) -> int:
    return int(tensor.size) * numpy_dtype(tensor.dtype).itemsize


class _PatientReplay(Replay):
    """Goes on past an op that it cannot export, so as to report them all at once."""

    def __init__(self, graph: GraphBuilder) -> None:
        super().__init__()
        self.graph = graph
        self.refused: dict[Operation, str] = {}

    def operation(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        outer, self.graph.layer = self.graph.layer, layer_path(operation.location) or self.graph.layer
        try:
            return super().operation(operation, operands)
        except UnsupportedError as error:
            self.refused.setdefault(operation, error.cause)
        except ShapeError:
            if not self.refused:  # Otherwise it may come from a stand-in's stored type.
                raise
        finally:
            self.graph.layer = outer
        for block in (block for region in operation.regions for block in region.blocks):
            with current().region():
                self.block(block, [_stand_in(argument.type) for argument in block.args])
        return [_stand_in(result.type) for result in operation.results]

    def read(self, value: SSAValue) -> Value:
        known = super().read(value)
        if known is None and isinstance(value, OpResult) and isinstance(value.type, TensorType):
            self.refused.setdefault(value.op, f"its result {value.index} has no ONNX form")
            return _stand_in(value.type)
        return known

    def complaint(self) -> str:
        groups: dict[tuple[str, str], list[Operation]] = {}
        for operation, cause in self.refused.items():
            groups.setdefault((paddle_name(operation), cause), []).append(operation)
        lines = [
            f"\n  {describe(first)}: {cause}" + (f" (and {len(others)} more)" if others else "")
            for (_, cause), (first, *others) in groups.items()
        ]
        count = f"{len(self.refused)} op{'s' * (len(self.refused) > 1)}"
        return f"{count} cannot be exported to ONNX opset {self.graph.opset}:{''.join(lines)}"


def _stand_in(type: Attribute) -> Value:
    value = current().scope.stored(type, "refused")
    for tensor in tensors_in(value):
        tensor.value = Wire(tensor.dtype)
    return value


def to_onnx(program: ModuleOp, opset: int = DEFAULT_OPSET) -> OnnxModel:
    """`program` has no in-place ops, and is not changed."""
    if opset not in OPSETS:
        raise UnsupportedError(f"the opset must be from {OPSETS[0]} to {OPSETS[-1]}, not {opset}")
    with _Converter(program, opset) as converter:
        replay = _PatientReplay(converter.graph)
        replay.block(program.body.block)
    if replay.refused:
        raise UnsupportedError(replay.complaint())
    names = list(outputs_of(program))
    if not names:
        raise UnsupportedError("an ONNX model needs an output, and this program has none")
    main = converter.graph.body
    main.outputs = [converter.outputs[name] for name in names]
    main.sweep(set())
    spell_out_sigmoids(main, opset, set(main.outputs))
    return OnnxModel(main, names, opset, converter.scope.constraints)


def export_onnx(program: ModuleOp, path: Path, opset: int = DEFAULT_OPSET) -> None:
    to_onnx(program, opset).save(path)
