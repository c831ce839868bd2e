"""A choice of option for every node on every axis, and what it costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from math import prod

from xpir.dialects.placements import Mesh, Placement, Shard, Sharding
from xpir.ops import Tensor
from xpir.sharding.graph import Graph
from xpir.sharding.nodes import Node
from xpir.sharding.pieces import Extent
from xpir.sharding.routes import LOCAL_KINDS, Move, go_together, route
from xpir.sharding.rules import Option

# Among plans that send as much, these shares of a tensor's size favour fewer collectives, then fewer
# zeros, then less repeated work, then fewer slices.
_COLLECTIVE, _PAD, _WORK, _SLICE = 1e-4, 2e-5, 4e-6, 1e-6


class Plan:
    def __init__(self, graph: Graph, choices: dict[Node, tuple[Option, ...]] | None = None) -> None:
        self.graph = graph
        self.choices = choices or {
            node: tuple(options[0] for options in node.options) for node in graph.nodes
        }

    def updated(self, axis: int, picks: dict[Node, Option]) -> Plan:
        old = self.choices
        return Plan(self.graph, old | {n: (*old[n][:axis], o, *old[n][axis + 1 :]) for n, o in picks.items()})

    def sharding(self, node: Node, port: int) -> Sharding:
        return Sharding(node.mesh, tuple([option[port] for option in self.choices[node]]))

    def moves(self) -> Iterator[tuple[Extent, Move]]:
        graph = self.graph
        for x, uses in graph.uses.items():
            made = self.sharding(*graph.makers[x])
            wanted = dict.fromkeys(self.sharding(*use) for use in uses)
            if goals := tuple(goal for goal in wanted if goal != made):
                yield from ((graph.extents[x], move) for move in route(graph.extents[x], made, goals))

    def traffic(self) -> tuple[int, int]:
        """The bytes that the busiest rank sends, and the number of collectives."""
        moves = Counter(each for each in self.moves() if each[1].kind not in LOCAL_KINDS)
        sent: Counter[int] = Counter()
        for (extent, move), times in moves.items():
            sent.update({rank: count * times for rank, count in move.sent(extent).items()})
        return max(sent.values(), default=0), moves.total()

    def _busiest(self, amounts: Counter[Mesh]) -> int:
        ranks = {rank for mesh in amounts for rank in mesh.ranks}
        return max((sum(n for mesh, n in amounts.items() if rank in mesh.ranks) for rank in ranks), default=0)

    def flops(self) -> int:
        graph, total = self.graph, Counter()
        for node in graph.nodes:
            if node.part is not None:
                extents = (graph.extents.get(x) or Extent.of(x, graph.nominal) for x in node.ports)
                shapes = [
                    extent.local_shape(self.sharding(node, port)) for port, extent in enumerate(extents)
                ]
                total[node.mesh] += node.part.flops(shapes, graph.nominal)
        return self._busiest(total)

    def weight_bytes(self) -> int:
        total: Counter[Mesh] = Counter()
        for node in self.graph.nodes:
            if node.is_weight:
                total[node.mesh] += self.graph.extents[node.results[0]].local_bytes(self.sharding(node, 0))
        return self._busiest(total)

    def peak_bytes(self) -> int:
        """The most that one rank holds at once besides its weights, gathered copies of them included."""
        graph = self.graph
        order = {node: i for i, node in enumerate(graph.nodes)}
        changes = {mesh: [0] * (len(order) + 1) for mesh in {node.mesh for node in order}}
        for x, uses in graph.uses.items():
            maker, made = graph.makers[x][0], self.sharding(*graph.makers[x])
            spans = {made: [order[maker]] * 2}
            for node, port in uses:
                if (wanted := self.sharding(node, port)) not in spans:
                    spans[wanted] = [order[node]] * 2
                    spans[made][1] = order[node]
                spans[wanted][1] = order[node]
            for sharding, (first, last) in spans.items():
                if sharding != made or not maker.is_weight:
                    size = graph.extents[x].local_bytes(sharding)
                    changes[sharding.mesh][first] += size
                    changes[sharding.mesh][last + 1] -= size
        return self._busiest(Counter({mesh: max(accumulate(steps)) for mesh, steps in changes.items()}))


class Prices(dict[tuple[Placement, Placement], float]):
    """What changing one tensor's placement along one axis costs, where other axes cut it into `parts`."""

    __hash__ = object.__hash__  # pyright: ignore[reportAssignmentType]
    __eq__ = object.__eq__

    def __init__(self, extent: Extent, ranks: int, parts: int) -> None:
        self.extent, self.mesh, self.parts = extent, Mesh.of(axis=ranks), parts
        self.size = prod(extent.shape) * extent.itemsize / parts

    def moves(self, old: Placement, new: Placement) -> tuple[Move, ...]:
        return route(self.extent, Sharding(self.mesh, (old,)), (Sharding(self.mesh, (new,)),))

    def sent(self, old: Placement, new: Placement) -> float:
        return sum(move.cost(self.extent) for move in self.moves(old, new)) / self.parts

    def __missing__(self, key: tuple[Placement, Placement]) -> float:
        ties = sum({"slice": _SLICE, "pad": _PAD}.get(move.kind, _COLLECTIVE) for move in self.moves(*key))
        price = self[key] = self.sent(*key) + ties * self.size
        return price


