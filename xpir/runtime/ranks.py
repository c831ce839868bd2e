"""Runs the ranks of a sharded program: all as threads of this process, or one in each MPI process."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xpir.builder import Builder
from xpir.dialects.placements import Sharding
from xpir.dialects.types import numpy_dtype
from xpir.errors import FormatError, InputError, XpirError
from xpir.formats.files import load_model
from xpir.ops.primitives.collectives import COMMUNICATOR
from xpir.runtime.collectives import Communicator, Transport, messages_of
from xpir.runtime.inputs import Inputs
from xpir.runtime.runner import Runner
from xpir.runtime.transports import Mailboxes, MpiTransport, PeerStoppedError, ThreadTransport
from xpir.sharding.assumptions import input_symbols, require_all
from xpir.sharding.manifest import SIZE_INPUT, WORLD, Manifest, Placed, rank_file
from xpir.sharding.pieces import assemble, holders, share_of
from xpir.symbolic import evaluate, parse

if TYPE_CHECKING:
    from xpir.transforms.shard import Sharded

Arrays = dict[str, np.ndarray]


class Ranks:
    """Call it with the whole inputs for the whole outputs. Under MPI only rank 0 gets them; the others, {}.

    `bytes_sent` then holds what each rank sent, not counting the collection of the outputs.
    """

    def __init__(
        self,
        manifest: Manifest,
        module_of: Callable[[int], ModuleOp],
        mpi: MpiTransport | None = None,
        optimise: bool = True,
    ) -> None:
        if mpi is not None and mpi.size != manifest.ranks:
            raise InputError(
                f"it has {manifest.ranks} ranks, but mpiexec started {mpi.size}; use -n {manifest.ranks}"
            )
        self.manifest, self.mpi = manifest, mpi
        self.input_names, self.output_names = list(manifest.inputs), list(manifest.outputs)
        self.bytes_sent: list[int] = []
        with Builder() as declared:
            inputs = [
                declared.input(
                    name, [size if isinstance(size, int) else -1 for size in item.shape], item.dtype
                )
                for name, item in manifest.inputs.items()
            ]
        self._shapes = [x.shape for x in inputs]
        self._symbols = input_symbols(declared.shapes)
        require_all(declared.shapes.constraints, manifest.assumes, self._symbols)
        self._inputs = Inputs(declared.shapes, {})
        self._runners: dict[int, Runner] = {}
        self._messages: dict[int, dict[int, list[str]]] = {}
        for rank in range(manifest.ranks) if mpi is None else [mpi.rank]:
            with _on_rank(rank):
                module = module_of(rank)
                self._runners[rank] = Runner(module, optimise=optimise)
                self._messages[rank] = messages_of(module, rank, manifest.rings)

    @staticmethod
    def load(folder: str | os.PathLike[str], mpi: MpiTransport | None = None) -> Ranks:
        """The ranks that `xpir shard` wrote. Under MPI, a process reads only its own."""
        return Ranks(Manifest.read(Path(folder)), lambda rank: load_model(rank_file(Path(folder), rank)), mpi)

    @staticmethod
    def of(sharded: Sharded, optimise: bool = True) -> Ranks:
        """All ranks in this process, with no files."""
        return Ranks(sharded.manifest, sharded.rank_module, optimise=optimise)

    def checked(self, inputs: Mapping[str, Any]) -> Arrays:
        whole = dict(zip(self.input_names, self._inputs.checked(inputs), strict=True))
        if 0 in self._sizes(whole).values():
            raise InputError("a sharded program cannot take an input with a dynamic size of 0")
        return whole

    def _sizes(self, whole: Arrays) -> dict[str, int]:
        pairs = (
            zip(shape, x.shape, strict=True) for shape, x in zip(self._shapes, whole.values(), strict=True)
        )
        return {str(size): given for each in pairs for size, given in each if not isinstance(size, int)}

    def __call__(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Arrays:
        whole = self.checked({**(inputs or {}), **named})
        sizes = self._sizes(whole)
        self._check_agreement()
        if self.mpi is not None:
            return self._run(self.mpi, whole, sizes)
        mailboxes = Mailboxes(self.manifest.ranks)

        def run(rank: int) -> Arrays:
            try:
                return self._run(ThreadTransport(mailboxes, rank), whole, sizes)
            finally:
                mailboxes.leave(rank)

        with ThreadPoolExecutor(self.manifest.ranks) as pool:
            runs = [pool.submit(run, rank) for rank in self._runners]
        # The ranks that were left waiting say less than the one that stopped.
        for error in sorted(
            filter(None, (each.exception() for each in runs)), key=lambda e: isinstance(e, PeerStoppedError)
        ):
            raise error
        return runs[0].result()

    def _check_agreement(self) -> None:
        """Programs from different shardings would wait for each other for ever."""
        if self.mpi is not None and len(self._messages) < self.manifest.ranks:
            self._messages = dict(enumerate(self.mpi.everyones(self._messages[self.mpi.rank])))
        for rank, by_peer in self._messages.items():
            for peer, messages in by_peer.items():
                if messages != self._messages[peer].get(rank):
                    raise FormatError(f"the programs of ranks {rank} and {peer} do not belong together")

    def _size(self, size: int | str, sizes: Mapping[str, int]) -> int:
        return size if isinstance(size, int) else evaluate(parse(size, self._symbols), sizes)

    def _sharding(self, item: Placed, sizes: Mapping[str, int]) -> Sharding:
        mapping = [e if isinstance(e, int) else [self._size(d, sizes) for d in e] for e in item.dims_mapping]
        sharding = Sharding.from_dims_mapping(item.mesh, mapping, item.partials)
        sharding.check(len(item.shape))
        return sharding

    def _run(self, transport: Transport, whole: Arrays, sizes: Mapping[str, int]) -> Arrays:
        rank, manifest = transport.rank, self.manifest
        runner, ring = self._runners[rank], Communicator(transport, manifest.rings)
        with _on_rank(rank):
            feeds = {}
            for name in runner.input_names:
                if name in whole:
                    feeds[name] = share_of(whole[name], self._sharding(manifest.inputs[name], sizes), rank)
                elif name.removeprefix(SIZE_INPUT) in sizes:
                    feeds[name] = np.zeros(sizes[name.removeprefix(SIZE_INPUT)], bool)
            token = COMMUNICATOR.set(ring)
            try:
                shares = runner(feeds)
            finally:
                COMMUNICATOR.reset(token)
            counts = self._collect(ring, np.array(ring.bytes_sent), "int64", manifest.rings[WORLD])
            outputs = {}
            for name, item in manifest.outputs.items():
                sharding = self._sharding(item, sizes)
                if rank in sharding.mesh.ranks and name not in shares:
                    raise FormatError(f"its program has no output {name!r}")
                parts = self._collect(ring, shares.get(name), item.dtype, holders(sharding))
                if rank == 0:
                    split = {s.dim: self._size(item.shape[s.dim], sizes) for _, s in sharding.shards()}
                    outputs[name] = assemble(parts, sharding, split)
        if rank == 0:
            self.bytes_sent = [int(count) for count in counts.values()]
        return outputs

    def _collect(self, ring: Communicator, own: Any, dtype: str, senders: list[int]) -> dict[int, np.ndarray]:
        """On rank 0, an array from each of `senders`."""
        if ring.transport.rank == 0:
            return {
                peer: ring.receive(None, numpy_dtype(dtype), WORLD, peer) if peer else own for peer in senders
            }
        if ring.transport.rank in senders:
            ring.send(own, WORLD, 0, with_shape=True)
        return {}


@contextmanager
def _on_rank(rank: int) -> Iterator[None]:
    try:
        yield
    except XpirError as error:
        error.place = ": ".join(filter(None, (f"rank {rank}", error.place)))
        raise
