"""Dead code elimination."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from xpir.dialects.create import is_unknown, signature_of
from xpir.dialects.effects import has_effects, has_visible_writes
from xpir.transforms.rewriting import erase


@dataclass(frozen=True)
class DeadCodeElimination(ModulePass):
    """Drops ops whose results are unused. Inputs, outputs, random ops, effects and visible writes stay."""

    name = "dce"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        remove_dead_ops(op)


def remove_dead_ops(root: Operation) -> None:
    """What xDSL's `dce` does, in one backward sweep that asks only unused ops for their effects."""
    for region in root.regions:
        for block in region.blocks:
            op = block.last_op
            while op is not None:
                previous = op._prev_op
                if op.regions and not is_unknown(op):
                    remove_dead_ops(op)
                for result in op.results:
                    if result.first_use is not None:
                        break
                else:
                    if _may_go(op):
                        erase(op)
                op = previous


def _may_go(op: Operation) -> bool:
    if signature_of(op) is not None:
        return not has_effects(op) and not has_visible_writes(op)
    # Few programs get here, and the import takes longer than the pass.
    from xdsl.transforms.dead_code_elimination import would_be_trivially_dead

    return would_be_trivially_dead(op)
