"""ONNX export, and the exported models' speed.

Exports are whole processes. Both tools' files run in the same ONNX Runtime, on one thread, taking turns.
paddle2onnx runs at its quickest, without the constant folding that ONNX Runtime repeats on loading.
It needs an older Paddle, so it has a Python of its own: XPIR_PADDLE2ONNX_PYTHON, or one under build/.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks import harness
from benchmarks.harness import ROOT, XPIR, Cost, Row, scratch, time_call, time_process

PEER = ("paddle2onnx==2.1.0", "paddlepaddle==3.1.1", "packaging", "setuptools")
SIZES = {
    "PP-OCRv5_mobile_det": (1, 3, 640, 640),
    "PP-OCRv5_mobile_rec": (6, 3, 48, 320),
    "PP-OCRv5_server_det": (1, 3, 320, 320),
    "PP-OCRv5_server_rec": (2, 3, 48, 320),
    "PP-OCRv6_medium_rec": (2, 3, 48, 320),
}
PIPELINE = ("PP-OCRv5_mobile_det", "PP-OCRv5_mobile_rec")
SECONDS_PER_MODEL = 2


def _peer_command() -> Path:
    if python := os.environ.get("XPIR_PADDLE2ONNX_PYTHON"):
        return Path(python).with_name("paddle2onnx")
    command = ROOT / "build/paddle2onnx/bin/paddle2onnx"
    if not command.exists():
        subprocess.run([sys.executable, "-m", "venv", command.parents[1]], check=True)
        subprocess.run([command.with_name("pip"), "install", "-q", *PEER], check=True)
    return command


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def _race(name: str, ours: Path, theirs: Path) -> Row:
    inputs = harness.real_inputs(name)
    if name in SIZES:
        inputs = {"x": np.random.default_rng(0).standard_normal(SIZES[name], np.float32)}
    sessions, peer = [_session(ours)], "paddle2onnx"
    try:
        sessions.append(_session(theirs))
    except Exception:  # ONNX Runtime's errors share no base class.
        peer = "paddle2onnx (its file does not load)"
    calls = [partial(session.run, None, inputs) for session in sessions]
    first = sum(time_call(call, 1, 0).seconds for call in calls)
    turns = [[time_call(call, 1, 0) for call in calls] for _ in range(int(SECONDS_PER_MODEL / first) + 2)]
    best, *other = map(min, zip(*turns, strict=True))
    size = "x".join(map(str, max(inputs.values(), key=np.size).shape))
    return Row("run in ONNX Runtime", f"{name}, {size}", best, peer, *other)


def measure() -> list[Row]:
    peer, exports, runs = _peer_command(), [], {}
    for name in harness.real_model_names():
        model, ours, theirs = harness.real_model(name), scratch("ours.onnx"), scratch("theirs.onnx")
        files = ["--model_filename", model.name, "--params_filename", model.with_suffix(".pdiparams").name]
        commands = (
            [*XPIR, "export", model, "-o", ours],
            [peer, "--model_dir", model.parent, *files, "--save_file", theirs, "--optimize_tool", "None"],
        )
        our_cost, their_cost = (time_process(command, 3 if name in PIPELINE else 1) for command in commands)
        exports.append(Row("export to ONNX", name, our_cost, "paddle2onnx", their_cost))
        runs[name] = _race(name, ours, theirs)
    if pipeline := [runs[name] for name in PIPELINE if name in runs]:
        our_total = Cost(sum(row.ours.seconds for row in pipeline))
        their_total = Cost(sum(row.theirs.seconds for row in pipeline if row.theirs))
        runs[""] = Row(
            "run in ONNX Runtime", "both PP-OCRv5 mobile models", our_total, "paddle2onnx", their_total
        )
    return [*exports, *runs.values()]
