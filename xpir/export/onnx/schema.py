"""ONNX's message classes, without the rest of its package, which takes longer to import than most exports."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path
from sys import modules
from types import SimpleNamespace
from typing import Any

from xpir.extras import require_extra


@cache
def messages() -> Any:
    package = None if "onnx" in modules else find_spec("onnx")
    if package is None or package.origin is None:
        return require_extra("onnx", "onnx")
    # Protobuf keeps one class for each message, so a later `import onnx` agrees with these.
    return SimpleNamespace(**run_path(str(Path(package.origin).with_name("onnx_ml_pb2.py"))))
