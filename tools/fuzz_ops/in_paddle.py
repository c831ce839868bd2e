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
from tools.fuzz_ops.draw import Variation
from xpir import Builder, Program
from xpir.dialects.catalog import Signature
from xpir.ops.definition import Arguments
from xpir.ops.tensor import Value, map_tensors

CPU_SECONDS, WALL_SECONDS = 2, 20
SPARE_BYTES = 1 << 30
M_PERTURB = -6  # has glibc fill new memory with the complement of a byte


def run(program: Program, inputs: dict[str, np.ndarray], afresh: bool = False) -> list[np.ndarray] | None:
    """The outputs, or None if Paddle fails. An earlier call may have spoilt its memory, unless `afresh`."""
    with TemporaryDirectory() as folder:
        program.save(path := Path(folder, "model.json"))
        try:
            outputs = request(_within_limits, (0x1BE if afresh else 0x100, path, inputs), {}, afresh)
        except PaddleError:
            return None
    return None if outputs is None else list(outputs.values())


def run_patiently(program: Program, inputs: dict[str, np.ndarray]) -> list[np.ndarray] | None:
    """A failure counts only in a fresh process."""
    return run(program, inputs) or run(program, inputs, afresh=True)


class _Unchecked(Builder):
    """Emits one op with no shape rule of ours. Its results are `like` these; Paddle finds their sizes."""

    def __init__(self, name: str, like: list[Value]) -> None:
        super().__init__()
        self.name, self.like = name, like

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        if signature.name != self.name:
            return super().call(signature, arguments)
        self.name = ""  # its operands may need ops of the same name
        results = [map_tensors(lambda x: self.scope.unknown((-1,), x.dtype, "size"), x) for x in self.like]
        return self.emit_call(signature, arguments, results)


def unchecked(call: Variation) -> Program:
    """A program that makes a call which xpir refuses."""
    with Builder() as builder:
        call.source.add_to(builder, dynamic=False)
    made = [operation for operation in builder.module.ops if operation.name == call.name][-1]
    with _Unchecked(call.name, [builder.shapes[result] for result in made.results]) as builder:
        call.add_to(builder, dynamic=False)
    return Program(builder.module)


def _within_limits(filling: int, path: Path, inputs: dict[str, np.ndarray]) -> Any:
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
        return tasks.execute(path, inputs)
    except Exception:  # to raise would cost a new process
        return None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
        mallopt(M_PERTURB, 0)
        resource.setrlimit(resource.RLIMIT_AS, usual)
