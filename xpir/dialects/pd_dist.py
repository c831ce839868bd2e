"""The `pd_dist` dialect: tensors that lie on a mesh of ranks, and the ops that place and move them.

A dist tensor is a builtin tensor of the global shape, with a `#pd_dist.tensor` as its encoding.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, TensorType, TupleType, UnitAttr, i64
from xdsl.ir import Attribute, Dialect, Operation, ParametrizedAttribute
from xdsl.irdl import attr_def, irdl_attr_definition, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.utils.exceptions import VerifyException

from xpir.dialects.attributes import NULL_ATTRIBUTE, to_python
from xpir.dialects.base import PirOp
from xpir.dialects.effects import TensorEffects
from xpir.dialects.placements import REDUCTIONS, Mesh, Sharding
from xpir.dialects.types import dtype_of, encoding_of, shape_of, tensor_type
from xpir.errors import UnsupportedError, VerifyError, XpirError

if TYPE_CHECKING:
    from xdsl.printer import Printer

OP_DIST_ATTR = "op_dist_attr"
ASSUMES = "pd_dist.assumes"  # on a module: conditions on the sizes of its inputs


@contextmanager
def as_xdsl_error() -> Iterator[None]:
    try:
        yield
    except XpirError as error:
        raise VerifyException(error.cause) from None


def _attribute(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return ArrayAttr(map(_attribute, value))
    if isinstance(value, int):
        return IntegerAttr(value, i64)
    if value is None:
        return NULL_ATTRIBUTE
    return value if isinstance(value, Attribute) else StringAttr(str(value))


def _print_plainly(printer: "Printer", attribute: Attribute) -> None:
    if isinstance(attribute, ArrayAttr):
        with printer.in_square_brackets():
            printer.print_list(attribute.data, lambda member: _print_plainly(printer, member))
    elif isinstance(attribute, IntegerAttr) and attribute.type == i64:
        printer.print_int(attribute.value.data)
    else:
        printer.print_attribute(attribute)


def _read_entry(entry: Any) -> Any:
    """An entry of a dims mapping. Blocks and units of dynamic size are formulas over the inputs' sizes."""
    match entry:
        case int() | (int(), int(), int()):
            return entry
        case (int(axis), int() | str() as blocks, int() | str() as unit):
            from xpir.symbolic import parse, symbol

            symbols = {name: symbol(name) for name in re.findall(r"[A-Za-z_]\w*", f"{blocks} {unit}")}
            return axis, parse(str(blocks), symbols), parse(str(unit), symbols)
    raise VerifyError("an entry of a dims mapping is -1, a mesh axis, or [axis, blocks, unit]")


class _DistAttr(ParametrizedAttribute):
    def print_parameters(self, printer: "Printer") -> None:
        """Prints integers without `: i64`, which every MLIR parser assumes."""
        with printer.in_angle_brackets():
            printer.print_list(self.parameters, lambda parameter: _print_plainly(printer, parameter))


@irdl_attr_definition
class MeshAttr(_DistAttr):
    name = "pd_dist.mesh"

    shape: ArrayAttr[IntegerAttr]
    ranks: ArrayAttr[IntegerAttr]
    axis_names: ArrayAttr[StringAttr]

    @property
    def value(self) -> Mesh:
        return Mesh(*map(to_python, self.parameters))

    def verify(self) -> None:
        with as_xdsl_error():
            self.value.check()


@irdl_attr_definition
class TensorDistAttr(_DistAttr):
    """For each dimension -1, a mesh axis or [axis, blocks, unit]; then [axis, kind] for each partial."""

    name = "pd_dist.tensor"

    mesh: MeshAttr
    dims_mapping: ArrayAttr
    partials: ArrayAttr

    @property
    def value(self) -> Sharding:
        known: Any = self.__dict__
        if "_value" not in known:
            known["_value"] = self._read()
        return known["_value"]

    def _read(self) -> Sharding:
        mapping, partials = to_python(self.dims_mapping), to_python(self.partials)
        mapping = [_read_entry(entry) for entry in mapping]
        if not all(type(entry) is tuple and tuple(map(type, entry)) == (int, str) for entry in partials):
            raise VerifyError('a partial is written [axis, "kind"]')
        return Sharding.from_dims_mapping(self.mesh.value, mapping, partials)

    def paddle_fields(self) -> tuple[Mesh, tuple[int, ...], list[tuple[int, int]]]:
        """The mesh, the dims mapping and the (axis, reduction code) pairs, as Paddle's formats hold them."""
        mapping = to_python(self.dims_mapping)
        if not all(type(entry) is int for entry in mapping):
            raise UnsupportedError("Paddle's formats cannot hold a shard with blocks or units; save as .mlir")
        partials = [(axis, REDUCTIONS.index(kind)) for axis, kind in to_python(self.partials)]
        return self.mesh.value, mapping, partials

    def verify(self) -> None:
        with as_xdsl_error():
            self.value.check(len(self.dims_mapping))


