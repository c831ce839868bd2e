"""Definitions run on a tracer that emits ops, with inferred types, into a program."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter

from xpir.dialects.catalog import Operand, Signature
from xpir.dialects.create import make_null, make_op, signature_of
from xpir.dialects.weights import add_weight
from xpir.ops.analysis import ListItem, Shapes, ir_type
from xpir.ops.context import op
from xpir.ops.definition import Arguments, as_results, checked_definition
from xpir.ops.dtypes import array_of, exceeds_double, is_float
from xpir.ops.inference import infer, join, settle_loop
from xpir.ops.interface import make_input, make_output
from xpir.ops.replay import arguments_of
from xpir.ops.scope import MAX_DATA
from xpir.ops.tensor import Tensor, Value, tensors_in
from xpir.ops.tracer import Body, Branch, LoopFacts, Tracer
from xpir.symbolic import Expr


class Emitter(Tracer):
    """Each tensor's `value` is its SSA value, and `shapes` stays true for all that is emitted.

    A call for which `expands(signature)` is true becomes the ops that define it.
    """

    is_for_paddle = True

    def __init__(self, shapes: Shapes, expands: Callable[[Signature], bool] = lambda _: False) -> None:
        super().__init__(shapes.scope)
        self.shapes = shapes
        self.expands = expands
        self.point = InsertPoint.at_end(shapes.module.body.block)
        self.location: LocationAttr | None = None
        self._listener: PatternRewriter | None = None

    # Editing a program

    @contextmanager
    def at(
        self, point: InsertPoint, cause: Operation | None = None, rewriter: PatternRewriter | None = None
    ) -> Iterator[None]:
        """Emit at `point`, with the location of `cause`. In a pattern, pass its rewriter."""
        scope = self.scope
        outer = (
            self.point,
            self.location,
            self._listener,
            self.computed_sizes,
            scope.constraints,
            scope.operation,
        )
        self.point, self._listener, self.computed_sizes = point, rewriter, ChainMap()
        self.location, scope.operation = cause and cause.location, cause
        scope.constraints = self.shapes.block_constraints.get(point.block, scope.constraints)
        try:
            with self:
                yield
        finally:
            self.point, self.location, self._listener, self.computed_sizes = outer[:4]
            scope.constraints, scope.operation = outer[4:]

    @contextmanager
    def caused_by(self, operation: Operation | None) -> Iterator[None]:
        outer, self.location = self.location, operation and operation.location
        try:
            with super().caused_by(operation):
                yield
        finally:
            self.location = outer

    def before(self, operation: Operation, rewriter: PatternRewriter | None = None) -> Any:
        return self.at(InsertPoint.before(operation), operation, rewriter)

    def arguments(self, operation: Operation) -> Arguments:
        """An op's operands and attributes by name, as its definition receives them."""
        return arguments_of(self, operation, [self.shapes.read(value) for value in operation.operands])

    def expansion(self, operation: Operation) -> list[Value] | None:
        """Emit the ops that define an op, and give their results; None if it is primitive."""
        signature: Signature = signature_of(operation)  # pyright: ignore[reportAssignmentType]
        return self._expansion(signature, self.arguments(operation))

    def can_replace(self, operation: Operation, results: Sequence[Value]) -> bool:
        """A definition may leave out a result, such as one that only Paddle's gradient kernel reads."""
        pairs = zip(operation.results, results, strict=True)
        return all(new is not None or old.first_use is None for old, new in pairs)

    def replace(self, operation: Operation, results: Sequence[Value]) -> None:
        """Inside `before(operation)`: send its uses to `results`, and erase it. None is for unused ones."""
        values = []
        for old, new in zip(operation.results, results, strict=True):
            values.append(None if new is None or old.first_use is None else self.value_of(new))
            # Symbols may have their origin in the old handles.
            for before, after in zip(tensors_in(self.shapes.values.pop(old)), tensors_in(new), strict=False):
                if before.value is old or isinstance(before.value, ListItem):
                    before.value = after.value
        if self._listener is not None:
            self._listener.replace(operation, [], values)
        else:
            Rewriter.replace_op(operation, [], values)

    # Emitting

    def insert(self, operation: Operation, results: Sequence[Value]) -> list[Value]:
        """Insert any op, given new handles for its results."""
        if self._listener is None:
            Rewriter.insert_op(operation, self.point)
        else:
            self._listener.insert(operation, self.point)
        self.shapes.bind(operation.results, results)
        return [self.shapes[result] for result in operation.results]

    def emit(
        self,
        name: str,
        operands: Sequence[Value],
        attributes: dict[str, Any],
        results: Sequence[Value],
        regions: Sequence[Region] = (),
    ) -> list[Value]:
        values = [self.value_of(operand) for operand in operands]
        types: list[Attribute] = [ir_type(result) for result in results]
        return self.insert(make_op(name, values, attributes, types, self.location, regions), results)

    def value_of(self, value: Value) -> SSAValue:
        """The SSA value of a tensor, of a list of them or of None."""
        if value is None:
            self.insert(null := make_null(), [None])
            return null.results[0]
        if isinstance(value, list):
            values = [self.value_of(item) for item in value]
            combine = make_op("pir_vec.combine", values, {}, [ir_type(value)], self.location)
            self.insert(combine, [value])
            return combine.results[0]
        if isinstance(value.value, ListItem):
            vector, position = value.value
            item = make_op("pir_vec.slice", [vector], {"index": position}, [ir_type(value)], self.location)
            return self.insert(item, [value.copy()])[0].value
        return value.value

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        if self.expands(signature) and (results := self._expansion(signature, arguments)) is not None:
            return results
        results = infer(self.scope, signature, arguments)
        return self.emit_call(signature, self.for_paddle(signature, arguments), results)

    def emit_call(self, signature: Signature, arguments: Arguments, results: list[Value]) -> list[Value]:
        operands = []
        for operand in signature.operands:
            value = arguments[operand.name]
            if operand.mutable:
                value = self._as_operand(operand, value, arguments)
            operands += value if operand.is_variadic else [value]
        attributes = {attribute.name: arguments[attribute.name] for attribute in signature.attributes}
        return [self._unpacked(result) for result in self.emit(signature.name, operands, attributes, results)]

    def for_paddle(self, signature: Signature, arguments: Arguments) -> Arguments:
        changes = checked_definition(signature, arguments).form("for_paddle", signature.name, arguments)
        return arguments if changes is NotImplemented else arguments | changes

    def _expansion(self, signature: Signature, arguments: Arguments) -> list[Value] | None:
        returned = checked_definition(signature, arguments).expand(signature.name, arguments)
        return None if returned is None else as_results(signature, returned)

    def _as_operand(self, operand: Operand, value: Any, arguments: Arguments) -> Tensor:
        near = list(tensors_in([arguments[name] for name in arguments if name != operand.name]))
        if isinstance(value, Tensor):
            return value
        if operand.mutable == "IntArray" or isinstance(value, Expr):
            dims = value if isinstance(value, tuple) else [value]
            return self.sizes(dims, near) if (holder := self.scope.holder(dims)) is None else holder
        dtype = operand.element or "float32"
        if is_float(dtype) and arguments.get("dtype") in ("int32", "int64"):
            dtype = arguments["dtype"]
        if array_of(value, dtype).item() != value and not (near and near[0].dtype == dtype):
            dtype = "int64" if isinstance(value, int) else "float64"  # the usual dtype would round it
        if exceeds_double(value):
            return self.constant(np.array([value]))
        return op.full([1], float(value), dtype)

    def _unpacked(self, result: Value) -> Value:
        if not isinstance(result, list) or not result:
            return result
        types = [ir_type(item) for item in result]
        split = make_op("pir_vec.split", [result[0].value.vector], {}, types, self.location)
        return self.insert(split, result)

    def constant(self, array: np.ndarray) -> Tensor:
        return super().constant(array) if array.size <= MAX_DATA else self.parameter("constant", array)

    def parameter(self, name: str, array: np.ndarray) -> Tensor:
        """A new weight, under `name` or, if that is taken, a name like it."""
        name = add_weight(self.shapes.module, name, array)
        top = self.shapes.module.body.block
        # Paddle finds parameters only in the outermost block.
        point = self.point if self.point.block is top else InsertPoint.at_start(top)
        with self.at(point, None, self._listener):
            return self.emit("pir.parameter", [], {"parameter_name": name}, [Tensor.of(array).like()])[0]

    def new_input(self, name: str, like: Tensor) -> Tensor:
        """Each size that is not a constant gets a symbol of its own."""
        sizes = tuple(size if isinstance(size, int) else -1 for size in like.shape)
        tensor = self.scope.unknown(sizes, like.dtype, name, True)
        return self.insert(make_input(name, ir_type(tensor)), [tensor])[0]

    def new_output(self, name: str, value: Tensor, position: int) -> None:
        self.insert(make_output(name, self.value_of(value), position), [value.like()])

    # Control flow

    def _region(self, arguments: Sequence[Value], body: Body) -> tuple[Region, list[Value]]:
        block, outer = Block(arg_types=map(ir_type, arguments)), self.point
        self.shapes.bind(block.args, arguments)
        self.point = InsertPoint.at_end(block)
        try:
            with self.region():
                self.shapes.block_constraints[block] = self.scope.constraints
                yielded = list(body(*[self.shapes[argument] for argument in block.args]))
                self.emit("pir_cf.yield", yielded, {}, [])
        finally:
            self.point = outer
        return Region(block), yielded

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        born = len(self.scope.symbols)
        (then, first), (otherwise, second) = self._region((), if_true), self._region((), if_false)
        results = join(self.scope, condition, first, second, born)
        return self.emit("pir_cf.if", [condition], {}, results, [then, otherwise])

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts | None = None
    ) -> list[Value]:
        initial, carried, results = settle_loop(self, condition, values, body, facts)
        # Paddle's executor may free a loop's input while other ops still need it.
        initial = [op.assign(value) if type(value) is Tensor else value for value in initial]
        region, _ = self._region(carried, body)
        return self.emit("pir_cf.while", [condition, *initial], {}, results, [region])
