"""The way back from the kernel dialect."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType, TupleType
from xdsl.ir import Attribute
from xdsl.passes import ModulePass

from xpir.dialects.aliasing import all_ops, defined_values
from xpir.dialects.attributes import to_python
from xpir.dialects.base import PERSISTABLE, STOP_GRADIENT
from xpir.dialects.create import create_op, describe
from xpir.dialects.pd_kernel import KernelOp, OneDnnKernelOp, place_of, source_signature
from xpir.dialects.types import TENSOR_WRAPPERS, dtype_of, shape_of, tensor_type, tuple_type
from xpir.errors import UnsupportedError
from xpir.transforms.rewriting import erase, replace_uses


@dataclass(frozen=True)
class KernelToPdOp(ModulePass):
    """Turns each kernel op into the op that it names, so that every analysis, pass and engine can take it."""

    name = "kernel-to-pd-op"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lift_kernels(op)


def lift_kernels(module: ModuleOp) -> None:
    ops = all_ops(module)
    if not any(isinstance(op, KernelOp) for op in ops):
        return
    for op in ops:
        if isinstance(op, OneDnnKernelOp):
            _refuse_fusions(op)
    for op in ops:
        for value in defined_values(op):
            value._type = _unplaced(value.type)
        if isinstance(op, KernelOp):
            _lift(op)


def _lift(op: KernelOp) -> None:
    signature = source_signature(op.op_name.data)
    if signature is None:
        name, kept = op.op_name.data, op.attributes.keys() - op.KINDS.keys()
    else:
        name, kept = (
            signature.name,
            {STOP_GRADIENT, PERSISTABLE, *(item.name for item in signature.attributes)},
        )
    attributes = {key: value for key, value in op.attributes.items() if key in kept}
    lifted = create_op(name, op.operands, attributes, op.result_types, op.location)
    assert op.parent is not None
    op.parent.insert_op_before(lifted, op)
    for old, new in zip(op.results, lifted.results, strict=True):
        new.name_hint = old.name_hint
        replace_uses(old, new)
    erase(op)


def _refuse_fusions(op: OneDnnKernelOp) -> None:
    """oneDNN's extra attributes can change what an op computes."""
    signature = source_signature(op.op_name.data)
    own = () if signature is None else [item.name for item in signature.attributes]
    for name in sorted(op.attributes.keys() - own):
        value = to_python(op.attributes[name]) if name.startswith(("fuse_", "scale_")) else None
        if value and (name.startswith("fuse_") or value not in (1, (1,))):
            raise UnsupportedError(
                f"{op.op_name.data} with {name}={value!r} is not implemented", place=describe(op)
            )


def _unplaced(type: Attribute) -> Attribute:
    if isinstance(type, TupleType):
        return tuple_type(map(_unplaced, type.types))
    if isinstance(type, TENSOR_WRAPPERS):
        return type.new([_unplaced(type.tensor), *type.parameters[1:]])
    return (
        tensor_type(shape_of(type), dtype_of(type))
        if isinstance(type, TensorType) and place_of(type)
        else type
    )
