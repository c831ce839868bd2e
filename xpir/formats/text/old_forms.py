"""Brings ops that an older Paddle printed to today's signatures."""

from collections.abc import Collection

from xdsl.dialects.builtin import ArrayAttr, TensorType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from xpir.dialects.attributes import array_of, from_python, to_python
from xpir.dialects.base import PERSISTABLE, STOP_GRADIENT
from xpir.dialects.catalog import REQUIRED, Operand, Signature
from xpir.dialects.create import make_null, make_op
from xpir.dialects.types import dtype_of, shape_of, tensor_type

_OP_NAMES = {"builtin.get_parameter": "builtin.parameter"}
_FLAG_NAMES = {"is_persistable": PERSISTABLE, "is_persisable": PERSISTABLE}
_ARGUMENT_NAMES = {"keep_dim": "keepdim", "dim": "axis", "dims": "axis"}
# Attributes that came later, with no default: the value that means what the op did before.
_LATER_ATTRIBUTES = {
    ("cinn_op.reduce_sum", "dtype"): None,
    ("cinn_op.reduce_prod", "reduce_all"): False,
}
_HAD_XSHAPE = frozenset(
    f"pd_op.{name}{mark}" for name in ("reshape", "squeeze", "unsqueeze", "flatten") for mark in ("", "_")
)
_CPU, _NO_PLACE = (1, 0, ""), (0, 0, "")


def current_op_name(name: str) -> str:
    return f"pd_op.{name[3:]}" if name.startswith("pd.") else _OP_NAMES.get(name, name)


def current_key(key: str, arguments: Collection[str]) -> str:
    """Today's name for an attribute of an op with these arguments."""
    if key not in arguments and _ARGUMENT_NAMES.get(key) in arguments:
        return _ARGUMENT_NAMES[key]
    return _FLAG_NAMES.get(key, key)


def feed_as_data(attributes: dict[str, Attribute], type: TensorType) -> None:
    attributes.pop("col", None)
    attributes["shape"] = from_python(shape_of(type), "IntArray")
    attributes["dtype"] = from_python(dtype_of(type), "DataType")
    attributes["place"] = from_python(_NO_PLACE, "Place")


def add_later_attributes(signature: Signature, attributes: dict[str, Attribute]) -> None:
    for name, kind, default, _ in signature.attributes:
        if name not in attributes:
            value = _LATER_ATTRIBUTES.get((signature.name, name), default)
            if value is not REQUIRED:
                attributes[name] = from_python(value, kind)


def later_operands(
    missing: tuple[Operand, ...], attributes: dict[str, Attribute], block: Block
) -> list[SSAValue]:
    """Values for operands that were once attributes, or did not exist. It stops at one that must be given."""
    values: list[SSAValue] = []
    for operand in missing:
        if operand.mutable and operand.name in attributes:
            op = _constant(operand, attributes.pop(operand.name))
        elif operand.optional:
            op = make_null()
        else:
            break
        block.add_op(op)
        values.append(op.results[0])
    return values


def _constant(operand: Operand, attribute: Attribute) -> Operation:
    value, dtype = to_python(attribute), operand.element or "float32"
    if operand.mutable == "IntArray":
        fields = {"value": value, "dtype": "int64", "place": _CPU}
        return make_op("pd_op.full_int_array", (), fields, [tensor_type([len(value)], "int64")])
    fields = {"shape": (1,), "value": attribute, "dtype": dtype, "place": _CPU}
    return make_op("pd_op.full", (), fields, [tensor_type([1], dtype)])


def has_xshape(signature: Signature, result_count: int) -> bool:
    """Whether the second result is the one that once carried the operand's shape to the gradient op."""
    return result_count == 2 and signature.name in _HAD_XSHAPE


def drop_xshape_flags(attributes: dict[str, Attribute]) -> None:
    for key in (STOP_GRADIENT, PERSISTABLE):
        if isinstance(flags := attributes.get(key), ArrayAttr):
            attributes[key] = array_of(list(flags.data[:1]))
