"""Running a program's ops, in order, on a tracer."""

from collections.abc import Sequence

from xdsl.ir import Block, Operation, Region, SSAValue

from xpir.dialects.attributes import to_python
from xpir.dialects.catalog import Signature
from xpir.dialects.create import attribute_values, describe, op_name, signature_of
from xpir.errors import ShapeError, UnsupportedError, XpirError
from xpir.ops.context import current
from xpir.ops.definition import Arguments
from xpir.ops.interface import INPUTS, OUTPUTS, WEIGHTS
from xpir.ops.tensor import Tensor, Value, tensors_in
from xpir.ops.tracer import Body, Branch, LoopFacts, Tracer

_SOURCES = frozenset({*INPUTS, *WEIGHTS, "pir.kwarg"})
_SINKS = frozenset({*OUTPUTS, "pir.set_parameter"})


def arguments_of(tracer: Tracer, operation: Operation, operands: Sequence[Value]) -> Arguments:
    """An op's operands and attributes by name, as its definition receives them."""
    signature: Signature = signature_of(operation)  # pyright: ignore[reportAssignmentType]
    arguments = attribute_values(operation)
    for i, operand in enumerate(signature.operands):
        if operand.mutable:
            arguments[operand.name] = tracer.attribute(operand, operands[i])
        else:
            arguments[operand.name] = list(operands[i:]) if operand.is_variadic else operands[i]
    return arguments


class Replay:
    """Each op is called on the tracer in force. In-place ops count as their plain ones: remove them first."""

    def __init__(self) -> None:
        self.values: dict[SSAValue, Value] = {}
        self._loops: dict[Operation, LoopFacts] = {}

    def block(self, block: Block, arguments: Sequence[Value] = ()) -> list[Value]:
        """The values that the block yields."""
        self.bind(block.args, arguments)
        scope = current().scope
        outer = scope.operation
        for operation in block.ops:
            operands = [self.read(value) for value in operation.operands]
            if operation.name == "pir_cf.yield":
                scope.operation = outer
                return operands
            scope.operation = operation
            try:
                self.bind(operation.results, self.operation(operation, operands))
            except XpirError as error:
                locate(error, describe(operation) if error.place is None else "", operands)
                raise
        scope.operation = outer
        return []

    def read(self, value: SSAValue) -> Value:
        return self.values[value]

    def bind(self, targets: Sequence[SSAValue], values: Sequence[Value]) -> None:
        self.values.update(zip(targets, values, strict=True))

    def region(self, region: Region, arguments: Sequence[Value] = ()) -> list[Value]:
        return [] if region.first_block is None else self.block(region.first_block, arguments)

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        return current().cond(condition, if_true, if_false)

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts
    ) -> list[Value]:
        return current().while_loop(condition, values, body, facts)

    def operation(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        tracer, name = current(), operation.name
        if name in _SOURCES:
            return [tracer.source(operation)]
        if name in _SINKS:
            tracer.sink(operation, operands[0])
            return operands[: len(operation.results)]
        if (signature := signature_of(operation)) is not None:
            results = tracer.call(signature, arguments_of(tracer, operation, operands))
            if None in results:
                _refuse_needed(operation, signature, results)
            return results
        match name:
            case "pir.null":
                return [None]
            case "pd_dist.shard_tensor" | "pd_dist.reshard" | "pd_dist.move":
                return operands  # on one device, a placement changes nothing
            case "pir_vec.combine":
                return [operands]
            case "pir_vec.split":
                return operands[0]
            case "pir_vec.slice":
                return [operands[0][to_python(operation.attributes["index"])]]
            case "pir_cf.pylayer":
                return self.region(operation.regions[0])
            case "pir_cf.if":
                then, otherwise = operation.regions
                return self.cond(operands[0], lambda: self.region(then), lambda: self.region(otherwise))
            case "pir_cf.while":
                body = operation.regions[0]
                unread = frozenset(arg.index for arg in body.block.args if arg.first_use is None)
                facts = self._loops.setdefault(operation, LoopFacts(unread))
                return self.while_loop(operands[0], operands[1:], lambda *a: self.region(body, a), facts)
        raise UnsupportedError(f"{op_name(operation)} has no definition")


def _refuse_needed(operation: Operation, signature: Signature, results: Sequence[Value]) -> None:
    """A definition may leave out a result that is only handed to a grad op, or to the caller."""
    for result, value, declared in zip(operation.results, results, signature.results, strict=False):
        for use in result.uses if value is None else ():
            reader = signature_of(use.operation)
            if reader is None or reader.name in _SINKS or "_grad" in reader.name:
                continue
            if not reader.operands[min(use.index, len(reader.operands) - 1)].optional:
                raise UnsupportedError(
                    f"{signature.name} does not compute its result {declared.name}, which {reader.name} reads"
                )


def locate(error: XpirError, place: str, operands: Value) -> None:
    """Name the op at fault, unless an op inside it is already named."""
    if error.place is None:
        error.place = place
        if isinstance(error, ShapeError) and (tensors := list(tensors_in(operands))):
            error.cause += f" (operands: {', '.join(map(str, tensors))})"
