"""What the ranks' programs do not say: how inputs are dealt out and outputs collected, and the rings."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from xpir.dialects.placements import Mesh
from xpir.errors import FormatError, UnsupportedError
from xpir.ops import Tensor
from xpir.ops.interface import inputs_of, outputs_of
from xpir.sharding import MANIFEST
from xpir.sharding.assumptions import as_text
from xpir.symbolic import symbols_of

if TYPE_CHECKING:
    from xpir.sharding.dense import Partition

WORLD = 0  # the ring of all ranks, in which a peer's index is its rank
SIZE_INPUT = "size_of_"  # a dynamic size that a rank cannot see in its shards is the length of such an input


def rank_file(folder: Path, rank: int) -> Path:
    return folder / f"rank{rank}.json"


class Placed(msgspec.Struct):
    """An input or an output. A size, blocks or unit may be a formula over the inputs' sizes."""

    dtype: str
    shape: list[int | str]
    mesh: Mesh
    dims_mapping: list[int | tuple[int, int | str, int | str]]
    partials: list[tuple[int, str]]


class Manifest(msgspec.Struct):
    rings: Annotated[list[list[int]], msgspec.Meta(min_length=1)]  # by ring_id; the first has every rank
    inputs: dict[str, Placed]
    outputs: dict[str, Placed]
    assumes: list[str]  # conditions on the sizes of the inputs

    def __post_init__(self) -> None:
        placed = (*self.inputs.values(), *self.outputs.values())
        named = {rank for ranks in (*self.rings, *(item.mesh.ranks for item in placed)) for rank in ranks}
        if (
            not self.ranks
            or self.rings[WORLD] != list(range(self.ranks))
            or not named <= set(self.rings[WORLD])
        ):
            raise ValueError("the first ring must list every rank, in order")

    @property
    def ranks(self) -> int:
        return len(self.rings[0])

    def encode(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"

    @staticmethod
    def read(folder: Path) -> Manifest:
        path = folder / MANIFEST
        try:
            return msgspec.json.decode(path.read_bytes().decode("utf-8-sig"), type=Manifest)
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise FormatError(f"this is not what `xpir shard` writes: {error}", file=str(path)) from None


def manifest_of(partition: Partition) -> Manifest:
    trace = partition.trace

    def text(size: object) -> int | str:
        return size if isinstance(size, int) else str(size)

    def placed(name: str, x: Tensor, declared: Tensor) -> Placed:
        if (sharding := partition.shardings.get(x) if isinstance(x, Tensor) else None) is None:
            raise UnsupportedError(f"{name!r} is not a dense tensor, so it cannot pass between ranks")
        if any(not symbols_of(x.shape[shard.dim]) <= trace.input_symbols for _, shard in sharding.shards()):
            raise UnsupportedError(f"{name!r} cannot be split along a dimension whose size depends on data")
        mapping = [
            e if isinstance(e, int) else (e[0], text(e[1]), text(e[2])) for e in sharding.dims_mapping(x.ndim)
        ]
        return Placed(x.dtype, [*map(text, declared.shape)], sharding.mesh, mapping, sharding.partials())

    return Manifest(
        [list(ring) for ring in partition.rings],
        {name: placed(name, trace.values[x], trace.shapes[x]) for name, x in inputs_of(trace.module).items()},
        {
            name: placed(name, trace.values[x], trace.values[x])
            for name, x in outputs_of(trace.module).items()
        },
        as_text(trace.assumed),
    )
