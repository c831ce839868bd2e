"""The matrix product."""

from typing import Any

import numpy as np

from xpir.ops import (
    Factors,
    Graph,
    Loops,
    Primitive,
    Tensor,
    broadcast_shapes,
    op,
    primitive,
    require,
    same,
    sum_to,
)
from xpir.ops.dtypes import HALVES, is_complex, promote
from xpir.ops.factors import axes, broadcast_axes
from xpir.symbolic import Dim, product


def _swap_if(flag: bool, items: Any) -> tuple[Any, ...]:
    return (*items[:-2], items[-1], items[-2]) if flag else tuple(items)


@primitive("matmul")
class MatMul(Primitive):
    x: Tensor
    y: Tensor
    transpose_x: bool
    transpose_y: bool

    def decompose(self) -> Tensor | None:
        """A vector is a matrix of one row on the left, and of one column on the right."""
        x, y = self.x, self.y
        require(x.ndim > 0 and y.ndim > 0, "an operand has rank 0")
        if x.dtype != y.dtype and (is_complex(x.dtype) or is_complex(y.dtype)):
            dtype = promote(x.dtype, y.dtype)
            return op.matmul(x.astype(dtype), y.astype(dtype), self.transpose_x, self.transpose_y)
        if x.ndim == 1:
            out = op.matmul(x[None], y, False, self.transpose_y)
            axis = max(out.ndim - 2, 0)
            return out.reshape(out.shape[:axis] + out.shape[axis + 1 :])
        if y.ndim == 1:
            out = op.matmul(x, y[:, None], self.transpose_x, False)
            return out.reshape(out.shape[:-1])
        return None

    def infer(self) -> Tensor:
        require(self.x.dtype == self.y.dtype, f"{self.x.dtype} and {self.y.dtype} do not mix")
        *x_batch, rows, x_inner = _swap_if(self.transpose_x, self.x.shape)
        *y_batch, y_inner, columns = _swap_if(self.transpose_y, self.y.shape)
        same(x_inner, y_inner, "the inner sizes")
        return self.x.like((*broadcast_shapes(tuple(x_batch), tuple(y_batch)), rows, columns))

    def flops(self) -> Dim:
        return 2 * self.out.size * self.x.shape[-2 if self.transpose_x else -1]

    def _oriented(self) -> list[tuple[Tensor, tuple[int, ...]]]:
        pairs = (self.x, self.transpose_x), (self.y, self.transpose_y)
        return [(operand, _swap_if(flag, range(operand.ndim))) for operand, flag in pairs]

    def kernel(self) -> np.ndarray:
        x, y = (operand.data.transpose(order) for operand, order in self._oriented())
        if self.x.dtype in HALVES:
            return (x.astype(np.float32) @ y.astype(np.float32)).astype(x.dtype)
        if y.ndim == 2 and x.size:  # one large product is faster than a batch of small ones
            return (x.reshape(-1, x.shape[-1]) @ y).reshape(*x.shape[:-1], y.shape[-1])
        return x @ y

    def gradient(self, g: Tensor) -> Any:
        x, y, tx, ty = self.x, self.y, self.transpose_x, self.transpose_y
        if is_complex(x.dtype):
            x, y = op.conj(x), op.conj(y)
        dx = op.matmul(y, g, ty, True) if tx else op.matmul(g, y, False, not ty)
        if y.ndim == 2 and x.ndim > 2 and not tx:  # the product itself then sums over the batch
            x, g = (t.reshape([product(t.shape[:-1]), t.shape[-1]]) for t in (x, g))
        dy = op.matmul(g, x, True, tx) if ty else op.matmul(x, g, not tx, False)
        return [sum_to(dx, self.x.shape), sum_to(dy, y.shape)]

    def factors(self) -> Factors:
        batch = self.out.shape[:-2]
        x = _swap_if(self.transpose_x, [*broadcast_axes(self.x.shape[:-2], batch), ("m",), ("k",)])
        y = _swap_if(self.transpose_y, [*broadcast_axes(self.y.shape[:-2], batch), ("k",), ("n",)])
        return Factors([x, y], [[*axes(len(batch)), ("m",), ("n",)]], linear=[(0,), (1,)])

    def linalg(self, b: Loops) -> Tensor:
        return b.matmul(*[operand.transpose(order) for operand, order in self._oriented()])

    def onnx(self, g: Graph) -> Any:
        return g.node("MatMul", *[operand.transpose(order) for operand, order in self._oriented()])
