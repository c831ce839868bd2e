"""Every command, from a tiny program to a huge one.

There is no peer here: these rows show how time and memory grow.
"""

from pathlib import Path

import numpy as np

import xpir
from benchmarks import harness
from benchmarks.harness import XPIR, Row, scratch, time_call, time_process


def _commands(name: str, model: Path, inputs: dict[str, np.ndarray]) -> list[Row]:
    np.savez(feeds := scratch("feeds.npz"), **inputs)
    first, array = next(iter(inputs.items()))
    split = f"{first}={','.join(['dp'] + ['-'] * (array.ndim - 1))}"
    as_mlir = scratch("printed.mlir")
    commands = {
        "check": ["check", model],
        "info": ["info", model],
        "opt -o .mlir": ["opt", model, "-o", as_mlir],
        "opt, from .mlir": ["opt", as_mlir, "-o", scratch("out.json")],
        "opt -O": ["opt", model, "-O", "-o", scratch("out.json")],
        "run": ["run", model, "-i", feeds],
        "diff": ["diff", model, model, "-i", feeds],
        "export -o .onnx": ["export", model, "-o", scratch("out.onnx")],
        "export -o .mlir": ["export", model, "-o", scratch("out.mlir")],
        "shard": ["shard", model, "--mesh", "dp=2", "--split", split],
        "view": ["view", model, "-o", scratch("out.html")],
    }
    return [
        Row(f"`xpir {job}`", name, time_process([*XPIR, *command], 1)) for job, command in commands.items()
    ]


def _calls(name: str, model: Path) -> list[Row]:
    program = xpir.load(model)
    calls = {
        "xpir.load": lambda: xpir.load(model),
        "Program.info": program.info,
        "Program.compile": program.compile,
        "Program.save": lambda: program.save(scratch("called.json")),
    }
    return [Row(f"`{job}`, warm", name, time_call(call, 1)) for job, call in calls.items()]


def measure() -> list[Row]:
    tiny, tokens = (dict(np.load(harness.EXAMPLES / name / "input.npz")) for name in ("mlp", "transformer"))
    models = {"mlp, 12 ops": (harness.EXAMPLES / "mlp/inference.json", tiny)}
    for name in {"PP-OCRv5_mobile_rec"} & set(harness.real_model_names()):
        models[name] = harness.real_model(name), harness.real_inputs(name)
    models["10,000 ops"] = harness.transformer(10_000), tokens
    rows = [row for name, (model, inputs) in models.items() for row in _commands(name, model, inputs)]
    rows += [row for name, (model, _) in models.items() for row in _calls(name, model)]
    rows += _commands("100,000 ops", harness.transformer(100_000), tokens)
    rows += _commands("2 GB of weights", harness.heavy_model(2000), {"x": np.ones((2, 2048), "float32")})
    jobs = list(dict.fromkeys(row.job for row in rows))
    return sorted(rows, key=lambda row: jobs.index(row.job))
