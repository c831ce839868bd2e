"""Loading, checking and saving.

Whole processes, start-up included. Paddle's job is the nearest that it offers: it does not verify on loading.
"""

import sys
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import XPIR, Row, scratch, time_process

PADDLE_JOB = """
import sys, numpy, paddle
from paddle.base import core
source, target = (name.removesuffix(".json") for name in sys.argv[1:3])
def parameters(program):
    ops = program.global_block().ops
    return sorted({op.attrs()["parameter_name"] for op in ops if op.name() == "builtin.parameter"})
paddle.enable_static()
program = paddle.static.Program()
core.deserialize_pir_program(source + ".json", program)
tensors = {name: core.DenseTensor() for name in parameters(program)}
for tensor in tensors.values():  # Paddle loads only into tensors that have a place
    tensor.set(numpy.zeros(1), paddle.CPUPlace())
core.load_combine_func(source + ".pdiparams", list(tensors), list(tensors.values()), False, paddle.CPUPlace())
manager = paddle.pir.PassManager()
manager.add_pass("common_subexpression_elimination_pass", {})
manager.add_pass("dead_code_elimination_pass", {})
manager.run(program)
core.serialize_pir_program(program, target + ".json")
names = parameters(program)
core.save_combine_func([tensors[name] for name in names], names, target + ".pdiparams", True, False, False)
if "infer-shapes" in sys.argv[3]:  # last, because Paddle cannot save a program afterwards
    manager = paddle.pir.PassManager()
    core.pir.infer_symbolic_shape_pass(manager, program)
    manager.run(program)
"""


def _clean_up(name: str, model: Path, repeats: int, passes: str = "cse,dce") -> Row:
    ours = time_process([*XPIR, "opt", model, "-p", passes, "-o", scratch("ours.json")], repeats)
    theirs = time_process([sys.executable, "-c", PADDLE_JOB, model, scratch("theirs.json"), passes], repeats)
    return Row(f"load, verify, `{passes}`, save", name, ours, "Paddle", theirs)


def measure() -> list[Row]:
    models = {"mlp (12 ops)": harness.EXAMPLES / "mlp/inference.json"}
    models |= {name: harness.real_model(name) for name in harness.real_model_names()}
    models["transformer, 10,000 ops"] = harness.transformer(10_000)
    large = {
        "transformer, 100,000 ops": harness.transformer(100_000),
        "2 GB of weights": harness.heavy_model(2000),
    }
    rows = [_clean_up(name, model, 2) for name, model in models.items()]
    rows += [_clean_up(name, model, 1) for name, model in large.items()]
    rows += [_clean_up(name, model, 2, "cse,dce,infer-shapes") for name, model in models.items()]
    return rows
