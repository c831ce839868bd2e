"""A program as a list of calls on symbolic tensors, each with the primitives that define it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, TensorType, TupleType
from xdsl.ir import Attribute, Operation, SSAValue

from xpir.dialects.aliasing import all_ops, written_operands
from xpir.dialects.catalog import Signature
from xpir.dialects.create import describe, signature_of
from xpir.dialects.effects import has_effects
from xpir.dialects.pd_dist import PlacingOp, sharding_of
from xpir.dialects.pir import SetParameterOp
from xpir.dialects.placements import REPLICATE, Shard, Sharding
from xpir.errors import InputError, UnsupportedError, XpirError
from xpir.ops import Factors, Shape, Tensor
from xpir.ops.analysis import Shapes, infer_shapes
from xpir.ops.definition import Arguments, as_results, as_returned, checked_definition, definition_of
from xpir.ops.dtypes import is_inexact
from xpir.ops.inference import ShapeTracer, infer
from xpir.ops.interface import input_name, inputs_of, output_name, weight_name
from xpir.ops.replay import Replay, arguments_of
from xpir.ops.scope import Scope
from xpir.ops.tensor import Value, dims_array, map_tensors, tensors_in
from xpir.sharding.assumptions import assumptions, input_symbols
from xpir.sharding.pieces import at_nominal
from xpir.sharding.rules import Option, Rule, simplest, unsplit
from xpir.symbolic import Constraints, Expr, symbols_of

_LIST_OPS = ("pir.null", "pir_vec.combine", "pir_vec.split", "pir_vec.slice")


def operands_of(signature: Signature, arguments: Arguments) -> list[Tensor]:
    """A call's tensors in the order of its factors, then those that stand for a Scalar."""
    ordered = sorted(signature.operands, key=lambda operand: bool(operand.mutable))
    return list(tensors_in([arguments[operand.name] for operand in ordered]))


def with_operands(signature: Signature, arguments: Arguments, operands: Sequence[Tensor]) -> Arguments:
    ordered, rest = sorted(signature.operands, key=lambda operand: bool(operand.mutable)), iter(operands)
    return arguments | {
        each.name: map_tensors(lambda _: next(rest), arguments[each.name]) for each in ordered
    }


@dataclass(eq=False)
class Part:
    """One call of a primitive. Without a rule, it is replicated."""

    signature: Signature
    arguments: Arguments
    operands: list[Tensor]
    results: list[Tensor]
    rule: Rule | None
    resize: Callable[..., Arguments] | None
    is_heavy: bool  # whether it does more than one operation for each element, as a matrix product does

    @property
    def ports(self) -> list[Tensor]:
        return [*self.operands, *self.results]

    def flops(self, shapes: Sequence[Shape], nominal: Mapping[str, int]) -> int:
        """On one rank's static shapes: its operands', then its results'."""
        operands = [x.like(shape) for x, shape in zip(self.operands, shapes, strict=False)]
        arguments = with_operands(self.signature, self.arguments, operands) | (
            self.resize(shapes) if self.resize else {}
        )
        fixed = {name: map_sizes(lambda size: at_nominal(size, nominal), x) for name, x in arguments.items()}
        call = definition_of(self.signature.name).call(self.signature.name, fixed)  # pyright: ignore
        call.out = as_returned(
            [x.like(shape) for x, shape in zip(self.results, shapes[len(operands) :], strict=True)]
        )
        with ShapeTracer(Scope()):
            return call.flops()

    def matching(self, placements: Option, ranks: int) -> Option | None:
        """The option along one axis that starts with these placements."""
        if self.rule is not None:
            return self.rule.matching(placements, ranks)
        only = unsplit(len(self.operands), len(self.results), self.signature.is_random)
        return only if only[: len(placements)] == placements else None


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


def marked(x: Tensor) -> Tensor:
    """A handle is its own `value`, so that an alias of it leads back to it."""
    x.value = x
    return x


def _original(x: Tensor) -> Tensor:
    return x.value if isinstance(x.value, Tensor) else x


