"""Gradients.

The peer of a run with gradients is the forward run of the same model, in the same engine.
"""

from pathlib import Path

import numpy as np

import xpir
from benchmarks import harness
from benchmarks.harness import XPIR, Row, scratch, time_call, time_process

MODELS = ("PP-LCNet_x0_25_textline_ori", "PP-OCRv5_mobile_rec", "PP-OCRv5_mobile_det")


def _run(name: str, model: Path, inputs: dict[str, np.ndarray]) -> Row:
    program = xpir.load(model)
    forward, both = program.compile(), program.grad().compile()
    seeds = {f"{key}@GRAD": np.ones_like(y) for key, y in forward(inputs).items()}
    ours, alone = time_call(lambda: both(inputs | seeds)), time_call(lambda: forward(inputs))
    return Row("forward and backward, warm", name, ours, "forward alone", alone)


def measure() -> list[Row]:
    names = [name for name in MODELS if name in harness.real_model_names()]
    rows = [_run(name, harness.real_model(name), harness.real_inputs(name)) for name in names]
    small = dict(np.load(harness.EXAMPLES / "transformer/input.npz"))
    rows.append(_run("transformer, 1,000 ops", harness.transformer(1_000), small))
    for count in (1_000, 10_000):
        name, model = f"transformer, {count:,} ops", harness.transformer(count)
        rows.append(Row("`Program.grad`", name, time_call(xpir.load(model).grad, 2, 0)))
        command = [*XPIR, "opt", model, "-p", "grad", "-o", scratch("grad.json")]
        rows.append(Row("`xpir opt -p grad`", name, time_process(command, 1)))
    return rows
