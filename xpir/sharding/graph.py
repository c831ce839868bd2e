"""What there is to decide: a node for each primitive and each annotation, with its mesh and its options."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import prod

from xpir.dialects.aliasing import all_ops
from xpir.dialects.create import describe, signature_of
from xpir.dialects.effects import has_effects
from xpir.dialects.pd_dist import PlacingOp, ShardTensorOp
from xpir.dialects.placements import Mesh, Shard, Sharding
from xpir.errors import InputError, UnsupportedError
from xpir.ops import Factors, Tensor
from xpir.ops.factors import axes
from xpir.ops.interface import input_name, output_name, weight_name
from xpir.ops.scope import MAX_DATA
from xpir.ops.tensor import Opaque
from xpir.sharding.calls import Call, Part, Trace, is_needed
from xpir.sharding.pieces import Extent
from xpir.sharding.rules import Option, Rule, unsplit

_MAX_OPTIONS = 12  # of one node on one axis; it bounds the spread of shards with blocks and units


@dataclass(eq=False)
class Node:
    """A primitive, a copied op, or an annotation: an identity whose two ports are pinned."""

    call: Call
    operands: list[Tensor]
    results: list[Tensor]
    part: Part | None = None
    rule: Rule | None = None
    pin: Sharding | None = None  # of every port
    is_annotation: bool = False
    is_random: bool = False
    mesh: Mesh = field(init=False)
    options: list[list[Option]] = field(default_factory=list)  # by mesh axis; the first is the fallback

    @property
    def ports(self) -> list[Tensor]:
        return [*self.operands, *self.results]

    @property
    def is_weight(self) -> bool:
        return not self.is_annotation and weight_name(self.call.operation) is not None


class Graph:
    """`honour_types` pins every value that has a dist type, not only those that the user placed.

    With `free_weights`, a parameter that the user did not place may be split.
    """

    def __init__(
        self,
        trace: Trace,
        mesh: Mesh | None,
        nominal: Mapping[str, int],
        *,
        honour_types: bool = True,
        free_weights: bool = False,
    ) -> None:
        self.trace, self.nominal = trace, nominal
        self.annotated: dict[Tensor, Tensor] = {}  # the handle that later nodes read in place of each
        nodes = [node for call in trace.calls for node in self._nodes(call, honour_types)]
        self.nodes = self._live(nodes)
        self.makers = {
            x: (node, port) for node in self.nodes for port, x in enumerate(node.results, len(node.operands))
        }
        self.uses: dict[Tensor, list[tuple[Node, int]]] = {x: [] for x in self.makers}
        for node in self.nodes:
            for port, x in enumerate(node.operands):
                if x in self.uses:
                    self.uses[x].append((node, port))
        self.extents = {x: Extent.of(x, nominal) for x in self.makers}
        self._assign_meshes(mesh)
        if free_weights:
            for node in self.nodes:
                if node.is_weight and node.pin is None and type(weight := node.results[0]) is Tensor:
                    node.rule = Rule(Factors([], [axes(weight.ndim)]), [weight.shape], 0, set())
        self._settle_cheap_weight_ops()
        self.axes = max((len(node.mesh.shape) for node in self.nodes), default=0)
        for axis in range(self.axes):
            self._find_options(axis)

    def _nodes(self, call: Call, honour_types: bool) -> Iterator[Node]:
        operation, stated = call.operation, self.trace.stated
        operands = [self.annotated.get(x, x) for x in call.operands]
        placed = dict(pair for value in operation.results for pair in stated(value))
        if isinstance(operation, PlacingOp):
            yield Node(call, operands, call.results, pin=placed[call.results[0]], is_annotation=True)
            return
        if input_name(operation) is not None or weight_name(operation) is not None:
            users = (use.operation for use in operation.results[0].uses)
            placing = [
                pair for user in users if isinstance(user, ShardTensorOp) for pair in stated(user.results[0])
            ]
            yield Node(call, [], call.results, pin=next((s for _, s in (*placed.items(), *placing)), None))
            return
        if output_name(operation) is not None:
            yield Node(
                call, operands, call.results, pin=next((s for _, s in stated(operation.operands[0])), None)
            )
            return
        if call.parts is None:
            yield Node(call, operands, call.results, is_random=draws(call))
        for part in call.parts or ():
            operands = [self.annotated.get(x, x) for x in part.operands]
            yield Node(call, operands, part.results, part, part.rule, is_random=part.signature.is_random)
        for x, sharding in placed.items() if honour_types else ():
            source, self.annotated[x] = self.annotated.get(x, x), x.like()
            yield Node(call, [source], [self.annotated[x]], pin=sharding, is_annotation=True)

    def _live(self, nodes: list[Node]) -> list[Node]:
        read, live = set(self.trace.origins), []
        for node in reversed(nodes):
            is_copied = node.part is None and not node.is_annotation
            if read.intersection(node.results) or (is_copied and is_needed(node.call.operation)):
                live.append(node)
                read.update(node.operands, node.call.operands)
        return live[::-1]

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
                    and not node.rule.is_heavy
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
                    usual[rule, ranks] = [rule.replicated, *rule.splits(ranks, self.nominal), *rule.sums()]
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


def draws(call: Call) -> bool:
    """Whether a copied op is random."""
    operation = call.operation
    random = [
        each
        for each in (operation, *all_ops(operation))
        if (s := signature_of(each)) and s.is_random and has_effects(each)
    ]
    if random and (operation.regions or any(isinstance(x, Opaque) for x in call.results)):
        raise UnsupportedError(
            "the ranks would not draw the same random numbers here", place=describe(random[0])
        )
    return bool(random)
