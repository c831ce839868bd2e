"""`xpir info`."""

import json
import math
from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import Any

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import SSAValue

from xpir.cli.arguments import add_model, notice_missing_weights, open_model
from xpir.cli.terminal import print_table
from xpir.dialects.aliasing import all_ops
from xpir.dialects.attributes import to_python
from xpir.dialects.create import is_counted, paddle_name
from xpir.dialects.pir import ParameterOp, ShadowOutputOp, file_header
from xpir.dialects.types import dtype_of, shape_of
from xpir.formats.versions import RELEASE_OF_VERSION

EXAMPLES = """
xpir info inference.json
xpir info inference.json --json
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")


def run(args: Namespace) -> int:
    program = open_model(args.model)
    facts = _facts(program.module)
    notice_missing_weights(program)
    if args.json:
        print(json.dumps(facts, indent=2))
    else:
        _print_facts(facts)
    return 0


def _value(name: str, value: SSAValue) -> dict[str, Any]:
    if not isinstance(value.type, TensorType):
        return {"name": name, "dtype": str(value.type), "shape": []}
    return {"name": name, "dtype": dtype_of(value.type), "shape": list(shape_of(value.type))}


def _facts(module: ModuleOp) -> dict[str, Any]:
    inputs, outputs = [], []
    for op in module.ops:
        if op.name in ("pd_op.data", "pd_op.feed"):
            inputs.append(_value(to_python(op.attributes["name"]), op.results[0]))
        elif op.name == "pd_op.fetch":
            outputs.append(_value(to_python(op.attributes["name"]), op.operands[0]))
        elif isinstance(op, ShadowOutputOp):
            outputs.append(_value(op.output_name.data, op.value))
    ops = list(filter(is_counted, all_ops(module)))
    parameters = {op.parameter_name.data: op.result for op in ops if isinstance(op, ParameterOp)}
    return {
        "version": file_header(module)[0],
        "inputs": inputs,
        "outputs": outputs,
        "parameters": {
            "tensors": len(parameters),
            "elements": sum(math.prod(_value(*item)["shape"]) for item in parameters.items()),
        },
        "ops": dict(Counter(map(paddle_name, ops)).most_common()),
    }


def _print_facts(facts: dict[str, Any]) -> None:
    parameters = facts["parameters"]
    summary = [
        ("format", f"version {facts['version']} (Paddle {RELEASE_OF_VERSION[facts['version']]})"),
        ("ops", f"{sum(facts['ops'].values()):,}"),
        ("parameters", f"{parameters['elements']:,} in {parameters['tensors']:,} tensors"),
    ]
    print_table(summary, title="model")
    for side in ("inputs", "outputs"):
        rows = [(v["name"], v["dtype"], f"[{', '.join(map(str, v['shape']))}]") for v in facts[side]]
        print_table(rows, title=side)
    print_table(facts["ops"].items(), title="ops")
