"""To and from MLIR's own Python bindings."""

from importlib import import_module
from io import BytesIO
from typing import Any

from xpir.dialects.weights import Weights, attach_weights
from xpir.errors import MissingExtraError
from xpir.formats.files import format_program, parse_program
from xpir.program import Program


def to_mlir(program: Program, *, linalg: bool = False, bindings: str = "mlir.ir", context: Any = None) -> Any:
    """The program as an `mlir.ir.Module`: its own ops, or with `linalg` its export, weights included.

    `bindings` names the module that has `Context` and `Module`; IREE's is "iree.compiler.ir". For the
    program's own ops, `context` must allow unregistered dialects, as the default one does.
    """
    try:
        ir = import_module(bindings)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs {bindings}; run: conda install -c conda-forge mlir-python-bindings"
        ) from error
    if context is None:
        context = ir.Context()
        context.allow_unregistered_dialects = not linalg
    if not linalg:
        return ir.Module.parse(format_program(program.module, ".mlir", generic=True), context)
    from xpir.export.linalg.convert import to_linalg

    to_linalg(program.optimised("mlir").module).write(stream := BytesIO())
    return ir.Module.parse(stream.getvalue().decode(), context)


def from_mlir(module: Any, weights: Weights | None = None) -> Program:
    """The verified program in an `mlir.ir.Module` of PIR ops. To run it, pass the original `weights`."""
    text = module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True, use_local_scope=True)
    program = Program(parse_program(text.encode(), ".mlir"))
    if weights is not None:
        attach_weights(program.module, weights)
    return program
