"""`xpir ops`."""

import json
from argparse import ArgumentParser, Namespace

from xpir.cli.terminal import print_table
from xpir.errors import InputError
from xpir.ops.support import BEHAVIOURS, support

EXAMPLES = """
xpir ops
xpir ops conv pool     # only those whose names hold one of these words
xpir ops --json
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="WORD", help="list only the ops whose names hold one")
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")


def run(args: Namespace) -> int:
    table = {name: row for name, row in support().items() if any(word in name for word in args.words or [""])}
    if not table:
        raise InputError(f"no op with a definition has {' or '.join(map(repr, args.words))} in its name")
    if args.json:
        print(json.dumps(table, indent=2))
        return 0
    rows = [(name, *["yes" if held else "-" for held in row.values()]) for name, row in table.items()]
    totals = [str(sum(row[behaviour] for row in table.values())) for behaviour in BEHAVIOURS]
    print_table([*rows, (f"{len(table)} in all", *totals)], header=("op", *BEHAVIOURS))
    return 0
