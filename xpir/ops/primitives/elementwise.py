"""The rules that all elementwise ops share. `unary.py` and `binary.py` hold a line for each member."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np

from xpir.dialects.types import numpy_dtype
from xpir.errors import UnsupportedError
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
    sum_to,
)
from xpir.ops.dtypes import HALVES, REAL_PART, is_complex, is_inexact, is_integer, promote
from xpir.ops.factors import axes, broadcast_axes
from xpir.ops.graph import is_pointwise_filter
from xpir.ops.kernels.selection import select
from xpir.symbolic import Dim


class Member(NamedTuple):
    """One elementwise op. Its functions take the operands, after a first argument that is noted here."""

    kernel: Callable[..., Any]
    linalg: str | Callable[..., Any]  # an op of MLIR's math dialect, or a function of `b`
    onnx: str | Callable[..., Any] | None  # an op type, or a function of `g`
    # Of `g`, the operands and `out`: one gradient, or one for each operand. None if the result is discrete.
    gradient: Callable[..., Any] | None = None
    # "float" turns integers into float32, and "bool" all into bool. "bits" refuses floats, "real" complex.
    takes: str = "any"
    # The result's dtype if it is not the operands'; "real" for a complex number's part.
    gives: str | None = None
    symbolic: Callable[..., Any] | None = None  # on Dims
    linear: Sequence[Sequence[int]] = ()


def conjugate(x: Tensor) -> Tensor:
    return op.conj(x) if is_complex(x.dtype) else x


class Elementwise(Primitive):
    member: ClassVar[Member]
    x: Tensor
    y: Tensor

    @property
    def operands(self) -> list[Tensor]:
        return [self.x, self.y] if "y" in self.__dict__ else [self.x]

    @property
    def takes_complex(self) -> bool:
        """NumPy would order complex numbers by their real parts, which no formula with a maximum means."""
        kernel = self.member.kernel
        if kernel in (np.maximum, np.minimum) or self.member.takes == "real":
            return False
        return not isinstance(kernel, np.ufunc) or any("F" in types for types in kernel.types)

    def decompose(self) -> Tensor | None:
        """Operands are first brought to one dtype."""
        takes, operands = self.member.takes, self.operands
        dtype = "bool" if takes == "bool" else reduce(promote, [x.dtype for x in operands])
        if takes == "float" and not is_inexact(dtype):
            dtype = "float32"
        if all(x.dtype == dtype for x in operands):
            return None
        return getattr(op, self.name)(*[x.astype(dtype) for x in operands])

    def infer(self) -> Tensor:
        dtype, gives = self.x.dtype, self.member.gives
        require(self.member.takes != "bits" or not is_inexact(dtype), f"it takes integers, not {dtype}")
        require(dtype != "bool" or self.name not in ("subtract", "sign"), "it takes numbers, not bool")
        if is_complex(dtype) and not self.takes_complex:
            raise UnsupportedError(f"{self.name} of complex numbers is not implemented")
        dtype = REAL_PART.get(dtype, dtype) if gives == "real" else gives or dtype
        return Tensor(broadcast_shapes(*[x.shape for x in self.operands]), dtype)

    def flops(self) -> Dim:
        return self.out.size

    def kernel(self) -> np.ndarray:
        result = self.member.kernel(*[x.data for x in self.operands])
        return result if self.member.gives else np.asarray(result).astype(self.x.data.dtype, copy=False)

    def symbolic(self) -> Any:
        if self.member.symbolic is None:
            return NotImplemented
        operands = [x.data.astype(object) for x in self.operands]
        return np.asarray(np.frompyfunc(self.member.symbolic, len(operands), 1)(*operands), object)

    def gradient(self, g: Tensor) -> Sequence[Tensor | None]:
        if self.member.gradient is None:
            return [None for _ in self.operands]
        if is_complex(self.x.dtype) and self.name == "abs":
            return [self.x * op.where(self.out > 0, g / self.out, 0)]
        # A complex gradient is `g` times the conjugate of the slope.
        parts = self.member.gradient(conjugate(g), *self.operands, self.out)
        pairs = zip(parts if isinstance(parts, tuple) else [parts], self.operands, strict=True)
        return [None if part is None else sum_to(conjugate(part), x.shape) for part, x in pairs]

    def factors(self) -> Factors:
        shape = self.out.shape
        operands = [broadcast_axes(x.shape, shape) for x in self.operands]
        linear = self.member.linear if is_inexact(self.x.dtype) or self.name != "divide" else ()
        return Factors(operands, [axes(len(shape))], linear=linear)

    def linalg(self, b: Loops) -> Tensor:
        shape, form = self.out.shape, self.member.linalg

        def element(*i: Any) -> Any:
            values = [b.read_broadcast(x, shape, i) for x in self.operands]
            return b.math(form, *values) if isinstance(form, str) else form(b, *values)

        return b.compute(shape, self.out.dtype, element)

    def onnx(self, g: Graph) -> Any:
        form = self.member.onnx
        if form is None:
            return NotImplemented
        if callable(form) and self.out.dtype in HALVES:  # a formula would round at every step
            operands = [x.astype("float32") for x in self.operands]
            return getattr(op, self.name)(*operands).astype(self.out.dtype)
        if self.name == "multiply" and self.x.shape != self.y.shape and is_pointwise_filter(self.out):
            x, y = (each.reshape(each.shape[:-2]) for each in self.operands)
            return (x * y).reshape(self.out.shape)
        return g.node(form, *self.operands) if isinstance(form, str) else form(g, *self.operands)


def elementwise(name: str, *rules: Any, base: type[Elementwise] = Elementwise, **options: Any) -> None:
    """Define an elementwise primitive from the fields of a Member."""
    primitive(name)(type(name, (base,), {"member": Member(*rules, **options)}))


@primitive("cast")
class Cast(Primitive):
    x: Tensor
    dtype: str

    def infer(self) -> Tensor:
        return self.x.like(dtype=self.dtype)

    def kernel(self) -> np.ndarray:
        drops_imaginary = is_complex(self.x.dtype) and not is_complex(self.dtype) and self.dtype != "bool"
        return (self.x.data.real if drops_imaginary else self.x.data).astype(numpy_dtype(self.dtype))

    def symbolic(self) -> Any:
        return (
            self.x.data if self.dtype in ("int32", "int64") and is_integer(self.x.dtype) else NotImplemented
        )

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [g.astype(self.x.dtype)]

    def factors(self) -> Factors:
        return Factors([axes(self.x.ndim)], [axes(self.x.ndim)])

    def linalg(self, b: Loops) -> Tensor:
        return b.compute(self.x.shape, self.dtype, lambda *i: b.read(self.x, *i))

    def onnx(self, g: Graph) -> Any:
        return g.cast(self.x, self.dtype)


@primitive("where")
class Where(Primitive):
    condition: Tensor
    x: Tensor
    y: Tensor

    def decompose(self) -> Tensor | None:
        dtype = promote(self.x.dtype, self.y.dtype)
        if self.x.dtype == self.y.dtype:
            return None
        return op.where(self.condition, self.x.astype(dtype), self.y.astype(dtype))

    def for_paddle(self) -> dict[str, Tensor]:
        return {name: getattr(self, name).expand(self.out.shape) for name in ("condition", "x", "y")}

    def infer(self) -> Tensor:
        require(self.condition.dtype == "bool", f"the condition must be bool, not {self.condition.dtype}")
        return self.x.like(broadcast_shapes(self.condition.shape, self.x.shape, self.y.shape))

    def kernel(self) -> np.ndarray:
        return select(self.condition.data, self.x.data, self.y.data)

    symbolic = kernel

    def gradient(self, g: Tensor) -> list[Tensor | None]:
        parts = op.where(self.condition, g, 0), op.where(self.condition, 0, g)
        return [None, sum_to(parts[0], self.x.shape), sum_to(parts[1], self.y.shape)]

    def factors(self) -> Factors:
        shape = self.out.shape
        operands = [broadcast_axes(x.shape, shape) for x in (self.condition, self.x, self.y)]
        return Factors(operands, [axes(len(shape))], linear=[(1, 2)])

    def linalg(self, b: Loops) -> Tensor:
        shape, operands = self.out.shape, (self.condition, self.x, self.y)
        return b.compute(
            shape, self.x.dtype, lambda *i: b.select(*[b.read_broadcast(x, shape, i) for x in operands])
        )

    def onnx(self, g: Graph) -> Any:
        return g.node("Where", self.condition, self.x, self.y)
