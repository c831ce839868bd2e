"""`xpir export`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xpir.cli.arguments import add_model, open_model, output_path
from xpir.cli.feeds import add_inputs, read_feeds, type_text
from xpir.cli.surgery import add_surgery, operate
from xpir.cli.terminal import paint, print_table, printable, working
from xpir.export import EXPORTERS
from xpir.export.onnx import DEFAULT_OPSET, OPSETS

if TYPE_CHECKING:
    from xpir.program import Program

EXAMPLES = """
xpir export inference.json -o model.onnx --verify
xpir export inference.json --shape x=1,3,640,640 --opset 17 -o model.onnx
xpir export inference.json -o model.mlir    # upstream MLIR: a @main on linalg, with its weights
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help=f"the file to write ({', '.join(EXPORTERS)})"
    )
    add_surgery(parser)
    onnx = parser.add_argument_group("ONNX")
    onnx.add_argument(
        "--opset",
        type=int,
        choices=OPSETS,
        metavar="N",
        help=f"from {OPSETS[0]} to {OPSETS[-1]} (default: {DEFAULT_OPSET})",
    )
    onnx.add_argument(
        "--verify",
        action="store_true",
        help="run the file in ONNX Runtime against the numpy engine, on -i's inputs or made-up ones",
    )
    add_inputs(onnx)


def run(args: Namespace) -> int:
    output = output_path(args.output, EXPORTERS)
    if (args.opset or args.verify) and output.suffix.lower() != ".onnx":
        raise ArgumentTypeError("--opset and --verify are for an .onnx file")
    if args.input and not args.verify:
        raise ArgumentTypeError("-i gives the inputs for --verify")
    program = operate(open_model(args.model).apply("kernel-to-pd-op"), args)
    if program.source and output.exists() and output.samefile(program.source):
        raise ArgumentTypeError(f"the export would overwrite the model itself: {output}")
    inputs = _inputs(program, args.input) if args.verify else None
    with working(f"exporting {output}"):
        program.export(output, **({"opset": args.opset} if args.opset else {}))
    return 0 if inputs is None else _verify(program, output, inputs)


def _inputs(program: "Program", items: list[str]) -> dict[str, Any]:
    from xpir.ops.interface import inputs_of
    from xpir.runtime.verification import made_up_inputs

    return read_feeds(items, list(inputs_of(program.module))) if items else made_up_inputs(program.module)


def _verify(program: "Program", output: Path, inputs: dict[str, Any]) -> int:
    from xpir.runtime.verification import verify_export

    with working(f"verifying {output}"):
        verdicts = verify_export(program.module, output, inputs)
    rows = []
    for name, (expected, gap, _, is_reordered) in verdicts.items():
        error = "its shape differs" if gap is None else f"{gap.relative:.2g}"
        rows.append((name, type_text(expected), error + " (rows in another order)" * is_reordered))
    print_table(rows, ("output", "type", "relative error"))
    is_right = all(verdict.is_right for verdict in verdicts.values())
    given = ", ".join(f"{printable(name)}: {type_text(array)}" for name, array in inputs.items())
    verdict = paint("matches", "green") if is_right else paint("differs from", "red")
    print(f"{printable(str(output))} {verdict} the numpy engine" + (f" on {given}" if given else ""))
    return 0 if is_right else 1
