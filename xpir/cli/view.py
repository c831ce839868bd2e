"""`xpir view`."""

from argparse import ArgumentParser, Namespace

from xpir.cli.arguments import add_model, open_model, output_path
from xpir.cli.feeds import add_inputs, read_feeds
from xpir.cli.surgery import add_surgery, operate
from xpir.cli.terminal import working

EXAMPLES = """
xpir view inference.json -o model.html               # one page: pan, zoom and search
xpir view inference.json -i in.npz -o times.html     # with each op's time
xpir view ranks/rank0.json -o rank0.svg              # with its collectives
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="the file to write (.svg, .html)"
    )
    add_inputs(parser.add_argument_group("to time each op"))
    add_surgery(parser)


def run(args: Namespace) -> int:
    from xpir.ops.interface import inputs_of

    output = output_path(args.output, [".svg", ".html"])
    program = operate(open_model(args.model), args)
    inputs = read_feeds(args.input, list(inputs_of(program.module))) if args.input else None
    with working(f"drawing {output}"):
        program.view(output, inputs)
    return 0
