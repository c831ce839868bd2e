"""A plan written into a program: a dist type on every tensor, and a reshard wherever one must change."""

from collections.abc import Sequence
from itertools import groupby

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation, SSAValue

from xpir.dialects.attributes import from_python
from xpir.dialects.catalog import Signature
from xpir.dialects.create import make_op
from xpir.dialects.pd_dist import ASSUMES, ReshardOp, sharded_type, sharding_of
from xpir.dialects.pir_vec import CombineOp, SplitOp
from xpir.dialects.placements import Sharding
from xpir.dialects.types import dtype_of, shape_of, tuple_type
from xpir.ops import Tensor
from xpir.ops.definition import Arguments
from xpir.ops.tensor import Opaque, Value
from xpir.sharding.assumptions import as_text
from xpir.sharding.calls import Call, Trace
from xpir.sharding.composites import WholeComposites
from xpir.sharding.nodes import Node
from xpir.sharding.plan import Plan
from xpir.sharding.rebuild import Rebuilder


def distribute(trace: Trace, plan: Plan) -> ModuleOp:
    with _Distributor(trace, plan) as writer:
        for call, nodes in groupby(plan.graph.nodes, key=lambda node: node.call):
            writer.write(call, list(nodes))
    if conditions := as_text(trace.assumed):
        writer.module.attributes[ASSUMES] = from_python(conditions, "str[]")
    return writer.module


def placed_type(value: SSAValue, sharding: Sharding) -> TensorType:
    return sharded_type(shape_of(value.type), dtype_of(value.type), sharding)


def place(value: SSAValue, sharding: Sharding) -> None:
    """Give a dense tensor a dist type, in the list that it is taken from too."""
    if isinstance(value.type, TensorType):
        value._type = placed_type(value, sharding)
        if isinstance(value.owner, SplitOp):
            value.owner.input._type = tuple_type(value.owner.result_types)


class _Distributor(Rebuilder):
    def __init__(self, trace: Trace, plan: Plan) -> None:
        super().__init__(trace)
        self.plan = plan
        self.composites = WholeComposites(self.trace)
        self.made: dict[Tensor, Tensor] = {}
        self.copies: dict[tuple[Tensor, Sharding], Tensor] = {}
        self.replicated: Sharding  # on the mesh of the node being written

    def write(self, call: Call, nodes: list[Node]) -> None:
        self.start(call)
        parts = [node for node in nodes if node.part is not None]
        if parts and not call.is_primitive and self._write_whole(call, parts):
            nodes = nodes[len(parts) :]
        for node in nodes:
            self._enter(node)
            shardings = [self.plan.sharding(node, port) for port in range(len(node.ports))]
            operands = [self._as(x, sharding) for x, sharding in zip(node.operands, shardings, strict=False)]
            if node.is_annotation:
                self.made[node.results[0]] = operands[0]
                continue
            results = self.copy(call, operands) if node.part is None else self.call_again(node.part, operands)
            for old, new, sharding in zip(node.results, results, shardings[len(operands) :], strict=True):
                self._bind(old, new, sharding)

    def _enter(self, node: Node) -> None:
        self.replicated = Sharding.replicated(node.mesh)

    def _bind(self, old: Tensor, new: Tensor, sharding: Sharding) -> None:
        place(new.value, sharding)
        self.made[old] = new
        self.learn(old.shape, new)
        self.learn_elements(old, new)

    def _write_whole(self, call: Call, nodes: list[Node]) -> bool:
        plan, makers = self.plan, self.plan.graph.makers
        self._enter(nodes[0])
        wanted: dict[Tensor, tuple[Tensor, Sharding]] = {}
        for node in nodes:
            for port, (x, read) in enumerate(zip(node.part.operands, node.operands, strict=True)):  # pyright: ignore
                wanted.setdefault(x, (read, plan.sharding(node, port)))
        sources = [
            wanted.get(x) or (x, plan.sharding(*makers[x]) if x in makers else self.replicated)
            for x in call.operands
        ]
        if any(sharding.mesh != nodes[0].mesh for _, sharding in sources):
            return False
        shardings = self.composites.results(call, nodes[0].mesh, [sharding for _, sharding in sources])
        own = {x for node in nodes for x in node.results}
        if shardings is None or any(
            x in own and plan.sharding(*makers[x]) != found
            for x, found in zip(call.results, shardings, strict=True)
        ):
            return False
        results = self.call_again(call, [self._as(*source) for source in sources])
        for old, new, sharding in zip(call.results, results, shardings, strict=True):
            if old in own:
                self._bind(old, new, sharding)
            else:
                place(new.value, sharding)
        return True

    def _as(self, x: Tensor, sharding: Sharding) -> Tensor:
        if (x, sharding) not in self.copies:
            if x.data is None:
                new = self.made[x]
            else:
                new = self.known(x) if sharding == self.replicated else self._as(x, self.replicated)
            if not isinstance(new, Opaque) and sharding_of(new.value.type) != sharding:
                reshard = make_op(
                    ReshardOp.name, [new.value], {}, [placed_type(new.value, sharding)], self.location
                )
                new = super().insert(reshard, [new.like()])[0]
            self.copies[x, sharding] = new
        return self.copies[x, sharding]

    def insert(self, operation: Operation, results: Sequence[Value]) -> list[Value]:
        """What the emitter adds by itself, constants and sizes, is replicated."""
        if isinstance(operation, CombineOp):
            operation.result._type = tuple_type(operation.operand_types)
        for result in operation.results:
            place(result, self.replicated)
        return super().insert(operation, results)

    def for_paddle(self, signature: Signature, arguments: Arguments) -> Arguments:
        return arguments  # it may add ops on the operands, so it waits for each rank's program
