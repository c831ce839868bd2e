"""The `pd_kernel` dialect: ops bound to a kernel, and tensors bound to a device.

A kernel op keeps the operands, attributes and results of the op that `op_name` names.
"""

import re
from functools import cache
from typing import ClassVar

from xdsl.dialects.builtin import StringAttr, TensorType, TupleType
from xdsl.ir import Attribute, Dialect, ParametrizedAttribute
from xdsl.irdl import attr_def, irdl_attr_definition, irdl_op_definition, var_operand_def, var_result_def
from xdsl.utils.exceptions import VerifyException

from xpir.dialects import catalog
from xpir.dialects.attributes import DTYPES, LAYOUTS, PLACE_KINDS, UNDEFINED_DTYPE
from xpir.dialects.base import PirOp, check_kinds
from xpir.dialects.catalog import Signature
from xpir.dialects.pd_op import check_signature
from xpir.dialects.types import TENSOR_WRAPPERS, dtype_of, encoding_of, shape_of, tensor_type, tuple_type

ANY_LAYOUT = "Undefined(AnyLayout)"
BACKENDS = frozenset(("Undefined", "CPU", "GPU", "GPUDNN", "XPU", "KPS", "IPU", "ONEDNN", "CUSTOM"))
_PLUGGED_IN_BACKEND = r"[a-z][a-z0-9_]*"  # A custom device goes by its own name, such as npu.
_PLACE = rf"(?:{'|'.join(PLACE_KINDS.values())})(?::[0-9]+)?"


@irdl_attr_definition
class KernelKeyAttr(ParametrizedAttribute):
    """What selects one kernel among those of a name."""

    name = "pd_kernel.key"

    backend: StringAttr
    layout: StringAttr
    dtype: StringAttr

    def verify(self) -> None:
        if self.backend.data not in BACKENDS and not re.fullmatch(_PLUGGED_IN_BACKEND, self.backend.data):
            raise VerifyException(f"unknown backend {self.backend}")
        if self.layout.data not in LAYOUTS:
            raise VerifyException(f"unknown layout {self.layout}")
        if self.dtype.data not in DTYPES:
            raise VerifyException(f"unknown dtype {self.dtype}")


@cache
def kernel_key(backend: str, layout: str, dtype: str | None) -> KernelKeyAttr:
    return KernelKeyAttr(StringAttr(backend), StringAttr(layout), StringAttr(dtype or UNDEFINED_DTYPE))


@irdl_attr_definition
class AllocatedAttr(ParametrizedAttribute):
    """The encoding of a tensor that has a place, such as "cpu" or "gpu:1"."""

    name = "pd_kernel.allocated"

    place: StringAttr

    def verify(self) -> None:
        if not re.fullmatch(_PLACE, self.place.data):
            raise VerifyException(f"unknown place {self.place}")


@cache
def allocated(type: Attribute, place: str) -> Attribute:
    """The type with each of its tensors at this place. A type that holds no tensor stays as it is."""
    if isinstance(type, TensorType):
        return tensor_type(shape_of(type), dtype_of(type), AllocatedAttr(StringAttr(place)))
    if isinstance(type, TupleType):
        return tuple_type(allocated(member, place) for member in type.types)
    if isinstance(type, TENSOR_WRAPPERS):
        return type.new([allocated(type.tensor, place), *type.parameters[1:]])
    return type


def place_of(type: Attribute) -> str | None:
    """The place of an allocated tensor, tensor array or sparse tensor; None for any other type."""
    if isinstance(type, (TensorType, *TENSOR_WRAPPERS)):
        encoding = encoding_of(type)
        if isinstance(encoding, AllocatedAttr):
            return encoding.place.data
    return None


def source_signature(op_name: str) -> Signature | None:
    """The signature behind an `op_name`. A oneDNN op has that of its plain op, and further attributes."""
    return catalog.signature(re.sub(r"^onednn_op\.", "pd_op.", op_name))


class KernelOp(PirOp):
    KINDS: ClassVar = {"op_name": "str", "kernel_name": "str", "kernel_key": KernelKeyAttr.name}
    SOURCE_DIALECTS: ClassVar[tuple[str, ...]] = ("pd_op", "cinn_op")

    inputs = var_operand_def()
    op_name = attr_def(StringAttr)
    kernel_name = attr_def(StringAttr)
    kernel_key = attr_def(KernelKeyAttr)
    outputs = var_result_def()

    def verify_(self) -> None:
        dialect, _, short_name = self.op_name.data.partition(".")
        if dialect not in self.SOURCE_DIALECTS or not short_name:
            dialects = " or ".join(self.SOURCE_DIALECTS)
            raise VerifyException(f"op_name {self.op_name} does not name an op of {dialects}")
        if not self.kernel_name.data:
            raise VerifyException("kernel_name is empty")
        if (signature := source_signature(self.op_name.data)) is not None:
            try:
                check_signature(self, signature)
                check_kinds(self, {attribute.name: attribute.kind for attribute in signature.attributes})
            except VerifyException as error:
                raise VerifyException(f"as {self.op_name.data}: {error}") from None


class OneDnnKernelOp(KernelOp):
    SOURCE_DIALECTS: ClassVar = ("onednn_op",)

    def verify_(self) -> None:
        super().verify_()
        if self.kernel_key.backend.data != "ONEDNN":
            raise VerifyException(f'kernel_key has backend {self.kernel_key.backend}, not "ONEDNN"')


@irdl_op_definition
class PhiKernelOp(KernelOp):
    """Calls a kernel with the op's operands and attributes as its arguments."""

    name = "pd_kernel.phi_kernel"


@irdl_op_definition
class LegacyKernelOp(KernelOp):
    """Calls a kernel of Paddle's older kind, which fetches its arguments from a context."""

    name = "pd_kernel.legacy_kernel"


@irdl_op_definition
class CustomKernelOp(KernelOp):
    """Calls the kernel of an op that a user registered."""

    name = "pd_kernel.custom_kernel"
    PADDLE_NAME: ClassVar = "custom_kernel"
    SOURCE_DIALECTS: ClassVar = ("custom_op",)


@irdl_op_definition
class OneDnnPhiKernelOp(OneDnnKernelOp):
    name = "pd_kernel.onednn_phi_kernel"
    PADDLE_NAME: ClassVar = "onednn_kernel.phi_kernel"


@irdl_op_definition
class OneDnnMixedKernelOp(OneDnnKernelOp):
    """Falls back on the plain CPU kernel when oneDNN cannot take the operands that arrive."""

    name = "pd_kernel.onednn_phi_mixed_kernel"
    PADDLE_NAME: ClassVar = "onednn_kernel.phi_mixed_kernel"


@irdl_op_definition
class OneDnnLegacyKernelOp(OneDnnKernelOp):
    name = "pd_kernel.onednn_legacy_kernel"
    PADDLE_NAME: ClassVar = "onednn_kernel.legacy_kernel"


KERNEL_OPS = (
    PhiKernelOp,
    LegacyKernelOp,
    CustomKernelOp,
    OneDnnPhiKernelOp,
    OneDnnMixedKernelOp,
    OneDnnLegacyKernelOp,
)
DIALECT = Dialect("pd_kernel", list(KERNEL_OPS), [KernelKeyAttr, AllocatedAttr])
