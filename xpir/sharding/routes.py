"""The cheapest way from one sharding to others, as a search over single collectives."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from heapq import heappop, heappush
from itertools import count, product
from typing import NamedTuple

from xpir.dialects.placements import REPLICATE, Partial, Placement, Replicate, Shard, Sharding
from xpir.errors import UnsupportedError
from xpir.sharding.pieces import Extent, can_exchange, exchange

_KINDS = {
    (Replicate, Shard): "slice",
    (Replicate, Partial): "pad",
    (Shard, Partial): "pad",
    (Shard, Replicate): "all_gather",
    (Shard, Shard): "all_to_all",
    (Partial, Replicate): "all_reduce",
    (Partial, Shard): "reduce_scatter",
}
LOCAL_KINDS = ("slice", "pad")


class Move(NamedTuple):
    """One step. An `exchange` sends pieces from rank to rank; every other kind acts along one axis."""

    kind: str
    before: Sharding
    after: Sharding

    @property
    def axis(self) -> int:
        pairs = zip(self.before.placements, self.after.placements, strict=True)
        return next(axis for axis, (old, new) in enumerate(pairs) if old != new)

    def is_possible(self, extent: Extent) -> bool:
        if self.kind == "exchange":
            return can_exchange(extent, self.before, self.after)
        return self in _axis_moves(self.before, [[new] for new in self.after.placements])

    def sent(self, extent: Extent) -> Counter[int]:
        """The bytes that each rank sends."""
        if self.kind == "exchange":
            return exchange(extent, self.before, self.after)[1]
        mesh, axis = self.before.mesh, self.axis
        return Counter({rank: self._sent_at(extent, mesh.coordinates(rank)[axis]) for rank in mesh.ranks})

    def cost(self, extent: Extent) -> int:
        """The bytes that the busiest rank sends."""
        return (
            max(self.sent(extent).values(), default=0)
            if self.kind == "exchange"
            else self._sent_at(extent, 0)
        )

    def _sent_at(self, extent: Extent, position: int) -> int:
        if self.kind in LOCAL_KINDS:
            return 0
        ranks, held = self.before.mesh.shape[self.axis], extent.local_bytes(self.before)
        if self.kind == "all_gather":
            return (ranks - 1) * held
        if self.kind == "all_reduce":  # the others' chunks go to them, then its own, reduced, to all
            chunk, longer = divmod(held // extent.itemsize, ranks)
            return held + (ranks - 2) * (chunk + (position < longer)) * extent.itemsize
        piece = extent._replace(shape=extent.local_shape(self.before))
        dealt = Sharding.replicated(self.after.mesh).placed(self.axis, self.after.placements[self.axis])
        return (ranks - 1) * piece.local_bytes(dealt)


@cache
def go_together(placements: tuple[Placement, ...]) -> bool:
    """No dimension is split twice, and the partials give one value in whatever order they are reduced."""
    dims = [each.dim for each in placements if isinstance(each, Shard)]
    kinds = {each.kind.replace("avg", "sum") for each in placements if isinstance(each, Partial)}
    return len(set(dims)) == len(dims) and len(kinds) < 2


def _axis_moves(state: Sharding, choices: Sequence[Sequence[Placement]]) -> Iterator[Move]:
    for axis, (old, news) in enumerate(zip(state.placements, choices, strict=False)):
        for new in news:
            kind = _KINDS.get((type(old), type(new)))
            if kind is None or (isinstance(old, Shard) and isinstance(new, Shard) and old.dim == new.dim):
                continue
            if go_together((after := state.placed(axis, new)).placements):
                yield Move(kind, state, after)


def _cheapest(extent: Extent, starts: Sequence[Sharding], goal: Sharding) -> tuple[int, list[Move]]:
    plain = [Shard(dim) for dim, size in enumerate(extent.shape) if size > 1 or dim in extent.dynamic]

    @cache
    def choices(axis: int) -> list[Placement]:
        named = [each.placements[axis] for each in (goal, *starts) if axis < len(each.placements)]
        return list(dict.fromkeys([*named, REPLICATE, *plain]))

    # On another mesh, it can pay to receive a part of a copy and gather the rest there.
    parts = product(
        *(
            dict.fromkeys([each, REPLICATE, *(() if isinstance(each, Shard) else plain)])
            for each in goal.placements
        )
    )
    landings = [Sharding(goal.mesh, placements) for placements in parts if go_together(placements)]

    # Among routes that send as much, fewer collectives win, then standard ones, then fewer steps.
    tick = count()
    queue = [((0, 0, 0), next(tick), start, []) for start in starts]
    seen = set()
    while True:
        (sent, rounds, steps), _, state, moves = heappop(queue)
        if state == goal:
            return sent, moves
        if state in seen:
            continue
        seen.add(state)
        onward = list(_axis_moves(state, [choices(axis) for axis in range(len(state.placements))]))
        ends = [goal] if state.mesh == goal.mesh else landings
        onward += [Move("exchange", state, end) for end in ends if can_exchange(extent, state, end)]
        for move in onward:
            if move.after not in seen:
                effort = 0 if move.kind in LOCAL_KINDS else 3 if move.kind == "exchange" else 2
                price = sent + move.cost(extent), rounds + effort, steps + 1
                heappush(queue, (price, next(tick), move.after, [*moves, move]))


@cache
def route(extent: Extent, start: Sharding, goals: tuple[Sharding, ...]) -> tuple[Move, ...]:
    """Moves that reach every goal, each from `start` or from where an earlier one arrived."""
    for sharding in (start, *goals):
        if not go_together(sharding.placements):
            raise UnsupportedError(f"{sharding.describe(len(extent.shape))} depends on the order of its axes")
    reached, moves = [start], []
    # The dearest goal goes first, as the others often lie on its way or follow from it at no cost.
    for goal in sorted(goals, key=lambda goal: -_cheapest(extent, [start], goal)[0] if len(goals) > 1 else 0):
        found = _cheapest(extent, reached, goal)[1]
        moves += found
        reached += [move.after for move in found]
    return tuple(moves)
