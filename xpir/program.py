"""A program with its weights: load it, transform it, save it."""

import os
from pathlib import Path
from typing import Any, Self, TextIO

from xdsl.dialects.builtin import ModuleOp

from xpir.dialects.verify import verify
from xpir.dialects.weights import Weights, weights_of
from xpir.formats.files import STANDARD_INPUT, find_program, format_program, load_model, save_model
from xpir.formats.versions import targeting


class Program:
    """An xDSL module of PIR ops. `source` is the file that it came from, if any."""

    def __init__(self, module: ModuleOp, source: Path | None = None) -> None:
        self.module = module
        self.source = source

    @property
    def weights(self) -> Weights:
        """The parameters' values by name, read on use."""
        return weights_of(self.module)

    def apply(
        self, passes: str, *, print_after_all: TextIO | None = None, timing: TextIO | None = None
    ) -> Self:
        """Run a pipeline such as "cse,dce" on this program, in place, and return it."""
        from xpir.transforms import run_pipeline

        run_pipeline(self.module, passes, print_after_all=print_after_all, timing=timing)
        return self

    def save(self, path: str | os.PathLike[str], *, paddle: str | None = None, generic: bool = False) -> None:
        """Write the program in the format that `path`'s extension names, with its weights beside it.

        `paddle`, such as "3.0", is the release that must be able to load it. Without that, the program keeps
        the format version that it came in. `generic` asks for MLIR's generic form.
        """
        verify(self.module)
        with targeting(self.module, paddle):
            save_model(self.module, Path(path), generic=generic, source=self.source)

    def optimised(self) -> "Program":
        """A copy, made ready for an export or an engine."""
        return Program(self.module.clone(), self.source).apply("remove-inplace,dce")

    def export(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Optimise a copy, and write it in the format that `path`'s extension names: upstream MLIR."""
        from xpir.export import export

        export(self.optimised().module, Path(path), **options)

    def __str__(self) -> str:
        return format_program(self.module, ".mlir")


def load(path: str | os.PathLike[str]) -> Program:
    """Read and verify a program file, the one model in a folder, or standard input ("-")."""
    file = find_program(Path(path))
    return Program(load_model(file), None if file == STANDARD_INPUT else file.absolute())
