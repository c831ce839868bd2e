"""The linalg export as a pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import Builtin, DenseResourceAttr, ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from xpir.errors import WeightsError
from xpir.export.linalg.convert import to_linalg
from xpir.export.linalg.module import BLOB_HEADER
from xpir.transforms import run_pipeline
from xpir.transforms.erase_placements import erase_placements


@dataclass(frozen=True)
class ConvertPirToLinalg(ModulePass):
    """Replaces the program with a `@main` function in upstream dialects. Weights become resources."""

    name = "convert-pir-to-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        erase_placements(op)
        run_pipeline(op, "kernel-to-pd-op,remove-inplace,dce")
        exported = to_linalg(op)
        store = Builtin.get_interface(OpAsmDialectInterface)
        assert store is not None
        for constant in exported.function.walk():
            if isinstance(value := constant.properties.get("value"), DenseResourceAttr):
                key = store.declare_resource(value.resource_handle.data)  # Keys are unique in the process.
                constant.properties["value"] = DenseResourceAttr.from_params(key, value.type)
                try:
                    array = exported.resources[value.resource_handle.data]()
                except WeightsError:
                    continue  # MLIR accepts a resource without its blob, until something needs the values.
                store.parse_resource(key, BLOB_HEADER + array.tobytes().hex())
        op.body.erase_block(op.body.block, safe_erase=False)
        op.body.add_block(Block([exported.function]))
        op.attributes.clear()
        ctx.get_optional_dialect("builtin")  # xDSL prints the resources of loaded dialects only.
