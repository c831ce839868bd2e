"""Loads and saves a model: a program in any format, with its weights beside it."""

import json
import re
import sys
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp

from xpir.dialects.verify import verify
from xpir.dialects.weights import weights_of
from xpir.errors import FormatError, UnsupportedError, WeightsError, in_file
from xpir.formats.atomic import finish_pair, pending_files, write_file, write_pair
from xpir.formats.identify import why_not_a_program
from xpir.formats.stored_weights import UsedWeights, open_weights
from xpir.garbage import without_collection

STANDARD_INPUT = Path("-")
WEIGHTS_SUFFIX = ".pdiparams"


class Format(NamedTuple):
    read: str  # a function of this package, from text to a module
    write: str  # and one from a module to text
    mark: str  # a pattern that tells this format's text from those after it


_PRINTED_MARK = r'\([\w%, ]*+\) *+= *+[\w"]|\A\s*+\{\s*+\}\s*+\Z'
# Files with these names may hold anything, so their text tells their format. xpir writes them as .pir.
_PLAIN_SUFFIXES = (".txt", ".log")
FORMATS = {
    ".json": Format("paddle_json.reader.read_json", "paddle_json.writer.write_json", r'\A\s*\{\s*"'),
    ".pir": Format("text.reader.read_text", "text.writer.write_text", _PRINTED_MARK),
    ".mlir": Format("mlir_syntax.read_mlir", "mlir_syntax.write_mlir", ""),
}


def _function(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(import_module(f"xpir.formats.{module}"), function)


def weights_path(program: Path) -> Path:
    return program.with_suffix(WEIGHTS_SUFFIX)


def find_program(path: Path) -> Path:
    """The program file that `path` stands for: itself, the one model in a folder, or Paddle's prefix."""
    if path == STANDARD_INPUT:
        return path
    if not path.is_dir():
        named = Path(f"{path}.json")
        return named if not path.exists() and named.is_file() else path
    for file in pending_files(path):
        if file.suffix in FORMATS:
            finish_pair(file, weights_path(file))
    files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    # A released model may come with JSON files of settings, and a broken one is best told so by name.
    stems = {file.stem for file in files if file.suffix == WEIGHTS_SUFFIX}
    found: dict[str, Path] = {}
    for file in files:
        if file.suffix in FORMATS and (
            file.suffix != ".json" or file.stem in stems or b'"base_code"' in file.read_bytes()
        ):
            found.setdefault(file.stem, file)
    others = [file for file in files if file.suffix in (".pdmodel", ".pdparams")]
    programs = list(found.values()) or others[:1] or [file for file in files if file.suffix == ".json"]
    if len(programs) > 1:
        names = ", ".join(file.name for file in programs[:5]) + ", ..." * (len(programs) > 5)
        raise FormatError(f"this folder holds several programs ({names}); name one", file=str(path))
    if not programs:
        raise FormatError(f"this folder holds no program ({', '.join(FORMATS)})", file=str(path))
    return programs[0]


@without_collection()
def parse_program(data: bytes, suffix: str = "") -> ModuleOp:
    """A verified program from a file's bytes. Without a known suffix, the text tells its format."""
    try:
        text = data.decode(json.detect_encoding(data))
        format = FORMATS.get(suffix) or next(f for f in FORMATS.values() if re.search(f.mark, text))
        module = _function(format.read)(text)
    except (UnicodeError, FormatError) as error:
        if cause := why_not_a_program(data):
            raise FormatError(cause) from None
        if isinstance(error, UnicodeDecodeError):
            raise FormatError(f"this is not text: {error.reason}", place=f"byte {error.start:,}") from None
        raise
    verify(module)
    return module


def load_model(path: Path) -> ModuleOp:
    """The verified program in a file or on standard input, with the weights beside it."""
    try:
        if path == STANDARD_INPUT:
            with in_file("standard input"):
                return parse_program(sys.stdin.buffer.read(), path.suffix)
        with in_file(str(path)):
            finish_pair(path, weights_path(path))
            module = parse_program(path.read_bytes(), path.suffix.lower())
            open_weights(module, weights_path(path))
        return module
    except OSError as error:
        raise FormatError(f"cannot read: {error.strerror}", file=str(path)) from None


def format_program(module: ModuleOp, suffix: str, *, generic: bool = False) -> str:
    """A verified program's text, in the format of files with this suffix."""
    if suffix in _PLAIN_SUFFIXES:
        suffix = ".pir"
    if suffix not in FORMATS:
        raise UnsupportedError(f"a program's file name must end in {', '.join(FORMATS)}")
    if generic and suffix != ".mlir":
        raise UnsupportedError("only MLIR syntax has a generic form")
    write = _function(FORMATS[suffix].write)
    return write(module, generic=True) if generic else write(module)


def save_model(module: ModuleOp, path: Path, *, generic: bool = False, source: Path | None = None) -> None:
    """Write a verified program and the weights that it uses, both or neither.

    `source` is the file that the program came from, whose weights must not be changed behind its back.
    """
    program = format_program(module, path.suffix.lower(), generic=generic).encode()
    weights, target = UsedWeights(module), weights_path(path)
    if weights.missing and weights:
        raise WeightsError(
            f"parameter {weights.missing[0]!r} has no values, so the others cannot be saved: "
            f"{weights_of(module).absence}"
        )
    weights.verify()
    if weights.missing or weights.are_already_at(target) or not (weights or target.exists()):
        write_file(path, program)
        return
    if source is not None and target.exists():
        _protect_source(source, path)
    write_pair(path, program, target, weights.write if weights else None)


def _protect_source(source: Path, path: Path) -> None:
    """Programs with one stem share one weights file, so saving `m.mlir` could spoil `m.json`."""
    is_neighbour = source.parent.resolve() == path.parent.resolve() and source.stem == path.stem
    if not is_neighbour or not source.exists() or (path.exists() and path.samefile(source)):
        return
    if source.suffix == ".json":
        raise WeightsError(
            f"saving here would change {weights_path(path).name}, which {source.name} needs; "
            "choose another name or folder",
            file=str(path),
        )
    warnings.warn(f"{source} no longer matches {weights_path(path).name}, which has changed", stacklevel=2)
