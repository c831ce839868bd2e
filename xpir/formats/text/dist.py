"""Meshes, placements and `op_dist_attr` in Paddle's printed text."""

from collections.abc import Iterable
from math import prod

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute

from xpir.dialects.pd_dist import MeshAttr, OpDistAttr, TensorDistAttr, mesh_attr, op_dist, paddle_tensor_dist
from xpir.dialects.placements import REDUCTIONS, Mesh, Partial, Placement, Shard
from xpir.errors import LimitError
from xpir.formats.text.scanner import Scanner, token
from xpir.limits import MAX_RANK

NULL_ATTRIBUTE_TEXT = "<#AttrNull>"

_REDUCTION_NAMES = ("SUM", "MAX", "MIN", "PRODUCT", "AVG", "ANY", "ALL")
_MOST_IMPLIED_RANKS = 2**16

_RANKS = token(r",\s*process_ids:")
_MAPPING = token(r",?\s*dims_map(?:pings|ing):")
_PARTIAL = token(rf",\s*partial\((\d{{1,9}}),\s*({'|'.join(_REDUCTION_NAMES)})\)")
_PLACEMENTS = token(r",\s*placements:(\[[^\]]*+\])")
_NULL = token(rf"null|{NULL_ATTRIBUTE_TEXT}")


def _read_mesh(scanner: Scanner) -> Mesh:
    start = scanner.next_position()
    shape = scanner.integers()
    if len(shape) > MAX_RANK:
        raise scanner.error(f"a mesh has {len(shape)} axes; the limit is {MAX_RANK}", start, LimitError)
    if scanner.take(_RANKS):
        ranks = scanner.integers()
    elif all(size > 0 for size in shape) and prod(shape) <= _MOST_IMPLIED_RANKS:
        ranks = range(prod(shape))  # Older versions left them out.
    else:
        raise scanner.expected("',process_ids:'")
    mesh = Mesh(tuple(shape), tuple(ranks), tuple(f"d{axis}" for axis in range(len(shape))))
    with scanner.blaming(start):
        mesh.check()
    return mesh


def _read_braced_mesh(scanner: Scanner) -> Mesh:
    scanner.expect("{")
    scanner.expect("shape:")
    mesh = _read_mesh(scanner)
    scanner.expect("}")
    return mesh


def read_tensor_dist(scanner: Scanner, mesh: Mesh | None = None) -> TensorDistAttr:
    """`mesh` is the op's, which older versions did not repeat for each value."""
    start = scanner.next_position()
    if scanner.accept("mesh_shape:"):
        mesh = _read_mesh(scanner)
    elif scanner.accept("mesh:"):
        mesh = _read_braced_mesh(scanner)
    elif mesh is None:
        raise scanner.expected("'mesh_shape:'")
    scanner.need(_MAPPING, "',dims_mappings:'")
    mapping, partials = scanner.integers(), []
    while partial := scanner.take(_PARTIAL):
        partials.append((int(partial[1]), _REDUCTION_NAMES.index(partial[2])))
    with scanner.blaming(start):
        dist = paddle_tensor_dist(mesh, mapping, partials)
    if (printed := scanner.take(_PLACEMENTS)) and printed[1].split() != _placements_text(dist).split():
        cause = f"these placements differ from those of the dims mapping, {_placements_text(dist)}"
        raise scanner.error(cause, printed.start(1))
    return dist


def read_mesh_or_tensor_dist(scanner: Scanner) -> Attribute:
    start = scanner.position
    scanner.expect("mesh_shape:")
    mesh = _read_mesh(scanner)
    if not scanner.take(_MAPPING):
        return mesh_attr(mesh)
    scanner.position = start
    return read_tensor_dist(scanner)


def read_op_dist(scanner: Scanner) -> OpDistAttr:
    start = scanner.next_position()
    scanner.expect("{")
    scanner.expect("mesh:")
    mesh = _read_braced_mesh(scanner)

    def member() -> TensorDistAttr | None:
        return None if scanner.take(_NULL) else read_tensor_dist(scanner, mesh)

    def entries(role: str) -> list[object]:
        found: list[object] = []
        while scanner.accept(f",{role}({len(found)}):{{"):
            found.append(scanner.items(member, "]") if scanner.accept("[") else member())
            scanner.expect("}")
        return found

    operands, results = entries("operand"), entries("result")
    chunk_id = scanner.integer() if scanner.accept(",chunk_id:") else -1
    scanner.expect("}")
    with scanner.blaming(start):
        return op_dist(mesh, operands, results, chunk_id)


def integers_text(integers: Iterable[int]) -> str:
    return f"[{','.join(map(str, integers))}]"


def _mesh_text(mesh: Mesh) -> str:
    return f"shape:{integers_text(mesh.shape)},process_ids:{integers_text(mesh.ranks)}"


def _placement_text(placement: Placement) -> str:
    if isinstance(placement, Shard):
        return f"Shard(dim={placement.dim})"
    if isinstance(placement, Partial):
        return f"Partial(reduce_type={_REDUCTION_NAMES[REDUCTIONS.index(placement.kind)]})"
    return "Replicate()"


def _placements_text(dist: TensorDistAttr) -> str:
    return f"[{', '.join(map(_placement_text, dist.value.placements))}]"


def dist_text(attribute: Attribute) -> str:
    """The text of any pd_dist attribute, or of an entry of `op_dist_attr`."""
    match attribute:
        case MeshAttr():
            return f"mesh_{_mesh_text(attribute.value)}"
        case TensorDistAttr():
            mesh, mapping, partials = attribute.paddle_fields()
            parts = (
                f"mesh_{_mesh_text(mesh)},dims_mappings:{integers_text(mapping)}",
                ",".join(f"partial({axis},{_REDUCTION_NAMES[code]})" for axis, code in partials),
                f"placements:{_placements_text(attribute)}",
            )
            return ", ".join(filter(None, parts))
        case OpDistAttr():
            entries = "".join(
                f",{role}({index}):{{{dist_text(entry)}}}"
                for role, listed in (("operand", attribute.operands), ("result", attribute.results))
                for index, entry in enumerate(listed)
            )
            mesh, chunk_id = _mesh_text(attribute.mesh.value), attribute.chunk_id.value.data
            return f"{{mesh:{{{mesh}}}{entries},chunk_id:{chunk_id}}}"
        case ArrayAttr():
            return f"[{','.join(map(dist_text, attribute.data))}]"
    return NULL_ATTRIBUTE_TEXT
