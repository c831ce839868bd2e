"""What is drawn: a box for each op that computes, with its constants folded in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Block, Operation, SSAValue

from xpir.dialects.attributes import layer_path
from xpir.dialects.create import attribute_values, op_numbers, paddle_name, signature_of
from xpir.dialects.pd_dist import dist_of
from xpir.dialects.placements import Replicate, Shard
from xpir.dialects.syntax import value_names
from xpir.ops.analysis import infer_shapes
from xpir.ops.interface import input_name, output_name, weight_name
from xpir.ops.tensor import Tensor, Value

_LISTS = ("pir_vec.combine", "pir_vec.split", "pir_vec.slice")
_HEAVY = ("conv", "matmul", "einsum", "linear", "bmm", "rnn", "attn")
_LONGEST_CONSTANT = 8


class Line(NamedTuple):
    style: str  # title, shape, constant, sharding or time
    text: str


@dataclass(eq=False)
class Box:
    kind: str  # port, heavy, collective, control or plain
    lines: list[Line]
    details: list[str]
    sources: list["Box"]
    heat: float = 0.0  # its time, as a share of the slowest op's
    regions: list[tuple[str, list["Box"]]] = field(default_factory=list)


class Diagram:
    """`seconds` holds the ops' times by their numbers, if the program was profiled."""

    def __init__(self, module: ModuleOp, seconds: Mapping[int, float] | None = None) -> None:
        self._shapes, self._names = infer_shapes(module), value_names(module)
        self._numbers = op_numbers(module)
        self._seconds = seconds or {}
        self._slowest = max(self._seconds.values(), default=0)
        self._makers: dict[SSAValue, list[Box]] = {}  # none for a constant
        self._weights: dict[SSAValue, str] = {}  # the parameter that a constant comes from
        self.all_boxes: list[Box] = []
        self.boxes = self._block(module.body.block)

    def _block(self, block: Block) -> list[Box]:
        boxes = []
        for op in block.ops:
            sources = list(dict.fromkeys(box for value in op.operands for box in self._makers[value]))
            signature = signature_of(op)
            is_pure = signature is not None and not signature.has_effects and not signature.is_random
            is_constant = weight_name(op) is not None or op.name == "pir.null" or (is_pure and not sources)
            if is_constant or op.name in _LISTS:
                weight = weight_name(op) or next(filter(None, map(self._weights.get, op.operands)), "")
                self._weights |= dict.fromkeys(op.results, weight)
            else:
                boxes.append(self._box(op, sources))
                sources = boxes[-1:]
            self._makers |= dict.fromkeys(op.results, sources)
        return boxes

    def _box(self, op: Operation, sources: list[Box]) -> Box:
        name, port = paddle_name(op).removeprefix("pd_op."), input_name(op) or output_name(op)
        lines = [Line("title", port or name), *self._constants(op)]
        used = [value for value in op.results if value.first_use] or op.results[:1]
        for value in op.operands[:1] if output_name(op) else used:
            lines += [Line("shape", self._describe(self._shapes[value])), *_sharding(value)]
        box = Box(_kind(op, name, port), lines, self._details(op), sources)
        if seconds := self._seconds.get(self._numbers.get(op, -1)):
            box.lines.append(Line("time", f"{seconds * 1000:.3g} ms"))
            box.heat = seconds / self._slowest
        self.all_boxes.append(box)
        labels = ("then", "else") if len(op.regions) == 2 else ("body",) * len(op.regions)
        for label, region in zip(labels, op.regions, strict=True):
            for block in region.blocks:
                self._makers |= {argument: [box] for argument in block.args}
                box.regions.append((f"{name}: {label}", self._block(block)))
        return box

    def _constants(self, op: Operation) -> list[Line]:
        signature, lines = signature_of(op), []
        slots = [operand.name for operand in signature.operands] if signature else []
        for i, value in enumerate(op.operands):
            tensor = self._shapes[value]
            if self._makers[value] or tensor is None:
                continue
            if type(tensor) is Tensor and tensor.is_constant and tensor.data.size <= _LONGEST_CONSTANT:
                items = [f"{x:g}" if isinstance(x, float) else str(x) for x in tensor.data.ravel().tolist()]
                text = items[0] if len(items) == 1 else f"[{', '.join(items)}]"
            else:
                text = self._describe(tensor)
            shardings = _sharding(value) if self._weights.get(value) else []
            lines += [
                Line("constant", f"{slots[i] if i < len(slots) else f'operand {i}'} = {text}"),
                *shardings,
            ]
        return lines

    def _describe(self, value: Value) -> str:
        if isinstance(value, list):
            return f"{len(value)} tensors"
        if type(value) is not Tensor:
            return str(value)
        return str(value.like([self._shapes.constraints.simplify(size) for size in value.shape]))

    def _details(self, op: Operation) -> list[str]:
        results = ", ".join(f"%{self._names[value]}" for value in op.results)
        details = [f"op {self._numbers.get(op, '')}: {results}{' = ' * bool(results)}{paddle_name(op)}"]
        details += filter(None, [layer_path(op.location), *map(self._weights.get, op.operands)])
        return details + [f"{key} = {value}" for key, value in attribute_values(op).items()]


def _kind(op: Operation, name: str, port: str | None) -> str:
    if "ring_id" in op.attributes or op.name == "pd_dist.reshard":
        return "collective"
    if op.name.startswith("pir_cf."):
        return "control"
    return "port" if port is not None else "heavy" if any(word in name for word in _HEAVY) else "plain"


def _sharding(value: SSAValue) -> list[Line]:
    dist = dist_of(value.type) if isinstance(value.type, TensorType) else None
    if dist is None:
        return []
    mesh, placements = dist.value
    parts = [
        f"{axis}: split {placement.dim}"
        if isinstance(placement, Shard)
        else f"{axis}: partial {placement.kind}"
        for axis, placement in zip(mesh.names, placements, strict=True)
        if not isinstance(placement, Replicate)
    ]
    return [Line("sharding", ", ".join(parts) or "replicated")]
