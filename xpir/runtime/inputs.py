"""Checks a caller's arrays before any engine sees them."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from xdsl.ir import Operation

from xpir.dialects.types import dtype_of, numpy_dtype, shape_of
from xpir.errors import InputError, UnsupportedError
from xpir.ops.analysis import Shapes
from xpir.ops.input_sizes import InputSizes
from xpir.ops.interface import inputs_of
from xpir.ops.tensor import Tensor
from xpir.runtime.steps import place_of


class Inputs:
    """What a program accepts: names, dtypes, ranks, and the sizes that its ops can work with."""

    def __init__(self, shapes: Shapes, numbers: Mapping[Operation, int]) -> None:
        self._sizes = InputSizes(shapes, lambda op: place_of(op, numbers.get(op)))
        self._declared: dict[str, tuple[str, tuple[int, ...]]] = {}
        for name, value in inputs_of(shapes.module).items():
            tensor = shapes[value]
            if type(tensor) is not Tensor:
                raise UnsupportedError(
                    f"input {name!r} is a {value.type}, and only dense tensors can be given"
                )
            self._declared[name] = dtype_of(value.type), shape_of(value.type)

    @property
    def dynamic_axes(self) -> Collection[tuple[str, int]]:
        return self._sizes.axes.values()

    @property
    def names(self) -> list[str]:
        return list(self._declared)

    def checked(self, given: Mapping[str, Any]) -> list[np.ndarray]:
        """The arrays in the inputs' order."""
        if given.keys() != self._declared.keys():
            raise InputError(self._name_complaint(given))
        arrays = {name: self._array(name, given[name]) for name in self._declared}
        self._sizes.check({name: array.shape for name, array in arrays.items()})
        return list(arrays.values())

    def _text(self, name: str) -> str:
        dtype, shape = self._declared[name]
        return f"{dtype}[{', '.join('?' if size == -1 else str(size) for size in shape)}]"

    def _name_complaint(self, given: Mapping[str, Any]) -> str:
        faults = [f"there is no input {name!r}" for name in given if name not in self._declared]
        if missing := [repr(name) for name in self._declared if name not in given]:
            subject = f"inputs {', '.join(missing)} are" if missing[1:] else f"input {missing[0]} is"
            faults.append(f"{subject} missing")
        takes = ", ".join(f"{name}: {self._text(name)}" for name in self._declared) or "no inputs"
        return f"{', and '.join(faults)}; the model takes {takes}"

    def _array(self, name: str, value: Any) -> np.ndarray:
        dtype, shape = self._declared[name]
        wanted = numpy_dtype(dtype)
        try:
            array = np.asarray(value)
        except ValueError as error:
            raise InputError(f"input {name!r} is not an array: {error}") from None
        if not hasattr(value, "dtype") and array.dtype.kind in "biufc":
            array = _from_python(array, wanted)
        elif wanted.kind == "V" and array.dtype == np.dtype((np.void, wanted.itemsize)):
            array = array.view(wanted)  # how a .npy file holds bfloat16 and float8
        fits = array.ndim == len(shape) and all(a in (b, -1) for a, b in zip(shape, array.shape, strict=True))
        if not fits or array.dtype.name != wanted.name:
            found = f"{array.dtype.name}[{', '.join(map(str, array.shape))}]"
            raise InputError(f"input {name!r} must be {self._text(name)}, not {found}")
        return array.astype(wanted, copy=False)  # in this machine's byte order


def _from_python(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Python's numbers have no dtype, so they take the input's: floats round, but integers must be exact."""
    if array.dtype.kind == "c" and dtype.kind != "c":
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    return converted if dtype.kind not in "biu" or np.array_equal(converted, array) else array
