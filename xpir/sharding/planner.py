"""The plan that sends least: an integer program for each axis in turn, starting from propagation.

Each node takes one option. For each use of a value, one unit flows from the placement that it is made in
to the one that it is used in, and a move is paid for once however many uses flow through it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from math import inf

import numpy as np

from xpir.dialects.placements import REPLICATE, Partial, Placement, Shard
from xpir.errors import LimitError
from xpir.extras import require_extra
from xpir.sharding.graph import Graph
from xpir.sharding.nodes import Node
from xpir.sharding.plan import AxisView, Plan, Prices
from xpir.sharding.propagation import propagate
from xpir.sharding.rules import Option

_MAX_CLASSES = 400  # past this many nodes, those in like surroundings take the same option
_MAX_BRANCHES = 200  # bounds the search by steps, not by time, so that the plan is the same on every run
_SWEEPS = 2
_MEMORY_TRIES = 5

Terms = list[tuple[int, float]]
Port = dict[Placement, list[int]]  # the choices that give a port each placement


def least_traffic(graph: Graph, memory: int | None = None) -> Plan:
    """Heavy ops are split wherever they can be. `memory` bounds each rank's weights plus its peak."""
    start = propagate(graph, split_heavy=True)
    if memory is None:
        return _improved(start, inf)
    budget, least = memory - start.peak_bytes(), start.weight_bytes() + start.peak_bytes()
    for _ in range(_MEMORY_TRIES):
        plan = _improved(start, budget)
        if (needed := plan.weight_bytes() + plan.peak_bytes()) <= memory:
            return plan
        budget = min(budget, plan.weight_bytes()) - (needed - memory)
        if budget < start.weight_bytes():
            break
    if least > memory:
        raise LimitError(f"no plan was found that fits in {memory:,} bytes a rank; one needs {least:,}")
    return start


def _improved(plan: Plan, budget: float) -> Plan:
    axes, best, settled = plan.graph.axes, plan.traffic(), 0
    for turn in range(axes * _SWEEPS):
        if settled == axes or best[0] == 0:
            break
        candidate = plan.updated(turn % axes, _best_along(AxisView(plan, turn % axes), budget))
        traffic = candidate.traffic()
        settled = 1 if traffic < best else settled + 1
        if traffic < best:
            plan, best = candidate, traffic
    return plan


class _Program:
    """Variables between 0 and 1, and linear constraints on them."""

    def __init__(self) -> None:
        self.costs: list[float] = []
        self.integers: list[bool] = []
        self.rows: list[tuple[Terms, float, float]] = []

    def variable(self, cost: float = 0, is_integer: bool = False) -> int:
        self.costs.append(cost)
        self.integers.append(is_integer)
        return len(self.costs) - 1

    def solve(self) -> np.ndarray | None:
        optimize, sparse = require_extra("scipy.optimize", "plan"), require_extra("scipy.sparse", "plan")
        rows, columns, values = zip(
            *((i, *term) for i, row in enumerate(self.rows) for term in row[0]), strict=True
        )
        matrix = sparse.csr_array((values, (rows, columns)), shape=(len(self.rows), len(self.costs)))
        scale = 1e6 / (max(self.costs) or 1)
        return optimize.milp(
            [cost * scale for cost in self.costs],
            constraints=optimize.LinearConstraint(matrix, *zip(*(row[1:] for row in self.rows), strict=True)),
            integrality=self.integers,
            bounds=optimize.Bounds(0, 1),
            options={"mip_rel_gap": 1e-6, "node_limit": _MAX_BRANCHES},
        ).x


