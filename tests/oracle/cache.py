"""Paddle's answers on disk, by the content of the question."""

import hashlib
import os
import pickle
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np


def remembered(question, files, compute):
    """`compute()`, or what it gave before for an equal question and equal files."""
    folder = os.environ.get("XPIR_TEST_CACHE")
    if not folder:
        return compute()
    entry = Path(folder, "oracle", digest((_paddle_version(), question, files)))
    if entry.exists():
        return pickle.loads(entry.read_bytes())
    answer = compute()
    entry.parent.mkdir(parents=True, exist_ok=True)
    draft = entry.with_suffix(f".{os.getpid()}")
    draft.write_bytes(pickle.dumps(answer))
    draft.replace(entry)
    return answer


def digest(value):
    """A hash of nested plain data and arrays. A path stands for its file's content."""
    match value:
        case Path():
            kind, content = "file", value.read_bytes() if value.exists() else b"absent"
        case np.ndarray() | np.generic():
            kind, content = f"{value.dtype}{value.shape}", value.tobytes()
        case dict():
            kind, content = "dict", digest(list(value.items())).encode()
        case list() | tuple():
            kind, content = "list", "".join(map(digest, value)).encode()
        case _:
            kind, content = "plain", repr(value).encode()
    return hashlib.sha256(content).hexdigest()[:32] + hashlib.sha256(kind.encode()).hexdigest()[:16]


@cache
def _paddle_version():
    return version("paddlepaddle")