_prices = cache(Prices)


class AxisView:
    """The choice along one axis, while the plan for the other axes stays as it is."""

    def __init__(self, plan: Plan, axis: int) -> None:
        graph = plan.graph
        self.graph, self.plan, self.axis = graph, plan, axis
        self.nodes = [node for node in graph.nodes if axis < len(node.options)]
        self.options: dict[Node, list[Option]] = {}
        parts: dict[Node, list[int]] = {}
        for node in self.nodes:
            others = plan.choices[node][:axis] + plan.choices[node][axis + 1 :]
            sizes = node.mesh.shape[:axis] + node.mesh.shape[axis + 1 :]
            self.options[node], parts[node] = _beside(tuple(node.options[axis]), others, sizes)
        self.uses: dict[Tensor, list[tuple[Node, int]]] = {}
        self.prices: dict[Tensor, Prices] = {}
        for node in self.nodes:
            for port, x in enumerate(node.results, len(node.operands)):
                # Nothing carries over to a mesh of another shape.
                uses = self.uses[x] = [use for use in graph.uses[x] if use[0].mesh.shape == node.mesh.shape]
                smallest = max([parts[node][port], *(parts[user][at] for user, at in uses)])
                self.prices[x] = _prices(graph.extents[x], node.mesh.shape[axis], smallest)

    def linked(self, node: Node) -> list[tuple[int, Tensor]]:
        """The operands whose placement on this axis has a price."""
        makers = self.graph.makers
        return [
            (i, x)
            for i, x in enumerate(node.operands)
            if x in makers and makers[x][0].mesh.shape == node.mesh.shape
        ]

    def split_options(self, node: Node) -> list[Option]:
        """The options of a node that must share out its work, if it can."""
        return [option for option in self.options[node] if Shard in map(type, option)] or self.options[node]

    def work(self, node: Node, option: Option) -> float:
        """A small price on work that the ranks repeat."""
        size = max((self.prices[x].size for x in node.results), default=0)
        return _WORK * size / (node.mesh.shape[self.axis] if Shard in map(type, option) else 1)


@cache
def _beside(
    options: tuple[Option, ...], others: tuple[Option, ...], sizes: tuple[int, ...]
) -> tuple[list[Option], list[int]]:
    """The options that suit those of the other axes, and the parts into which those cut each port."""
    suitable = [option for option in options if all(map(go_together, zip(option, *others, strict=True)))]
    ports = range(len(options[0]))
    parts = [
        prod(n for n, other in zip(sizes, others, strict=True) if type(other[i]) is Shard) for i in ports
    ]
    return suitable or [options[0]], parts
