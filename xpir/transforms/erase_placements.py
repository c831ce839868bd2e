"""Dropping placements: all of them, for one device, or those that a rewrite has lost."""

from xdsl.dialects.builtin import ModuleOp, TupleType
from xdsl.ir import Attribute
from xdsl.rewriter import Rewriter

from xpir.dialects.aliasing import all_ops
from xpir.dialects.create import make_op
from xpir.dialects.pd_dist import ASSUMES, OP_DIST_ATTR, PlacingOp, ShardTensorOp, dense_type, dist_of
from xpir.dialects.types import tuple_type
from xpir.transforms.rewriting import erase, replace_uses


def erase_placements(module: ModuleOp) -> None:
    """Dist types hold global shapes, and a reshard changes no value, so both can simply go."""
    module.attributes.pop(ASSUMES, None)
    for op in all_ops(module):
        op.attributes.pop(OP_DIST_ATTR, None)
        if isinstance(op, PlacingOp):
            replace_uses(op.output, op.input)
            erase(op)
            continue
        for result in op.results:
            result._type = _dense(result.type)


def restate_placements(module: ModuleOp) -> None:
    """New ops give dense tensors, which a reshard cannot move. It then only says where they must lie."""
    for op in all_ops(module):
        if isinstance(op, PlacingOp) and op.TAKES_DIST and dist_of(op.input.type) is None:
            Rewriter.replace_op(op, make_op(ShardTensorOp.name, [op.input], {}, op.result_types, op.location))


def _dense(type: Attribute) -> Attribute:
    if isinstance(type, TupleType):
        return tuple_type(map(_dense, type.types))
    return type if dist_of(type) is None else dense_type(type)
