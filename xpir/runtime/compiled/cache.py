"""Compiled modules on disk, found by the content of all that went into them."""

import hashlib
import os
import platform
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np

from xpir.errors import UnsupportedError
from xpir.limits import MAX_CACHE_BYTES


def run_tool(command: Sequence[str | Path], folder: Path) -> None:
    """Run one step of a compiler, and turn its failure into a short message."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        lines = done.stderr.splitlines() or [f"it ended with status {done.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[0])
        raise UnsupportedError(f"{Path(command[0]).name} cannot compile the export: {cause[:400]}")


def _private_folder() -> Path | None:
    """Entries are machine code, so a folder that others can write to is not used."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("XPIR_CACHE") or Path(home, "xpir"), "compiled").absolute()
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        is_private = os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
        if is_private and os.access(folder, os.W_OK):
            return folder
    return None


def _digest(path: Path, salt: str = "") -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.sha256(salt.encode())).hexdigest()[:40]


def _evict(folder: Path) -> None:
    """Drop the entries that were used longest ago, never the newest."""
    with suppress(OSError):
        entries = sorted(
            ((entry.stat(), entry) for entry in folder.glob("*.bin")), key=lambda e: -e[0].st_mtime
        )
        total = 0
        for status, entry in entries:
            if total and total + status.st_size > MAX_CACHE_BYTES:
                entry.unlink()
            total += status.st_size


@contextmanager
def compiled(write: Callable[[BinaryIO], None], recipe: str, build: Callable[[Path], Path]) -> Iterator[Path]:
    """The file that `build` makes from the source that `write` gives. Load it before leaving the block.

    `recipe` holds all else that decides the result, such as the compiler's version and flags.
    """
    with ExitStack() as stack:
        folder = _private_folder()
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="xpir-", dir=folder)))
        source = scratch / "model.mlir"
        with open(source, "wb") as stream:
            write(stream)
        if folder is None:
            yield build(source)
            return
        # Machines may share a home folder, but not code for another's processor.
        features = np.show_config(mode="dicts").get("SIMD Extensions")
        key = _digest(source, f"{recipe} {platform.node()} {platform.machine()} {features}")
        for entry in folder.glob(f"{key}-*.bin"):
            if entry.name == f"{key}-{_digest(entry)}.bin":  # A damaged entry no longer matches its name.
                entry.touch()
                break
            entry.unlink(missing_ok=True)
        else:
            result = build(source)
            entry = result.replace(folder / f"{key}-{_digest(result)}.bin")
            _evict(folder)
        yield entry
