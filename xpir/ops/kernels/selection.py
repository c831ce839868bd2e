"""Choosing between two arrays, element by element."""

import numpy as np

_FEW = 2048  # elements, below which one call beats several


def select(condition: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`np.where`, by arithmetic on the bits: its branches are ten times slower on an irregular condition."""
    fills_result = condition.size > _FEW and all(a.shape in ((), condition.shape) for a in (x, y))
    if not fills_result or x.dtype != y.dtype or x.dtype.kind != "f" or x.itemsize > 8:
        return np.where(condition, x, y)
    bits = np.dtype(f"i{x.itemsize}")
    chosen = condition.astype(bits)
    if y.ndim == 0 and not y.view(bits):
        chosen *= x.view(bits)
    else:
        chosen *= x.view(bits) ^ y.view(bits)
        chosen ^= y.view(bits)
    return chosen.view(x.dtype)
