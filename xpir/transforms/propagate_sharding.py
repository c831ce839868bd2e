"""A placement for every tensor, from the few that the user gave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xpir.errors import InputError
from xpir.sharding.annotate import apply_splits, parse_mesh
from xpir.sharding.assumptions import nominal_sizes
from xpir.sharding.calls import Trace
from xpir.sharding.distribute import distribute
from xpir.sharding.graph import Graph
from xpir.sharding.nodes import nodes_of
from xpir.sharding.plan import Plan
from xpir.sharding.planner import least_traffic
from xpir.sharding.propagation import propagate
from xpir.sharding.rebuild import replace_body
from xpir.transforms import run_pipeline


@dataclass(frozen=True)
class PropagateSharding(ModulePass):
    """Gives every tensor a dist type, and adds the reshards that the ops then need."""

    name = "propagate-sharding"

    mesh: str = ""  # such as "dp=2,mp=4"; for `split`, and for tensors that nothing else places
    split: tuple[str, ...] = ()  # such as "w=-,mp"
    auto: bool = False  # choose the placements inside the program for the least traffic
    memory: int | None = None  # bytes for each rank; with `auto`, it may split parameters to fit

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        replace_body(op, distribute(*self.plan(op, {})))

    def plan(self, module: ModuleOp, nominal_shapes: Mapping[str, Sequence[int]]) -> tuple[Trace, Plan]:
        if self.split and not self.mesh:
            raise InputError("a split needs a mesh, such as dp=2")
        if self.memory is not None and not self.auto:
            raise InputError("only the planner (auto) can keep to a memory limit")
        mesh = parse_mesh(self.mesh) if self.mesh else None
        run_pipeline(module, "remove-inplace")
        if mesh is not None:
            apply_splits(module, mesh, self.split)
        trace = Trace(module)
        nominal = nominal_sizes(trace.shapes, trace.assumed, nominal_shapes)
        graph = Graph(nodes_of(trace, honour_types=not self.auto), mesh, nominal, self.memory is not None)
        return trace, least_traffic(graph, self.memory) if self.auto else propagate(graph)
