"""Loading, checking and saving.

Whole processes, start-up included. Paddle's job is the nearest that it offers: it does not verify on loading.
"""

import sys
from pathlib import Path

import xpir
from benchmarks import harness
from benchmarks.harness import XPIR, Row, scratch, time_call, time_process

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
if "infer-shapes" in sys.argv[3]:
    core.pir.infer_symbolic_shape_pass(manager, program)
manager.run(program)
core.serialize_pir_program(program, target + ".json")
names = parameters(program)
core.save_combine_func([tensors[name] for name in names], names, target + ".pdiparams", True, False, False)
"""


def _clean_up(name: str, model: Path, repeats: int, passes: str = "cse,dce") -> Row:
    ours = time_process([*XPIR, "opt", model, "-p", passes, "-o", scratch("ours.json")], repeats)
    theirs = time_process([sys.executable, "-c", PADDLE_JOB, model, scratch("theirs.json"), passes], repeats)
    return Row(f"load, verify, `{passes}`, save", name, ours, "Paddle", theirs)


def _other_jobs(name: str, model: Path, repeats: int) -> list[Row]:
    as_mlir = scratch("printed.mlir")
    commands = {
        "`xpir check`": ["check", model],
        "`xpir info`": ["info", model],
        "JSON to MLIR syntax": ["opt", model, "-o", as_mlir],
        "MLIR syntax to JSON": ["opt", as_mlir, "-o", scratch("parsed.json")],
    }
    return [Row(job, name, time_process([*XPIR, *command], repeats)) for job, command in commands.items()]


def _calls(name: str, model: Path) -> list[Row]:
    program = xpir.load(model)
    return [
        Row("`xpir.load`, warm", name, time_call(lambda: xpir.load(model), 3)),
        Row("`Program.save`, warm", name, time_call(lambda: program.save(scratch("called.json")), 3)),
    ]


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
    for name in ("mlp (12 ops)", "transformer, 10,000 ops"):
        rows += _other_jobs(name, models[name], 2) + _calls(name, models[name])
    rows += _other_jobs("transformer, 100,000 ops", large["transformer, 100,000 ops"], 1)
    rows.append(
        Row("`xpir check`", "2 GB of weights", time_process([*XPIR, "check", large["2 GB of weights"]]))
    )
    return rows