class Recorder(ShapeTracer):
    """Expands each call, and notes the primitives whose results are not known already."""

    def __init__(self, scope: Scope, symbols: set[str], rules: dict[Any, Rule]) -> None:
        super().__init__(scope)
        self.symbols, self.rules = symbols, rules
        self.parts: list[Part] = []

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        definition = checked_definition(signature, arguments)
        arguments = {name: map_tensors(_original, value) for name, value in arguments.items()}
        if (returned := definition.expand(signature.name, arguments)) is not None:
            return [map_tensors(_original, value) for value in as_results(signature, returned)]
        returned = infer(self.scope, signature, arguments)
        results = list(map(marked, tensors_in(returned)))
        if any(result.data is None for result in results):
            operands, rule, resize = operands_of(signature, arguments), None, None
            call = definition.call(signature.name, arguments)  # pyright: ignore[reportAttributeAccessIssue]
            call.out = as_returned(returned)
            is_regular = not signature.is_random and self._is_settled(arguments, results)
            if is_regular and (factors := call.factors()) is not NotImplemented:
                rule, resize = self._rule(factors, operands, results), factors.resize
            is_heavy = call.flops() not in (0, *(x.size for x in (*results, *operands)))
            self.parts.append(Part(signature, arguments, operands, results, rule, resize, is_heavy))
        return returned

    def _is_settled(self, arguments: Arguments, results: list[Tensor]) -> bool:
        """Whether the call's sizes all follow from those of the inputs, and none from data."""
        values = list(arguments.values())
        shapes = [x.shape for x in (*tensors_in(values), *results)]
        groups = (value if isinstance(value, tuple) else [value] for value in (*values, *shapes))
        return all(
            symbols_of(size) <= self.symbols for group in groups for size in group if isinstance(size, Expr)
        )

    def _rule(self, factors: Factors, operands: list[Tensor], results: list[Tensor]) -> Rule:
        shapes = tuple(tensor.shape for tensor in (*operands, *results))
        labels = [tuple(map(tuple, each)) for each in (factors.operands, factors.results, factors.linear)]
        risky = frozenset(port for port, x in enumerate(operands) if _is_risky(x))
        key = (
            shapes,
            risky,
            *labels,
            tuple(factors.whole),
            factors.reduce,
            factors.indexed,
            tuple(factors.sizes.items()),
        )
        if key not in self.rules:
            self.rules[key] = Rule(factors, shapes, len(operands), risky)
        return self.rules[key]

    def cond(self, *_: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        raise UnsupportedError("control flow is not split")

    while_loop = cond  # pyright: ignore[reportAssignmentType]


class Trace:
    """A tensor that has `data` is known from the sizes alone. No call makes it: each rank can."""

    def __init__(self, module: ModuleOp) -> None:
        self.module = module
        self.shapes = infer_shapes(module)
        self._refuse_overwrites()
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

    def _refuse_overwrites(self) -> None:
        stored = set()
        for operation in all_ops(self.module):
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


def map_sizes(function: Callable[[Expr], Any], argument: Any) -> Any:
    """An IntArray or a Scalar, with `function` applied to each symbolic size in it."""
    if isinstance(argument, tuple):
        return tuple(function(item) if isinstance(item, Expr) else item for item in argument)
    return function(argument) if isinstance(argument, Expr) else argument


def stated_sharding(type: Attribute, tensor: Tensor, assumed: Constraints) -> Sharding:
    """The sharding in a dist type, in its one simplest form."""
    sharding: Any = sharding_of(type)
    sharding.check(tensor.ndim)
    for axis, (dim, *layout) in sharding.shards():
        shard = Shard(dim, *map(assumed.simplify, layout))
        sharding = sharding.placed(axis, simplest(shard, tensor.shape[dim], sharding.mesh.shape[axis]))
    return sharding


def nominal_sizes(
    program: Shapes, assumed: Constraints, shapes: Mapping[str, Sequence[int]]
) -> dict[str, int]:
    """The size at which each symbol of the inputs is costed, given the shapes of some inputs."""
    inputs, sizes = {name: program[value].shape for name, value in inputs_of(program.module).items()}, {}
    for name, shape in shapes.items():
        if name not in inputs:
            raise InputError(f"there is no input {name!r}; the inputs are {', '.join(inputs)}")
        fits = len(shape) == len(inputs[name]) and all(
            given >= 1 if isinstance(size, Expr) else given == size
            for size, given in zip(inputs[name], shape, strict=True)
        )
        if not fits:
            raise InputError(f"input {name!r} has shape {list(inputs[name])}, not {list(shape)}")
        sizes |= {
            str(size): given
            for size, given in zip(inputs[name], shape, strict=True)
            if isinstance(size, Expr)
        }
    symbols = input_symbols(program)
    sizes = {str(assumed.simplify(symbols[name])): size for name, size in sizes.items()} | sizes
    return {
        name: sizes.get(name) or at_nominal(assumed.simplify(size), sizes) for name, size in symbols.items()
    }


def _is_risky(x: Tensor) -> bool:
    return is_inexact(x.dtype) and not (x.is_constant and np.isfinite(x.data).all() and x.data.all())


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
