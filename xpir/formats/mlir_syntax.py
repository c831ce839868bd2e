"""Programs as files in MLIR's syntax."""

from io import StringIO

from xdsl.dialects.builtin import ModuleOp

from xpir.dialects.syntax import parse_module, print_module


def read_mlir(text: str) -> ModuleOp:
    return parse_module(text)


def write_mlir(module: ModuleOp, *, generic: bool = False) -> str:
    print_module(module, stream := StringIO(), generic)
    return stream.getvalue()
