"""The test process's end of the line to Paddle."""

import atexit
import os
import pickle
import subprocess
import sys
from functools import cache
from multiprocessing import Pipe
from pathlib import Path

import cloudpickle

SETTINGS = {
    "GLOG_minloglevel": "2",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "FLAGS_new_executor_serial_run": "1",
    "FLAGS_new_executor_sequential_run": "1",
}


class PaddleError(Exception):
    """Paddle refused the request, or the function given to it raised."""


class PaddleCrash(PaddleError):
    """Paddle's process died, or did not answer in time."""


def request(function, args, kwargs, is_isolated=False):
    job = cloudpickle.dumps((os.getcwd(), function, args, kwargs))
    process, line = _server()
    try:
        line.send((is_isolated, function.__module__, job))
        status, answer = pickle.loads(line.recv_bytes())
    except BaseException:
        # An answer may still be on its way, and must not be taken for the next one.
        _stop(process, line)
        _server.cache_clear()
        raise
    if status != "ok":
        raise (PaddleCrash if status == "crash" else PaddleError)(answer)
    return answer


@cache
def _server():
    ours, theirs = Pipe()
    process = subprocess.Popen(
        [sys.executable, "-W", "ignore", "-m", "tests.oracle.server", str(theirs.fileno())],
        cwd=Path(__file__).parents[2],
        env=os.environ | SETTINGS,
        pass_fds=[theirs.fileno()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    theirs.close()
    atexit.register(_stop, process, ours)
    return process, ours


def _stop(process, line):
    line.close()  # the server ends its workers and leaves
    process.wait()
