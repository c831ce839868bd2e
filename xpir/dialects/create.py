"""Finding op classes by name, making ops, and reading them back as Python values."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, LocationAttr, ModuleOp, TensorType, UnregisteredOp
from xdsl.ir import Attribute, Dialect, Operation, Region, SSAValue

from xpir.dialects import (
    CATALOG_DIALECTS,
    DIALECT_NAMES,
    WRITTEN_DIALECTS,
    catalog,
    pd_dist,
    pir,
    pir_cf,
    pir_vec,
)
from xpir.dialects.aliasing import all_ops
from xpir.dialects.attributes import from_python, layer_path, to_python
from xpir.dialects.base import NO_LOCATION, PERSISTABLE, STOP_GRADIENT, PirOp, new_op
from xpir.dialects.catalog import Signature
from xpir.dialects.pd_op import catalog_class, catalog_dialect, is_single
from xpir.dialects.types import NULL_TYPE, dtype_of
from xpir.errors import VerifyError

_OUR_NAMES = {
    cls.PADDLE_NAME: cls.name
    for module in (pir, pir_cf, pir_vec, pd_dist)
    for cls in module.DIALECT.operations
    if issubclass(cls, PirOp) and cls.PADDLE_NAME
}
_FLAG_KINDS = {STOP_GRADIENT: "bool[]", PERSISTABLE: "bool[]"}
_UNKNOWN_NAME = "op_name__"  # Where xDSL keeps the name of an op that it does not know.


def load_dialect(name: str, *, with_catalog_ops: bool = True) -> Dialect:
    if name in CATALOG_DIALECTS:
        return catalog_dialect(name, with_ops=with_catalog_ops)
    return import_module(f"xpir.dialects.{name}").DIALECT


_classes: dict[str, type[Operation]] = {}
_unknown_class: Callable[[str], type[Operation]] = cache(UnregisteredOp.with_name)


def known_class(name: str) -> type[Operation] | None:
    if name not in _classes:
        prefix = name.partition(".")[0]
        if prefix in WRITTEN_DIALECTS:
            _classes.update((cls.name, cls) for cls in load_dialect(prefix).operations)
        elif catalog.signature(name) is not None:
            _classes[name] = catalog_class(name)
    return _classes.get(name)


def op_class(name: str) -> type[Operation]:
    """The class of the op with this name; for an unknown name, one of xDSL's unregistered ops."""
    return _classes.get(name) or known_class(name) or _unknown_class(name)


def create_op(
    name: str,
    operands: Sequence[SSAValue],
    attributes: dict[str, Attribute],
    result_types: Sequence[Attribute],
    location: LocationAttr | None = None,
    regions: Sequence[Region] = (),
) -> Operation:
    """An op with exactly these attributes, for readers. It takes `attributes` as its own dictionary."""
    cls = _classes.get(name)
    if cls is None and (cls := known_class(name)) is None:
        cls = _unknown_class(name)
        attributes[_UNKNOWN_NAME] = from_python(name, "str")
    return new_op(cls, operands, attributes, result_types, location, regions)


def make_op(
    name: str,
    operands: Sequence[SSAValue],
    attributes: Mapping[str, Any],
    result_types: Sequence[Attribute],
    location: LocationAttr | None = None,
    regions: Sequence[Region] = (),
) -> Operation:
    """An op from Python values or attributes, with the defaults and the usual `stop_gradient` filled in."""
    cls = op_class(name)
    model = cls if hasattr(cls, "KINDS") else PirOp
    kinds, made = model.KINDS, model.implied_attributes(operands, result_types)  # pyright: ignore
    for key, value in attributes.items():
        if (kind := kinds.get(key) or _FLAG_KINDS.get(key)) is not None:
            if kind == "Scalar" and _is_float32(result_types) and is_single(cls.SIGNATURE, key, value):  # pyright: ignore
                kind = "f32"
            try:
                made[key] = from_python(value, kind)
            except VerifyError as error:
                raise VerifyError(f"attribute '{key}': {error.cause}", place=name) from None
        elif isinstance(value, Attribute):
            made[key] = value
        else:
            raise VerifyError(f"it has no attribute '{key}'", place=name)
    for key in kinds:
        if key not in made:
            raise VerifyError(f"attribute '{key}' is missing", place=name)
    return create_op(name, operands, made, result_types, location, regions)


def _is_float32(types: Sequence[Attribute]) -> bool:
    return any(isinstance(first, TensorType) and dtype_of(first) == "float32" for first in types[:1])


def make_null() -> Operation:
    return new_op(pir.NullOp, (), {}, (NULL_TYPE,), NO_LOCATION)


def op_name(op: Operation) -> str:
    name = op.name
    return name if name != UnregisteredOp.name else to_python(op.attributes[_UNKNOWN_NAME])


def is_unknown(op: Operation) -> bool:
    return op.name == UnregisteredOp.name


def paddle_name(op: Operation) -> str:
    return getattr(op, "PADDLE_NAME", None) or op_name(op)


def from_paddle_name(name: str) -> str:
    """Our name for the op that Paddle calls `name`."""
    return _OUR_NAMES.get(name, name)


def signature_of(op: Operation) -> Signature | None:
    return getattr(op, "SIGNATURE", None)


def own_attributes(op: Operation) -> Mapping[str, Attribute]:
    """`op.attributes`, less the entry in which xDSL keeps an unknown op's name."""
    if _UNKNOWN_NAME in op.attributes:
        return {key: value for key, value in op.attributes.items() if key != _UNKNOWN_NAME}
    return op.attributes


def attribute_values(op: Operation) -> dict[str, Any]:
    """The attributes of the op's signature, or all those of an op without one, as Python values."""
    attributes = own_attributes(op)
    names = attributes if signature_of(op) is None else op.KINDS  # pyright: ignore[reportAttributeAccessIssue]
    return {name: to_python(attributes[name]) for name in names}


def is_counted(op: Operation) -> bool:
    """Whether Paddle's formats hold this as an op."""
    return type(op) not in (pir.NullOp, pir.KwargOp, ModuleOp)


def counted_ops(root: Operation) -> list[Operation]:
    """The ops inside `root` that Paddle's formats hold, in their order."""
    return list(filter(is_counted, all_ops(root)))


def op_numbers(module: ModuleOp) -> dict[Operation, int]:
    """The number by which messages know each op."""
    return {op: number for number, op in enumerate(counted_ops(module))}


def place_text(name: str, location: Attribute, number: int | None) -> str:
    """An op's place, as messages give it: `op 12 (pd_op.conv2d in /Backbone/)`."""
    layer = layer_path(location)
    text = f"{name} in {layer}" if layer and layer != "/" else name
    return text if number is None else f"op {number} ({text})"


def describe(op: Operation) -> str:
    """The op's place, for messages. It walks the program."""
    root = op.get_toplevel_object()
    number = op_numbers(root).get(op) if isinstance(root, ModuleOp) else None
    return place_text(op_name(op), op.location, number)


class _LazyContext(Context):
    def get_optional_op(self, name: str, *, dialect_stack: Sequence[str] = ()) -> type[Operation] | None:
        return known_class(name) or super().get_optional_op(name, dialect_stack=dialect_stack)


def make_context() -> Context:
    """A context with xpir's dialects, which admits unknown ops and makes op classes on first use."""
    context = _LazyContext(allow_unregistered=True)
    context.load_dialect(Builtin)
    for name in DIALECT_NAMES:
        context.register_dialect(name, partial(load_dialect, name, with_catalog_ops=False))
    return context
