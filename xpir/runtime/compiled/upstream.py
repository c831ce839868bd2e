"""Runs an exported module with upstream MLIR alone: plain loops, compiled by its runner."""

from __future__ import annotations

import ctypes
import math
import os
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from xpir.dialects.types import numpy_dtype
from xpir.errors import MissingExtraError
from xpir.export.linalg.convert import to_linalg
from xpir.runtime.compiled.cache import compiled, run_tool

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from xpir.export.linalg.module import LinalgModule

PIPELINE = (
    "--llvm-request-c-wrappers",
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops",
    "--buffer-deallocation-pipeline",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-math-to-libm",  # First, since the next loses the precision of expm1 and log1p.
    "--convert-complex-to-standard",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
    "--canonicalize",
    "--cse",
)
# The runner cannot pass arguments, so it runs this and leaves the object code, which ctypes calls.
IDLE = b"func.func @idle() {\n  return\n}\n"


def _find_tools() -> tuple[Path, Path, str]:
    """mlir-opt, the runner's support library, and a linker."""
    names = [os.environ["XPIR_MLIR_OPT"]] if "XPIR_MLIR_OPT" in os.environ else ["mlir-opt-22", "mlir-opt"]
    found, linker = next(filter(None, map(shutil.which, names)), None), shutil.which("ld")
    if found and linker:
        optimiser = Path(found).resolve()
        libraries = sorted(optimiser.parent.parent.glob("lib/libmlir_c_runner_utils.so*"))
        if libraries and optimiser.with_name("mlir-runner").exists():
            return optimiser, libraries[0], linker
    raise MissingExtraError(
        "the mlir engine needs MLIR 22's mlir-opt and mlir-runner, and ld; on Debian, run: "
        "apt install mlir-22-tools binutils (or set XPIR_MLIR_OPT to the path of mlir-opt)"
    )


def _descriptor(array: np.ndarray) -> np.ndarray:
    """A memref as C sees it: two pointers, an offset, the sizes and the strides."""
    strides = [math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim)]
    return np.array([array.ctypes.data, array.ctypes.data, 0, *array.shape, *strides], np.int64)


def _copy_out(dtype: np.dtype, start: int, offset: int, *layout: int) -> np.ndarray:
    shape, strides = layout[: len(layout) // 2], [n * dtype.itemsize for n in layout[len(layout) // 2 :]]
    if 0 in shape:
        return np.empty(shape, dtype)
    span = dtype.itemsize + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    memory = ctypes.string_at(start + offset * dtype.itemsize, span)
    return np.ndarray(shape, dtype, memory, strides=strides).copy()


def load(exported: LinalgModule, level: int = 2) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    """`level` is LLVM's optimisation level."""
    optimiser, support, linker = _find_tools()

    def build(source: Path) -> Path:
        run = partial(run_tool, folder=source.parent)
        run([optimiser, source.name, *PIPELINE, "--emit-bytecode", "-o", "llvm.mlirbc"])
        jit = [
            "llvm.mlirbc",
            f"-O{level}",
            "-e=idle",
            "--entry-point-result=void",
            f"--shared-libs={support}",
        ]
        run([optimiser.with_name("mlir-runner"), *jit, "--dump-object-file", "--object-filename=model.o"])
        run([linker, "-shared", "-Bsymbolic", "model.o", support, "-rpath", support.parent, "-o", "model.so"])
        return source.with_name("model.so")

    def write(stream: BinaryIO) -> None:
        stream.write(IDLE)
        exported.write(stream)

    recipe = f"{optimiser} {optimiser.stat().st_mtime} {PIPELINE} {level}"
    with compiled(write, recipe, build) as path:
        main = ctypes.CDLL(str(path))._mlir_ciface_main
    free = ctypes.CDLL(None).free

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        copies = [np.array(array, order="C") for array in arrays]  # The code may reuse its arguments' memory.
        results = np.zeros(sum(3 + 2 * tensor.ndim for tensor in exported.outputs.values()), np.int64)
        descriptors = [results] * bool(exported.outputs) + [_descriptor(array) for array in copies]
        main(*(ctypes.c_void_p(descriptor.ctypes.data) for descriptor in descriptors))
        outputs, allocations, words = [], set(), iter(results.tolist())
        for tensor in exported.outputs.values():
            allocation, *view = (next(words) for _ in range(3 + 2 * tensor.ndim))
            outputs.append(_copy_out(numpy_dtype(tensor.dtype), *view))
            allocations.add(allocation)
        for allocation in allocations:
            free(ctypes.c_void_p(allocation))
        return outputs

    return run


def compile_program(module: ModuleOp) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    return load(to_linalg(module))
