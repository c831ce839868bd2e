"""Making complex numbers and taking them apart. As in Paddle, a gradient holds those of both parts."""

from typing import Any

import numpy as np

from xpir.dialects.types import numpy_dtype
from xpir.ops import (
    Factors,
    Loops,
    Primitive,
    Tensor,
    broadcast_shapes,
    composite,
    filled,
    op,
    primitive,
    require,
    same,
    sum_to,
)
from xpir.ops.dtypes import REAL_PART, is_complex
from xpir.ops.factors import axes, broadcast_axes

_COMPLEX = {part: whole for whole, part in REAL_PART.items()}


@primitive("complex")
class Complex(Primitive):
    real: Tensor
    imag: Tensor

    def infer(self) -> Tensor:
        dtype = self.real.dtype
        require(dtype == self.imag.dtype and dtype in _COMPLEX, "both parts must be float32, or both float64")
        return Tensor(broadcast_shapes(self.real.shape, self.imag.shape), _COMPLEX[dtype])

    def kernel(self) -> np.ndarray:
        result = np.empty(
            np.broadcast_shapes(self.real.shape, self.imag.shape), numpy_dtype(_COMPLEX[self.real.dtype])
        )
        result.real, result.imag = self.real.data, self.imag.data
        return result

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [sum_to(op.real(g), self.real.shape), sum_to(op.imag(g), self.imag.shape)]

    def factors(self) -> Factors:
        operands = [broadcast_axes(part.shape, self.out.shape) for part in (self.real, self.imag)]
        return Factors(operands, [axes(self.out.ndim)], linear=[(0, 1)])

    def linalg(self, b: Loops) -> Tensor:
        shape, parts = self.out.shape, (self.real, self.imag)
        return b.compute(
            shape,
            self.out.dtype,
            lambda *i: b.math("create", *[b.read_broadcast(x, shape, i) for x in parts]),
        )


@primitive("real", "imag")
class Part(Primitive):
    x: Tensor

    def decompose(self) -> Tensor | None:
        if is_complex(self.x.dtype):
            return None
        return self.x if self.name == "real" else filled(self.x.shape, 0, self.x.dtype)

    def infer(self) -> Tensor:
        return self.x.like(dtype=REAL_PART[self.x.dtype])

    def kernel(self) -> np.ndarray:
        return getattr(self.x.data, self.name)

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [op.complex(g, 0) if self.name == "real" else op.complex(0, g)]

    def factors(self) -> Factors:
        return Factors([axes(self.x.ndim)], [axes(self.x.ndim)], linear=[(0,)])

    def linalg(self, b: Loops) -> Any:
        return b.compute(self.x.shape, self.out.dtype, lambda *i: b.math(self.name[:2], b.read(self.x, *i)))


@composite()
def conj(x: Tensor) -> Tensor:
    return op.complex(op.real(x), -op.imag(x)) if is_complex(x.dtype) else x


@composite()
def angle(x: Tensor) -> Tensor:
    if is_complex(x.dtype):
        return op.atan2(op.imag(x), op.real(x))
    return op.where(op.isnan(x), x, (x < 0).astype(x.dtype) * np.pi)


@composite()
def as_complex(x: Tensor) -> Tensor:
    require(x.ndim > 0, "the operand has rank 0")
    same(x.shape[-1], 2, "the last size and 2")
    return op.complex(x[..., 0], x[..., 1])


@composite()
def as_real(x: Tensor) -> Tensor:
    require(is_complex(x.dtype), f"it takes complex numbers, not {x.dtype}")
    return op.stack([op.real(x), op.imag(x)], -1)
