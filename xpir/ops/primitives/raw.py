"""Ops that look at a tensor's bytes, or stop the run."""

from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from xpir.dialects.types import numpy_dtype
from xpir.errors import InputError
from xpir.ops import Loops, Primitive, Tensor, divide_exactly, primitive, require
from xpir.ops.dtypes import is_float, is_integer


def _bits(dtype: str) -> int:
    return numpy_dtype(dtype).itemsize * 8


@primitive("view_dtype")
class ViewDtype(Primitive):
    input: Tensor
    dtype: str

    def infer(self) -> Tensor:
        old, new = _bits(self.input.dtype), _bits(self.dtype)
        if old == new:
            return self.input.like(dtype=self.dtype)
        require(self.input.ndim > 0, "a scalar cannot be viewed in a dtype of another width")
        *outer, last = self.input.shape
        return Tensor([*outer, divide_exactly(last * old, new, "the count of bits in a row")], self.dtype)

    def kernel(self) -> np.ndarray:
        return np.asarray(self.input.data, order="C").view(numpy_dtype(self.dtype))

    def linalg(self, b: Loops) -> Any:
        x, old, new = self.input, _bits(self.input.dtype), _bits(self.dtype)
        if not all(is_float(name) or is_integer(name) for name in (x.dtype, self.dtype)):
            return NotImplemented
        if old == new:
            return b.compute(x.shape, self.dtype, lambda *at: b.bitcast(b.read(x, *at), self.dtype))

        def word(*at: Any) -> Any:
            return b.cast(b.bitcast(b.read(x, *at), f"int{old}"), "int64")

        def element(*at: Any) -> Any:
            """The lowest bytes come first."""
            *outer, i = at
            if old > new:
                bits = word(*outer, i // (old // new)) >> b.cast(i % (old // new) * new, "int64")
            else:
                parts = [word(*outer, i * (new // old) + k) & (2**old - 1) for k in range(new // old)]
                bits = reduce(or_, [part << k * old for k, part in enumerate(parts)])
            return b.bitcast(b.cast(bits, f"int{new}"), self.dtype)

        return b.compute(self.out.shape, self.dtype, element)


@primitive("assert")
class Assert(Primitive):
    """It has no result, so the exports leave it out: only the NumPy engine checks."""

    cond: Tensor
    data: list[Tensor]
    summarize: int

    def infer(self) -> Any:
        require(self.cond.dtype == "bool", f"a condition must be bool, not {self.cond.dtype}")
        return ()

    def kernel(self) -> Any:
        if not self.cond.data.all():
            shown = [
                x.data.ravel()[: None if self.summarize < 0 else self.summarize].tolist() for x in self.data
            ]
            raise InputError("the model's assertion is false" + "".join(f"; {values}" for values in shown))
        return ()
