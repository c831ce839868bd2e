"""`xpir irdl`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from xpir.export.irdl import irdl_text
from xpir.formats.atomic import write_file

EXAMPLES = """
xpir irdl -o pir.irdl
xpir opt inference.json --generic | mlir-opt --irdl-file=pir.irdl --allow-unregistered-dialect
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="OUT", help="the file to write; without it, print")


def run(args: Namespace) -> int:
    if args.output in (None, "-"):
        sys.stdout.write(irdl_text())
    else:
        write_file(Path(args.output), irdl_text().encode())
    return 0
