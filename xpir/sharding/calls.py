"""A program as a list of calls on symbolic tensors, each with the primitives that define it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from xdsl.dialects.builtin import ModuleOp, TensorType, TupleType
from xdsl.ir import Operation, SSAValue

from xpir.dialects.aliasing import all_ops, written_operands
from xpir.dialects.attributes import to_python
from xpir.dialects.catalog import Signature
from xpir.dialects.create import describe, signature_of
from xpir.dialects.effects import has_effects
from xpir.dialects.pd_dist import PlacingOp, sharding_of
from xpir.dialects.pir import SetParameterOp
from xpir.dialects.placements import REPLICATE, Sharding
from xpir.errors import UnsupportedError, XpirError
from xpir.ops import Tensor
from xpir.ops.analysis import infer_shapes
from xpir.ops.definition import Arguments
from xpir.ops.inference import ShapeTracer
from xpir.ops.interface import input_name, output_name, weight_name
from xpir.ops.replay import Replay, arguments_of
from xpir.ops.tensor import Value, dims_array, map_tensors, tensors_in
from xpir.sharding.assumptions import assumptions, input_symbols, stated_sharding
from xpir.sharding.parts import Part, Recorder, map_sizes, marked, operands_of
from xpir.sharding.rules import Rule
from xpir.symbolic import symbols_of

_LIST_OPS = ("pir.null", "pir_vec.combine", "pir_vec.split", "pir_vec.slice")


@dataclass(eq=False)
class Call:
    """One op of the program. If `parts` is None its meaning is not used: it is copied as it stands."""

    operation: Operation
    operands: list[Tensor]
    returned: list[Value]
    arguments: Arguments = field(default_factory=dict)
    parts: list[Part] | None = None
    inputs: dict[SSAValue, Value] = field(default_factory=dict)  # what a copied op and its regions read

    @property
    def results(self) -> list[Tensor]:
        return list(tensors_in(self.returned))

    @property
    def signature(self) -> Signature:
        return signature_of(self.operation)  # pyright: ignore[reportReturnType]

    @property
    def is_primitive(self) -> bool:
        return self.parts is not None and [part.signature for part in self.parts] == [self.signature]


class Trace:
    """A tensor that has `data` is known from the sizes alone. No call makes it: each rank can."""

    def __init__(self, module: ModuleOp) -> None:
        self.module = module
        self.shapes = infer_shapes(module)
        self._refuse_unshardable()
        self.assumed, self.input_symbols = assumptions(self.shapes), set(input_symbols(self.shapes))
        self.scope = self.shapes.scope
        self.scope.constraints = self.assumed.child()
        self.calls: list[Call] = []
        self.values: dict[SSAValue, Value] = {}
        # The tensors from whose sizes other symbols are read, each with its elements if those are read too.
        self.origins: dict[Tensor, Any] = {}
        self._symbols = set(self.input_symbols)
        self._rules: dict[Any, Rule] = {}
        self._weights: dict[str, Value] = {}
        for operation in module.ops:
            self.scope.operation = operation
            self.values.update(zip(operation.results, self._record(operation), strict=True))

    def recorder(self) -> Recorder:
        return Recorder(self.scope, self.input_symbols, self._rules)

    def stated(self, value: SSAValue) -> Iterator[tuple[Tensor, Sharding]]:
        """Each tensor of the value that has a dist type, and how that type places it."""
        types = value.type.types if isinstance(value.type, TupleType) else [value.type]
        for tensor, type in zip(tensors_in(self.values[value]), types, strict=False):
            if sharding_of(type) is not None:
                yield tensor, stated_sharding(type, tensor, self.assumed)

    def _refuse_unshardable(self) -> None:
        stored = set()
        for operation in all_ops(self.module):
            if _names_a_ring(operation):
                raise UnsupportedError("this is already one rank's program", place=describe(operation))
            written = written_operands(operation) if signature_of(operation) else ()
            if (name := stored_name(operation)) is not None:
                stored.add(name)
            is_stale = weight_name(operation) in stored or (
                name is not None and operation.parent_op() is not self.module
            )
            if is_stale or any(isinstance(x.type, TensorType) for x in written):
                raise UnsupportedError(
                    "a tensor is overwritten here, so it cannot be sharded", place=describe(operation)
                )

    def _handle(self, is_read: bool, is_computed: bool, inferred: Tensor) -> Tensor:
        """A new handle, in terms of all that the whole program says about sizes."""
        simplify, handle = self.assumed.simplify, marked(inferred.copy())
        handle.shape = tuple(map(simplify, inferred.shape))
        born = {name for size in handle.shape for name in symbols_of(size)} - self._symbols
        if handle.data is not None and not handle.is_constant:
            handle.data = dims_array([simplify(item) for item in handle.data.flat]).reshape(handle.shape)
            born |= {
                name for item in handle.data.ravel().tolist() for name in symbols_of(item)
            } - self._symbols
        if born and is_read:
            self._symbols |= born
            self.origins[handle] = handle.data
        if born or is_computed:
            handle.data = None
        return handle

    def _record(self, operation: Operation) -> Sequence[Value]:
        operands = [self.values[value] for value in operation.operands]
        if operation.name in _LIST_OPS:
            with ShapeTracer(self.scope):
                return Replay().operation(operation, operands)
        if (weight := weight_name(operation)) in self._weights:
            return [self._weights[weight]]
        is_computed = isinstance(operation, PlacingOp) or is_needed(operation) or _is_split(operation)
        returned = [
            map_tensors(partial(self._handle, value.first_use is not None, is_computed), self.shapes[value])
            for value in operation.results
        ]
        if weight is not None:
            self._weights[weight] = returned[0]
        results = list(tensors_in(returned))
        if results and all(result.data is not None for result in results):
            return returned
        call = None if any(map(self.origins.__contains__, results)) else self._expanded(operation, operands)
        if call is None or (is_computed and any(result.data is not None for result in call.results)):
            nested = all_ops(operation) if operation.regions else []
            read = [*operation.operands, *(value for each in nested for value in each.operands)]
            inputs = {value: self.values[value] for value in read if value in self.values}
            call = Call(operation, list(tensors_in(list(inputs.values()))), returned, inputs=inputs)
            for result in results:
                result.data = None
        self.calls.append(call)
        return call.returned

    def _expanded(self, operation: Operation, operands: list[Value]) -> Call | None:
        signature = signature_of(operation)
        if signature is None or operation in self.shapes.unresolved:
            return None
        if signature.has_effects and not signature.is_random:
            return None
        tensors = [x for x, item in zip(operands, signature.operands, strict=False) if not item.mutable]
        if any(self.origins.get(x) is not None for x in tensors_in(tensors)):
            return None  # its definition may read these elements as sizes
        simplify, born = self.assumed.simplify, len(self.scope.symbols)
        with self.recorder() as recorder:
            inferred = arguments_of(recorder, operation, [self.shapes[value] for value in operation.operands])
            arguments = {name: map_sizes(simplify, value) for name, value in inferred.items()}
            for i, operand in enumerate(signature.operands):
                if not operand.mutable or isinstance(arguments[operand.name], Tensor):
                    arguments[operand.name] = operands[i:] if operand.is_variadic else operands[i]
            if not recorder.is_settled(arguments, []):
                return None
            try:
                returned = recorder.call(signature, arguments)
            except XpirError:
                return None
        is_absent = (
            new is None and self.shapes[old] is not None and old.first_use
            for old, new in zip(operation.results, returned, strict=True)
        )
        if len(self.scope.symbols) > born or any(is_absent):
            return None
        return Call(operation, operands_of(signature, arguments), returned, arguments, recorder.parts)


def _is_split(operation: Operation) -> bool:
    shardings = filter(None, (sharding_of(result.type) for result in operation.results))
    return any(placement != REPLICATE for sharding in shardings for placement in sharding.placements)


def stored_name(operation: Operation) -> str | None:
    """The parameter that the op gives a new value."""
    return operation.parameter_name.data if isinstance(operation, SetParameterOp) else None


def is_needed(operation: Operation) -> bool:
    """Whether the op stays although nothing reads its results."""
    if input_name(operation) is not None or output_name(operation) is not None:
        return True
    if signature_of(operation) is not None:
        return has_effects(operation) or bool(written_operands(operation))
    return not (operation.name in _LIST_OPS or isinstance(operation, PlacingOp) or weight_name(operation))


def _names_a_ring(operation: Operation) -> bool:
    """On one device, a fused layer has the ring -1, and a loss has one rank."""
    signature, attributes = signature_of(operation), operation.attributes
    if signature is None or "ring_id" not in attributes or to_python(attributes["ring_id"]) < 0:
        return False
    return signature.has_effects or "nranks" not in attributes or to_python(attributes["nranks"]) != 1