def _numbered(keys: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def _classes(view: AxisView, options: dict[Node, list[Option]]) -> dict[Node, int]:
    """Nodes that look alike as far out as the budget lets us look, such as those of repeated layers."""
    nodes = view.nodes
    index = {node: i for i, node in enumerate(nodes)}
    if len(nodes) <= _MAX_CLASSES:
        return index
    makers = view.graph.makers
    before = [[(index[makers[x][0]], makers[x][1]) for _, x in view.linked(node)] for node in nodes]
    after = [
        [(index[user], i, port) for i, x in enumerate(n.results) for user, port in view.uses[x]]
        for n in nodes
    ]
    colours = _numbered(
        (n.rule, n.is_weight, n.is_heavy, *options[n], *(view.prices[x] for x in n.results)) for n in nodes
    )
    for radius in range(_MAX_CLASSES):
        finer = _numbered(
            (
                own,
                *[(colours[i], port) for i, port in made],
                frozenset([(colours[i], *at) for i, *at in used]),
            )
            for own, made, used in zip(colours, before, after, strict=True)
        )
        if max(finer) == max(colours) or (max(finer) >= _MAX_CLASSES and radius > 1):
            break
        colours = finer
    return dict(zip(nodes, colours, strict=True))


def _best_along(view: AxisView, budget: float) -> dict[Node, Option]:
    options = {node: view.split_options(node) if node.is_heavy else view.options[node] for node in view.nodes}
    classes, program = _classes(view, options), _Program()
    members = Counter(classes.values())
    leaders = {number: node for node, number in classes.items()}
    picks: dict[int, list[int]] = {}
    for number, node in leaders.items():
        picks[number] = [program.variable(members[number] * view.work(node, o), True) for o in options[node]]
        program.rows.append(([(pick, 1) for pick in picks[number]], 1, 1))

    def port_of(number: int, port: int) -> Port:
        found: Port = {}
        for pick, option in zip(picks[number], options[leaders[number]], strict=True):
            found.setdefault(option[port], []).append(pick)
        return found

    values = Counter(
        (
            classes[node],
            port,
            view.prices[x],
            tuple(sorted({(classes[user], at) for user, at in view.uses[x]})),
        )
        for node in view.nodes
        for port, x in enumerate(node.results, len(node.operands))
    )
    for (maker, port, prices, uses), times in values.items():
        _add_flows(program, prices, times, port_of(maker, port), [port_of(*use) for use in uses])
    if budget != inf:
        weights = {number: node for number, node in leaders.items() if node.is_weight}
        for rank in {node.mesh.ranks[0] for node in weights.values()}:
            held = [
                (pick, members[number] * _held(view, node, option) / budget)
                for number, node in weights.items()
                if rank in node.mesh.ranks
                for pick, option in zip(picks[number], options[node], strict=True)
            ]
            program.rows.append((held, -inf, 1))

    if (solution := program.solve() if budget > 0 and view.nodes else None) is None:
        return {}
    chosen = {number: int(solution[own].argmax()) for number, own in picks.items()}
    return {node: options[node][chosen[number]] for node, number in classes.items()}


def _held(view: AxisView, weight: Node, option: Option) -> int:
    sharding = view.plan.sharding(weight, 0).placed(view.axis, option[0])
    return view.graph.extents[weight.results[0]].local_bytes(sharding)


def _add_flows(program: _Program, prices: Prices, times: int, made: Port, uses: list[Port]) -> None:
    if len(made) == 1 and (len(uses) == 1 or REPLICATE in made):
        for new, picks in (item for use in uses for item in use.items()):
            for pick in picks:
                program.costs[pick] += times * prices[next(iter(made)), new]
        return
    wanted = dict.fromkeys([REPLICATE, *(placement for use in uses for placement in use)])
    starts = dict.fromkeys(
        [REPLICATE, *made, *(new for new in wanted if isinstance(new, Shard) and len(uses) > 1)]
    )
    # A move that sends as much as a full copy does is left to the way through that copy.
    steps = [
        (old, new)
        for old in starts
        for new in wanted
        if old != new and (REPLICATE in (old, new) or prices.sent(old, new) < prices.sent(old, REPLICATE))
    ]
    shared = {
        step: program.variable(times * prices[step]) for step in steps if len(uses) > 1 and prices.sent(*step)
    }
    for use in uses:
        balance: dict[Placement, Terms] = {}
        for port, sign in ((made, 1), (use, -1)):
            for placement, picks in port.items():
                balance.setdefault(placement, []).extend((pick, sign) for pick in picks)
        for old, new in steps:
            if isinstance(new, Partial) and new not in use:
                continue
            flow = program.variable(0 if (old, new) in shared else times * prices[old, new])
            if (old, new) in shared:
                program.rows.append(([(shared[old, new], 1), (flow, -1)], 0, inf))
            balance.setdefault(old, []).append((flow, -1))
            balance.setdefault(new, []).append((flow, 1))
        program.rows += [(terms, 0, 0) for terms in balance.values()]
