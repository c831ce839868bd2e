"""Paddle's formats as frontends and targets of xDSL's own tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.frontend import Frontend
from xdsl.utils.target import Target

from xpir.dialects.syntax import give_name_hints
from xpir.dialects.verify import verify
from xpir.errors import XpirError
from xpir.formats.atomic import write_file
from xpir.formats.files import format_program, parse_program, weights_path
from xpir.formats.stored_weights import UsedWeights, open_weights
from xpir.formats.versions import targeting


@contextmanager
def _reported(file: str | None = None) -> Iterator[None]:
    """xDSL's tools would show a traceback."""
    try:
        yield
    except XpirError as error:
        error.file = error.file or file
        raise SystemExit(f"error: {error}") from None


@dataclass(frozen=True)
class JsonFrontend(Frontend):
    """Reads Paddle's JSON. `weights` is the weights file, if it is not beside the program."""

    name: ClassVar[str] = "json"

    weights: str | None = None

    def parse(self, ctx: Context, input: IO[bytes], input_name: str) -> ModuleOp:
        with _reported(input_name):
            module = parse_program(input.read(), f".{self.name}")
            open_weights(module, Path(self.weights) if self.weights else weights_path(Path(input_name)))
        give_name_hints(module)
        return module


@dataclass(frozen=True)
class TextFrontend(JsonFrontend):
    """Reads Paddle's printed text."""

    name: ClassVar[str] = "pir"


@dataclass(frozen=True)
class JsonTarget(Target):
    """Writes Paddle's JSON, for the release `paddle` if that is given, and the weights to `weights`."""

    name: ClassVar[str] = "paddle-json"

    weights: str | None = None
    paddle: str | float | None = None  # xDSL reads an unquoted 3.0 as a number

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        with _reported(), targeting(module, None if self.paddle is None else str(self.paddle)):
            verify(module)
            program = format_program(module, ".json")
            if self.weights and ((used := UsedWeights(module)) or used.missing):
                used.require_all()
                used.verify()
                write_file(Path(self.weights), used.write)
        output.write(program)


@dataclass(frozen=True)
class TextTarget(Target):
    """Writes Paddle's printed text."""

    name: ClassVar[str] = "paddle-text"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        with _reported():
            verify(module)
            output.write(format_program(module, ".pir"))
