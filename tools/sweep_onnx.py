"""Holds every op's ONNX form to its definition on harder inputs than the sample calls have.

Each sample is run again with NaN, with infinities, with ties, with an empty or a single first axis, and in
other dtypes. Usage: python -m tools.sweep_onnx [WORD...], for the ids with a word.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import onnx

from tests.ops.sample import Fixed, Sample
from tests.ops.samples import labelled
from xpir.dialects.catalog import signature
from xpir.dialects.types import numpy_dtype
from xpir.errors import UnsupportedError, XpirError
from xpir.export.onnx.convert import to_onnx
from xpir.runtime.compiled.onnx_runtime import load

Change = Callable[[np.ndarray], np.ndarray]


def _planted(value: float) -> Change:
    def plant(x: np.ndarray) -> np.ndarray:
        if x.dtype.kind == "f" and x.size and not isinstance(x, Fixed):
            x = x.copy()
            x.flat[x.size // 2] = value
        return x

    return plant


def _cut(size: int) -> Change:
    return lambda x: x[:size] if x.ndim and not isinstance(x, Fixed) else x


def _retyped(dtype: str) -> Change:
    return lambda x: x.astype(numpy_dtype(dtype)) if x.dtype == np.float32 else x


CHANGES: dict[str, Change] = {
    **{str(value): _planted(value) for value in (np.nan, np.inf, -np.inf)},
    "ties": lambda x: np.asanyarray(np.round(x)) if x.dtype.kind == "f" else x,
    "empty": _cut(0),
    "single": _cut(1),
    **{
        dtype: _retyped(dtype)
        for dtype in ("float64", "float16", "bfloat16", "int64", "int16", "uint8", "bool")
    },
}


def variants(sample: Sample) -> Iterator[tuple[str, Sample]]:
    """Those that the definition accepts, with its answer as their reference."""
    sizes = {operand.name for operand in signature(sample.name).operands if operand.mutable}  # pyright: ignore

    def changed(value: object, change: Change) -> object:
        if isinstance(value, list):
            return [changed(item, change) for item in value]
        return change(value) if isinstance(value, np.ndarray) else value

    for name, change in CHANGES.items():
        arguments = {key: x if key in sizes else changed(x, change) for key, x in sample.arguments.items()}
        variant = replace(sample, arguments=arguments, tolerance=None if "16" in name else sample.tolerance)
        try:
            with np.errstate(all="ignore"):
                variant.program()
                expected = tuple(variant.evaluate().values())
        except (XpirError, TypeError, ValueError, IndexError):
            continue
        yield name, replace(variant, reference=lambda expected=expected, **_: expected)


def fault(sample: Sample) -> str | None:
    try:
        model = to_onnx(sample.program().module)
    except UnsupportedError:
        return None
    try:
        onnx.checker.check_model(content := model.to_bytes() or b"", full_check=True)
        outputs = load(content, threads=1)([sample.inputs[name] for name in model.input_names])
        sample.assert_matches(dict(zip(model.output_names, outputs, strict=True)))
    except Exception as error:
        return " ".join(str(error).split()).replace("Not equal to tolerance", "")[:150]
    return None


def main(words: list[str]) -> int:
    count = 0
    for label, sample in labelled().items():
        if "onnx" not in sample.lacks and any(word in label for word in words or [""]):
            faults = {name: cause for name, variant in variants(sample) if (cause := fault(variant))}
            if faults:
                print(f"{label} [{', '.join(faults)}]: {next(iter(faults.values()))}", flush=True)
            count += len(faults)
    print(f"{count} calls differ")
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
