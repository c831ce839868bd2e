"""Exporting to upstream MLIR.

Whole processes, start-up included. Paddle has no way into MLIR, so its job is only to load and save.
"""

import sys

from benchmarks import harness
from benchmarks.harness import XPIR, Row, scratch, time_process

PADDLE_JOB = """
import sys, paddle
paddle.enable_static()
source, target = (name.removesuffix(".json") for name in sys.argv[1:])
executor = paddle.static.Executor(paddle.CPUPlace())
program, names, outputs = paddle.static.load_inference_model(source, executor)
inputs = [op.result(0) for op in program.global_block().ops if op.name() == "pd_op.data"]
paddle.static.save_inference_model(target, inputs, outputs, executor, program=program)
"""


def measure() -> list[Row]:
    models = {"convnet": harness.EXAMPLES / "convnet/inference.json"}
    models |= {name: harness.real_model(name) for name in harness.real_model_names()}
    return [
        Row(
            "`xpir export -o model.mlir`",
            name,
            time_process([*XPIR, "export", model, "-o", scratch("ours.mlir")], 2),
            "Paddle, load and save",
            time_process([sys.executable, "-c", PADDLE_JOB, model, scratch("theirs.json")], 2),
        )
        for name, model in models.items()
    ]
