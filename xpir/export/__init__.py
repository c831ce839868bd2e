"""Programs in other systems' formats."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from xpir.errors import UnsupportedError

if TYPE_CHECKING:
    from pathlib import Path

    from xdsl.dialects.builtin import ModuleOp

# By extension, a function `(module, path, **options)` within this package. It may change the module.
EXPORTERS = {
    ".onnx": "onnx.convert.export_onnx",
    ".mlir": "linalg.convert.export_linalg",
}


def export(module: ModuleOp, path: Path, **options: Any) -> None:
    """Write a module, which this may change, in the format that `path`'s extension names."""
    if path.suffix.lower() not in EXPORTERS:
        raise UnsupportedError(f"an export's name must end in {' or '.join(EXPORTERS)}", file=str(path))
    if "opset" in options and path.suffix.lower() != ".onnx":
        raise UnsupportedError("only an .onnx file has an opset", file=str(path))
    package, _, function = EXPORTERS[path.suffix.lower()].rpartition(".")
    getattr(import_module(f"xpir.export.{package}"), function)(module, path, **options)
