"""Types in Paddle's printed text."""

from xdsl.dialects.builtin import DenseArrayBase, TensorType, TupleType, i64
from xdsl.ir import Attribute

from xpir.dialects.attributes import PLACE_KINDS
from xpir.dialects.pd_dist import dist_of, dist_type
from xpir.dialects.pd_kernel import allocated, place_of
from xpir.dialects.pir_cf import InletType, OutletType, StackType
from xpir.dialects.types import (
    ELEMENT_TYPES,
    NULL_TYPE,
    TENSOR_WRAPPERS,
    SelectedRowsType,
    SparseCooType,
    SparseCsrType,
    TensorArrayType,
    dtype_of,
    shape_of,
    tensor_type,
    tuple_type,
)
from xpir.errors import UnsupportedError
from xpir.formats.text.dist import dist_text, read_tensor_dist
from xpir.formats.text.scanner import Scanner, token

_DTYPES = {
    "b": "bool",
    "u8": "uint8",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
    "bf16": "bfloat16",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "index": "index",
    "undefined": "undefined",
}
_ELEMENT_WORDS = {dtype: word for word, dtype in _DTYPES.items()}
_WORDS: dict[str, Attribute] = {
    **{word: ELEMENT_TYPES[dtype] for word, dtype in _DTYPES.items()},
    "cf.stack": StackType(),
    "cf.inlet": InletType(),
    "cf.outlet": OutletType(),
    "<<NULL TYPE>>": NULL_TYPE,
}
_TYPE_WORDS = {type: word for word, type in _WORDS.items()}

# Each container's names, today's first; then what follows the place in its name, when it has one.
_NAMES: dict[type, tuple[str, ...]] = {
    TensorType: ("tensor", "builtin.tensor", "pd_op.tensor", "pd.tensor"),
    SelectedRowsType: ("pd_op.selectedrows",),
    TensorArrayType: ("pd_op.tensor_array",),
    SparseCooType: ("pd_op.sparsecootensor",),
}
_PLACED_NAMES: dict[type, str] = {
    SelectedRowsType: "tensor",
    TensorType: "tensor",
    TensorArrayType: "tensor_array",
    SparseCooType: "sparse_coo_tensor_type",
    SparseCsrType: "sparse_csr_tensor_type",
}
_PLACE_WORDS = {place: place for place in PLACE_KINDS.values()} | {"custom": "custom_device"}
_DIST_NAME = "pd_dist.tensor"
_CSR_NAME = "pd_op."  # Paddle prints no more of it.
_CONTAINERS: dict[str, tuple[type, str | None]] = {
    _DIST_NAME: (TensorType, None),
    **{name: (cls, None) for cls, names in _NAMES.items() for name in names},
    **{
        f"{word}_{name}": (cls, place)
        for place, word in _PLACE_WORDS.items()
        for cls, name in _PLACED_NAMES.items()
    },
}

CONTAINER_TYPE = token(r"([\w.]++<[^<>]*+>)")
_NAME = token(r"(<<NULL TYPE>>|[\w.]++)")
_SHAPE = token(r"((?:(?:-1|\d{1,18})x)*+)(\w++)")


def starts_type(word: str) -> bool:
    return word in _WORDS or word in _CONTAINERS or word == "vec"


def _container(cls: type, tensor: TensorType) -> Attribute:
    """The text has no parts of a sparse tensor, so they get sizes that say nothing."""
    if cls is TensorType:
        return tensor
    indices, values = tensor_type((-1,), "int64"), tensor_type((-1,), dtype_of(tensor))
    if cls is SparseCooType:
        return cls(tensor, DenseArrayBase.from_list(i64, [-1]), tensor_type((-1, -1), "int64"), values)
    return cls(tensor, indices, indices, values) if cls is SparseCsrType else cls(tensor)


def read_type(scanner: Scanner, depth: int = 0) -> Attribute:
    found = scanner.need(_NAME, "a type")
    name = found[1]
    if name in _WORDS:
        return _WORDS[name]
    if name == _CSR_NAME:
        return _container(SparseCsrType, tensor_type((-1, -1), "undefined"))
    if name == "vec":
        scanner.check_depth(depth + 1)
        scanner.expect("[")
        return tuple_type(scanner.items(lambda: read_type(scanner, depth + 1), "]"))
    if name not in _CONTAINERS:
        raise scanner.error(f"unknown type {name!r:.60}", found.start(1))
    scanner.expect("<")
    parts = scanner.need(_SHAPE, "dimensions and an element type")
    if parts[2] not in _DTYPES:
        raise scanner.error(f"unknown element type {parts[2]!r:.60}", parts.start(2))
    cls, place = _CONTAINERS[name]
    result = _container(cls, tensor_type(map(int, parts[1].split("x")[:-1]), _DTYPES[parts[2]]))
    if name == _DIST_NAME:
        scanner.expect(",")
        with scanner.blaming(found.start(1)):
            result = dist_type(result, read_tensor_dist(scanner))
    scanner.expect(">")
    return result if place is None else allocated(result, place)


def type_text(of: Attribute) -> str:
    if isinstance(of, TupleType):
        return f"vec[{','.join(map(type_text, of.types))}]"
    if not isinstance(of, (TensorType, *TENSOR_WRAPPERS)):
        if of not in _TYPE_WORDS:
            raise UnsupportedError(f"Paddle's text cannot hold the type {of}")
        return _TYPE_WORDS[of]
    if (element := _ELEMENT_WORDS.get(dtype_of(of))) is None:
        raise UnsupportedError(f"Paddle's text cannot hold tensors of {dtype_of(of)}")
    cls, dims = type(of), "".join(f"{dim}x" for dim in shape_of(of))
    if (place := place_of(of)) is not None:
        name = _PLACED_NAMES[cls]
        return f"{_PLACE_WORDS[place.partition(':')[0]]}_{name}<{dims if name == 'tensor' else ''}{element}>"
    if (dist := dist_of(of)) is not None:
        return f"{_DIST_NAME}<{dims}{element}, {dist_text(dist)}>"
    if cls is SparseCsrType:
        return _CSR_NAME
    return f"{_NAMES[cls][0]}<{'' if cls is TensorArrayType else dims}{element}>"
