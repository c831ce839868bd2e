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
from xpir.errors import XpirError, in_file
from xpir.formats.files import format_program, parse_program, save_model, weights_path
from xpir.formats.stored_weights import open_weights


@contextmanager
def reported(file: str | None = None) -> Iterator[None]:
    """Ends the tool with a message, where xDSL would show a traceback."""
    try:
        with in_file(file):
            yield
    except XpirError as error:
        raise SystemExit(f"error: {error}") from None


@dataclass(frozen=True)
class JsonFrontend(Frontend):
    """Reads a program, with the weights beside it or in the file that `weights` names."""

    name = "json"

    weights: str = ""

    def parse(self, ctx: Context, input: IO[bytes], input_name: str) -> ModuleOp:
        with reported(input_name):
            module = parse_program(input.read(), f".{self.name}")
            if self.weights or Path(input_name).is_file():
                open_weights(module, Path(self.weights) if self.weights else weights_path(Path(input_name)))
        give_name_hints(module)
        return module


@dataclass(frozen=True)
class TextFrontend(JsonFrontend):
    name = "pir"


@dataclass(frozen=True)
class TxtFrontend(JsonFrontend):
    name = "txt"


@dataclass(frozen=True)
class LogFrontend(JsonFrontend):
    name = "log"


@dataclass(frozen=True)
class JsonTarget(Target):
    """Prints the program, or saves it at `path` with its weights beside it."""

    name = "pir-json"
    SUFFIX: ClassVar[str] = ".json"

    path: str = ""

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        with reported():
            verify(module)
            if self.path:
                save_model(module, Path(self.path))
            else:
                output.write(format_program(module, self.SUFFIX))


@dataclass(frozen=True)
class TextTarget(JsonTarget):
    name = "pir-text"
    SUFFIX: ClassVar[str] = ".pir"
