"""The arguments of the commands that run a model."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xpir.errors import InputError
from xpir.runtime.engines import ENGINES, NUMPY


def add_inputs(parser: Any) -> None:
    """`parser` may be a group of options."""
    parser.add_argument(
        "-i",
        "--input",
        action="append",
        default=[],
        metavar="IN",
        help="an .npz file of inputs by name, or NAME=FILE.npy; repeat it for more",
    )


def add_feeds(parser: ArgumentParser, engine_help: str) -> None:
    add_inputs(parser)
    parser.add_argument("--engine", choices=ENGINES, default=NUMPY, help=engine_help)


def read_feeds(items: Sequence[str], names: Sequence[str]) -> dict[str, Any]:
    """The arrays that -i gives. A .npy file needs no name if the model, with inputs `names`, has only one."""
    from xpir.formats.arrays import read_arrays

    feeds = {}
    for item in items:
        name, _, path = ("", "", item) if "=" not in item or Path(item).is_file() else item.partition("=")
        content = read_arrays(Path(path))
        if isinstance(content, dict):
            if name:
                raise InputError(f"it holds arrays by name; give it as -i {path}", file=path)
        elif name or len(names) == 1:
            content = {name or names[0]: content}
        else:
            raise ArgumentTypeError(
                f"say which input {path} is, as NAME={path}; there are {', '.join(names)}"
            )
        for key, array in content.items():
            if key in feeds:
                raise ArgumentTypeError(f"input {key!r} is given twice")
            feeds[key] = array
    return feeds


def type_text(array: Any) -> str:
    return f"{array.dtype}[{', '.join(map(str, array.shape))}]"
