"""`xpir export`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from xpir.cli.arguments import add_model, open_model, output_path
from xpir.cli.surgery import add_surgery, operate
from xpir.cli.terminal import working
from xpir.export import EXPORTERS

EXAMPLES = """
xpir export inference.json -o model.mlir    # upstream MLIR: a @main on linalg, with its weights
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help=f"the file to write ({', '.join(EXPORTERS)})"
    )
    add_surgery(parser)


def run(args: Namespace) -> int:
    output = output_path(args.output, EXPORTERS)
    program = operate(open_model(args.model), args)
    if program.source and output.exists() and output.samefile(program.source):
        raise ArgumentTypeError(f"the export would overwrite the model itself: {output}")
    with working(f"exporting {output}"):
        program.export(output)
    return 0
