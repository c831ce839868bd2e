"""Runs an exported model on the CPU with ONNX Runtime."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from xpir.dialects.types import numpy_dtype
from xpir.errors import XpirError
from xpir.export.onnx.convert import to_onnx
from xpir.export.onnx.operators import ELEMENT_TYPES
from xpir.extras import require_extra

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

Run = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no base class.
        cause = str(error).strip().splitlines()[0].rpartition("Status Message: ")[2]
        raise XpirError(f"ONNX Runtime stopped: {cause[-400:]}") from error


def load(model: bytes | Path, threads: int = 0) -> Run:
    """With no count of threads, it uses every core."""
    runtime = require_extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with _reporting():
        session = runtime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
    names = [item.name for item in session.get_inputs()]

    def send(array: np.ndarray) -> Any:
        array = np.asarray(array, order="C")
        if array.dtype.kind != "V":
            return runtime.OrtValue.ortvalue_from_numpy(array)
        return runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(array, ELEMENT_TYPES[array.dtype.name])

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        with _reporting():
            values = session.run_with_ort_values(None, dict(zip(names, map(send, arrays), strict=True)))
        return [_receive(value) for value in values]

    return run


def _receive(value: Any) -> np.ndarray:
    if value.element_type() != ELEMENT_TYPES["bfloat16"]:
        return np.array(value.numpy())
    from ctypes import memmove

    array = np.empty(value.shape(), numpy_dtype("bfloat16"))  # ONNX Runtime knows no such NumPy dtype
    if array.size:
        memmove(array.ctypes.data, value.data_ptr(), array.nbytes)
    return array


def compile_program(module: ModuleOp) -> Run:
    model = to_onnx(module)
    if (content := model.to_bytes()) is not None:
        return load(content)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        model.save(path := Path(folder, "model.onnx"))
        return load(path)
