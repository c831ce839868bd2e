"""The one source of random numbers. Values follow Paddle's distributions, not its stream."""

from typing import Any

import numpy as np

from xpir.dialects.types import numpy_dtype
from xpir.errors import UnsupportedError
from xpir.ops import (
    Factors,
    Graph,
    IntArray,
    Loops,
    Primitive,
    Scalar,
    Tensor,
    filled,
    iota,
    op,
    primitive,
    require,
    scalar,
)
from xpir.ops.dtypes import is_float, wide
from xpir.ops.factors import axes, result_as_shape
from xpir.symbolic import product

_PRIME = 2_147_483_579  # cubing permutes the integers modulo it, and a product of two fits in int64
_ROUND_KEYS = (1_518_500_249, 1_859_775_393, 253_476_061, 1_248_985_859)
_BITS = 24  # that float32 holds


def _scrambled(positions: Any, seed: int) -> Any:
    """A hash of each position, below 2**24. It takes arrays or tensors, so every engine gives the same."""
    state = positions
    for key in _ROUND_KEYS:
        state = (state + key * seed % _PRIME) % _PRIME
        state = state * state % _PRIME * state % _PRIME
    return state % 2**_BITS


@primitive("uniform")
class Uniform(Primitive):
    """With a seed, every run gives the same values. With 0, each gives new ones."""

    shape: IntArray
    dtype: str
    min: Scalar
    max: Scalar
    seed: int

    def decompose(self) -> Tensor | None:
        require(is_float(self.dtype), f"it gives floats, not {self.dtype}")
        dtype = wide(self.dtype)
        if (self.min, self.max, self.dtype) == (0, 1, dtype):
            return None
        low, high = scalar(self.min, dtype), scalar(self.max, dtype)
        return (op.uniform(self.shape, dtype, 0.0, 1.0, self.seed) * (high - low) + low).astype(self.dtype)

    def infer(self) -> Tensor:
        for size in self.shape:
            require(size >= 0, f"a size in {list(self.shape)} is negative")
        return Tensor(self.shape, self.dtype)

    def kernel(self) -> np.ndarray:
        dtype = numpy_dtype(self.dtype)
        if not self.seed:
            return np.random.default_rng().random(self.shape, dtype)
        positions = np.arange(int(product(self.shape)), dtype=np.int64)
        return (_scrambled(positions, self.seed).astype(dtype) / 2**_BITS).reshape(self.shape)

    def factors(self) -> Factors:
        """Each rank can draw its own share, unless a seed fixes the whole."""
        return NotImplemented if self.seed else Factors([], [axes(len(self.shape))], resize=result_as_shape)

    def _seeded(self) -> Tensor:
        return (_scrambled(iota(self.out.size), self.seed).astype(self.dtype) / 2**_BITS).reshape(self.shape)

    def linalg(self, b: Loops) -> Tensor:
        if not self.seed:
            raise UnsupportedError("pd_op.uniform needs a seed: MLIR has no source of random numbers")
        return self._seeded()

    def onnx(self, g: Graph) -> Any:
        if self.seed:
            return self._seeded()
        if g.opset >= 22:
            raise UnsupportedError("ONNX Runtime draws random numbers only up to opset 21")
        return g.node("RandomUniformLike", filled(self.shape, 0, self.dtype))
