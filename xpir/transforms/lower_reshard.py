"""Reshards as single collectives."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xpir.sharding.lowering import lower_reshards


@dataclass(frozen=True)
class LowerReshard(ModulePass):
    """Rewrites each reshard as the chain of moves that sends least."""

    name = "lower-reshard"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lower_reshards(op, {})
