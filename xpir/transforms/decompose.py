"""Composites rewritten to primitives, by their definitions."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xpir.builder import Emitter
from xpir.dialects import catalog
from xpir.dialects.aliasing import all_ops
from xpir.dialects.catalog import Signature
from xpir.dialects.create import signature_of
from xpir.errors import PipelineError
from xpir.ops.analysis import infer_shapes
from xpir.ops.definition import definition_of
from xpir.transforms import run_pipeline
from xpir.transforms.erase_placements import restate_placements


@dataclass(frozen=True)
class Decompose(ModulePass):
    """Rewrites each composite op as the primitives that define it. Ops with no definition stay."""

    name = "decompose"

    keep: tuple[str, ...] = ()  # ops to leave whole, with or without `pd_op.`

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for name in self.keep:
            if not (catalog.signature(name) or catalog.signature(f"pd_op.{name}")):
                raise PipelineError(f"there is no op {name!r} to keep", place=f"pass {self.name}")

        def expands(signature: Signature) -> bool:
            return not {signature.name, signature.name.removeprefix("pd_op.")} & set(self.keep)

        # A definition may pass an operand through, which is exact only if nothing overwrites it.
        run_pipeline(op, "kernel-to-pd-op,remove-inplace")
        shapes = infer_shapes(op)
        emitter = Emitter(shapes, expands)
        for each in all_ops(op):
            signature = signature_of(each)
            if (
                signature
                and definition_of(signature.name)
                and expands(signature)
                and each not in shapes.unresolved
            ):
                with emitter.before(each):
                    results = emitter.expansion(each)
                    if results is not None and emitter.can_replace(each, results):
                        emitter.replace(each, results)
        restate_placements(op)
        run_pipeline(op, "dce")
