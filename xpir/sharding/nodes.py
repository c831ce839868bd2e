"""What there is to place: a node for each primitive, each copied op and each annotation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from xpir.dialects.aliasing import all_ops
from xpir.dialects.create import describe, signature_of
from xpir.dialects.effects import has_effects
from xpir.dialects.pd_dist import PlacingOp, ShardTensorOp
from xpir.dialects.placements import Mesh, Sharding
from xpir.errors import UnsupportedError
from xpir.ops import Tensor
from xpir.ops.interface import GRADIENT, input_name, output_name, weight_name
from xpir.ops.tensor import Opaque
from xpir.sharding.calls import Call, Trace, is_needed, stored_name
from xpir.sharding.parts import Part
from xpir.sharding.rules import Option, Rule


@dataclass(eq=False)
class Node:
    """An annotation is an identity whose two ports are pinned."""

    call: Call
    operands: list[Tensor]
    results: list[Tensor]
    part: Part | None = None
    rule: Rule | None = None
    pin: Sharding | None = None  # of every port
    is_annotation: bool = False
    is_weight: bool = False
    is_random: bool = False
    stores: Node | None = None  # the weight that it overwrites, and so must lie like
    mesh: Mesh = field(init=False)
    options: list[list[Option]] = field(default_factory=list)  # by mesh axis; the first is the fallback

    @staticmethod
    def of(call: Call, part: Part, operands: list[Tensor]) -> Node:
        return Node(call, operands, part.results, part, part.rule, is_random=part.signature.is_random)

    @property
    def is_heavy(self) -> bool:
        return self.part is not None and self.part.is_heavy

    @property
    def ports(self) -> list[Tensor]:
        return [*self.operands, *self.results]


def nodes_of(trace: Trace, honour_types: bool) -> list[Node]:
    """The nodes that matter to the outputs, in order.

    `honour_types` pins every value that has a dist type, not only those that the user placed.
    """
    pinned: dict[Tensor, Tensor] = {}  # the handle that later nodes read in place of each

    def nodes(call: Call) -> Iterator[Node]:
        operation, operands = call.operation, [pinned.get(x, x) for x in call.operands]
        placed = dict(pair for value in operation.results for pair in trace.stated(value))
        is_weight = weight_name(operation) is not None
        if isinstance(operation, PlacingOp):
            yield Node(call, operands, call.results, pin=placed[call.results[0]], is_annotation=True)
        elif is_weight or input_name(operation) is not None:
            users = (use.operation for use in operation.results[0].uses)
            placing = [trace.stated(user.results[0]) for user in users if isinstance(user, ShardTensorOp)]
            pins = (sharding for pairs in (placed.items(), *placing) for _, sharding in pairs)
            pin = next(pins, None)
            if (
                pin
                and pin != Sharding.replicated(pin.mesh)
                and trace.origins.get(call.results[0]) is not None
            ):
                raise UnsupportedError(
                    "its elements are sizes, so it must be replicated", place=describe(operation)
                )
            yield Node(call, [], call.results, pin=pin, is_weight=is_weight)
        elif output_name(operation) is not None:
            pins = (sharding for _, sharding in trace.stated(operation.operands[0]))
            yield Node(call, operands, call.results, pin=next(pins, None))
        else:
            if call.parts is None:
                yield Node(call, operands, call.results, is_random=draws(call))
            for part in call.parts or ():
                yield Node.of(call, part, [pinned.get(x, x) for x in part.operands])
            for x, sharding in placed.items() if honour_types else ():
                source, pinned[x] = pinned.get(x, x), x.like()
                yield Node(call, [source], [pinned[x]], pin=sharding, is_annotation=True)

    read, live = set(trace.origins), []
    for node in reversed([node for call in trace.calls for node in nodes(call)]):
        is_copied = node.part is None and not node.is_annotation
        if read.intersection(node.results) or (is_copied and is_needed(node.call.operation)):
            live.append(node)
            read.update(node.operands, node.call.operands)
    _pin_gradients(live := live[::-1])
    weights = {weight_name(node.call.operation): node for node in live if node.is_weight}
    for node in live:
        if not node.is_annotation and (weight := weights.get(stored_name(node.call.operation))) is not None:
            node.stores, node.pin = weight, weight.pin
    return live


def _pin_gradients(nodes: list[Node]) -> None:
    """Unless it is placed itself, NAME@GRAD lies as NAME does."""
    named = {}
    for node in nodes:
        operation = node.call.operation
        if (name := input_name(operation) or weight_name(operation) or output_name(operation)) is not None:
            named[name] = node
    for name in sorted(named, key=len):
        node, primal = named[name], named.get(name.removesuffix(GRADIENT))
        if node.pin is None and primal is not None and primal.ports[0].ndim == node.ports[0].ndim:
            node.pin = primal.pin


def draws(call: Call) -> bool:
    """Whether a copied op is random."""
    operation = call.operation
    signed = ((each, signature_of(each)) for each in (operation, *all_ops(operation)))
    random = [each for each, signature in signed if signature and signature.is_random and has_effects(each)]
    if random and (operation.regions or any(isinstance(x, Opaque) for x in call.results)):
        cause = "the ranks would not draw the same random numbers here"
        raise UnsupportedError(cause, place=describe(random[0]))
    return bool(random)
