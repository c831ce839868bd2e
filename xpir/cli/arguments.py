"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import xpir
from xpir.cli.terminal import notice, working

if TYPE_CHECKING:
    from xpir.program import Program


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a .json, .mlir or .pir program, a folder that holds one, or - for standard input",
    )


def open_model(path: str) -> "Program":
    with working(f"loading {path}"):
        return xpir.load(path)


def notice_missing_weights(program: "Program") -> None:
    """For a command that can do its work without the parameters' values."""
    weights = program.weights
    if missing := sum(not weights.has_values(name) for name in weights):
        notice(f"{counted(missing, 'parameter')} without values: {weights.absence}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def output_path(text: str, suffixes: Iterable[str]) -> Path:
    """The file that -o names; a wrong extension is a wrong call."""
    if Path(text).suffix.lower() not in suffixes:
        raise ArgumentTypeError(f"the output's name must end in {' or '.join(suffixes)}: {text}")
    return Path(text)
