"""The symbolic shape of every value in a program."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, TensorType, TupleType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xpir.dialects.aliasing import aliases, written_operands, written_values
from xpir.dialects.create import op_name
from xpir.dialects.types import NULL_TYPE, dtype_of, encoding_of, shape_of, tensor_type, tuple_type
from xpir.errors import ShapeError, UnsupportedError
from xpir.ops.inference import ShapeTracer
from xpir.ops.replay import Replay
from xpir.ops.scope import Scope
from xpir.ops.tensor import Opaque, Shape, Tensor, Value
from xpir.symbolic import Constraints, Undecided


class ListItem(NamedTuple):
    """The `value` of a tensor that the program holds only inside a list."""

    vector: SSAValue
    position: int


class Shapes(Replay):
    """`shapes[value]` is a Tensor whose own `value` is that SSA value; or a list of them; or None."""

    def __init__(self, module: ModuleOp) -> None:
        super().__init__()
        self.module = module
        self.scope = Scope()
        self.unresolved: dict[Operation, str] = {}  # ops that keep their stored types, and why
        self.refused: set[Operation] = set()  # those of them that no run could compute either
        self.block_constraints: dict[Block, Constraints] = {}
        self._changing = _changing_values(module)
        self._unreached: list[Region] = []

    def __getitem__(self, value: SSAValue) -> Value:
        return self.values[value]

    @property
    def constraints(self) -> Constraints:
        """What the sizes of the inputs must satisfy."""
        return self.block_constraints[self.module.body.block]

    def shape(self, value: SSAValue) -> Shape:
        """A tensor's shape, simplified by all that is known where it is defined."""
        return tuple(map(self.constraints_at(value.owner).simplify, self.values[value].shape))

    def constraints_at(self, place: Operation | Block) -> Constraints:
        block = place if isinstance(place, Block) else place.parent
        return self.constraints if block is None else self.block_constraints.get(block, self.constraints)

    def type_of(self, value: SSAValue) -> Attribute:
        """The most exact IR type; the stored one gives the encoding."""
        inferred = self.values[value]
        return value.type if inferred is None else ir_type(inferred, value.type)

    def false_types(self) -> Iterator[SSAValue]:
        """The results whose stored type cannot be true."""
        for value, inferred in self.values.items():
            if type(inferred) is Tensor and isinstance(value.type, TensorType):
                stored = shape_of(value.type)
                fits = stored == inferred.shape or self._may_be(stored, self.shape(value))
                if not fits or dtype_of(value.type) != inferred.dtype:
                    yield value

    def _may_be(self, stored: Sequence[int], shape: Shape) -> bool:
        return len(stored) == len(shape) and not any(
            a != -1 and (self.constraints.proves(b > a) or self.constraints.proves(b < a))
            for a, b in zip(stored, shape, strict=True)
        )

    def block(self, block: Block, arguments: Sequence[Value] = ()) -> list[Value]:
        self.block_constraints[block] = self.scope.constraints
        return super().block(block, arguments)

    def region(self, region: Region, arguments: Sequence[Value] = ()) -> list[Value]:
        parent = region.parent_op()
        condition = self.values[parent.operands[0]] if parent and parent.name == "pir_cf.if" else None
        if parent is None or condition is None or not condition.is_constant:
            return super().region(region, arguments)
        outer = self._unreached
        if bool(condition.data.all()) != (region is parent.regions[0]):
            self._unreached = [*outer, region]
        try:
            return super().region(region, arguments)
        finally:
            self._unreached = outer

    def read(self, value: SSAValue) -> Value:
        known = self.values[value]
        if value in self._changing and type(known) is Tensor:
            return Tensor(known.shape, known.dtype, value)  # what is learnt of its contents does not last
        return known

    def bind(self, targets: Sequence[SSAValue], values: Sequence[Value]) -> None:
        for target, value in zip(targets, values, strict=True):
            if isinstance(value, list):
                value = [_owned(item, ListItem(target, i), keep=True) for i, item in enumerate(value)]
            else:
                value = _owned(value, target)
                if value is not None and target in self._changing:
                    value.data = None
            self.values[target] = value

    def operation(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        try:
            results = super().operation(operation, operands)
        except (UnsupportedError, ShapeError) as error:
            if isinstance(error, ShapeError) and not self._unreached and not self._is_one_ranks(operation):
                raise
            self.unresolved[operation] = error.cause
            if not isinstance(error, ShapeError | Undecided):
                self.refused.add(operation)
            return self._as_stored(operation)
        if self.unresolved:
            self.unresolved.pop(operation, None)
        for result, value in zip(operation.results, results, strict=True):
            stored = result.type
            if isinstance(value, list) and isinstance(stored, TupleType) and len(value) != len(stored.types):
                raise ShapeError(f"it gives {len(value)} tensors, not {len(stored.types)}")
        if None in results:  # a definition leaves out what it does not compute
            pairs = zip(operation.results, results, strict=True)
            return [self.scope.stored(a.type, "absent") if b is None and a.first_use else b for a, b in pairs]
        return results

    def _is_one_ranks(self, operation: Operation) -> bool:
        """Between lowering its reshards and making it dense, Paddle mixes global and local shapes."""
        return "op_dist_attr" in operation.attributes and any(
            "ring_id" in x.attributes for x in self.module.ops
        )

    def _as_stored(self, operation: Operation) -> list[Value]:
        stem = op_name(operation).rpartition(".")[2]
        for block in (block for region in operation.regions for block in region.blocks):
            with ShapeTracer(self.scope) as tracer, tracer.region():
                self.block(block, [self.scope.stored(argument.type, stem) for argument in block.args])
        return [self.scope.stored(result.type, stem) for result in operation.results]


def _changing_values(module: ModuleOp) -> set[SSAValue]:
    """The values whose contents may differ from one reading to the next."""
    changing = written_values(module)
    for value in list(changing):
        # Paddle writes a literal as a new buffer that is filled at once.
        if isinstance(filler := value.owner, Operation) and filler.name == "pd_op.assign_value_":
            shared = set(aliases([value]))
            writers = {
                use.operation for x in shared for use in x.uses if x in written_operands(use.operation)
            }
            if writers == {filler} and filler.operands[0].has_one_use():
                changing -= shared
    return changing


def _owned(tensor: Tensor | None, value: SSAValue | ListItem, keep: bool = False) -> Tensor | None:
    """A new handle takes the value itself, because symbols may have their origin in it."""
    if tensor is None or (keep and tensor.value is not None):
        return tensor
    if tensor.value is not None:
        tensor = tensor.copy()
    tensor.value = value
    return tensor


def ir_type(value: Value, stored: Attribute | None = None) -> Attribute:
    if value is None:
        return NULL_TYPE
    if isinstance(value, list):
        members = stored.types.data if isinstance(stored, TupleType) else [None] * len(value)
        return tuple_type(map(ir_type, value, members))
    if isinstance(value, Opaque):
        return stored or value.type
    shape = [size if isinstance(size, int) else -1 for size in value.shape]
    return tensor_type(shape, value.dtype, encoding_of(stored) if isinstance(stored, TensorType) else None)


def infer_shapes(module: ModuleOp) -> Shapes:
    """Raises ShapeError where operands cannot fit their op. Stored types serve only for ops with no rule."""
    shapes = Shapes(module)
    with ShapeTracer(shapes.scope):
        shapes.block(module.body.block)
    return shapes
