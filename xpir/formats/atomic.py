"""Writes that leave the old files or the new ones, never a mixture or a part."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from xpir.errors import XpirError

Content = bytes | Callable[[BinaryIO], object]
"""A file's bytes, or a function that writes them."""


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise XpirError(f"cannot write: {error.strerror or error}", file=str(path)) from error


def _write(path: Path, content: Content) -> None:
    with open(path, "wb") as stream:
        if isinstance(content, bytes):
            stream.write(content)
        else:
            content(stream)


@contextmanager
def _staged(path: Path, content: Content) -> Iterator[Path]:
    """A complete hidden file beside `path`, which is removed unless the caller renames it."""
    staged = path.with_name(f".xpir-{os.urandom(8).hex()}.partial")
    try:
        with _reporting(path):
            if path.is_dir():
                raise IsADirectoryError("it is a folder")
            if not path.parent.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
            _write(staged, content)
            with suppress(FileNotFoundError):
                staged.chmod(path.stat().st_mode & 0o777)
        yield staged
    finally:
        with suppress(OSError):
            staged.unlink()


def write_file(path: Path, content: Content) -> None:
    """Create or replace one file."""
    with _reporting(path):
        if path.is_char_device() or path.is_fifo():
            _write(path, content)
            return
        with _staged(path, content) as staged:
            staged.replace(path)


def _pending(path: Path) -> Path:
    return path.with_name(f".{path.name}.pending")


def pending_files(folder: Path) -> list[Path]:
    """The files in a folder whose replacements `write_pair` has completed but not yet put in place."""
    return [folder / path.stem[1:] for path in folder.glob(_pending(Path("?*")).name)]


def write_pair(main: Path, content: Content, companion: Path, companion_content: Content | None) -> None:
    """Replace a file together with the companion that it needs; None removes the companion.

    Two renames cannot happen as one. So both files are first completed under other names, and the old
    main file goes before the companion changes: nobody sees a main file with the wrong companion. If the
    process dies after that, `finish_pair` does the remaining renames.
    """
    with _staged(main, content) as new_main, _staged(companion, companion_content or b"") as new_companion:
        with _reporting(main):
            _pending(main).unlink(missing_ok=True)
            new_companion.replace(_pending(companion))
            new_main.replace(_pending(main))
            main.unlink(missing_ok=True)
        finish_pair(main, companion)


def finish_pair(main: Path, companion: Path) -> None:
    """Complete a `write_pair` that got as far as removing the old main file."""
    if os.path.lexists(main) or not os.path.exists(_pending(main)):
        return
    with _reporting(main):
        # Another process may be doing the same renames.
        with suppress(FileNotFoundError):
            _pending(companion).replace(companion)
        with suppress(FileNotFoundError):
            if companion.stat().st_size == 0:
                companion.unlink()
        with suppress(FileNotFoundError):
            _pending(main).replace(main)
