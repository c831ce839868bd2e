"""The three sharding passes in a row, with a report of what the result costs."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from xpir.dialects.verify import verify
from xpir.errors import XpirError
from xpir.formats.files import save_model, weights_path
from xpir.sharding import MANIFEST
from xpir.sharding.dense import Partition
from xpir.sharding.distribute import distribute
from xpir.sharding.lowering import lower_reshards
from xpir.sharding.manifest import Manifest, manifest_of, rank_file
from xpir.sharding.routes import LOCAL_KINDS
from xpir.transforms.dce import remove_dead_ops
from xpir.transforms.kernel_to_pd_op import lift_kernels
from xpir.transforms.propagate_sharding import PropagateSharding


class Sharded:
    """A program spread over ranks. `module` has a dist type on every tensor and a move for every collective.

    The options are those of `xpir shard`. `shapes` gives the input shapes at which dynamic sizes are costed.
    """

    def __init__(
        self,
        module: ModuleOp,
        mesh: str = "",
        splits: Iterable[str] = (),
        *,
        auto: bool = False,
        memory: int | None = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        options = PropagateSharding(mesh, tuple(splits), auto, memory)
        lift_kernels(module := module.clone())
        trace, self.plan = options.plan(module, shapes or {})
        self.module = distribute(trace, self.plan)
        self.steps = lower_reshards(self.module, shapes or {})

    @cached_property
    def partition(self) -> Partition:
        return Partition(self.module)

    @cached_property
    def manifest(self) -> Manifest:
        return manifest_of(self.partition)

    def rank_module(self, rank: int) -> ModuleOp:
        module = self.partition.program(rank)
        remove_dead_ops(module)
        verify(module)
        return module

    def report(self) -> dict[str, Any]:
        """Each figure is for the rank that has most of it."""
        graph, sent, collectives = self.plan.graph, Counter(), []
        for move, extent, cause in self.steps:
            if move.kind not in LOCAL_KINDS and (most := move.cost(extent)):
                sent.update(move.sent(extent))
                collectives.append(
                    {
                        "op": move.kind,
                        "axis": None if move.kind == "exchange" else move.before.mesh.names[move.axis],
                        "bytes": most,
                        "shape": list(extent.shape),
                        "from": move.before.describe(len(extent.shape)),
                        "to": move.after.describe(len(extent.shape)),
                        "cause": cause,
                    }
                )
        ranks = 1 + max((rank for node in graph.nodes for rank in node.mesh.ranks), default=0)
        return {
            "ranks": ranks,
            "bytes_per_rank": max(sent.values(), default=0),
            "bytes_by_rank": [sent[rank] for rank in range(ranks)],
            "flops_per_rank": self.plan.flops(),
            "weight_bytes_per_rank": (weights := self.plan.weight_bytes()),
            "memory_per_rank": weights + self.plan.peak_bytes(),
            "nominal_sizes": dict(graph.nominal),
            "collectives": collectives,
        }

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write each rank's program and its share of the weights. The manifest comes last, or not at all."""
        folder, manifest = Path(folder), self.manifest
        if folder.exists() and not folder.is_dir():
            raise XpirError("cannot write: it is not a folder", file=str(folder))
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(
            prefix=".xpir-", dir=folder if folder.exists() else folder.absolute().parent
        ) as staging:
            for rank in range(manifest.ranks):
                save_model(self.rank_module(rank), rank_file(Path(staging), rank))
            Path(staging, MANIFEST).write_bytes(manifest.encode())
            folder.mkdir(exist_ok=True)
            old_ranks = Manifest.read(folder).ranks if (folder / MANIFEST).exists() else 0
            (folder / MANIFEST).unlink(missing_ok=True)
            for rank in range(max(old_ranks, manifest.ranks)):
                for file in (rank_file(folder, rank), weights_path(rank_file(folder, rank))):
                    file.unlink(missing_ok=True)
            for file in sorted(Path(staging).iterdir(), key=lambda file: file.name == MANIFEST):
                file.replace(folder / file.name)
