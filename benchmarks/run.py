"""Running models with NumPy.

Warm times against Paddle's predictor with its plain CPU kernels, on the same number of threads. Peak memory
is that of the whole process. Paddle's default, oneDNN, fails on PP-OCRv5_mobile_det.
"""

import os
import sys
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.harness import XPIR, Cost, Row, scratch, time_process

THREADS = os.environ.get("OPENBLAS_NUM_THREADS") or str(os.cpu_count())
SIZES = {
    "PP-OCRv5_mobile_det": (1, 3, 640, 640),
    "PP-OCRv5_mobile_rec": (6, 3, 48, 320),
    "PP-LCNet_x0_25_textline_ori": (6, 3, 80, 160),
    "PP-OCRv5_server_det": (1, 3, 320, 320),
    "PP-OCRv5_server_rec": (2, 3, 48, 320),
    "PP-OCRv6_medium_rec": (2, 3, 48, 320),
    "SLANet": (1, 3, 488, 488),
    "UVDoc": (1, 3, 320, 320),
}

_START = """
import pathlib, sys, time, numpy
model, feeds, threads, report = sys.argv[1], dict(numpy.load(sys.argv[2])), int(sys.argv[3]), sys.argv[4:]
"""
_XPIR = """
import xpir
runner = xpir.load(model).compile()
def run():
    return runner(feeds)
"""
_PADDLE = """
import paddle
config = paddle.inference.Config(model, model.removesuffix(".json") + ".pdiparams")
config.disable_onednn()
config.disable_glog_info()
config.set_cpu_math_library_num_threads(threads)
predictor = paddle.inference.create_predictor(config)
def run():
    for name, array in feeds.items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]
"""
_WARM = """
run()
times = []
while len(times) < 20 and sum(times) < 1.5:
    start = time.perf_counter()
    run()
    times.append(time.perf_counter() - start)
pathlib.Path(report[0]).write_text(str(min(times)))
"""


def _warm(setup: str, model: Path, feeds: Path) -> Cost:
    report = scratch("seconds.txt")
    process = time_process([sys.executable, "-c", _START + setup + _WARM, model, feeds, THREADS, report], 1)
    return Cost(float(report.read_text()), process.peak_bytes)


def measure() -> list[Row]:
    rows, feeds = [], scratch("feeds.npz")
    for name in harness.real_model_names():
        model, inputs = harness.real_model(name), harness.real_inputs(name)
        image = max(inputs, key=lambda key: inputs[key].size)
        inputs[image] = np.random.default_rng(0).standard_normal(SIZES.get(name, inputs[image].shape), "f")
        np.savez(feeds, **inputs)
        label = f"{name}, {'x'.join(map(str, inputs[image].shape))}"
        ours, theirs = (_warm(setup, model, feeds) for setup in (_XPIR, _PADDLE))
        rows.append(Row(f"warm run, threads: {THREADS}", label, ours, "Paddle", theirs))
        if "mobile" in name:
            ours = time_process([*XPIR, "run", model, "-i", feeds])
            theirs = time_process([sys.executable, "-c", f"{_START}{_PADDLE}run()", model, feeds, THREADS], 2)
            rows.append(Row("start, load and run once", label, ours, "Paddle", theirs))
    return sorted(rows, key=lambda row: row.job, reverse=True)
