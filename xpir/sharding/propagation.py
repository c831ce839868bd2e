"""Placements for every op, found in three sweeps along each axis, with no solver.

The first sweep follows the operands. The second goes backward, and notes what each placement of a value
will cost its users. The third follows the operands again, with that to look ahead.
"""

from collections.abc import Callable, Iterator
from functools import cache

from xpir.dialects.placements import REPLICATE, Placement, Shard
from xpir.ops import Tensor
from xpir.sharding.graph import Graph
from xpir.sharding.nodes import Node
from xpir.sharding.plan import AxisView, Plan
from xpir.sharding.rules import Option

Ahead = Callable[[Tensor, Placement], float]


def propagate(graph: Graph, *, split_heavy: bool = False, look_ahead: bool = True) -> Plan:
    """A heavy op is split along an axis if an operand is, or, with `split_heavy`, wherever it can be."""
    plan = Plan(graph)
    for axis in range(graph.axes):
        view = AxisView(plan, axis)
        if not look_ahead:
            plan = plan.updated(axis, _Sweeps(view, split_heavy, False).forward(None))
            continue
        plan = min((plan.updated(axis, picks) for picks in _guesses(view, split_heavy)), key=Plan.traffic)
    return plan


def _guesses(view: AxisView, split_heavy: bool) -> Iterator[dict[Node, Option]]:
    """The sweeps see only so far, so they run with and without each of two assumptions."""
    weights = (node.pin.placements[view.axis] for node in view.nodes if node.is_weight and node.pin)
    for keeps_weights in (True, False) if Shard in map(type, weights) else [False]:
        sweeps = _Sweeps(view, split_heavy, keeps_weights)
        first = sweeps.forward(None)
        for trusts_first in (False, True):
            yield sweeps.forward(sweeps.backward(first, trusts_first))


class _Sweeps:
    def __init__(self, view: AxisView, split_heavy: bool, keeps_weights: bool) -> None:
        """With `keeps_weights`, a heavy op is split as its weight is."""
        self.view, self.split_heavy, self.keeps_weights = view, split_heavy, keeps_weights
        self.linked = {node: view.linked(node) for node in view.nodes}

    def _options(self, node: Node, picks: dict[Node, Option]) -> list[Option]:
        if node.is_weight:  # one that is free to choose is so only for want of memory
            return self.view.split_options(node)
        if node.is_heavy:
            for port, x in self.linked[node] if self.keeps_weights else ():
                if self.view.graph.makers[x][0].is_weight and isinstance(held := self._made(x, picks), Shard):
                    options = [
                        o for o in self.view.options[node] if getattr(o[port], "dim", None) == held.dim
                    ]
                    if options:
                        return options
            made = (self._made(x, picks) for _, x in self.linked[node])
            if self.split_heavy or any(isinstance(placement, Shard) for placement in made):
                return self.view.split_options(node)
        return self.view.options[node]

    def _made(self, x: Tensor, picks: dict[Node, Option]) -> Placement:
        maker, port = self.view.graph.makers[x]
        return picks[maker][port]

    def _is_given(self, x: Tensor) -> bool:
        return len(self.view.options[self.view.graph.makers[x][0]]) == 1

    def _onward(self, node: Node, option: Option, ahead: Ahead) -> float:
        results = enumerate(node.results, len(node.operands))
        return self.view.work(node, option) + sum([ahead(x, option[port]) for port, x in results])

    def forward(self, ahead: Ahead | None) -> dict[Node, Option]:
        prices, picks = self.view.prices, {}
        held: dict[Tensor, set[Placement]] = {}
        for node in self.view.nodes:
            options, linked = self._options(node, picks), self.linked[node]
            costs = [
                sum([min([prices[x][old, option[port]] for old in held[x]]) for port, x in linked])
                + (0 if ahead is None else self._onward(node, option, ahead))
                for option in (options if len(options) > 1 else ())
            ]
            pick = picks[node] = options[costs.index(min(costs)) if costs else 0]
            for port, x in linked:
                held[x].add(pick[port])
            for port, x in enumerate(node.results, len(node.operands)):
                held[x] = {pick[port]}
        return picks

    def backward(self, picks: dict[Node, Option], trusts_first: bool) -> Ahead:
        prices = self.view.prices
        wishes: dict[Tensor, list[dict[Placement, float]]] = {x: [] for x in prices}

        @cache
        def directly(x: Tensor, old: Placement) -> float:
            price = prices[x]
            return sum([min([price[old, new] + cost for new, cost in wish.items()]) for wish in wishes[x]])

        def ahead(x: Tensor, old: Placement) -> float:
            if len(wishes[x]) < 2:
                return directly(x, old)
            return min(directly(x, old), prices[x][old, REPLICATE] + directly(x, REPLICATE))

        for node in reversed(self.view.nodes):
            linked = self.linked[node]
            made = [
                self._made(x, picks) if trusts_first or self._is_given(x) else REPLICATE for _, x in linked
            ]
            found: list[dict[Placement, float]] = [{} for _ in linked]
            for option in self._options(node, picks):
                fetches = [prices[x][old, option[port]] for (port, x), old in zip(linked, made, strict=True)]
                total = sum(fetches) + self._onward(node, option, ahead)
                for (port, _), own, wish in zip(linked, fetches, found, strict=True):
                    wish[option[port]] = min(total - own, wish.get(option[port], total))
            for (_, x), wish in zip(linked, found, strict=True):
                least = min(wish.values())
                wishes[x].append({placement: cost - least for placement, cost in wish.items()})
        return ahead
