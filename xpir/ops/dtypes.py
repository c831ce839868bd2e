"""Facts about dtypes, which definitions hold by Paddle's names."""

from functools import cache
from typing import Any

import numpy as np

from xpir.dialects.types import numpy_dtype
from xpir.errors import ShapeError

HALVES = ("float16", "bfloat16")
REAL_PART = {"complex64": "float32", "complex128": "float64"}

# Paddle's API casts the operands of these ops to one dtype, so that their kernels see only one.
_YIELDING = (  # here an operand of rank 0 yields to a tensor of its kind, as a number does
    "add subtract multiply divide floor_divide trunc_divide remainder elementwise_pow copysign cross "
    "equal not_equal less_than less_equal greater_than greater_equal"
)
_EVEN = "maximum minimum fmax fmin where atan2 nextafter huber_loss"
PROMOTING = {f"pd_op.{name}": names is _YIELDING for names in (_YIELDING, _EVEN) for name in names.split()}


def is_float(dtype: str) -> bool:
    return "float" in dtype


def is_integer(dtype: str) -> bool:
    return "int" in dtype


def is_complex(dtype: str) -> bool:
    return dtype in REAL_PART


def is_inexact(dtype: str) -> bool:
    return is_float(dtype) or is_complex(dtype)


def wide(dtype: str) -> str:
    """The dtype in which arithmetic on `dtype` is done."""
    return "float32" if dtype in HALVES else dtype


def lowest(dtype: str) -> Any:
    """The value that no maximum falls below."""
    return False if dtype == "bool" else int(np.iinfo(dtype).min) if is_integer(dtype) else -np.inf


def highest(dtype: str) -> Any:
    return True if dtype == "bool" else int(np.iinfo(dtype).max) if is_integer(dtype) else np.inf


@cache
def dtype_name(dtype: np.dtype) -> str:
    return dtype.name  # NumPy computes this slowly, each time


def dtype_for(value: Any) -> str:
    """The dtype that Paddle gives a Python number; a Dim is an integer."""
    return {bool: "bool", float: "float32", complex: "complex64"}.get(type(value), "int64")


def promote(a: str, b: str) -> str:
    """Paddle mixes floats with floats and anything with complex numbers, and nothing else."""
    if a == b:
        return a
    if is_complex(a) or is_complex(b):
        return "complex128" if {a, b} & {"complex128", "float64"} else "complex64"
    if is_float(a) and is_float(b):
        return "float64" if "float64" in (a, b) else "float32"
    raise ShapeError(f"{a} and {b} do not mix; cast one of them")


def array_of(values: Any, dtype: str) -> np.ndarray:
    """Python numbers as an array, converted as C would: floats truncate, integers wrap and saturate."""
    array = np.asarray(values)
    if dtype == "int64" and array.dtype.kind == "f":  # Paddle stores the largest int64 as a double
        with np.errstate(invalid="ignore"):
            return np.where(array >= 2.0**63, highest(dtype), array.astype(np.int64))
    with np.errstate(all="ignore"):
        return (array if is_complex(dtype) or dtype == "bool" else np.real(array)).astype(numpy_dtype(dtype))


def exceeds_double(value: Any) -> bool:
    """Whether a double, which is what `full` holds, may lose some of this number."""
    return isinstance(value, complex) or (isinstance(value, int) and abs(value) > 2**53)
