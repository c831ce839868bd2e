"""`xpir run`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xpir.cli.arguments import add_model, open_model, output_path
from xpir.cli.feeds import add_feeds, read_feeds, type_text
from xpir.cli.terminal import print_table, working
from xpir.runtime.engines import NUMPY
from xpir.sharding import MANIFEST

if TYPE_CHECKING:
    from xpir.runtime.steps import Profile

EXAMPLES = """
xpir run inference.json -i in.npz -o out.npz
xpir run inference.json -i x=image.npy --profile     # time by op
xpir run inference.json -i in.npz --dump all.npz     # every intermediate value
mpiexec -n 4 xpir run ranks -i in.npz -o out.npz     # a folder from `xpir shard`
"""

_SHOWN_ELEMENTS = 4


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_feeds(parser, "what runs the model (default: numpy)")
    parser.add_argument("-o", "--output", metavar="OUT.npz", help="save the outputs, by name and in order")
    parser.add_argument("--profile", action="store_true", help="print the time by op, for a warm run")
    parser.add_argument("--dump", metavar="ALL.npz", help="save the values that the ops compute, by name")


def run(args: Namespace) -> int:
    from xpir.formats.arrays import write_arrays

    output, dump = (
        None if text is None else output_path(text, [".npz"]) for text in (args.output, args.dump)
    )
    if output and dump and output.resolve() == dump.resolve():
        raise ArgumentTypeError("-o and --dump need different files")
    if args.profile and args.engine != NUMPY:
        raise ArgumentTypeError(f"--profile needs the {NUMPY} engine")
    if Path(args.model, MANIFEST).exists():
        from xpir.cli.run_ranks import run_ranks

        return run_ranks(args, output)
    program = open_model(args.model)
    with working(f"compiling for {args.engine}"):
        runner = program.compile(args.engine)
    feeds = read_feeds(args.input, runner.input_names)
    with working("running"):
        outputs = runner(feeds)
        profile = None
        if args.profile:
            runner(feeds)  # the second run records tapes, so the third is the first that is warm
            profile = runner.profile(feeds)
        if dump is not None:
            from xpir.runtime.tracing import trace

            write_arrays(dump, {item.name: item.array for item in trace(program.module, feeds, args.engine)})
    if output is not None:
        write_arrays(output, outputs)
    print_outputs(outputs)
    if profile is not None:
        print()
        _print_profile(profile)
    return 0


def print_outputs(outputs: Mapping[str, Any]) -> None:
    print_table([(name, *_summary(value)) for name, value in outputs.items()], ("output", "type", "values"))


def _summary(value: Any) -> tuple[str, str]:
    if value is None or isinstance(value, list):
        return "absent" if value is None else f"list of {len(value)}", ""
    first = [
        f"{item:.5g}" if isinstance(item, float) else str(item)
        for item in value.flat[:_SHOWN_ELEMENTS].tolist()
    ]
    more = ["..."] * (value.size > _SHOWN_ELEMENTS)
    return type_text(value), ", ".join(first + more)


def _print_profile(profile: "Profile") -> None:
    total = sum(timing.seconds for timing in profile.values())
    rows = [(name, timing.calls, timing.seconds) for name, timing in profile.items()]
    rows.append(("total", sum(timing.calls for timing in profile.values()), total))
    print_table(
        [
            (name, calls, f"{seconds * 1000:9.2f}", f"{seconds / (total or 1):6.1%}")
            for name, calls, seconds in rows
        ],
        ("op", "calls", f"{'ms':>9}", " share"),
    )
