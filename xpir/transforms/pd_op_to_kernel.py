"""Lowering to the kernel dialect."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType, TupleType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass

from xpir.dialects.aliasing import all_ops, defined_values, written_values
from xpir.dialects.attributes import PLACE_KINDS, from_python, to_python
from xpir.dialects.catalog import Signature
from xpir.dialects.create import create_op, describe, op_name, op_numbers, signature_of
from xpir.dialects.pd_kernel import ANY_LAYOUT, KernelOp, OneDnnKernelOp, allocated, kernel_key
from xpir.dialects.types import TENSOR_WRAPPERS, dtype_of, shape_of, tensor_type, tuple_type
from xpir.errors import UnsupportedError
from xpir.ops.analysis import Shapes, infer_shapes
from xpir.ops.dtypes import is_inexact
from xpir.ops.interface import INPUTS, OUTPUTS
from xpir.ops.registry import Kernel, Registry
from xpir.transforms.remove_inplace import STRIDED_VIEWS
from xpir.transforms.rewriting import erase, replace_uses

_STRUCTURE = ("pir.", "pir_cf.", "pir_vec.", "pd_kernel.")
_HOST_PLACES = ("undefined", "cpu")


@dataclass(frozen=True)
class PdOpToKernel(ModulePass):
    """Binds each op to a kernel, and inserts the dtype, layout and place transfers that the choice needs."""

    name = "pd-op-to-kernel"

    onednn: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lower_to_kernels(infer_shapes(op), Registry(onednn=self.onednn), op_numbers(op))


def lower_to_kernels(shapes: Shapes, registry: Registry, numbers: Mapping[Operation, int]) -> None:
    """Lower `shapes.module` in place, or leave it alone and name every op that has no kernel.

    An op's entry in `numbers` becomes its `origin_id`.
    """
    ops = all_ops(shapes.module)
    types: dict[SSAValue, Attribute] = {
        value: shapes.type_of(value) if value in shapes.values else value.type
        for op in ops
        if not isinstance(op, KernelOp)
        for value in defined_values(op)
    }
    kernels = _select_kernels(ops, types, shapes, registry)
    for value, type in types.items():
        value._type = allocated(type, "cpu")
    lowered = [_lower(op, kernel, numbers.get(op)) for op, kernel in kernels.items()]
    for op in lowered:
        if isinstance(op, OneDnnKernelOp):
            _leave_onednn_layout(op)


def _select_kernels(
    ops: list[Operation], types: Mapping[SSAValue, Attribute], shapes: Shapes, registry: Registry
) -> dict[Operation, Kernel]:
    # Neither a layout transfer nor a strided view would pass an in-place write on.
    written = written_values(shapes.module)
    kernels: dict[Operation, Kernel] = {}
    missing: dict[str, Operation] = {}
    for op in ops:
        signature = signature_of(op)
        if signature is None:
            if not op.name.startswith(_STRUCTURE):
                missing.setdefault(op_name(op), op)
            continue
        dtype = _key_dtype(
            [types.get(value, value.type) for value in (*_tensors(op, signature), *op.results)]
        )
        if op.name in INPUTS or op.name in OUTPUTS:
            kernels[op] = Kernel("phi", "CPU", dtype)
        elif (kernel := registry.select(signature, dtype, not written.isdisjoint(op.results))) is None:
            is_defined = registry.select(signature, "float32") or op not in shapes.refused
            missing.setdefault(f"{op.name} on {dtype}" if is_defined else op.name, op)
        elif op.name.removeprefix("pd_op.") in STRIDED_VIEWS and op.results[0] in written:
            missing.setdefault(f"{op.name} (of memory that is overwritten)", op)
        elif op in shapes.refused and op.name not in registry.supplied:
            missing.setdefault(f"{op.name} ({shapes.unresolved[op].removeprefix(f'{op.name} ')})", op)
        else:
            kernels[op] = kernel
    if missing:
        hint = "; a plug-in can register custom ops" if any("custom_op." in name for name in missing) else ""
        place = describe(next(iter(missing.values())))
        raise UnsupportedError(f"no kernel for {', '.join(missing)}{hint}", place=place)
    return kernels


def _tensors(op: Operation, signature: Signature) -> list[SSAValue]:
    """The operands that are not mutable attributes, which come last."""
    return list(
        op.operands[: len(op.operands) - sum(item.mutable is not None for item in signature.operands)]
    )


def _key_dtype(types: list[Attribute]) -> str | None:
    """That of the first floating-point tensor, or else of the first tensor."""
    members = [member for type in types for member in (type.types if isinstance(type, TupleType) else [type])]
    dtypes = [dtype_of(type) for type in members if isinstance(type, (TensorType, *TENSOR_WRAPPERS))]
    return next(filter(is_inexact, dtypes), dtypes[0] if dtypes else None)


def _lower(op: Operation, kernel: Kernel, number: int | None) -> Operation:
    signature = signature_of(op)
    assert signature is not None
    is_onednn, has_tensors = kernel.backend == "ONEDNN", bool(_tensors(op, signature))
    layout = "ONEDNN" if is_onednn else "NCHW" if has_tensors and op.name not in OUTPUTS else ANY_LAYOUT
    place = _declared_place(op) if op.name in INPUTS else "cpu"
    backend = "Undefined" if place == "undefined" else kernel.backend
    attributes = op.attributes | _kernel_attributes(
        op.name.replace("pd_op.", "onednn_op.") if is_onednn else op.name,
        signature.kernel or op.name.partition(".")[2],
        kernel_key(backend, layout, kernel.dtype),
    )
    if number is not None:
        attributes["origin_id"] = from_python(number, "i64")
    name = f"pd_kernel.{'onednn_' * is_onednn}{kernel.form}_kernel"
    types = [allocated(type, place) for type in op.result_types]
    lowered = create_op(name, op.operands, attributes, types, op.location)
    _block(op).insert_op_before(lowered, op)
    for old, new in zip(op.results, lowered.results, strict=True):
        new.name_hint = old.name_hint
        replace_uses(old, new)
    wanted = _key_dtype([value.type for value in (*_tensors(op, signature), *op.results)])
    erase(op)
    if place not in _HOST_PLACES:
        result = lowered.results[0]
        _transfer_uses(result, "memcpy_d2h", {"dst_place_type": 0}, allocated(result.type, "cpu"))
    if wanted is not None and wanted != kernel.dtype:
        _widen(lowered, wanted)
    return lowered


def _kernel_attributes(name: str, kernel_name: str, key: Attribute) -> dict[str, Attribute]:
    return {
        "op_name": from_python(name, "str"),
        "kernel_name": from_python(kernel_name, "str"),
        "kernel_key": key,
    }


def _declared_place(op: Operation) -> str:
    if "place" not in op.attributes:
        return "undefined"
    kind, device, _ = to_python(op.attributes["place"])
    name = PLACE_KINDS[kind]
    return name if name in _HOST_PLACES else f"{name}:{device}"


def _block(op: Operation) -> Block:
    assert op.parent is not None
    return op.parent


def _transfer(
    value: SSAValue, name: str, values: dict[str, Any], type: Attribute, near: Operation
) -> Operation:
    attributes = {
        key: from_python(item, "DataType" if key == "dtype" else "i32") for key, item in values.items()
    }
    attributes |= _kernel_attributes(
        f"pd_op.{name}", name, kernel_key("CPU", ANY_LAYOUT, dtype_of(value.type))
    )
    return create_op("pd_kernel.phi_kernel", [value], attributes, [type], near.location)


def _transfer_uses(value: SSAValue, name: str, values: dict[str, Any], type: Attribute) -> Operation:
    """Put a transfer between a result and all its users."""
    owner = value.owner
    assert isinstance(owner, Operation)
    transfer = _transfer(value, name, values, type, owner)
    _block(owner).insert_op_after(transfer, owner)
    replace_uses(value, transfer.results[0])
    transfer.operands[0] = value
    return transfer


def _leave_onednn_layout(op: Operation) -> None:
    def stays(user: Operation) -> bool:
        if user.name == "pir_vec.combine":
            return all(stays(use.operation) for use in user.results[0].uses)
        return isinstance(user, OneDnnKernelOp)

    for result in op.results:
        staying = [(use.operation, use.index) for use in result.uses if stays(use.operation)]
        if len(staying) < result.uses.get_length():
            _transfer_uses(result, "onednn_to_paddle_layout", {"dst_layout": 0}, result.type)
            for user, index in staying:
                user.operands[index] = result


def _widen(op: Operation, narrow: str) -> None:
    """Cast around a float32 kernel that stands in for one on 16-bit floats."""

    def holds(type: Attribute, dtype: str) -> bool:
        if isinstance(type, TupleType):
            return any(holds(member, dtype) for member in type.types)
        return isinstance(type, TensorType) and dtype_of(type) == dtype

    def retyped(type: Attribute) -> Attribute:
        if isinstance(type, TupleType):
            return tuple_type(map(retyped, type.types))
        return allocated(tensor_type(shape_of(type), "float32"), "cpu") if holds(type, narrow) else type

    def cast(value: SSAValue, type: Attribute, made: list[Operation]) -> SSAValue:
        if isinstance(type, TupleType) and isinstance(value.type, TupleType):
            made.append(split := create_op("pir_vec.split", [value], {}, value.type.types.data, op.location))
            members = [cast(member, to, made) for member, to in zip(split.results, type.types, strict=True)]
            made.append(create_op("pir_vec.combine", members, {}, [type], op.location))
        elif dtype_of(value.type) == dtype_of(type):
            return value
        else:
            made.append(_transfer(value, "cast", {"dtype": dtype_of(type)}, type, op))
        return made[-1].results[0]

    for index, operand in enumerate(op.operands):
        if holds(operand.type, narrow):
            op.operands[index] = cast(operand, retyped(operand.type), made := [])
            _block(op).insert_ops_before(made, op)
    for result in op.results:
        if holds(type := result.type, narrow):
            result._type = retyped(type)
            if result.first_use is not None:
                replace_uses(result, cast(result, type, made := []))
                made[0].operands[0] = result
                _block(op).insert_ops_after(made, op)
