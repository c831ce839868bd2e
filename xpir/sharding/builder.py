"""Building a distributed program from Python."""

from collections.abc import Sequence

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from xpir.builder import Builder
from xpir.dialects.catalog import Signature
from xpir.dialects.create import make_op
from xpir.dialects.pd_dist import ReshardOp, ShardTensorOp, sharding_of
from xpir.dialects.pir_vec import CombineOp
from xpir.dialects.placements import Mesh, Placement, Sharding
from xpir.dialects.types import tuple_type
from xpir.errors import InputError, UnsupportedError
from xpir.ops import Tensor
from xpir.ops.definition import Arguments
from xpir.ops.tensor import Value, tensors_in
from xpir.sharding.assumptions import input_symbols
from xpir.sharding.calls import Call
from xpir.sharding.distribute import place, placed_type
from xpir.sharding.graph import Graph
from xpir.sharding.nodes import Node
from xpir.sharding.parts import Recorder, marked, operands_of, with_operands
from xpir.sharding.propagation import propagate


class DistBuilder(Builder):
    """A Builder in which an op on dist tensors gives dist tensors, placed so that its operands move least."""

    def shard_tensor(self, x: Tensor, mesh: Mesh, placements: Sequence[Placement]) -> Tensor:
        """Say how a dense tensor lies: one placement for each axis of the mesh."""
        if self.sharding(x) is not None:
            raise InputError(f"{x} is already placed; move it with reshard")
        return self._place(ShardTensorOp.name, x, Sharding(mesh, tuple(placements)))

    def reshard(self, x: Tensor, mesh: Mesh, placements: Sequence[Placement]) -> Tensor:
        """Move a dist tensor to other placements, or to another mesh."""
        if self.sharding(x) is None:
            raise InputError(f"{x} is not placed yet; use shard_tensor")
        return self._place(ReshardOp.name, x, Sharding(mesh, tuple(placements)))

    def sharding(self, x: Tensor) -> Sharding | None:
        """None for a dense tensor."""
        return sharding_of(x.value.type) if isinstance(x.value, SSAValue) else None

    def _is_outermost(self) -> bool:
        return self.point.block is self.module.body.block

    def _place(self, name: str, x: Tensor, sharding: Sharding) -> Tensor:
        if not self._is_outermost():
            raise InputError("a tensor must be placed outside cond and while_loop")
        value = self.value_of(x)
        if not isinstance(value.type, TensorType):
            raise InputError(f"only a dense tensor can be placed, not {x}")
        return self.insert(
            make_op(name, [value], {}, [placed_type(value, sharding)], self.location), [x.copy()]
        )[0]

    def insert(self, operation: Operation, results: Sequence[Value]) -> list[Value]:
        if isinstance(operation, CombineOp):
            operation.result._type = tuple_type(operation.operand_types)
        return super().insert(operation, results)

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        returned = super().call(signature, arguments)
        results = [x for x in tensors_in(returned) if isinstance(x.value, SSAValue)]
        operands = operands_of(signature, arguments)
        if results and any(map(self.sharding, operands)) and self._is_outermost():
            handles = {x: marked(x.copy()) for x in operands}
            placed = {handles[x]: sharding for x in operands if (sharding := self.sharding(x))}
            arguments = with_operands(signature, arguments, [handles[x] for x in operands])
            call = Call(results[0].value.owner, [*placed], returned, arguments)
            for x, sharding in zip(results, self._infer(signature, call, placed), strict=False):
                if x.data is None:
                    place(x.value, sharding)
        return returned

    def _infer(self, signature: Signature, call: Call, placed: dict[Tensor, Sharding]) -> list[Sharding]:
        replicated = Sharding.replicated(next(iter(placed.values())).mesh)
        with Recorder(self.scope, set(input_symbols(self.shapes)), {}) as recorder:
            try:
                results = list(tensors_in(recorder.call(signature, call.arguments)))
            except UnsupportedError:
                return [replicated] * len(call.results)
        nodes = [Node(call, [], [x], pin=sharding) for x, sharding in placed.items()]
        graph = Graph([*nodes, *(Node.of(call, part, part.operands) for part in recorder.parts)], None, {})
        plan = propagate(graph, look_ahead=False)
        return [plan.sharding(*graph.makers[x]) if x in graph.makers else replicated for x in results]
