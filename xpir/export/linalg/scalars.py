"""Arithmetic on single elements and on sizes, with NumPy's meaning for each dtype."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects.arith import CMPF_COMPARISON_OPERATIONS, CMPI_COMPARISON_OPERATIONS
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute, SSAValue

from xpir import symbolic
from xpir.dialects.types import numpy_dtype
from xpir.errors import UnsupportedError
from xpir.export.linalg.emitter import Emitter, element_type, integer
from xpir.ops.dtypes import HALVES
from xpir.symbolic import Dim, Expr

PARTS = {"complex64": "float32", "complex128": "float64"}

# The op for booleans, signed and unsigned integers, floats and complex numbers.
_KINDS = "biufc"
_BINARY = {
    "add": ("arith.ori", "arith.addi", "arith.addi", "arith.addf", "complex.add"),
    "sub": ("arith.xori", "arith.subi", "arith.subi", "arith.subf", "complex.sub"),
    "mul": ("arith.andi", "arith.muli", "arith.muli", "arith.mulf", "complex.mul"),
    "div": (None, "arith.divsi", "arith.divui", "arith.divf", "complex.div"),
    "rem": (None, "arith.remsi", "arith.remui", "arith.remf", None),
    "min": ("arith.andi", "arith.minsi", "arith.minui", "arith.minimumf", None),
    "max": ("arith.ori", "arith.maxsi", "arith.maxui", "arith.maximumf", None),
    "and": ("arith.andi", "arith.andi", "arith.andi", None, None),
    "or": ("arith.ori", "arith.ori", "arith.ori", None, None),
    "xor": ("arith.xori", "arith.xori", "arith.xori", None, None),
    "shl": (None, "arith.shli", "arith.shli", None, None),
    "shr": (None, "arith.shrsi", "arith.shrui", None, None),
}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1}
_KEEP_SIGN = {"add", "mul", "div", "rem", "min", "max"}


@cache
def kind_of(dtype: str) -> str:
    """As NumPy's `dtype.kind`."""
    return "f" if "float" in dtype else dtype[0]


def bits_of(dtype: str) -> int:
    return 1 if dtype == "bool" else 8 * numpy_dtype(dtype).itemsize


def _operator(method: str, *arguments: str, reflected: bool = False) -> Callable[[Scalar, Any], Scalar]:
    def apply(self: Scalar, other: Any) -> Scalar:
        pair = (other, self) if reflected else (self, other)
        return getattr(self.builder, method)(*arguments, *pair)

    return apply


