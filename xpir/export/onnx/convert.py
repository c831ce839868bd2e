"""From a PIR program to an ONNX model."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Attribute, Operation, OpResult, SSAValue, Use

from xpir.dialects.attributes import layer_path
from xpir.dialects.create import describe, paddle_name, signature_of
from xpir.dialects.types import with_shape
from xpir.errors import ShapeError, UnsupportedError
from xpir.export.onnx import DEFAULT_OPSET, OPSETS
from xpir.export.onnx.biases import absorb_biases
from xpir.export.onnx.graph import Variable, Wire
from xpir.export.onnx.lowering import OnnxLowering
from xpir.export.onnx.model import OnnxModel
from xpir.export.onnx.pairs import PairedLowering
from xpir.export.onnx.sigmoids import spell_out_sigmoids
from xpir.ops.context import current
from xpir.ops.interface import outputs_of
from xpir.ops.replay import Replay, arguments_of
from xpir.ops.tensor import Opaque, Value, tensors_in
from xpir.symbolic import Undecided


class _PatientReplay(Replay):
    """Goes on past an op that it cannot export, so as to report them all at once."""

    def __init__(self, lowering: OnnxLowering) -> None:
        super().__init__()
        self.lowering, self.graph = lowering, lowering.graph
        self.refused: dict[Operation, str] = {}

    def operation(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        outer, self.graph.layer = self.graph.layer, layer_path(operation.location) or self.graph.layer
        try:
            return self._attempt(operation, operands)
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

    def _attempt(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        try:
            return super().operation(operation, operands)
        except Undecided:
            signature = signature_of(operation)
            if signature is None or not any(isinstance(operand, Opaque) for operand in operands):
                raise
        # An array's members may differ in their sizes, so only the stored rank is believed.
        tracer, types = current(), [result.type for result in operation.results]
        types = [with_shape(x, [-1] * x.get_num_dims()) if isinstance(x, TensorType) else x for x in types]
        results = [tracer.scope.stored(type, "member") for type in types]
        if tracer is not self.lowering:
            return results
        return self.lowering.read_array(signature, arguments_of(tracer, operation, operands), results)

    def read(self, value: SSAValue) -> Value:
        known = super().read(value)
        if (
            known is None
            and isinstance(value, OpResult)
            and isinstance(value.type, TensorType)
            and not all(map(_is_optional, value.uses))
        ):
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


def _is_optional(use: Use) -> bool:
    """Such as the scratch space that a grad op is handed."""
    reader = signature_of(use.operation)
    return (
        reader is not None
        and "_grad" in reader.name
        and reader.operands[min(use.index, len(reader.operands) - 1)].optional
    )


def _stand_in(type: Attribute) -> Value:
    value = current().scope.stored(type, "refused")
    for tensor in tensors_in(value):
        is_array = isinstance(tensor, Opaque)
        tensor.value = Variable(Wire("float32", is_sequence=True)) if is_array else Wire(tensor.dtype)
    return value


def to_onnx(program: ModuleOp, opset: int = DEFAULT_OPSET) -> OnnxModel:
    """`program` has no in-place ops, and is not changed."""
    if opset not in OPSETS:
        raise UnsupportedError(f"the opset must be from {OPSETS[0]} to {OPSETS[-1]}, not {opset}")
    with PairedLowering(program, opset) as lowering:
        replay = _PatientReplay(lowering)
        replay.block(program.body.block)
    if replay.refused:
        raise UnsupportedError(replay.complaint())
    names = list(outputs_of(program))
    if not names:
        raise UnsupportedError("an ONNX model needs an output, and this program has none")
    main = lowering.graph.body
    main.outputs = [lowering.outputs[name] for name in names]
    absorb_biases(main)
    main.sweep(live := set())
    for name, wire in lowering.absent_weights.items():
        if wire in live:
            lowering.weights[name]  # raises the error that says why it has no values
    spell_out_sigmoids(main, opset, set(main.outputs))
    return OnnxModel(main, names, opset, lowering.scope.constraints)


def export_onnx(program: ModuleOp, path: Path, opset: int = DEFAULT_OPSET) -> None:
    to_onnx(program, opset).save(path)
