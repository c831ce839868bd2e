"""Reshards as chains of moves, each a single collective or a local change."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xpir.dialects.attributes import layer_path
from xpir.dialects.create import describe, make_op, op_name
from xpir.dialects.pd_dist import MoveOp, PlacingOp, ReshardOp
from xpir.dialects.pir_vec import CombineOp, SplitOp
from xpir.dialects.placements import Sharding
from xpir.errors import UnsupportedError
from xpir.ops.analysis import infer_shapes
from xpir.ops.interface import input_name, output_name, weight_name
from xpir.sharding.assumptions import assumptions, nominal_sizes, stated_sharding
from xpir.sharding.distribute import placed_type
from xpir.sharding.pieces import Extent
from xpir.sharding.routes import Move, route


class Step(NamedTuple):
    move: Move
    extent: Extent
    cause: str


def lower_reshards(module: ModuleOp, nominal_shapes: Mapping[str, Sequence[int]]) -> list[Step]:
    """All reshards of one value share a route. Each move goes just before its first use."""
    shapes = infer_shapes(module)
    assumed = assumptions(shapes)
    nominal, steps = nominal_sizes(shapes, assumed, nominal_shapes), []
    groups: dict[SSAValue, list[ReshardOp]] = {}
    for operation in module.ops:
        if isinstance(operation, ReshardOp):
            groups.setdefault(operation.input, []).append(operation)
    for value, reshards in groups.items():
        tensor = shapes[value].like([*map(assumed.simplify, shapes[value].shape)])
        extent = Extent.of(tensor, nominal)
        start, *goals = (
            stated_sharding(x.type, tensor, assumed) for x in (value, *(each.output for each in reshards))
        )
        try:
            arrivals = {move.after: move for move in route(extent, start, tuple(dict.fromkeys(goals)))}
        except UnsupportedError as error:
            error.place = describe(reshards[0])
            raise
        held: dict[Sharding, SSAValue] = {
            start: reshards[0].input
        }  # an earlier group may have replaced `value`
        for reshard, goal in zip(reshards, goals, strict=True):
            chain, at = [], goal
            while at not in held:
                chain.append(arrivals[at])
                at = arrivals[at].before
            cause = f"{_name(_maker(reshard.input))} to {_name(_user(reshard))}"
            for move in reversed(chain):
                source, result_type = held[move.before], placed_type(value, move.after)
                step = make_op(MoveOp.name, [source], {"kind": move.kind}, [result_type], reshard.location)
                Rewriter.insert_op(step, InsertPoint.before(reshard))
                held[move.after] = step.results[0]
                steps.append((step, Step(move, extent, cause)))
            Rewriter.replace_op(reshard, [], [held[goal]])
    order = {operation: i for i, operation in enumerate(module.ops)}
    return [step for _, step in sorted(steps, key=lambda item: order[item[0]])]


def _maker(value: SSAValue) -> Operation:
    while isinstance(value.owner, PlacingOp | SplitOp):
        value = value.owner.operands[0]
    return value.owner  # pyright: ignore[reportReturnType]


def _user(operation: Operation) -> Operation:
    while isinstance(operation, PlacingOp | CombineOp) and (uses := list(operation.results[0].uses)):
        operation = min(
            reversed([use.operation for use in uses]), key=lambda user: user.name == "pd_op.shape64"
        )
    return operation


def _name(operation: Operation) -> str:
    for role, name_of in (("input", input_name), ("parameter", weight_name), ("output", output_name)):
        if (name := name_of(operation)) is not None:
            return f"{role} {name}"
    layer = layer_path(operation.location)
    return op_name(operation).removeprefix("pd_op.") + (f" in {layer}" if layer and layer != "/" else "")
