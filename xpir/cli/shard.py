"""`xpir shard`."""

import json
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from typing import Any

from xpir.cli.arguments import add_model, counted, notice_missing_weights, open_model
from xpir.cli.terminal import byte_size, print_table, working
from xpir.errors import InputError

EXAMPLES = """
xpir shard inference.json --mesh dp=2 --split x=dp,-,-,- -o ranks
xpir shard inference.json --mesh dp=2,mp=2 --split x=dp,-,- --split 'up_w*=-,mp' --auto -o ranks
xpir shard inference.json --mesh mp=4 --auto --memory 2GB --shape x=8,512,1024
mpiexec -n 2 xpir run ranks -i in.npz -o out.npz
"""

_UNITS = {
    "": 1,
    "k": 10**3,
    "m": 10**6,
    "g": 10**9,
    "t": 10**12,
    "ki": 2**10,
    "mi": 2**20,
    "gi": 2**30,
    "ti": 2**40,
}


def _size(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]i?|)b?", text.lower())
    if found is None:
        raise ArgumentTypeError(f"give a size such as 500MB, 2GiB or 65536, not {text!r}")
    return int(float(found[1]) * _UNITS[found[2]])


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    if (found := re.fullmatch(r"(.+)=(\d+(?:,\d+)*)", text)) is None:
        raise ArgumentTypeError(f"give a name and sizes, such as x=8,3,48,320, not {text!r}")
    return found[1], tuple(map(int, found[2].split(",")))


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add(
        "--mesh",
        default="",
        metavar="AXIS=SIZE,...",
        help="the grid of ranks, unless the model names its own",
    )
    add(
        "--split",
        action="append",
        default=[],
        metavar="NAME=AXIS,...",
        help="for each dimension of an input, parameter or output, a mesh axis or -; NAME may hold *",
    )
    add("--auto", action="store_true", help="place the inside of the model for the least traffic")
    add("--memory", type=_size, metavar="SIZE", help="a limit for each rank: --auto splits parameters to fit")
    add(
        "--shape",
        type=_shape,
        action="append",
        default=[],
        metavar="NAME=SIZES",
        help="the shape at which a dynamic input is costed; it stays dynamic",
    )
    add("--json", action="store_true", help="print the report as JSON")
    add("-o", "--output", metavar="DIR", help="write each rank's program and weights here")


def run(args: Namespace) -> int:
    from xpir.sharding.annotate import parse_mesh, parse_split

    if args.memory is not None and not args.auto:
        raise ArgumentTypeError("--memory needs --auto")
    if args.split and not args.mesh:
        raise ArgumentTypeError("--split needs --mesh")
    try:
        mesh = parse_mesh(args.mesh) if args.mesh else None
        for split in args.split:
            parse_split(split, mesh)  # pyright: ignore[reportArgumentType]
    except InputError as error:
        raise ArgumentTypeError(error.cause) from None
    program = open_model(args.model)
    with working("planning"):
        sharded = program.shard(
            args.mesh, args.split, auto=args.auto, memory=args.memory, shapes=dict(args.shape)
        )
    if args.output is not None:
        notice_missing_weights(program)
        with working(f"writing {args.output}"):
            sharded.save(args.output)
    if args.json:
        print(json.dumps(sharded.report(), indent=2))
    else:
        _print_report(sharded.report())
    return 0


def _print_report(report: dict[str, Any]) -> None:
    alike = Counter(
        (
            item["op"],
            item["axis"] or "",
            item["bytes"],
            str(item["shape"]),
            item["from"],
            item["to"],
            item["cause"],
        )
        for item in report["collectives"]
    )
    if alike:
        rows = [(name, axis, times, *rest) for (name, axis, *rest), times in alike.items()]
        print_table(rows, ("op", "axis", "times", "bytes", "shape", "from", "to", "cause"), "collectives")
    weights = byte_size(report["weight_bytes_per_rank"])
    rows = [
        ("sends", f"{report['bytes_per_rank']:,} bytes, in {counted(alike.total(), 'collective')}"),
        ("memory", f"{byte_size(report['memory_per_rank'])}, of which {weights} are weights"),
        ("FLOPs", f"{report['flops_per_rank']:,}"),
    ]
    if sizes := report["nominal_sizes"]:
        rows.append(("costed at", ", ".join(f"{name} = {size}" for name, size in sizes.items())))
    print_table(rows, title=f"the busiest of {counted(report['ranks'], 'rank')}")
