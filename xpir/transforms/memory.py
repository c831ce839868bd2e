"""Tracks what each piece of memory holds while a program is rewritten from top to bottom."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue


@dataclass(eq=False)
class Cell:
    """One buffer. Where a branch or a loop decides which buffer it is, `origins` holds each candidate."""

    number: int
    first: SSAValue
    origins: frozenset[Hashable]
    current: SSAValue
    spoiled_by: Operation | None = None  # a write that may or may not have reached this buffer
    writes: int = 0  # how many ops so far may have changed it, on any path
    has_views: bool = False


class Place(NamedTuple):
    """Where a value lives."""

    cell: Cell
    shaped_like: SSAValue | None = None  # for a view in another shape, a value that has that shape


class State(NamedTuple):
    current: SSAValue
    spoiled_by: Operation | None


class Mark(NamedTuple):
    cells: int
    changes: int
    reads: int


class Memory:
    def __init__(self) -> None:
        self._count = 0
        self._by_origin: dict[Hashable, list[Cell]] = defaultdict(list)
        self._changes: list[tuple[Cell, State]] = []
        self._reads: list[Cell] = []

    def new_cell(self, value: SSAValue, origins: Iterable[Hashable] = ()) -> Cell:
        cell = Cell(self._count, value, frozenset((value, *origins)), value)
        self._count += 1
        for origin in cell.origins:
            self._by_origin[origin].append(cell)
        return cell

    def note_read(self, cell: Cell) -> None:
        self._reads.append(cell)

    def write(self, cell: Cell, value: SSAValue, writer: Operation) -> None:
        for origin in cell.origins:
            for other in self._by_origin[origin]:
                other.writes += 1
                if other is not cell and other.spoiled_by is None:
                    self.set(other, State(other.current, writer))
        self.set(cell, State(value, None))

    def set(self, cell: Cell, state: State) -> None:
        self._changes.append((cell, State(cell.current, cell.spoiled_by)))
        cell.current, cell.spoiled_by = state

    def mark(self) -> Mark:
        return Mark(self._count, len(self._changes), len(self._reads))

    def read_since(self, mark: Mark) -> frozenset[Cell]:
        return frozenset(self._reads[mark.reads :])

    def undo(self, mark: Mark) -> dict[Cell, State]:
        """Goes back to the mark, and returns the states that the cells older than it had reached."""
        reached = {
            cell: State(cell.current, cell.spoiled_by)
            for cell, _ in self._changes[mark.changes :]
            if cell.number < mark.cells
        }
        while len(self._changes) > mark.changes:
            cell, (cell.current, cell.spoiled_by) = self._changes.pop()
        return reached
