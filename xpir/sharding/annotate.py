"""Meshes and splits as a user writes them: `dp=2,mp=4` and `NAME=-,mp`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from math import prod

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from xpir.dialects.create import make_op
from xpir.dialects.pd_dist import ReshardOp, ShardTensorOp, dist_of, sharded_type
from xpir.dialects.placements import Mesh, Sharding
from xpir.dialects.types import dtype_of, shape_of
from xpir.errors import InputError, LimitError
from xpir.limits import MAX_MESH_RANKS
from xpir.ops.analysis import infer_shapes
from xpir.ops.interface import input_name, output_name, weight_name
from xpir.sharding.distribute import place


def parse_mesh(text: str) -> Mesh:
    axes = [re.fullmatch(r"\s*([A-Za-z_]\w*)\s*=\s*([1-9]\d{0,8})\s*", item) for item in text.split(",")]
    sizes = {axis[1]: int(axis[2]) for axis in axes if axis}
    if len(sizes) != len(axes):
        raise InputError(
            f"a mesh is a list of distinct axes with their sizes, such as dp=2,mp=4, not {text!r}"
        )
    if (ranks := prod(sizes.values())) > MAX_MESH_RANKS:
        raise LimitError(f"the mesh has {ranks:,} ranks; the limit is {MAX_MESH_RANKS:,}")
    return Mesh(tuple(sizes.values()), tuple(range(ranks)), tuple(sizes))


def parse_split(split: str, mesh: Mesh) -> tuple[str, list[int]]:
    """The name and the dims mapping."""
    name, _, text = split.rpartition("=")
    axes = [item.strip() for item in text.split(",")] if text else []
    if not name or not {*axes} <= {*mesh.names, "-"}:
        raise InputError(
            f"a split is NAME= and, for each dimension, {' or '.join(mesh.names)} or -; not {split!r}"
        )
    if any(axes.count(axis) > 1 for axis in mesh.names):
        raise InputError(f"a mesh axis can split only one dimension: {split}")
    return name, [-1 if axis == "-" else mesh.names.index(axis) for axis in axes]


def apply_splits(module: ModuleOp, mesh: Mesh, splits: Iterable[str]) -> None:
    """Place the inputs, parameters and outputs that each `NAME=AXIS,...` names. A later one wins.

    A name that nothing has is a pattern, with `*`, `?` and `[...]`.
    """
    named: dict[str, list[Operation]] = {}
    for operation in module.ops:
        for name in (input_name(operation), weight_name(operation), output_name(operation)):
            if name is not None:
                named.setdefault(name, []).append(operation)
    chosen: dict[str, tuple[str, list[int]]] = {}
    for split in splits:
        pattern, mapping = parse_split(split, mesh)
        names = [pattern] if pattern in named else [name for name in named if fnmatchcase(name, pattern)]
        if not names:
            known = ", ".join(list(named)[:12]) + ", ..." * (len(named) > 12)
            raise InputError(f"no input, parameter or output is called {pattern!r}; there are {known}")
        chosen |= dict.fromkeys(names, (split, mapping))

    shapes = infer_shapes(module) if any(op.operands for name in chosen for op in named[name]) else None
    for name, (split, mapping) in chosen.items():
        for operation in named[name]:
            value = (operation.operands or operation.results)[0]
            type = value.type if shapes is None else shapes.type_of(value)
            if not isinstance(type, TensorType) or len(shape := shape_of(type)) != len(mapping):
                raise InputError(
                    f"{name!r} is a {type}, so its split needs an item for each dimension: {split}"
                )
            sharding = Sharding.from_dims_mapping(mesh, mapping)
            if not operation.operands:
                place(value, sharding)
                continue
            placing = (ReshardOp if dist_of(value.type) else ShardTensorOp).name
            placed = make_op(placing, [value], {}, [sharded_type(shape, dtype_of(type), sharding)])
            Rewriter.insert_op(placed, InsertPoint.before(operation))
            operation.operands[0] = placed.results[0]
