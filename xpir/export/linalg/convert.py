"""From a PIR program to one function of upstream ops."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp, NameLoc, NoneAttr, StringAttr, UnknownLoc
from xdsl.ir import Block, Operation

from xpir.dialects.catalog import Signature
from xpir.dialects.create import op_name
from xpir.dialects.syntax import value_names
from xpir.dialects.weights import weights_of
from xpir.errors import UnsupportedError
from xpir.export.linalg.arrays import ArrayReplay
from xpir.export.linalg.emitter import tensor_type
from xpir.export.linalg.module import LinalgModule
from xpir.export.linalg.scalars import Scalar
from xpir.formats.atomic import write_file
from xpir.ops.definition import Arguments
from xpir.ops.inference import join, settle_loop, truth
from xpir.ops.interface import input_name, output_name, outputs_of, weight_name
from xpir.ops.lowering import Lowering
from xpir.ops.scope import MAX_DATA
from xpir.ops.tensor import Tensor, Value, tensors_in
from xpir.ops.tracer import Body, Branch, LoopFacts


def _dense(value: Value) -> Tensor:
    if type(value) is not Tensor:
        raise UnsupportedError(f"the linalg export passes only dense tensors, not {value}")
    return value


class _Converter(Lowering):
    def __init__(self, program: ModuleOp) -> None:
        super().__init__("linalg")
        self.exported = LinalgModule(self.scope)
        self.language = self.builder = self.exported.builder
        self.weights = weights_of(program)
        self.outputs: dict[str, Tensor] = {}

    def constant(self, array: np.ndarray) -> Tensor:
        tensor = self.builder.constant(array)
        tensor.data = array if array.size <= MAX_DATA else None
        return tensor

    def source(self, operation: Operation) -> Tensor:
        tensor = _dense(super().source(operation))
        if (name := input_name(operation)) is not None:
            return self.exported.add_input(name, tensor)
        if (name := weight_name(operation)) is None:
            raise UnsupportedError("the linalg export has no form for it")
        values = partial(self.weights.__getitem__, name)
        if not all(isinstance(size, int) for size in tensor.shape):
            tensor = tensor.like(values().shape)
        return self.builder.stored(name, tensor.shape, tensor.dtype, values)

    def sink(self, operation: Operation, value: Value) -> None:
        if (name := output_name(operation)) is None:
            raise UnsupportedError("an exported function cannot change its weights")
        self.outputs[name] = _dense(value)

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        results = super().call(signature, arguments)
        for result in tensors_in(results):
            if result.value.type is not tensor_type(result.shape, result.dtype):
                result.value = self.builder.retype(result, result.shape).value
        return results

    def _truth(self, condition: Tensor) -> Scalar:
        return self.builder.read(condition, *[0] * condition.ndim)

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        if (taken := truth(condition)) is not None:
            return list((if_true if taken else if_false)())
        b, born, blocks, sides = self.builder, len(self.scope.symbols), [Block(), Block()], []
        for block, branch in zip(blocks, (if_true, if_false), strict=True):
            with self.region(), b.within(block):
                sides.append(branch())
        results = join(self.scope, condition, *sides, born=born)
        tensors = [_dense(result) for result in results if result is not None]
        for block, side in zip(blocks, sides, strict=True):
            with b.within(block):
                pairs = zip(side, results, strict=True)
                yielded = [self._or_zeros(value, like) for value, like in pairs if like is not None]
                b.emit("scf.yield", b.hand_over(yielded, tensors))
        types = [tensor_type(tensor.shape, tensor.dtype) for tensor in tensors]
        values = b.emit("scf.if", [self._truth(condition).value], types, blocks)
        for tensor, value in zip(tensors, values, strict=True):
            tensor.value = value
        return results

    def _or_zeros(self, value: Tensor | None, like: Tensor) -> Tensor:
        """Nothing may read what only the other branch makes."""
        shape = [size if isinstance(size, int) else 1 for size in like.shape]
        return self.builder.full(shape, 0, like.dtype) if value is None else value

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts | None = None
    ) -> list[Value]:
        initial, carried, results = settle_loop(self, condition, values, body, facts)

        def step(*state: Tensor) -> list[Value]:
            for handle, tensor in zip(carried, state[:-1], strict=True):
                handle.value = tensor.value
            with self.region():
                again, *yielded = body(*carried)
            return [*yielded, self._truth(again)]

        start = [self.builder.retype(_dense(x), like.shape) for x, like in zip(initial, carried, strict=True)]
        # The condition goes last: it is soon dropped from the results, which IREE pairs with yields by place.
        *last, _ = self.builder.repeat([*start, self._truth(condition)], lambda *state: state[-1], step)
        for result, tensor in zip(results, last, strict=True):
            result.value = self.builder.retype(tensor, result.shape).value
        return results


class _LocatingReplay(ArrayReplay):
    """Each new op's location is the name that xpir prints for its Paddle op's result, then its layer path."""

    def __init__(self, program: ModuleOp, converter: _Converter) -> None:
        super().__init__()
        self.names = value_names(program)
        self.builder = converter.builder

    def operation(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        outer = self.builder.location
        name = self.names.get(operation.results[0]) if operation.results else None
        layer = NoneAttr() if isinstance(operation.location, UnknownLoc) else operation.location
        label = op_name(operation) if name is None else f"%{name} = {op_name(operation)}"
        self.builder.location = NameLoc.new([StringAttr(label), layer])
        results = super().operation(operation, operands)
        self.builder.location = outer
        return results


def to_linalg(program: ModuleOp) -> LinalgModule:
    """`program` has no in-place ops, and is not changed. No weight is read until the result is written."""
    with _Converter(program) as converter:
        _LocatingReplay(program, converter).block(program.body.block)
    converter.exported.finish({name: converter.outputs[name] for name in outputs_of(program)})
    return converter.exported


def export_linalg(program: ModuleOp, path: Path) -> None:
    write_file(path, to_linalg(program).write)
