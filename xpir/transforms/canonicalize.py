"""Applies the patterns in `xpir/dialects/patterns.py`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriteWalker
from xdsl.transforms.canonicalize import CanonicalizationRewritePattern

from xpir.transforms.dce import remove_dead_ops


@dataclass(frozen=True)
class Canonicalize(ModulePass):
    """Simplifies lists, copies, casts, transposes and reshapes, then drops what is dead."""

    name = "canonicalize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        remove_dead_ops(op)
        PatternRewriteWalker(CanonicalizationRewritePattern()).rewrite_module(op)
        remove_dead_ops(op)
