"""Programs in MLIR's syntax."""

from io import StringIO

from xdsl.dialects.builtin import ModuleOp

from xpir.dialects.syntax import parse_module, print_module


def read_mlir(text: str) -> ModuleOp:
    """The program in `text`, in custom or generic form. It is not verified."""
    return parse_module(text)


def write_mlir(module: ModuleOp, *, generic: bool = False) -> str:
    stream = StringIO()
    print_module(module, stream, generic)
    return stream.getvalue()
