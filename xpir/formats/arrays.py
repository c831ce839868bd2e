"""NumPy's .npy and .npz files, without the pickles that they may hold."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from xpir.errors import FormatError, UnsupportedError
from xpir.formats.atomic import write_file

_MAGIC = (b"\x93NUM", b"PK\x03\x04", b"PK\x05\x06")  # .npy, .npz, and an .npz that holds nothing


def read_arrays(path: Path) -> np.ndarray | dict[str, np.ndarray]:
    """The array in a .npy file, or those in an .npz file by name."""
    with open(path, "rb") as stream:
        if not stream.peek(4).startswith(_MAGIC):
            raise FormatError("it is not a .npy or .npz file", file=str(path))
        try:
            content = np.load(stream, allow_pickle=False)
            return content if isinstance(content, np.ndarray) else dict(content)
        except (ValueError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error) as error:
            raise FormatError(f"cannot read its arrays: {error}", file=str(path)) from None


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """An .npz file, in order. Unlike `np.savez`, it takes any name."""
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray):
            raise UnsupportedError(f"{name!r} is not one tensor, so an .npz file cannot hold it")

    def write(stream: BinaryIO) -> None:
        with zipfile.ZipFile(stream, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

    write_file(path, write)
