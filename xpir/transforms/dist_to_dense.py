"""One rank's share of a distributed program."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xpir.sharding.dense import Partition
from xpir.sharding.rebuild import replace_body


@dataclass(frozen=True)
class DistToDense(ModulePass):
    """Leaves the program of one rank: local shapes and weights, Paddle's collectives, and no dist type."""

    name = "dist-to-dense"

    rank: int = 0

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        replace_body(op, Partition(op).program(self.rank))
