"""The ways in which one primitive can run along one mesh axis. All follow from its factors."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple, TypeAlias

from xpir.dialects.placements import REPLICATE, Partial, Placement, Shard
from xpir.ops import Factors, Shape
from xpir.ops.factors import exact_quotient
from xpir.sharding.pieces import at_nominal
from xpir.symbolic import Dim, product

# A placement for each port of an op: its operands, then its results.
Option: TypeAlias = tuple[Placement, ...]


class _Place(NamedTuple):
    """Where a factor occurs, between the products of the dimension's other factors."""

    port: int
    dim: int
    major: Dim
    size: Dim
    minor: Dim


def simplest(shard: Shard, size: Dim, ranks: int) -> Shard:
    """Units do not matter where every rank gets as many."""
    count = size // (shard.blocks * shard.unit)
    return shard._replace(unit=1) if count % ranks == 0 else shard


def unsplit(operands: int, results: int, is_random: bool) -> Option:
    """An op with no rule is replicated. If it is random, the first rank draws and the others hold zeros."""
    return (REPLICATE,) * operands + (Partial() if is_random else REPLICATE,) * results


class Rule:
    """Calls with equal factors and shapes share one.

    `risky` are the operands that may hold an infinity or a zero: (a + b) * inf is not a * inf + b * inf.
    """

    def __init__(
        self,
        factors: Factors,
        shapes: Sequence[Shape],
        operands: int,
        risky: Set[int] = frozenset(),
        is_random: bool = False,
    ) -> None:
        self._exact = [group for group in factors.linear if risky <= set(group)]
        self.shapes, self.operands = shapes, operands
        self.linear = [tuple(group) for group in factors.linear]
        self.reduce, self.indexed = factors.reduce, factors.indexed
        self.unsplit: Option = unsplit(operands, len(shapes) - operands, is_random)
        self._through: dict[tuple[int, Shard, int], Option | None] = {}

        found: dict[Hashable, list[_Place]] = {}
        for port, labels in (*enumerate(factors.operands), *enumerate(factors.results, operands)):
            for dim, own in enumerate(labels):
                sizes = [factors.sizes[label] for label in own] if len(own) > 1 else [shapes[port][dim]]
                for i, label in enumerate(own):
                    place = _Place(port, dim, product(sizes[:i]), sizes[i], product(sizes[i + 1 :]))
                    found.setdefault(label, []).append(place)
        self._factors = [
            places
            for label, places in found.items()
            if label not in factors.whole
            and len({place.port for place in places}) == len(places)
            and len({place.size for place in places}) == 1  # else one of them may be broadcast
            and all(shapes[p.port][p.dim] != 0 for p in places)
        ]

    def _split(self, places: list[_Place], blocks: Dim, unit: Dim, ranks: int) -> Option | None:
        if exact_quotient(places[0].size, blocks * unit) in (None, 1):
            return None
        if places[0][:2] == (0, self.indexed) and blocks * unit != 1:
            return None
        option = list(self.unsplit)
        for port, dim, major, _, minor in places:
            option[port] = simplest(Shard(dim, major * blocks, minor * unit), self.shapes[port][dim], ranks)
        split = {place.port for place in places}
        if lacking := [port for port in range(self.operands, len(option)) if port not in split]:
            # What is added to the sum must be added once, not by every rank.
            terms = [port for group in self.linear if split.intersection(group) for port in group]
            for port in (*lacking, *(port for port in terms if port not in split)):
                option[port] = Partial(self.reduce)
        return tuple(option)

    def splits(self, ranks: int, nominal: Mapping[str, int]) -> list[Option]:
        """One for each factor that gives every rank some work; failing that, for each that can be split."""
        ample = [places for places in self._factors if at_nominal(places[0].size, nominal) >= ranks]
        options = (self._split(places, 1, 1, ranks) for places in ample or self._factors)
        return [option for option in options if option is not None]

    def through(self, port: int, shard: Shard, ranks: int) -> Option | None:
        """The option that has this shard at this port, if there is one."""
        key = port, shard, ranks
        if key not in self._through:
            fitting = (o for o in self._candidates(port, shard, ranks) if o is not None and o[port] == shard)
            self._through[key] = next(fitting, None)
        return self._through[key]

    def _candidates(self, port: int, shard: Shard, ranks: int) -> Iterator[Option | None]:
        for places in self._factors:
            for place in places:
                if (
                    place[:2] == (port, shard.dim)
                    and (blocks := exact_quotient(shard.blocks, place.major)) is not None
                ):
                    for unit in (1, exact_quotient(shard.unit, place.minor)):
                        yield None if unit is None else self._split(places, blocks, unit, ranks)

    def sums(self) -> list[Option]:
        """A partial sum passes through the operands in which the op is linear, if that is exact."""
        ports = range(len(self.shapes))
        return [
            tuple(Partial() if port in group or port >= self.operands else REPLICATE for port in ports)
            for group in self._exact
        ]

    def matching(self, placements: Sequence[Placement], ranks: int) -> Option | None:
        """The option that starts with these placements."""
        shards = [(port, each) for port, each in enumerate(placements) if isinstance(each, Shard)]
        options = [self.through(*shards[0], ranks)] if shards else [self.unsplit, *self.sums()]
        return next((o for o in options if o is not None and o[: len(placements)] == tuple(placements)), None)

    def splits_table(self, option: Option) -> bool:
        """Whether each rank has only a part of the dimension that the op indexes."""
        return self.indexed is not None and option[0] == Shard(self.indexed)

    def to_mask(self, option: Option, ranks: int) -> list[int]:
        """The operands whose padding would be reduced with their real elements under this option."""
        if Partial(self.reduce) not in option[self.operands :] or self.splits_table(option):
            return []
        return [
            port
            for port, shard in enumerate(option[: self.operands])
            if isinstance(shard, Shard)
            and self.shapes[port][shard.dim] // (shard.blocks * shard.unit) % ranks != 0
        ]
