"""The `pd_op` dialect, and the op classes of any other dialect in the catalog, made on first use."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, cast

from xdsl.dialects.builtin import NoneType, TensorType, TupleType
from xdsl.ir import Attribute, Dialect, Operation, SSAValue
from xdsl.irdl import attr_def, irdl_op_definition, operand_def, result_def, traits_def, var_operand_def
from xdsl.utils.exceptions import VerifyException

from xpir.dialects import catalog
from xpir.dialects.attributes import DTYPES, DataLayoutAttr, DataTypeAttr, PlaceAttr, from_python
from xpir.dialects.base import PirOp
from xpir.dialects.catalog import REQUIRED, Operand, Result, Signature
from xpir.dialects.effects import Canonicalizes, TensorEffects
from xpir.dialects.types import DTYPE_NAMES, TENSOR_WRAPPERS, dtype_of, shape_of


class CatalogOp(PirOp):
    """An op whose class comes from its signature."""

    SIGNATURE: ClassVar[Signature]

    def verify_(self) -> None:
        check_signature(self, self.SIGNATURE)


def check_signature(op: Operation, signature: Signature) -> None:
    """Checks the op's operands and results, and that it has every attribute of the signature."""
    operands = signature.operands
    if operands and operands[-1].is_variadic:
        operands += operands[-1:] * (len(op.operands) - len(operands))
    _check_values("operand", operands, op.operand_types)
    _check_values("result", signature.results, op.result_types)
    for attribute in signature.attributes:
        if attribute.name not in op.attributes:
            raise VerifyException(f"attribute '{attribute.name}' is missing")


class _InputOp(CatalogOp):
    """`pd_op.data`, whose attributes mostly repeat its type."""

    LABEL: ClassVar = "name"

    @classmethod
    def implied_attributes(
        cls, operands: Sequence[SSAValue], result_types: Sequence[Attribute]
    ) -> dict[str, Attribute]:
        implied = {"place": from_python((0, 0, ""), "Place")}
        for type in result_types[:1]:
            if isinstance(type, TensorType) and DTYPE_NAMES.get(type.element_type) in DTYPES:
                implied["shape"] = from_python(shape_of(type), "IntArray")
                implied["dtype"] = from_python(dtype_of(type), "DataType")
        return implied | super().implied_attributes(operands, result_types)


def _check_values(role: str, declared: tuple[Operand, ...] | tuple[Result, ...], types: Any) -> None:
    if len(declared) != len(types):
        names = f" ({', '.join(slot.name for slot in declared)})" if declared else ""
        plural = "" if len(declared) == 1 else "s"
        raise VerifyException(f"{len(declared)} {role}{plural} expected{names}, {len(types)} found")
    for slot, type in zip(declared, types, strict=True):
        if not _fits(slot, type):
            wanted = "a list of tensors" if slot.is_list else "a tensor"
            found = "null" if isinstance(type, NoneType) else type
            raise VerifyException(f"{role} '{slot.name}': {wanted} expected, {found} found")


def _fits(slot: Operand | Result, type: Attribute) -> bool:
    if isinstance(type, NoneType):
        # Paddle leaves a result null whenever it is not wanted, such as the gradient of a constant.
        return slot.optional or isinstance(slot, Result)
    if isinstance(type, TupleType):
        return slot.is_list or (isinstance(slot, Operand) and slot.mutable == "IntArray")
    return not slot.is_list and isinstance(type, (TensorType, *TENSOR_WRAPPERS))


def is_single(signature: catalog.Signature, name: str, value: Any) -> bool:
    """Whether Paddle would write this Scalar as a float32. Its fusion passes crash on a double there."""
    scalars = (a.name for a in signature.attributes if (a.kind, a.element) == ("Scalar", "float32"))
    return isinstance(value, float) and name in scalars


@cache
def catalog_class(name: str) -> type[CatalogOp]:
    signature = catalog.signature(name)
    assert signature is not None
    body: dict[str, Any] = {
        "name": name,
        "__annotations__": dict.fromkeys(("SIGNATURE", "KINDS", "DEFAULTS"), ClassVar),
        "SIGNATURE": signature,
        "KINDS": {a.name: a.kind for a in signature.attributes},
        "DEFAULTS": {
            a.name: from_python(a.default, "f32" if is_single(signature, a.name, a.default) else a.kind)
            for a in signature.attributes
            if a.default is not REQUIRED
        },
        "traits": traits_def(TensorEffects(), Canonicalizes()),
    }

    def declare(field: str, definition: Any) -> None:
        while field in body or field in _TAKEN:
            field += "_"
        body[field] = definition

    for operand in signature.operands:
        declare(operand.name, var_operand_def() if operand.is_variadic else operand_def())
    for attribute in signature.attributes:
        declare(attribute.name, attr_def(Attribute, attr_name=attribute.name))
    for result in signature.results:
        declare(result.name, result_def())
    base = _InputOp if name == "pd_op.data" else CatalogOp
    cls = irdl_op_definition(cast(type[CatalogOp], type(name.partition(".")[2], (base,), body)))
    del cls.verify_  # The signature's own check is stricter, and names the operand at fault.
    return cls


_TAKEN = frozenset(dir(CatalogOp)) | {"attributes", "properties", "location"}

ATTRIBUTES = [DataTypeAttr, DataLayoutAttr, PlaceAttr, *TENSOR_WRAPPERS]


def catalog_dialect(prefix: str, *, with_ops: bool) -> Dialect:
    """A dialect of the catalog. xDSL's own contexts need every class at once; xpir's makes them on use."""
    names = [name for name in catalog.names() if name.startswith(f"{prefix}.")] if with_ops else []
    return Dialect(prefix, [catalog_class(name) for name in names], ATTRIBUTES if prefix == "pd_op" else [])