class Scalar:
    """`storage` is the dtype, except that sizes and loop indices are int64 held as MLIR's `index`."""

    __array_ufunc__ = None  # So that NumPy's scalars defer to the operators below.

    def __init__(
        self, builder: Scalars, storage: str, value: SSAValue | Callable[[], SSAValue], literal: Any = None
    ) -> None:
        self.builder = builder
        self.storage = storage
        self._value = value
        self.literal = literal
        self.never_negative = isinstance(literal, int) and literal >= 0
        self.from_data = False

    @property
    def value(self) -> SSAValue:
        """Constants and loop indices are emitted on first use."""
        if not isinstance(self._value, SSAValue):
            self._value = self._value()
        return self._value

    @property
    def dtype(self) -> str:
        return "int64" if self.storage == "index" else self.storage

    @property
    def kind(self) -> str:
        return kind_of(self.storage)

    __add__, __radd__ = _operator("binary", "add"), _operator("binary", "add", reflected=True)
    __sub__, __rsub__ = _operator("binary", "sub"), _operator("binary", "sub", reflected=True)
    __mul__, __rmul__ = _operator("binary", "mul"), _operator("binary", "mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _operator("floordiv", reflected=True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", reflected=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", reflected=True)
    __and__ = __rand__ = _operator("binary", "and")
    __or__ = __ror__ = _operator("binary", "or")
    __xor__ = __rxor__ = _operator("binary", "xor")
    __lshift__, __rshift__ = _operator("shift", "shl"), _operator("shift", "shr")
    __lt__, __le__ = _operator("compare", "lt"), _operator("compare", "le")
    __gt__, __ge__ = _operator("compare", "gt"), _operator("compare", "ge")
    __eq__: Any = _operator("compare", "eq")
    __ne__: Any = _operator("compare", "ne")

    def __neg__(self) -> Scalar:
        name = {"f": "arith.negf", "c": "complex.neg"}.get(self.kind)
        return self.builder.apply(name, self.storage, self) if name else 0 - self

    def __invert__(self) -> Scalar:
        return self ^ (True if self.kind == "b" else -1)

    def __abs__(self) -> Scalar:
        if self.kind == "c":
            return self.builder.apply("complex.abs", PARTS[self.storage], self)
        if self.kind == "f":
            return self.builder.apply("math.absf", self.storage, self)
        return self.builder.maximum(self, -self) if self.kind == "i" else self

    def __bool__(self) -> bool:
        raise TypeError("a scalar has no value until run time: use select")


@cache
def _literal_attribute(text: str, storage: str) -> Attribute:
    """Keyed by text, since 0.0 equals -0.0 and NaN equals nothing."""
    element: Any = element_type(storage)
    if kind_of(storage) == "f":
        with np.errstate(over="ignore"):
            return FloatAttr(float(numpy_dtype(storage).type(float(text))), element)
    half = 1 << bits_of(storage) - 1
    return IntegerAttr((int(text) + half) % (2 * half) - half, element)


def natural_storage(value: Any) -> str:
    if isinstance(value, Scalar):
        return value.storage
    if isinstance(value, np.generic):
        return value.dtype.name
    return {bool: "bool", float: "float64", complex: "complex128"}.get(type(value), "index")


def _common_storage(a: Any, b: Any) -> str:
    first, second = natural_storage(a), natural_storage(b)
    if first == second:
        return first
    if isinstance(a, Scalar) != isinstance(b, Scalar):
        strong, weak = (first, second) if isinstance(a, Scalar) else (second, first)
        rank = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
        if rank[kind_of(strong)] >= rank[kind_of(weak)]:
            return strong
        return "complex64" if (strong, kind_of(weak)) == ("float32", "c") else weak
    return np.promote_types(numpy_dtype(first), numpy_dtype(second)).name


class Scalars(Emitter):
    def symbol_value(self, symbol: Dim) -> Scalar | None:
        """A symbol, computed from its origin; None for any other size."""
        raise NotImplementedError

    def math(self, name: str, *values: Any) -> Scalar:
        raise NotImplementedError

    def apply(self, name: str, storage: str, *operands: Scalar, **properties: Attribute) -> Scalar:
        values = [operand.value for operand in operands]
        result = Scalar(self, storage, self.pure(name, values, element_type(storage), **properties))
        result.from_data = any(operand.from_data for operand in operands)
        return result

    # Constants, sizes and casts

    def cast(self, value: Any, dtype: str) -> Scalar:
        if isinstance(value, Scalar):
            return value if value.storage == dtype else self._convert(value, dtype)
        if isinstance(value, Expr):
            return self.cast(self.size(value), dtype)
        return self._literal(value.item() if isinstance(value, np.generic) else value, dtype)

    scalar = cast

    def bitcast(self, value: Scalar, dtype: str) -> Scalar:
        return self.apply("arith.bitcast", dtype, value)

    def _literal(self, number: Any, storage: str) -> Scalar:
        kind = kind_of(storage)
        if kind == "c":
            parts = (self._literal(part, PARTS[storage]) for part in (number.real, number.imag))
            return self.apply("complex.create", storage, *parts)
        if kind == "b":
            number = int(bool(number))
        elif kind == "f":
            number = float(number.real)
        elif math.isfinite(number.real):
            number = int(number.real)
        else:  # Infinity as the start of a minimum or maximum: the nearest integer serves.
            limits = np.iinfo(numpy_dtype(storage))
            number = limits.max if number.real > 0 else limits.min

        def emit() -> SSAValue:
            with self.outside(0):
                attribute = _literal_attribute(repr(number), storage)
                return self.pure("arith.constant", (), element_type(storage), value=attribute)

        return Scalar(self, storage, emit, number)

    def size(self, dim: Dim) -> Scalar:
        """A symbolic size, computed outside the linalg body that may be open."""

        def leaf(part: Dim) -> Scalar | None:
            if isinstance(part, int):
                return self._literal(part, "index")
            if self.recall(part) is None and (value := self.symbol_value(part)) is not None:
                self.define(part, value)
            return self.recall(part)

        def apply(name: str, a: Scalar, b: Scalar) -> Scalar:
            return getattr(self, name)(a, b) if name in ("floordiv", "mod") else self.binary(name, a, b)

        if (known := self.recall(dim)) is None:
            with self.outside():
                self.define(dim, symbolic.interpret(dim, leaf, apply))
            known = self.recall(dim)
        return known

    def define(self, size: Dim, value: Any) -> None:
        if isinstance(size, Expr):
            scalar = self.cast(value, "index")
            lower = symbolic.bounds(size)[0]
            scalar.never_negative = lower is not None and lower >= 0
            self.scopes[-1].known[size] = scalar

    def _convert(self, x: Scalar, target: str) -> Scalar:
        source, to = x.kind, kind_of(target)
        if x.literal is not None and x.storage == "index":
            return self._literal(x.literal, target)
        if to == "b":
            return x != 0
        if source == "c" and to != "c":
            return self.cast(self.math("re", x), target)
        if to == "c":
            parts = (self.math("re", x), self.math("im", x)) if source == "c" else (x, 0)
            return self.apply("complex.create", target, *(self.cast(part, PARTS[target]) for part in parts))
        if "index" in (x.storage, target):
            if "int64" in (x.storage, target):
                return self.apply("arith.index_cast", target, x)
            return self.cast(self.cast(x, "int64"), target)
        narrow, wide = bits_of(x.storage), bits_of(target)
        if source == to == "f":
            if narrow == wide or {x.storage, target} == {"float64", "bfloat16"}:
                return self.cast(self.cast(x, "float32"), target)
            return self.apply("arith.extf" if narrow < wide else "arith.truncf", target, x)
        if to == "f":
            if target in HALVES:
                return self.cast(self.cast(x, "float32"), target)
            return self.apply("arith.sitofp" if source == "i" else "arith.uitofp", target, x)
        if source == "f":
            if wide < 32:  # Wrap, as C does, where a direct conversion would give poison.
                return self.cast(self.cast(x, "int32"), target)
            return self.apply("arith.fptosi" if to == "i" else "arith.fptoui", target, x)
        if narrow == wide:
            result = Scalar(self, target, x.value)
            result.from_data = x.from_data
            return result
        extend = "arith.extsi" if source == "i" else "arith.extui"
        return self.apply(extend if narrow < wide else "arith.trunci", target, x)

    def unify(self, a: Any, b: Any) -> tuple[Scalar, Scalar]:
        storage = _common_storage(a, b)
        return self.cast(a, storage), self.cast(b, storage)

    # Operators

    def binary(self, name: str, a: Any, b: Any) -> Scalar:
        a, b = self.unify(a, b)
        if a.kind == "i" and name in _NEUTRAL:
            if b.literal == _NEUTRAL[name]:
                return a
            if a.literal == _NEUTRAL[name] and name in ("add", "mul"):
                return b
        op_name = _BINARY[name][_KINDS.index(a.kind)]
        if op_name is None:
            raise UnsupportedError(f"{a.dtype} has no {name} operation")
        result = self.apply(op_name, a.storage, a, b)
        result.never_negative = (
            a.storage == "index" and name in _KEEP_SIGN and a.never_negative and b.never_negative
        )
        return result

    def minimum(self, a: Any, b: Any) -> Scalar:
        return self.binary("min", a, b)

    def maximum(self, a: Any, b: Any) -> Scalar:
        return self.binary("max", a, b)

    def compare(self, relation: str, a: Any, b: Any) -> Scalar:
        a, b = self.unify(a, b)
        if a.kind == "c":
            same = (self.math("re", a) == self.math("re", b)) & (self.math("im", a) == self.math("im", b))
            if relation not in ("eq", "ne"):
                raise UnsupportedError("complex numbers have no order")
            return same if relation == "eq" else ~same
        if a.kind == "f":
            predicate = CMPF_COMPARISON_OPERATIONS.index("une" if relation == "ne" else f"o{relation}")
            return self.apply("arith.cmpf", "bool", a, b, predicate=integer(predicate))
        sign = "" if relation in ("eq", "ne") else "s" if a.kind == "i" else "u"
        predicate = CMPI_COMPARISON_OPERATIONS.index(sign + relation)
        return self.apply("arith.cmpi", "bool", a, b, predicate=integer(predicate))

    def select(self, condition: Any, if_true: Any, if_false: Any) -> Scalar:
        a, b = self.unify(if_true, if_false)
        if isinstance(condition, bool):
            return a if condition else b
        return self.apply("arith.select", a.storage, self.cast(condition, "bool"), a, b)

    def divide(self, a: Any, b: Any) -> Scalar:
        a, b = self.unify(a, b)
        return self.binary("div", a if a.kind in "fc" else self.cast(a, "float64"), b)

    def _divide_whole(self, a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
        """Quotient and remainder, rounding down. Integer division by 0 gives 0, as in NumPy, and no trap."""
        if a.kind == "f":
            remainder = self.binary("rem", a, b)
            quotient = self.select(b == 0, a / b, self.math("round", (a - remainder) / b))
        elif b.literal == 1:
            return a, self.cast(0, a.storage)
        elif b.literal not in (None, 0, -1):
            quotient, remainder = self.binary("div", a, b), self.binary("rem", a, b)
        else:
            traps = (b == 0) | (b == -1) if a.kind == "i" and not b.never_negative else b == 0
            divisor = self.select(traps, 1, b)
            quotient = self.select(traps, a * b, self.binary("div", a, divisor))
            remainder = self.binary("rem", a, divisor)
        if a.kind == "u" or (a.never_negative and b.never_negative):
            return quotient, remainder
        rounded_up = remainder < 0 if b.never_negative else (remainder != 0) & ((remainder < 0) != (b < 0))
        return self.select(rounded_up, quotient - 1, quotient), self.select(
            rounded_up, remainder + b, remainder
        )

    def floordiv(self, a: Any, b: Any) -> Scalar:
        return self._divide_whole(*self.unify(a, b))[0]

    def mod(self, a: Any, b: Any) -> Scalar:
        return self._divide_whole(*self.unify(a, b))[1]

    def shift(self, name: str, a: Any, b: Any) -> Scalar:
        a, b = self.unify(a, b)
        beyond = self.select(a < 0, self.cast(-1, a.storage), 0) if (name, a.kind) == ("shr", "i") else 0
        return self.select((b >= 0) & (b < bits_of(a.storage)), self.binary(name, a, b), beyond)
