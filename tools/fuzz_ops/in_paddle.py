"""Questions to Paddle, which a senseless attribute can send into an endless loop or allocation."""

import ctypes
import resource
import signal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tests.oracle import tasks
from tests.oracle.client import PaddleError, request

CPU_SECONDS, WALL_SECONDS = 2, 20
SPARE_BYTES = 1 << 30
M_PERTURB = -6  # has glibc fill new memory with the complement of a byte


def run(program: Any, inputs: dict[str, np.ndarray], afresh: bool = False) -> list[np.ndarray] | None:
    """The outputs, or None if Paddle fails. An earlier call may have spoilt its memory, unless `afresh`."""
    with TemporaryDirectory() as folder:
        program.save(path := Path(folder, "model.json"))
        outputs = _ask(afresh, tasks.execute, path, inputs)
    return None if outputs is None else list(outputs.values())


def call(name: str, arguments: dict[str, Any], afresh: bool = False) -> np.ndarray | None:
    """The first result of one op, called with no program: this needs no shape rule of ours."""
    return _ask(afresh, _call, name, arguments)


def _ask(afresh: bool, *job: Any) -> Any:
    try:
        return request(_within_limits, (0x1BE if afresh else 0x100, *job), {}, afresh)
    except PaddleError:
        return None


def _within_limits(filling: int, task: Any, *arguments: Any) -> Any:
    """Memory that Paddle leaves unset reads as NaN, and as something else in a fresh process."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_PERTURB, filling)
    usual = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES, usual[1]))
    for fault in signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGBUS:
        signal.signal(fault, signal.SIG_DFL)  # Paddle's own handler hangs when the heap is spoilt
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # either signal ends the process
    signal.alarm(WALL_SECONDS)
    try:
        return task(*arguments)
    except Exception:  # to raise would cost a new process
        return None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
        mallopt(M_PERTURB, 0)
        resource.setrlimit(resource.RLIMIT_AS, usual)


def _call(name: str, arguments: dict[str, Any]) -> np.ndarray:
    import paddle
    from paddle import _C_ops

    def convert(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [convert(item) for item in value]
        return paddle.to_tensor(value) if isinstance(value, np.ndarray) else value

    paddle.disable_static()
    for key, value in arguments.items():
        if key == "place":
            arguments[key] = paddle.CPUPlace()
        elif key.endswith("dtype"):
            arguments[key] = getattr(paddle.base.core.DataType, str(value or "undefined").upper(), value)
    result = getattr(_C_ops, name)(*convert([*arguments.values()]))
    while isinstance(result, list | tuple):
        result = result[0]
    return result.numpy()
