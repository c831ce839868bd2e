"""Output for people: in colour on a terminal, plain in a pipe."""

import os
import sys
import time
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO, TypeVar

T = TypeVar("T")

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_ERASE_LINE = "\r\x1b[K"
_PROGRESS_DELAY_S = 0.5


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def paint(text: str, style: str, stream: TextIO | None = None) -> str:
    """`text` in one of _STYLES, if `stream` (standard output by default) shows colour."""
    if not _is_terminal(stream or sys.stdout) or os.environ.get("NO_COLOR"):
        return text
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"


def printable(text: str) -> str:
    """`text` with its control characters spelled out: a name from a model must not drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _tell(label: str, style: str, message: str) -> None:
    start = _ERASE_LINE if _is_terminal(sys.stderr) else ""
    lines = "\n".join(map(printable, message.split("\n")))
    print(f"{start}{paint(label, style, sys.stderr)} {lines}", file=sys.stderr)


def report(message: str) -> None:
    """Say on standard error why the command fails."""
    _tell("error:", "red", message)


def notice(message: str) -> None:
    """Say on standard error something that does not stop the command."""
    _tell("notice:", "yellow", message)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = (), title: str = "") -> None:
    """Print aligned columns. Integers get separators and go to the right; a title indents the table."""
    rows = list(rows)
    numeric = {column for row in rows for column, cell in enumerate(row) if type(cell) is int}
    lines = [list(header)] if header else []
    lines += [[f"{cell:,}" if type(cell) is int else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    if title:
        print(paint(title, "bold"))
    for number, line in enumerate(lines):
        cells = []
        for column, cell in enumerate(line):
            padding = " " * (widths[column] - _width(cell))
            if header and number == 0:
                cell = paint(cell, "dim")
            elif column == 0:
                cell = paint(cell, "cyan")
            cells.append(padding + cell if column in numeric else cell + padding)
        print(("  " * bool(title) + "  ".join(cells)).rstrip())


def byte_size(count: int) -> str:
    """A number of bytes, rounded for reading."""
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} bytes"


class Progress:
    """A line on the terminal that says what is being done; `label` may change as the work goes on."""

    def __init__(self, label: str) -> None:
        self.label = label


@contextmanager
def working(label: str) -> Iterator[Progress]:
    """Show `label` and the time taken while the block runs, if it runs long and a person is watching."""
    state = Progress(label)
    if not _is_terminal(sys.stderr):
        yield state
        return
    import threading

    done, start = threading.Event(), time.monotonic()

    def show() -> None:
        while not done.wait(_PROGRESS_DELAY_S):
            sys.stderr.write(f"{_ERASE_LINE}{printable(state.label)} ... {time.monotonic() - start:.0f} s")
            sys.stderr.flush()
        sys.stderr.write(_ERASE_LINE)
        sys.stderr.flush()

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield state
    finally:
        done.set()
        thread.join()


def progress(items: Collection[T], label: str) -> Iterator[T]:
    """Yield `items`, showing how many are done."""
    with working(label) as state:
        for count, item in enumerate(items):
            state.label = f"{label} {count:,}/{len(items):,}"
            yield item
