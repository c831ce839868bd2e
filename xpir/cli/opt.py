"""`xpir opt`."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from xpir.cli.arguments import add_model, notice_missing_weights, open_model, output_path
from xpir.cli.surgery import add_surgery, operate
from xpir.cli.terminal import working
from xpir.dialects.verify import verify
from xpir.formats.files import FORMATS, format_program
from xpir.formats.versions import VERSION_OF_RELEASE, targeting

EXAMPLES = """
xpir opt inference.json                              # print it in MLIR syntax
xpir opt inference.json -O -o fast.json              # also writes fast.pdiparams
xpir opt inference.json -p cse,dce -o small.json
xpir opt inference.json --paddle 3.0 -o old.json     # for an older runtime
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "-p",
        "--passes",
        action="append",
        default=[],
        help="passes to run, in xDSL's pipeline syntax: cse,dce",
    )
    parser.add_argument(
        "-O", "--optimise", action="store_true", help="run the optimiser, after any other passes"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help=f"the file to write ({', '.join(FORMATS)}), with the weights beside it; without it, print MLIR",
    )
    parser.add_argument(
        "--paddle",
        choices=VERSION_OF_RELEASE,
        help="the release that must load the result; by default the format version stays as it is",
    )
    parser.add_argument("--generic", action="store_true", help="use MLIR's generic form")
    parser.add_argument(
        "--print-ir-after-all", action="store_true", help="print the program after each pass, to stderr"
    )
    parser.add_argument("--timing", action="store_true", help="print each pass's time, to stderr")
    add_surgery(parser)


def run(args: Namespace) -> int:
    output = None if args.output in (None, "-") else output_path(args.output, FORMATS)
    if args.generic and output and output.suffix.lower() != ".mlir":
        raise ArgumentTypeError("--generic needs MLIR output")
    program = operate(open_model(args.model), args)
    if passes := ",".join(filter(None, [*args.passes, "optimize" * args.optimise])):
        with working("running passes"):
            program.apply(
                passes,
                print_after_all=sys.stderr if args.print_ir_after_all else None,
                timing=sys.stderr if args.timing else None,
            )
    if output is None:
        verify(program.module)
        with targeting(program.module, args.paddle):
            sys.stdout.write(format_program(program.module, ".mlir", generic=args.generic))
    else:
        with working(f"saving {output}"):
            program.save(output, paddle=args.paddle, generic=args.generic)
    notice_missing_weights(program)
    return 0
