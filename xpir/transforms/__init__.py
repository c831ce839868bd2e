"""The passes, one a file, each imported on first use."""

from __future__ import annotations

from importlib import import_module
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.passes import ModulePass

# Each pass's name, and its module and class within the xpir package.
PASSES = {
    "canonicalize": "transforms.canonicalize.Canonicalize",
    "convert-pir-to-linalg": "export.linalg.rewrite.ConvertPirToLinalg",
    "cse": "transforms.cse.CommonSubexpressionElimination",
    "dist-to-dense": "transforms.dist_to_dense.DistToDense",
    "lower-reshard": "transforms.lower_reshard.LowerReshard",
    "propagate-sharding": "transforms.propagate_sharding.PropagateSharding",
    "dce": "transforms.dce.DeadCodeElimination",
    "grad": "transforms.grad.Grad",
    "infer-shapes": "transforms.infer_shapes.InferShapes",
    "remove-inplace": "transforms.remove_inplace.RemoveInplace",
    "inplace": "transforms.inplace.Inplace",
    "kernel-to-pd-op": "transforms.kernel_to_pd_op.KernelToPdOp",
    "pd-op-to-kernel": "transforms.pd_op_to_kernel.PdOpToKernel",
    "decompose": "transforms.decompose.Decompose",
    "optimize": "transforms.optimiser.pipeline.Optimize",
    "drop-identities": "transforms.optimiser.simplify.DropIdentities",
    "merge-layouts": "transforms.optimiser.simplify.MergeLayouts",
    "fold-affine": "transforms.optimiser.fold_affine.FoldAffine",
    "inline-branches": "transforms.optimiser.control_flow.InlineBranches",
    "hoist-invariants": "transforms.optimiser.control_flow.HoistInvariants",
    "recognise-ops": "transforms.optimiser.recognise.RecogniseOps",
    "merge-layers": "transforms.optimiser.merge_layers.MergeLayers",
    "merge-siblings": "transforms.optimiser.merge_layers.MergeSiblings",
    "convolve-before-upsampling": "transforms.optimiser.upsampling.ConvolveBeforeUpsampling",
    "expand-transposed-convolutions": "transforms.optimiser.upsampling.ExpandTransposed",
    "winograd": "transforms.optimiser.winograd.Winograd",
    "tune-for-onnx": "transforms.optimiser.targets.TuneForOnnx",
    "tune-for-paddle": "transforms.optimiser.targets.TuneForPaddle",
    "fold-constants": "transforms.optimiser.fold_constants.FoldConstants",
}


def pass_class(name: str) -> type[ModulePass]:
    module, _, cls = PASSES[name].rpartition(".")
    return getattr(import_module(f"xpir.{module}"), cls)


def run_pipeline(
    module: ModuleOp, pipeline: str, *, print_after_all: IO[str] | None = None, timing: IO[str] | None = None
) -> None:
    """Runs passes written in xDSL's syntax, such as `cse,dce`, on the module in place."""
    from xpir.transforms.pipeline import parse_passes, run_passes

    run_passes(module, parse_passes(pipeline), print_after_all=print_after_all, timing=timing)
