"""Holds an exported ONNX file to the NumPy engine, on given inputs or made-up ones."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xpir.dialects.types import numpy_dtype
from xpir.errors import InputError
from xpir.ops.analysis import infer_shapes
from xpir.ops.dtypes import is_inexact
from xpir.ops.interface import inputs_of
from xpir.runtime.comparison import Gap, agree, gap_between
from xpir.runtime.compiled.onnx_runtime import load
from xpir.runtime.runner import Runner
from xpir.symbolic import Constraints, evaluate

TOLERANCES = {"float16": 1e-2, "bfloat16": 5e-2}  # as a share of an output's largest magnitude
TOLERANCE = 1e-3
_BATCH, _EXTENT = 2, 64  # the sizes tried first, for an input's first axis and for its others
_MAX_ROWS = 10_000  # matching rows takes quadratic time


class Verdict(NamedTuple):
    expected: np.ndarray
    gap: Gap | None
    is_right: bool
    is_reordered: bool = False


def made_up_inputs(module: ModuleOp) -> dict[str, np.ndarray]:
    """Seeded arrays of sizes that the model accepts: floats from 0.25 to 1.25, integers 0 or 1."""
    shapes, random = infer_shapes(module), np.random.default_rng(0)
    tensors = {name: shapes[value] for name, value in inputs_of(module).items()}
    wishes = {
        str(size): _EXTENT if axis or tensor.ndim == 1 else _BATCH
        for tensor in tensors.values()
        for axis, size in enumerate(tensor.shape)
        if not isinstance(size, int)
    }
    sizes, arrays = _accepted_sizes(shapes.constraints, wishes), {}
    for name, tensor in tensors.items():
        shape = [evaluate(size, sizes) for size in tensor.shape]
        values = (
            random.uniform(0.25, 1.25, shape) if is_inexact(tensor.dtype) else random.integers(0, 2, shape)
        )
        arrays[name] = np.asarray(values).astype(numpy_dtype(tensor.dtype))
    return arrays


def _accepted_sizes(constraints: Constraints, wishes: Mapping[str, int]) -> dict[str, int]:
    """Each size in turn, as near its wish as the earlier ones allow; failing that, they change too."""
    sizes: dict[str, int] = {}
    for name, wish in wishes.items():
        sizes[name] = wish
        for changed in reversed(sizes):
            if (broken := constraints.violated(sizes)) is None:
                break
            if nearest := constraints.nearest(changed, sizes):
                sizes[changed] = min(nearest, key=lambda size: abs(size - wishes[changed]))
        if (broken := constraints.violated(sizes)) is not None:
            raise InputError(f"found no sizes with {broken.condition}; give inputs with -i")
    return sizes


def verify_export(module: ModuleOp, path: Path, inputs: Mapping[str, Any]) -> dict[str, Verdict]:
    runner = Runner(module)
    expected = runner(inputs)
    actual = load(path)(runner.checked(inputs, {}))
    return {name: _judge(a, b) for (name, a), b in zip(expected.items(), actual, strict=True)}


def _judge(expected: np.ndarray, actual: np.ndarray) -> Verdict:
    tolerance, gap = TOLERANCES.get(expected.dtype.name, TOLERANCE), gap_between(expected, actual)
    if (
        gap is not None
        and not agree(gap, tolerance)
        and (rows := _matched_rows(expected, actual)) is not None
    ):
        matched = gap_between(expected, rows)
        if agree(matched, tolerance):
            return Verdict(expected, matched, True, is_reordered=True)
    return Verdict(expected, gap, agree(gap, tolerance))


def _matched_rows(expected: np.ndarray, actual: np.ndarray) -> np.ndarray | None:
    """A detector's rows of (class, score, box) in the expected order, if only near-equal scores swapped."""
    if expected.ndim != 2 or expected.shape[1] < 6 or expected.dtype.kind != "f" or len(expected) > _MAX_ROWS:
        return None
    if not agree(gap_between(expected[:, 1], actual[:, 1]), TOLERANCE):
        return None
    spare, order = actual.astype(np.float64), []
    for row in expected:
        order.append(np.abs(spare - row).max(axis=1).argmin())
        spare[order[-1]] = np.inf
    return actual[order]
