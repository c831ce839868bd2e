"""The JSON of auto-parallel types and attributes. It is imported only for programs that have some."""

from typing import Any

from msgspec import Raw
from xdsl.ir import Attribute

from xpir.dialects import pd_dist
from xpir.dialects.placements import Mesh
from xpir.dialects.types import TensorType
from xpir.errors import FormatError, UnsupportedError
from xpir.formats.paddle_json.decode import Decoding, unpack
from xpir.formats.paddle_json.encode import encode_attribute, encode_type, tagged
from xpir.formats.paddle_json.tags import Int64

_Integers = tuple[Int64, ...]


def _mesh(decoding: Decoding, raw: Raw, depth: int) -> Mesh:
    if not isinstance(mesh := decoding.attribute(raw, depth), pd_dist.MeshAttr):
        raise FormatError(f"a process mesh expected, {mesh} found")
    return mesh.value


def decode_dist_type(decoding: Decoding, data: Raw, depth: int) -> Attribute:
    raw_dense, raw_dist, local_shape = unpack(data, tuple[Raw, Raw, _Integers], "dist tensor")
    dense, dist = decoding.type(raw_dense, depth), decoding.attribute(raw_dist, depth)
    if (
        not isinstance(dense, TensorType)
        or pd_dist.dist_of(dense)
        or type(dist) is not pd_dist.TensorDistAttr
    ):
        raise FormatError("a dist tensor must be a dense tensor with a tensor dist attribute")
    return pd_dist.dist_type(dense, dist, local_shape)


def decode_dist_attribute(decoding: Decoding, tag: str, data: Raw, depth: int) -> Attribute | None:
    """None for a tag that xpir does not know."""
    if tag == "4.a_process_mesh":
        return pd_dist.mesh_attr(Mesh(*unpack(data, tuple[_Integers, _Integers, tuple[str, ...]], tag)))
    if tag == "4.a_tensor_dist":
        mesh, mapping, partials = unpack(data, tuple[Raw, _Integers, list[tuple[Int64, Int64]]], tag)
        return pd_dist.paddle_tensor_dist(_mesh(decoding, mesh, depth), mapping, partials)
    if tag == "4.a_op_dist":
        mesh, *sides, chunk_id = unpack(data, tuple[Raw, list[Raw], list[Raw], Int64], tag)
        operands, results = ([decoding.attribute(entry, depth) for entry in side] for side in sides)
        return pd_dist.op_dist(_mesh(decoding, mesh, depth), operands, results, chunk_id)
    return None


def encode_dist_type(type: TensorType) -> dict[str, Any]:
    if (dist := pd_dist.dist_of(type)) is None:
        raise UnsupportedError(f"Paddle's JSON cannot hold the type {type}")
    parts = [encode_type(pd_dist.dense_type(type)), encode_attribute(dist), pd_dist.local_shape_of(type)]
    return tagged("4.t_dist_dtensor", parts)


def encode_dist_attribute(attribute: Attribute) -> dict[str, Any]:
    match attribute:
        case pd_dist.MeshAttr():
            return tagged("4.a_process_mesh", attribute.value)
        case pd_dist.TensorDistAttr():
            _, mapping, partials = attribute.paddle_fields()
            return tagged("4.a_tensor_dist", [encode_attribute(attribute.mesh), mapping, partials])
        case pd_dist.OpDistAttr():
            sides = ([*map(encode_attribute, side)] for side in (attribute.operands, attribute.results))
            return tagged(
                "4.a_op_dist", [encode_attribute(attribute.mesh), *sides, attribute.chunk_id.value.data]
            )
    raise UnsupportedError(f"Paddle's JSON cannot hold the attribute {attribute}")
