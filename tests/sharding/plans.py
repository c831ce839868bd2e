"""Running a program under a plan that a test chooses. Every plan that the rules allow must be right."""

from collections import Counter

from xpir.dialects.verify import verify
from xpir.runtime.ranks import Ranks
from xpir.sharding.annotate import parse_mesh
from xpir.sharding.assumptions import nominal_sizes
from xpir.sharding.calls import Trace
from xpir.sharding.dense import Partition
from xpir.sharding.distribute import distribute
from xpir.sharding.graph import Graph
from xpir.sharding.lowering import lower_reshards
from xpir.sharding.manifest import manifest_of
from xpir.sharding.nodes import nodes_of
from xpir.sharding.plan import AxisView, Plan
from xpir.transforms import run_pipeline


class Plans:
    def __init__(self, module, mesh, inputs):
        self.inputs, self.shapes = inputs, {name: x.shape for name, x in inputs.items()}
        run_pipeline(module, "remove-inplace")
        self.trace = Trace(module)
        nominal = nominal_sizes(self.trace.shapes, self.trace.assumed, self.shapes)
        self.graph = Graph(nodes_of(self.trace, True), parse_mesh(mesh), nominal)

    def run(self, choose):
        """The outputs when each node takes `choose(options)` on each axis. Checks the count of bytes too."""
        plan = Plan(self.graph)
        for axis in range(self.graph.axes):
            view = AxisView(plan, axis)
            plan = plan.updated(axis, {node: choose(view.options[node]) for node in view.nodes})
        module = distribute(self.trace, plan)
        steps = lower_reshards(module, self.shapes)
        verify(module)
        partition = Partition(module)
        ranks = Ranks(manifest_of(partition), partition.program, optimise=False)
        outputs = ranks(self.inputs)
        if not self.trace.origins:  # else a size depends on data
            predicted = sum((move.sent(extent) for move, extent, _ in steps), Counter())
            assert ranks.bytes_sent == [predicted[rank] for rank in range(partition.ranks)]
        return outputs


def run_sharded(sharded, inputs, optimise=False):
    """The outputs, after checking that the ranks sent just what the report says."""
    verify(sharded.module)
    ranks = Ranks.of(sharded, optimise)
    outputs = ranks(inputs)
    assert ranks.bytes_sent == sharded.report()["bytes_by_rank"]
    return outputs
