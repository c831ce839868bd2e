"""`xpir info`."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from xpir.cli.arguments import add_model, notice_missing_weights, open_model
from xpir.cli.surgery import add_surgery, operate
from xpir.cli.terminal import print_table
from xpir.formats.versions import RELEASE_OF_VERSION

EXAMPLES = """
xpir info inference.json
xpir info inference.json --shape x=1,3,640,640 --json
"""

_LONGEST_FORMULA = 60


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")
    add_surgery(parser)


def run(args: Namespace) -> int:
    program = operate(open_model(args.model), args)
    facts = program.info()
    notice_missing_weights(program)
    if args.json:
        print(json.dumps(facts, indent=2))
    else:
        _print_facts(facts)
    return 0


def _flops(flops: int | str | None) -> str:
    if isinstance(flops, int):
        return f"{flops:,}"
    return flops if flops and len(flops) <= _LONGEST_FORMULA else "depend on sizes: see --shape and --json"


def _print_facts(facts: dict[str, Any]) -> None:
    parameters = facts["parameters"]
    summary = [
        ("format", f"version {facts['version']} (Paddle {RELEASE_OF_VERSION[facts['version']]})"),
        ("ops", f"{sum(facts['ops'].values()):,}"),
        ("parameters", f"{parameters['elements']:,} in {parameters['tensors']:,} tensors"),
        ("FLOPs", _flops(facts["flops"])),
    ]
    print_table(summary, title="model")
    for side in ("inputs", "outputs"):
        rows = [(v["name"], v["dtype"], f"[{', '.join(map(str, v['shape']))}]") for v in facts[side]]
        print_table(rows, title=side)
    if facts["constraints"]:
        print_table([(formula,) for formula in facts["constraints"]], title="constraints")
    targets = [
        (name, f"no: {', '.join(ops)}" if ops else "yes") for name, ops in facts["unsupported"].items()
    ]
    print_table(targets, title="targets")
    print_table(facts["ops"].items(), title="ops")
