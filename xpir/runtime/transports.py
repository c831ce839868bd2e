"""The two ways in which ranks pass bytes: queues between threads, and MPI between processes."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from threading import Condition
from typing import Any

import numpy as np

from xpir.errors import XpirError
from xpir.extras import require_extra

# What MPICH, Open MPI and Slurm set for the processes that they start.
_LAUNCHER_VARIABLES = ("PMI_SIZE", "PMIX_RANK", "OMPI_COMM_WORLD_SIZE")


class PeerStoppedError(XpirError):
    """A rank waits for bytes that will never come."""


class Mailboxes:
    """The messages between the threads of one run."""

    def __init__(self, ranks: int) -> None:
        self._messages: dict[tuple[int, int], list[np.ndarray]] = defaultdict(list)
        self._change = Condition()
        self._running = set(range(ranks))
        self._waiting: dict[int, int] = {}  # the rank that each waits for

    def put(self, sender: int, receiver: int, message: np.ndarray) -> None:
        with self._change:
            self._messages[sender, receiver].append(message)
            self._change.notify_all()

    def take(self, sender: int, receiver: int) -> np.ndarray:
        with self._change:
            self._waiting[receiver] = sender
            try:
                while not self._messages[sender, receiver]:
                    if sender not in self._running or self._is_stuck():
                        raise PeerStoppedError(f"it waits for rank {sender}, which sends nothing more")
                    self._change.wait()
            finally:
                del self._waiting[receiver]
            return self._messages[sender, receiver].pop(0)

    def _is_stuck(self) -> bool:
        return all(
            rank in self._waiting and not self._messages[self._waiting[rank], rank] for rank in self._running
        )

    def leave(self, rank: int) -> None:
        with self._change:
            self._running.discard(rank)
            self._change.notify_all()


class ThreadTransport:
    def __init__(self, mailboxes: Mailboxes, rank: int) -> None:
        self.mailboxes, self.rank = mailboxes, rank

    def swap(self, outgoing: Mapping[int, np.ndarray], senders: Sequence[int]) -> dict[int, np.ndarray]:
        for receiver, message in outgoing.items():
            self.mailboxes.put(self.rank, receiver, message.copy())  # the sender may reuse its buffer
        return {sender: self.mailboxes.take(sender, self.rank) for sender in senders}


def is_launched() -> bool:
    """Whether this process is one of those that `mpiexec` started."""
    return any(name in os.environ for name in _LAUNCHER_VARIABLES)


class MpiTransport:
    def __init__(self) -> None:
        self.mpi = require_extra("mpi4py.MPI", "mpi")
        self.world = self.mpi.COMM_WORLD
        self.rank, self.size = self.world.Get_rank(), self.world.Get_size()

    def swap(self, outgoing: Mapping[int, np.ndarray], senders: Sequence[int]) -> dict[int, np.ndarray]:
        requests = [self.world.Isend([message, self.mpi.BYTE], peer) for peer, message in outgoing.items()]
        received, status = {}, self.mpi.Status()
        for sender in senders:
            self.world.Probe(sender, status=status)
            received[sender] = np.empty(status.Get_count(self.mpi.BYTE), np.uint8)
            self.world.Recv([received[sender], self.mpi.BYTE], sender)
        self.mpi.Request.Waitall(requests)
        return received

    def everyones(self, own: Any) -> list[Any]:
        """Every rank calls this with a small value, and gets those of all ranks."""
        return self.world.allgather(own)

    def abort(self) -> None:
        """End every rank, with status 1."""
        self.world.Abort(1)
