"""Reuse of dead buffers."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.passes import ModulePass

from xpir.dialects.aliasing import inplace_writes
from xpir.dialects.attributes import from_python
from xpir.dialects.pd_kernel import KernelOp, source_signature
from xpir.ops.interface import INPUTS, OUTPUTS

DONATED = "donated"


@dataclass(frozen=True)
class Inplace(ModulePass):
    """Marks, as `donated`, the operands whose buffers a kernel may write its result into.

    Such an operand has the result's type, comes from a kernel in the same block, and is never read again.
    """

    name = "inplace"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        donate_buffers(op.body.block)


def kernel_writes(op: KernelOp) -> Mapping[int, int]:
    """For each result that the op's meaning writes over an operand, that operand's index."""
    return inplace_writes(op, source_signature(op.op_name.data))


def kernel_aliases(op: KernelOp) -> Mapping[int, int]:
    """As `kernel_writes`, with true views (`reshape_`, `share_data`), which pass writes on both ways."""
    signature = source_signature(op.op_name.data)
    if signature is not None and signature.name == "pd_op.share_data":
        return signature.views
    if signature is None or not signature.inplace:
        return {}
    return {r: x for r, x in signature.inplace.items() if r in signature.views} | dict(kernel_writes(op))


def donate_buffers(block: Block) -> None:
    positions = {op: position for position, op in enumerate(block.ops)}
    for op in positions:
        for region in op.regions:
            for inner in region.blocks:
                donate_buffers(inner)
        op.attributes.pop(DONATED, None)
    for op in positions:
        if not isinstance(op, KernelOp) or op.op_name.data in INPUTS or op.op_name.data in OUTPUTS:
            continue
        for result in op.results:
            if result.index not in kernel_aliases(op) and (heir := _last_reader(result, positions)):
                indices = [index for index, operand in enumerate(heir.operands) if operand is result]
                earlier = heir.attributes.get(DONATED)
                indices += [] if earlier is None else earlier.get_values()  # pyright: ignore
                heir.attributes[DONATED] = from_python(sorted(indices), "IntArray")


def _last_reader(value: OpResult, positions: Mapping[Operation, int]) -> Operation | None:
    """None where the value may outlive it: through an output, a list, a region or an in-place op."""
    if not isinstance(value.type, TensorType) or value.first_use is None:
        return None
    if not all(use.operation in positions and _only_reads(use.operation, value) for use in value.uses):
        return None
    last = max((use.operation for use in value.uses), key=positions.__getitem__)
    return last if last.results and last.results[0].type == value.type else None


def _only_reads(op: Operation, value: SSAValue) -> bool:
    if not isinstance(op, KernelOp) or op.op_name.data in OUTPUTS:
        return False
    return all(op.operands[index] is not value for index in kernel_aliases(op).values())
