"""Every optimisation, in the order in which they help each other."""

from contextlib import suppress
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xpir.errors import UnsupportedError
from xpir.ops.graph import UNFOLDED
from xpir.transforms import run_pipeline
from xpir.transforms.cse import CommonSubexpressionElimination
from xpir.transforms.dce import remove_dead_ops
from xpir.transforms.optimiser.control_flow import HoistInvariants, InlineBranches
from xpir.transforms.optimiser.editor import Editor
from xpir.transforms.optimiser.fold_affine import FoldAffine
from xpir.transforms.optimiser.fold_constants import FoldConstants
from xpir.transforms.optimiser.merge_layers import MergeLayers, MergeSiblings
from xpir.transforms.optimiser.recognise import RecogniseOps
from xpir.transforms.optimiser.rules import Optimisation, Target
from xpir.transforms.optimiser.simplify import DropIdentities, MergeLayouts
from xpir.transforms.optimiser.statistics import drop_idle_updates
from xpir.transforms.optimiser.targets import TuneForOnnx, TuneForPaddle
from xpir.transforms.optimiser.upsampling import ConvolveBeforeUpsampling, ExpandTransposed
from xpir.transforms.optimiser.winograd import Winograd
from xpir.transforms.rewriting import separate_outputs

_TIDY = (InlineBranches, HoistInvariants, DropIdentities, MergeLayouts, RecogniseOps)
_FOLD = (FoldAffine, MergeLayers, MergeSiblings)
_RESHAPE = (ConvolveBeforeUpsampling, ExpandTransposed)
STAGES: dict[Target, tuple[type[Optimisation], ...]] = {
    "paddle": (*_TIDY, *_FOLD, *_RESHAPE, TuneForPaddle, FoldConstants),
    "onnx": (*_TIDY, *_FOLD, *_RESHAPE, Winograd, TuneForOnnx, FoldConstants),
    "numpy": (*_TIDY, *_FOLD, *_RESHAPE, FoldConstants),
    "mlir": (*_TIDY, *_FOLD, FoldConstants),
}


@dataclass(frozen=True)
class Optimize(ModulePass):
    """Makes a program faster on `target`. Its results stay the same, up to rounding, at every input size."""

    name = "optimize"

    target: Target = "paddle"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # The rules leave alone whatever is still overwritten. The NumPy engine gains from writing in place.
        if self.target != "numpy":
            with suppress(UnsupportedError):
                run_pipeline(op, "remove-inplace")
        if self.target in ("onnx", "mlir"):
            drop_idle_updates(op)
        remove_dead_ops(op)
        CommonSubexpressionElimination().apply(ctx, op)
        program = Editor(op, UNFOLDED if self.target == "onnx" else ())
        for stage in STAGES[self.target]:
            stage(self.target).rewrite(program)
        program.finish()
        CommonSubexpressionElimination().apply(ctx, op)
        remove_dead_ops(op)
        if self.target == "paddle":
            separate_outputs(op)
