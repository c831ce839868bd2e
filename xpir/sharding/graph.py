"""The nodes of a program, linked by their values, each with its mesh and its options."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from math import prod

from xpir.dialects.create import describe
from xpir.dialects.placements import Mesh, Shard, Sharding
from xpir.errors import InputError, UnsupportedError
from xpir.ops import Factors, Tensor
from xpir.ops.factors import axes
from xpir.ops.scope import MAX_DATA
from xpir.ops.tensor import Opaque
from xpir.sharding.nodes import Node
from xpir.sharding.pieces import Extent
from xpir.sharding.rules import Option, Rule, unsplit

_MAX_OPTIONS = 12  # of one node on one axis; it bounds the spread of shards with blocks and units


class Graph:
    """`mesh` takes what nothing else places. With `free_weights`, a weight with no pin may be split."""

    def __init__(
        self, nodes: list[Node], mesh: Mesh | None, nominal: Mapping[str, int], free_weights: bool = False
    ) -> None:
        self.nodes, self.nominal = nodes, nominal
        self.makers = {
            x: (node, port) for node in nodes for port, x in enumerate(node.results, len(node.operands))
        }
        self.uses: dict[Tensor, list[tuple[Node, int]]] = {x: [] for x in self.makers}
        for node in nodes:
            for port, x in enumerate(node.operands):
                if x in self.uses:
                    self.uses[x].append((node, port))
        self.extents = {x: Extent.of(x, nominal) for x in self.makers}
        self._assign_meshes(mesh)
        stored = {node.stores for node in nodes}
        for node in nodes if free_weights else ():
            if (
                node.is_weight
                and node.pin is None
                and node not in stored
                and type(weight := node.results[0]) is Tensor
            ):
                node.rule = Rule(Factors([], [axes(weight.ndim)]), [weight.shape], 0)
        self._settle_cheap_weight_ops()
        self.axes = max((len(node.mesh.shape) for node in nodes), default=0)
        for axis in range(self.axes):
            self._find_options(axis)

    def _assign_meshes(self, default: Mesh | None) -> None:
        """An op runs where its weights are, else where its oldest operand is, else where it is first used."""
        meshes: dict[Node, Mesh] = {}
        order = {node: i for i, node in enumerate(self.nodes)}
        of_weights: set[Node] = set()
        for node in self.nodes:
            makers = [self.makers[x][0] for x in node.operands if x in self.makers]
            if node.is_weight or (makers and of_weights.issuperset(makers)):
                of_weights.add(node)
            if node.pin is not None:
                meshes[node] = node.pin.mesh
            elif placed := [maker for maker in makers if maker in meshes]:
                meshes[node] = meshes[min(placed, key=lambda maker: (maker not in of_weights, order[maker]))]
        default = default or next(iter(meshes.values()), None)
        if default is None:
            raise InputError("nothing in the program is placed on a mesh; name one, such as dp=2")
        for node in reversed(self.nodes):
            users = (user.mesh for x in node.results for user, _ in self.uses[x])
            node.mesh = meshes.get(node) or next(users, default)
            for x in node.results:
                if isinstance(x, Opaque) and any(user.mesh != node.mesh for user, _ in self.uses[x]):
                    raise UnsupportedError(
                        f"a {x} cannot move between meshes", place=describe(node.call.operation)
                    )
        for node in self.nodes:
            node.mesh = (node.stores or node).mesh

    def _settle_cheap_weight_ops(self) -> None:
        """Light work on replicated weights stays replicated: any rank can cut its share from the result."""
        settled: set[Tensor] = set()
        for node in self.nodes:
            if node.is_weight:
                is_settled = node.rule is None and (
                    node.pin is None or node.pin == Sharding.replicated(node.mesh)
                )
            else:
                sizes = [prod(self.extents[x].shape) if x in self.extents else 1 for x in node.ports]
                is_settled = (
                    node.rule is not None
                    and not node.is_heavy
                    and all(x in settled or x not in self.makers for x in node.operands)
                    and max(sizes) <= max([MAX_DATA, *sizes[: len(node.operands)]])
                )
            if is_settled:
                node.rule = None
                settled.update(node.results)

    def _find_options(self, axis: int) -> None:
        nodes = [node for node in self.nodes if axis < len(node.mesh.shape)]
        usual: dict[tuple[Rule, int], list[Option]] = {}
        for node in nodes:
            rule, ranks = node.rule, node.mesh.shape[axis]
            if node.pin is not None:
                options = [(node.pin.placements[axis],) * len(node.ports)]
            elif rule is None or ranks == 1:
                options = [unsplit(len(node.operands), len(node.results), node.is_random)]
            else:
                if (rule, ranks) not in usual:
                    usual[rule, ranks] = [rule.unsplit, *rule.splits(ranks, self.nominal), *rule.sums()]
                options = usual[rule, ranks].copy()
            node.options.append(options)

        # A shard that one op can make or use becomes an option of its neighbours, and so travels on.
        nodes.sort(key=lambda node: node.pin is None)
        pending = deque((node, option) for node in nodes for option in node.options[axis])
        seen: set[tuple[Tensor, Shard]] = set()
        while pending:
            node, option = pending.popleft()
            for x, shard in zip(node.ports, option, strict=True):
                if type(shard) is not Shard or x not in self.makers or (x, shard) in seen:
                    continue
                seen.add((x, shard))
                for other, port in (self.makers[x], *self.uses[x]):
                    if (
                        other.rule is not None
                        and other.mesh.shape == node.mesh.shape
                        and node.mesh.shape[axis] > 1
                    ):
                        found, options = (
                            other.rule.through(port, shard, node.mesh.shape[axis]),
                            other.options[axis],
                        )
                        if found is not None and found not in options and len(options) < _MAX_OPTIONS:
                            options.append(found)
                            pending.appendleft((other, found))
