"""PIR's types. Dense tensors, lists and null are MLIR's own `tensor`, `tuple` and `none`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, TypeVar, cast

from xdsl.dialects import builtin
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    ComplexType,
    DenseArrayBase,
    IntegerAttr,
    IntegerType,
    NoneAttr,
    NoneType,
    Signedness,
    StringAttr,
    TensorType,
    TupleType,
)
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition

from xpir.errors import UnsupportedError, VerifyError

if TYPE_CHECKING:
    import numpy as np

NULL_TYPE = NoneType()
NO_ENCODING = NoneAttr()

ELEMENT_TYPES: dict[str, Attribute] = {
    "bool": builtin.i1,
    **{f"int{bits}": IntegerType(bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": IntegerType(bits, Signedness.UNSIGNED) for bits in (8, 16, 32, 64)},
    "index": builtin.IndexType(),
    "float16": builtin.f16,
    "bfloat16": builtin.bf16,
    "float32": builtin.f32,
    "float64": builtin.f64,
    "complex64": ComplexType(builtin.f32),
    "complex128": ComplexType(builtin.f64),
    "float8_e4m3fn": builtin.Float8E4M3FNType(),
    "float8_e5m2": builtin.Float8E5M2Type(),
    "undefined": NULL_TYPE,
}
DTYPE_NAMES = {element: name for name, element in ELEMENT_TYPES.items()}


@irdl_attr_definition
class StorageAttr(ParametrizedAttribute):
    """The encoding of a tensor whose layout, LoD or offset is not the usual NCHW, none and 0."""

    name = "pir.storage"

    layout: StringAttr
    lod: ArrayAttr[DenseArrayBase[IntegerType]]
    offset: IntegerAttr


@irdl_attr_definition
class SelectedRowsType(ParametrizedAttribute, TypeAttribute):
    name = "pd_op.selected_rows"

    tensor: TensorType


@irdl_attr_definition
class TensorArrayType(ParametrizedAttribute, TypeAttribute):
    """A growing array of tensors; `tensor` describes one member."""

    name = "pd_op.tensor_array"

    tensor: TensorType


@irdl_attr_definition
class SparseCooType(ParametrizedAttribute, TypeAttribute):
    name = "pd_op.sparse_coo"

    tensor: TensorType
    non_zero_dims: DenseArrayBase
    indices: Attribute
    values: Attribute


@irdl_attr_definition
class SparseCsrType(ParametrizedAttribute, TypeAttribute):
    name = "pd_op.sparse_csr"

    tensor: TensorType
    crows: Attribute
    cols: Attribute
    values: Attribute


TENSOR_WRAPPERS = (SelectedRowsType, TensorArrayType, SparseCooType, SparseCsrType)

AttributeT = TypeVar("AttributeT", bound=Attribute)

_shared: dict[Attribute, Attribute] = {NULL_TYPE: NULL_TYPE}
_tuples: dict[tuple[int, ...], TupleType] = {}


def shared(attribute: AttributeT) -> AttributeT:
    """The one object that stands for all types or attributes equal to this one."""
    known = vars(attribute)
    if "_shared" not in known:
        known["_shared"] = _shared.setdefault(attribute, attribute)
    return cast(AttributeT, known["_shared"])


def tensor_type(shape: Iterable[int], dtype: str, encoding: Attribute | None = None) -> TensorType:
    """The one shared type for this shape (-1 is dynamic), Paddle dtype name and encoding."""
    return _tensor_type(tuple(shape), dtype, encoding)


@cache
def _tensor_type(shape: tuple[int, ...], dtype: str, encoding: Attribute | None) -> TensorType:
    if dtype not in ELEMENT_TYPES:
        raise UnsupportedError(f"a tensor cannot hold elements of type {dtype}")
    dims = [DYNAMIC_INDEX if dim == -1 else int(dim) for dim in shape]
    return shared(TensorType(ELEMENT_TYPES[dtype], dims, NO_ENCODING if encoding is None else encoding))


def tuple_type(members: Iterable[Attribute]) -> TupleType:
    """The one shared type for a list of values of these types."""
    members = tuple(map(shared, members))
    key = tuple(map(id, members))  # Shared objects live, and keep their ids, for good.
    if key not in _tuples:
        _tuples[key] = shared(TupleType.new([ArrayAttr(members)]))
    return _tuples[key]


def dense_part(type: Attribute) -> TensorType:
    """The tensor type itself, or the one inside a sparse, selected-rows or array type."""
    if isinstance(type, TensorType):
        return type
    if isinstance(type, TENSOR_WRAPPERS):
        return type.tensor
    raise VerifyError(f"expected a tensor, found {type}")


# Types are immutable and shared, and xDSL's accessors are slow, so each type remembers its answers.
def shape_of(type: Attribute) -> tuple[int, ...]:
    known = vars(type)
    if "_shape" not in known:
        known["_shape"] = tuple(-1 if dim == DYNAMIC_INDEX else dim for dim in dense_part(type).get_shape())
    return known["_shape"]


def dtype_of(type: Attribute) -> str:
    known = vars(type)
    if "_dtype" not in known:
        element = dense_part(type).element_type
        if element not in DTYPE_NAMES:
            raise VerifyError(f"Paddle has no element type {element}")
        known["_dtype"] = DTYPE_NAMES[element]
    return known["_dtype"]


def encoding_of(type: Attribute) -> Attribute | None:
    encoding = dense_part(type).encoding
    return None if isinstance(encoding, NoneAttr) else encoding


def with_shape(type: Attribute, shape: Iterable[int]) -> TensorType:
    return tensor_type(shape, dtype_of(type), encoding_of(type))


def storage(layout: str, lod: Iterable[Iterable[int]] = (), offset: int = 0) -> StorageAttr | None:
    """The encoding for `tensor_type`; None for the usual storage."""
    if layout == "NCHW" and not lod and not offset:
        return None
    levels = ArrayAttr(DenseArrayBase.from_list(builtin.i64, list(level)) for level in lod)
    return StorageAttr(StringAttr(layout), levels, IntegerAttr(offset, builtin.i64))


def storage_of(type: Attribute) -> tuple[str, list[list[int]], int]:
    """The layout, LoD and offset of a tensor type."""
    encoding = encoding_of(type)
    if not isinstance(encoding, StorageAttr):
        return "NCHW", [], 0
    lod = [list(level.get_values()) for level in encoding.lod]
    return encoding.layout.data, lod, encoding.offset.value.data


@cache
def numpy_dtype(name: str) -> np.dtype:
    import numpy as np

    if name == "bfloat16" or name.startswith("float8"):
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    if name not in ELEMENT_TYPES or name == "undefined":
        raise UnsupportedError(f"arrays cannot hold elements of type {name}")
    return np.dtype("int64" if name == "index" else name)