@irdl_attr_definition
class StoredAttr(_DistAttr):
    """The encoding of a dist tensor with an unusual storage, or a local shape that does not follow."""

    name = "pd_dist.stored"

    dist: TensorDistAttr
    local_shape: ArrayAttr[IntegerAttr]
    storage: Attribute


@irdl_attr_definition
class OpDistAttr(_DistAttr):
    """Where an op runs, and how it wants its operands and leaves its results.

    An entry is a `#pd_dist.tensor`, an array of them for a list, or `unit` for an absent value.
    """

    name = "pd_dist.op"

    mesh: MeshAttr
    operands: ArrayAttr
    results: ArrayAttr
    chunk_id: IntegerAttr

    def verify(self) -> None:
        ranks = set(self.mesh.value.ranks)
        for role, entries in (("operand", self.operands), ("result", self.results)):
            for index, entry in enumerate(entries):
                for member in entry.data if isinstance(entry, ArrayAttr) else [entry]:
                    if not isinstance(member, (TensorDistAttr, UnitAttr)):
                        raise VerifyException(f"{role} {index} needs a #pd_dist.tensor, found {member}")
                    inner = member.mesh.value if isinstance(member, TensorDistAttr) else None
                    if role == "operand" and inner and not ranks.issuperset(inner.ranks):
                        outer = self.mesh.value
                        raise VerifyException(
                            f"operand {index}'s mesh, {inner}, is outside the op's, {outer}"
                        )


@cache
def mesh_attr(mesh: Mesh) -> MeshAttr:
    mesh.check()
    return MeshAttr(*map(_attribute, mesh))


def paddle_tensor_dist(
    mesh: Mesh, mapping: Iterable[int], partials: Iterable[Sequence[int]]
) -> TensorDistAttr:
    """The inverse of `TensorDistAttr.paddle_fields`."""
    kinds = dict(enumerate(REDUCTIONS))
    return _tensor_dist(
        mesh, tuple(mapping), tuple((axis, kinds.get(code, str(code))) for axis, code in partials)
    )


def tensor_dist(sharding: Sharding, rank: int) -> TensorDistAttr:
    sharding.check(rank)
    return _tensor_dist(sharding.mesh, sharding.dims_mapping(rank), tuple(sharding.partials()))


@cache
def _tensor_dist(mesh: Mesh, mapping: tuple, partials: tuple) -> TensorDistAttr:
    Sharding.from_dims_mapping(mesh, mapping, partials).check(len(mapping))
    return TensorDistAttr(mesh_attr(mesh), _attribute(mapping), _attribute(partials))


def op_dist(mesh: Mesh, operands: Sequence[Any], results: Sequence[Any], chunk_id: int = -1) -> OpDistAttr:
    """Each entry is a TensorDistAttr, None, a list of those, or the attribute for one of the three."""
    try:
        return OpDistAttr(mesh_attr(mesh), *map(_attribute, (list(operands), list(results), chunk_id)))
    except VerifyException as error:
        raise VerifyError(str(error)) from None


def dist_type(dense: Attribute, dist: TensorDistAttr, local_shape: Iterable[int] | None = None) -> TensorType:
    """The type of a dense tensor once it is distributed. The local shape follows unless it is given."""
    shape, storage, encoding = shape_of(dense), encoding_of(dense), dist
    _check_fit(shape, dist)
    usual = dist.value.local_shape(shape)
    local = usual if local_shape is None else tuple(local_shape)
    if storage is not None or local != usual:
        encoding = StoredAttr(dist, _attribute(local), _attribute(storage))
    return tensor_type(shape, dtype_of(dense), encoding)


@cache
def sharded_type(shape: tuple[int, ...], dtype: str, sharding: Sharding) -> TensorType:
    return dist_type(tensor_type(shape, dtype), tensor_dist(sharding, len(shape)))


def dist_of(type: Attribute) -> TensorDistAttr | None:
    """None for any type but a dist tensor."""
    encoding = type.encoding if isinstance(type, TensorType) else None
    if isinstance(encoding, StoredAttr):
        return encoding.dist
    return encoding if isinstance(encoding, TensorDistAttr) else None


def sharding_of(type: Attribute) -> Sharding | None:
    dist = dist_of(type)
    return None if dist is None else dist.value


