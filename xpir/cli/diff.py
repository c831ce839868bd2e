"""`xpir diff`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from xpir.cli.arguments import add_model, open_model
from xpir.cli.feeds import add_feeds, read_feeds, type_text
from xpir.cli.terminal import paint, print_table, printable, working
from xpir.errors import UnsupportedError, in_file
from xpir.runtime.engines import NUMPY

if TYPE_CHECKING:
    from xpir.runtime.comparison import Gap, Parting

EXAMPLES = """
xpir diff inference.json optimised.json -i in.npz
xpir diff inference.json -i in.npz --engine iree     # against the numpy engine
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("other", nargs="?", metavar="OTHER", help="the model to compare; by default the same")
    add_feeds(parser, "what runs the second model; the first always runs on numpy")
    parser.add_argument(
        "--tolerance",
        type=float,
        default=1e-4,
        help="the error allowed, as a share of a tensor's largest magnitude (default: 1e-4)",
    )


def run(args: Namespace) -> int:
    from xpir.ops.interface import outputs_of
    from xpir.runtime.comparison import agree, find_parting, gap_between
    from xpir.runtime.tracing import trace

    if args.other is None and args.engine == NUMPY:
        raise ArgumentTypeError("give a second model, or an --engine to compare with numpy")
    if not args.tolerance >= 0:
        raise ArgumentTypeError("--tolerance must be 0 or more")
    first = open_model(args.model)
    with working("running the first"):
        runner = first.compile(optimise=False)
        feeds = read_feeds(args.input, runner.input_names)
        expected = runner(feeds)
    with in_file(args.other):
        second = first if args.other is None else open_model(args.other)
        with working("running the second"):
            actual = second.compile(args.engine, optimise=False)(feeds)
    if len(expected) != len(actual):
        print(f"{paint('differ', 'red')}: one has {len(expected)} outputs, and the other {len(actual)}")
        return 1

    pairs = _paired(expected, actual)
    gaps = {name: gap_between(*pair) for name, pair in pairs.items()}
    rows = [(name, type_text(a), _gap_text(gaps[name], b)) for name, (a, b) in pairs.items()]
    print_table(rows, ("output", "type", "largest error"))
    wrong = [name for name, gap in gaps.items() if not agree(gap, args.tolerance)]
    if not wrong:
        print(f"{paint('same', 'green')}, within {args.tolerance:g}")
        return 0
    with working("finding where they part"):
        ours, outputs = trace(first.module, feeds), outputs_of(first.module)
        with in_file(args.other):
            theirs = trace(second.module, feeds, args.engine)
        parting = find_parting(ours, theirs, [outputs[name] for name in wrong], args.tolerance)
    print(paint("differ", "red") + ("" if parting is None else printable(_parting_text(parting))))
    return 1


def _paired(expected: Mapping[str, Any], actual: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """By name if the names are the same, and otherwise in order."""
    others = [actual[name] for name in expected] if expected.keys() == actual.keys() else actual.values()
    pairs = dict(zip(expected, zip(expected.values(), others, strict=True), strict=True))
    for name, pair in pairs.items():
        if not all(hasattr(value, "dtype") for value in pair):
            raise UnsupportedError(f"output {name!r} is not one tensor, so it cannot be compared")
    return pairs


def _gap_text(gap: "Gap | None", other: Any) -> str:
    if gap is None:
        return f"the other is {type_text(other)}"
    if not gap.absolute:
        return "0"
    share = f" ({gap.relative:.2g} of the largest value)" if gap.relative < float("inf") else ""
    return f"{gap.absolute:.3g} at {list(gap.index)}{share}"


def _parting_text(parting: "Parting") -> str:
    from xpir.dialects.create import describe

    first, second, gap = parting
    text = f" first at %{first.name}, from {describe(first.value.owner)}: "  # pyright: ignore[reportArgumentType]
    if second is None or gap is None:
        return f"{text}the other has no such {type_text(first.array)}"
    values = f"{first.array[gap.index]!s}, but the other's %{second.name} has {second.array[gap.index]!s}"
    return f"{text}an error of {_gap_text(gap, second.array)}; it has {values}"
