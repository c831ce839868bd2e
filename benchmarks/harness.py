"""What benchmarks share: rows of the table, timers, and models to time."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

import xpir
from xpir.dialects.attributes import from_python
from xpir.dialects.create import make_op
from xpir.dialects.pir import ParameterOp
from xpir.dialects.types import tensor_type
from xpir.dialects.weights import Weights, attach_weights

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples/models"
XPIR = (sys.executable, "-m", "xpir")


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int | None = None  # known for whole processes


class Row(NamedTuple):
    """One job on one model: what it costs xpir, and what it costs a peer."""

    job: str
    model: str
    ours: Cost
    peer: str = ""
    theirs: Cost | None = None


# A child's peak memory starts at its parent's, so commands are started from this small process.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=silence), 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def time_process(command: Sequence[str | Path], repeats: int = 3) -> Cost:
    """The best wall time of a whole process, and its peak memory. Its standard output is dropped."""
    costs = []
    for _ in range(repeats):
        launch = [sys.executable, "-IS", "-c", _LAUNCHER, *map(str, command)]
        done = subprocess.run(launch, capture_output=True, text=True, cwd=ROOT)
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
        seconds, peak = done.stdout.split()
        costs.append(Cost(float(seconds), int(peak)))
    return min(costs)


def time_call(call: Callable[[], object], repeats: int = 5, warm_ups: int = 1) -> Cost:
    """The best wall time of a call in this process."""
    times = []
    for _ in range(warm_ups + repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return Cost(min(times[warm_ups:]))


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="xpir-benchmarks-")


def scratch(name: str) -> Path:
    """A path in a folder that goes when this process ends."""
    return Path(_scratch().name, name)


def _shared() -> Path:
    return Path(os.environ.get("XPIR_SHARED", ROOT.parent / "shared")).absolute()


@cache
def _model_table() -> dict[str, dict[str, str]]:
    table = _shared() / "models/MODELS.tsv"
    if not table.exists():
        print(f"{table} is missing, so released models are left out; set XPIR_SHARED", file=sys.stderr)
        return {}
    return {row["name"]: row for row in csv.DictReader(table.read_text().splitlines(), delimiter="\t")}


def real_model_names() -> list[str]:
    """The released models under $XPIR_SHARED/models."""
    return list(_model_table())


@cache
def real_model(name: str) -> Path:
    """A released model's program, with its trained weights or else seeded ones beside it."""
    program, gain = _shared() / "models" / name / "inference.json", _model_table()[name]["gain"]
    if gain == "-":
        return program
    subprocess.run(
        [sys.executable, _shared() / "tools/seed_weights.py", program, scratch(name), gain], check=True
    )
    return scratch(name) / program.name


def real_inputs(name: str) -> dict[str, np.ndarray]:
    """Seeded inputs of a size that a released model accepts."""
    inputs, random = {}, np.random.default_rng(0)
    for item in _model_table()[name]["inputs"].split():
        key, _, rest = item.partition("=")
        sizes, _, fill = rest.partition(":")
        shape = [int(size) for size in sizes.split(",")]
        inputs[key] = (np.full(shape, float(fill)) if fill else random.normal(size=shape)).astype("float32")
    return inputs


@cache
def transformer(op_count: int) -> Path:
    """Copies of examples/models/transformer one after another, up to about this many ops."""
    program = xpir.load(EXAMPLES / "transformer")
    block, arrays = program.module.body.block, {}
    (data,) = (op for op in block.ops if op.name == "pd_op.data")
    *body, fetch = (op for op in block.ops if op is not data)
    output = latest = fetch.operands[0]
    for copy in range(1, round(op_count / len(body))):
        values = {data.results[0]: latest}
        for op in body:
            block.insert_op_before(clone := op.clone(values), fetch)
            if isinstance(op, ParameterOp):
                renamed = f"{op.parameter_name.data}.{copy}"
                clone.attributes["parameter_name"] = from_python(renamed, "str")
                arrays[renamed] = program.weights[op.parameter_name.data]
        latest = values[output]
    fetch.operands[0] = latest
    attach_weights(program.module, program.weights.updated(arrays))
    program.save(path := scratch(f"transformer-{op_count}.json"))
    return path


@cache
def heavy_model(megabytes: int) -> Path:
    """A chain of matrix products with about this much weights. Its input `x` has shape [n, 2048]."""
    matrix = (np.random.default_rng(0).normal(size=(2048, 2048)) / 2048**0.5).astype("float32")
    rows, square = tensor_type((-1, 2048), "float32"), tensor_type(matrix.shape, "float32")
    names = [f"w{index}" for index in range(round(megabytes * 10**6 / matrix.nbytes))]
    declaration = {"name": "x", "shape": (-1, 2048), "dtype": "float32", "place": (0, 0, "")}
    ops = [make_op("pd_op.data", [], declaration, [rows])]
    for name in names:
        weight = make_op("pir.parameter", [], {"parameter_name": name}, [square])
        ops += [weight, make_op("pd_op.matmul", [ops[-1].results[0], weight.results[0]], {}, [rows])]
    ops.append(make_op("pd_op.fetch", ops[-1].results, {"name": "y", "col": 0}, [rows]))
    attach_weights(module := ModuleOp(ops), Weights({name: matrix + i / 1e6 for i, name in enumerate(names)}))
    xpir.Program(module).save(path := scratch(f"heavy-{megabytes}.json"))
    return path
