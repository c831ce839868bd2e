"""Compares two runs, and finds the op at which they part."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation, OpResult, SSAValue

from xpir.runtime.steps import source_name
from xpir.runtime.tracing import Traced

_SAMPLE = 64  # elements that are compared first, to pass over most pairs of values quickly


class Gap(NamedTuple):
    """The largest difference between two arrays, and that as a share of the first one's largest magnitude."""

    absolute: float
    relative: float
    index: tuple[int, ...] = ()


class Parting(NamedTuple):
    first: Traced
    second: Traced | None  # the likeliest counterpart, if any value has the same type
    gap: Gap | None


def gap_between(a: np.ndarray, b: np.ndarray) -> Gap | None:
    """None if the types differ. NaN equals NaN, and any difference of integers counts as wholly wrong."""
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return None
    unequal = (a != b) & ((a == a) | (b == b))
    if not unequal.any():
        return Gap(0.0, 0.0)
    wide = a.astype(np.complex128 if a.dtype.kind == "c" else np.float64)
    with np.errstate(all="ignore"):
        distance = np.abs(wide - b.astype(wide.dtype))
    if is_exact := a.dtype.kind in "biu":
        distance = np.maximum(distance, 1)  # a double cannot tell large integers apart
    distance = np.where(unequal, np.where(np.isnan(distance), np.inf, distance), 0)
    index = tuple(map(int, np.unravel_index(distance.argmax(), a.shape)))
    absolute, scale = float(distance[index]), _magnitude(wide)
    return Gap(absolute, absolute / scale if scale and not is_exact else math.inf, index)


def agree(gap: Gap | None, tolerance: float) -> bool:
    return gap is not None and gap.relative <= tolerance


def find_parting(
    first: Sequence[Traced], second: Sequence[Traced], outputs: Sequence[SSAValue], tolerance: float
) -> Parting | None:
    """The earliest value of the first run that leads to `outputs`, which differ, only through wrong values.

    A value is right if the second run holds it anywhere, so the programs need not have the same ops. One that
    an optimisation removed is passed over, as long as a right value follows it.
    """
    traced = {item.value: item for item in first}
    alike: dict[object, list[Traced]] = {}
    for item in second:
        alike.setdefault((item.array.shape, item.array.dtype), []).append(item)

    def candidates(item: Traced) -> list[Traced]:
        return alike.get((item.array.shape, item.array.dtype), [])

    wrong, seen, pending = set(), set(outputs), list(outputs)
    while pending:
        value = pending.pop()
        if value in traced:
            if value not in outputs and _is_among(traced[value].array, candidates(traced[value]), tolerance):
                continue
            wrong.add(value)
        if isinstance(value, OpResult):
            unseen = set(_read_by(value.op)) - seen
            seen |= unseen
            pending += unseen
    item = next((item for item in first if item.value in wrong), None)
    if item is None:
        return None
    partings = [Parting(item, other, gap_between(item.array, other.array)) for other in candidates(item)]
    partings = [parting for parting in partings if not agree(parting.gap, tolerance)]
    return min(partings, key=_unlikeness, default=Parting(item, None, None))


def _unlikeness(parting: Parting) -> tuple[bool, bool, float]:
    first, second, gap = parting
    assert second is not None and gap is not None
    return first.name != second.name, _producer(first) != _producer(second), gap.absolute


def _producer(item: Traced) -> tuple[str, object]:
    assert isinstance(item.value, OpResult)
    return source_name(item.value.op), item.value.op.location


def _read_by(op: Operation) -> Iterator[SSAValue]:
    return (value for inner in op.walk() for value in inner.operands)


def _magnitude(array: np.ndarray) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def _is_among(array: np.ndarray, others: Sequence[Traced], tolerance: float) -> bool:
    def sample(each: np.ndarray) -> np.ndarray:
        return each.flat[:: each.size // _SAMPLE + 1]

    limit = 0 if array.dtype.kind == "b" else tolerance * _magnitude(array)
    for other in others:
        rough = gap_between(sample(array), sample(other.array))
        if (
            rough is not None
            and rough.absolute <= limit
            and agree(gap_between(array, other.array), tolerance)
        ):
            return True
    return False
