"""The options that change a model's inputs and outputs."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xpir.program import Program


def _shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    try:
        if name:
            return name, [-1 if size.strip() == "?" else int(size) for size in sizes.split(",") if sizes]
    except ValueError:
        pass
    raise ArgumentTypeError(
        f"expected NAME=SIZE,SIZE,… such as x=1,3,640,640, with -1 for a free size: {text}"
    )


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not old or not new:
        raise ArgumentTypeError(f"expected OLD=NEW: {text}")
    return old, new


def add_surgery(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("inputs and outputs")
    group.add_argument(
        "--shape",
        action="append",
        type=_shape,
        metavar="NAME=SIZES",
        help="fix an input's sizes, or free them with -1: x=-1,3,640,640; repeat it for each input",
    )
    cut = group.add_mutually_exclusive_group()
    cut.add_argument(
        "--outputs", action="append", metavar="VALUES", help="make these values the outputs: %%7,%%conv2d_9"
    )
    cut.add_argument("--cut-before", metavar="OP", help="make the operands of the first such op the outputs")
    group.add_argument(
        "--rename", action="append", type=_renaming, metavar="OLD=NEW", help="rename an input or an output"
    )


def _once_each(pairs: list[tuple[str, Any]], option: str) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ArgumentTypeError(f"{option} is given twice for {repeated[0]!r}")
    return dict(pairs)


def operate(program: "Program", args: Namespace) -> "Program":
    """Cutting comes first, since the part that is left may take more sizes than the whole."""
    if args.outputs is not None:
        program.set_outputs([name.strip() for name in ",".join(args.outputs).split(",")])
    if args.cut_before is not None:
        program.cut_before(args.cut_before)
    if args.shape:
        program.set_shapes(_once_each(args.shape, "--shape"))
    if args.rename:
        program.rename(_once_each(args.rename, "--rename"))
    return program