def dense_type(type: Attribute) -> TensorType:
    """A dist tensor's global type."""
    encoding = encoding_of(type)
    storage = encoding.storage if isinstance(encoding, StoredAttr) else NULL_ATTRIBUTE
    return tensor_type(shape_of(type), dtype_of(type), None if storage == NULL_ATTRIBUTE else storage)


def local_shape_of(type: Attribute) -> tuple[int, ...]:
    encoding, dist = encoding_of(type), dist_of(type)
    if isinstance(encoding, StoredAttr):
        return to_python(encoding.local_shape)
    return shape_of(type) if dist is None else dist.value.local_shape(shape_of(type))


def _check_fit(shape: tuple[int, ...], dist: TensorDistAttr) -> None:
    if len(dist.dims_mapping) != len(shape):
        raise VerifyError(f"a dims mapping of length {len(dist.dims_mapping)} cannot fit shape {list(shape)}")
    for _, (dim, blocks, unit) in dist.value.shards():
        if shape[dim] != -1 and shape[dim] % (blocks * unit) != 0:
            raise VerifyError(f"a dimension of {shape[dim]} is not {blocks} blocks of units of {unit}")


def _check_entry(entry: Attribute, type: Attribute, place: str) -> None:
    if isinstance(entry, UnitAttr):
        return
    if isinstance(type, TupleType):
        if not isinstance(entry, ArrayAttr) or len(entry) != len(type.types):
            raise VerifyError(f"{place} is a list of {len(type.types)}, and needs as many dist attributes")
        for member_entry, member_type in zip(entry.data, type.types, strict=True):
            _check_entry(member_entry, member_type, place)
    elif isinstance(type, TensorType):
        if not isinstance(entry, TensorDistAttr):
            raise VerifyError(f"{place} is one tensor, and needs one dist attribute")
        _check_fit(shape_of(type), entry)


def verify_distribution(op: Operation) -> None:
    """The rules for any op's dist results and `op_dist_attr`. Raises VerifyError."""
    for result in op.results:
        for type in result.type.types if isinstance(result.type, TupleType) else [result.type]:
            if (dist := dist_of(type)) is not None:
                _check_fit(shape_of(type), dist)
    if (attribute := op.attributes.get(OP_DIST_ATTR)) is None:
        return
    if not isinstance(attribute, OpDistAttr):
        raise VerifyError(f"{OP_DIST_ATTR} must be a #pd_dist.op")
    operands = () if isinstance(op, ShardTensorOp) else op.operands
    for role, entries, values in (
        ("operand", attribute.operands, operands),
        ("result", attribute.results, op.results),
    ):
        if len(entries) != len(values):
            if role == "operand" and not isinstance(op, PlacingOp):
                continue  # the ops that Paddle makes for a reshard list the reshard's operand instead
            raise VerifyError(f"{OP_DIST_ATTR} must list {len(values)} {role}s, not {len(entries)}")
        for index, (entry, value) in enumerate(zip(entries, values, strict=True)):
            _check_entry(entry, value.type, f"{role} {index}")


class PlacingOp(PirOp):
    """An op whose result holds the same global values as its operand."""

    TAKES_DIST: ClassVar[bool] = True

    input = operand_def(TensorType)
    output = result_def(TensorType)
    traits = traits_def(TensorEffects())

    def verify_(self) -> None:
        before, after = self.input.type, self.output.type
        if (dist_of(before) is not None) != self.TAKES_DIST:
            raise VerifyException(f"the operand must be a {'dist' if self.TAKES_DIST else 'dense'} tensor")
        if dist_of(after) is None:
            raise VerifyException("the result must be a dist tensor")
        if shape_of(before) != shape_of(after) or dtype_of(before) != dtype_of(after):
            raise VerifyException("the operand and the result must have the same global shape and dtype")


@irdl_op_definition
class ShardTensorOp(PlacingOp):
    """Says how a dense tensor lies on a mesh."""

    name = "pd_dist.shard_tensor"
    PADDLE_NAME: ClassVar = "dist_op.shard_tensor"
    TAKES_DIST: ClassVar = False


@irdl_op_definition
class ReshardOp(PlacingOp):
    """Moves a dist tensor to other placements, or to another mesh."""

    name = "pd_dist.reshard"
    PADDLE_NAME: ClassVar = "dist_op.reshard"


@irdl_op_definition
class MoveOp(PlacingOp):
    """One step of a reshard: a single collective, or a change that each rank makes alone."""

    name = "pd_dist.move"
    KINDS: ClassVar = {"kind": "str"}

    kind = attr_def(StringAttr)


DIALECT = Dialect(
    "pd_dist", [ShardTensorOp, ReshardOp, MoveOp], [MeshAttr, TensorDistAttr, StoredAttr, OpDistAttr]
)
