"""Questions to Paddle, which a senseless attribute can send into an endless loop or allocation."""

import resource
import signal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tests.oracle import tasks
from tests.oracle.client import PaddleError, request

SECONDS = 3
SPARE_BYTES = 1 << 30


def run(program: Any, inputs: dict[str, np.ndarray], afresh: bool = False) -> list[np.ndarray] | None:
    """The outputs, or None if Paddle fails. An earlier call may have spoilt its memory, unless `afresh`."""
    with TemporaryDirectory() as folder:
        program.save(path := Path(folder, "model.json"))
        outputs = _ask(afresh, tasks.execute, path, inputs)
    return None if outputs is None else list(outputs.values())


def call(name: str, arguments: list[Any], afresh: bool = False) -> np.ndarray | None:
    """The first result of one op, called with no program: this needs no shape rule of ours."""
    return _ask(afresh, _call, name, arguments)


def _ask(afresh: bool, *job: Any) -> Any:
    try:
        return request(_within_limits, job, {}, afresh)
    except PaddleError:
        return None


def _within_limits(task: Any, *arguments: Any) -> Any:
    usual = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES, usual[1]))
    for fault in signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGBUS:
        signal.signal(fault, signal.SIG_DFL)  # Paddle's own handler hangs when the heap is spoilt
    signal.alarm(SECONDS)  # its signal ends the process
    try:
        return task(*arguments)
    except Exception:  # to raise would cost a new process
        return None
    finally:
        signal.alarm(0)
        resource.setrlimit(resource.RLIMIT_AS, usual)


def _call(name: str, arguments: list[Any]) -> np.ndarray:
    import paddle

    def convert(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [convert(item) for item in value]
        return paddle.to_tensor(value) if isinstance(value, np.ndarray) else value

    paddle.disable_static()
    result = getattr(paddle._C_ops, name)(*convert(arguments))
    while isinstance(result, list | tuple):
        result = result[0]
    return result.numpy()
