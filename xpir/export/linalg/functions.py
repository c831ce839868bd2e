"""Powers, and the functions of MLIR's math and complex dialects."""

from __future__ import annotations

import math
from typing import Any

from xpir.export.linalg.scalars import PARTS, Scalar, Scalars, bits_of, natural_storage
from xpir.ops.dtypes import HALVES


class Functions(Scalars):
    def power(self, a: Any, b: Any) -> Scalar:
        a, b = self.unify(a, b)
        if b.literal in (1, 2, 3):
            return a if b.literal == 1 else a * self.power(a, b.literal - 1)
        if a.kind in "fc":
            return self.math("powf", a, b)
        # Repeated squaring. IREE cannot lower math.ipowi.
        base, exponent, result = a, b, self.cast(1, a.storage)
        for _ in range(63 if b.literal is None else int(b.literal).bit_length()):
            result = self.select((exponent & 1) == 1, result * base, result)
            base, exponent = base * base, self.binary("shr", exponent, 1)
        return self.select((b < 0) & (abs(a) != 1), 0, result)

    def math(self, name: str, *values: Any) -> Scalar:
        x, *others = (
            self.unify(*values) if len(values) == 2 else (self.cast(v, natural_storage(v)) for v in values)
        )
        if name in ("abs", "absf", "absi"):
            return abs(x)
        # MLIR's lowering to libm refuses these two.
        if name == "rsqrt":
            return 1 / self.math("sqrt", x)
        if name == "copysign":
            is_negative = self.apply("arith.bitcast", f"int{bits_of(x.storage)}", *others) < 0
            return self.select(is_negative, -abs(x), abs(x))
        if name == "isnan":
            return x != x
        if name in ("isinf", "isfinite"):
            if x.kind == "c":
                real, imaginary = (self.math(name, self.math(part, x)) for part in ("re", "im"))
                return real | imaginary if name == "isinf" else real & imaginary
            if x.kind != "f":
                return self.cast(name == "isfinite", "bool")
            return abs(x) == math.inf if name == "isinf" else abs(x) < math.inf
        if name == "create":
            return self.apply("complex.create", f"complex{2 * bits_of(x.storage)}", x, *others)
        if x.kind == "c":
            storage = PARTS[x.storage] if name in ("re", "im", "angle") else x.storage
            return self.apply(f"complex.{'pow' if name == 'powf' else name}", storage, x, *others)
        if name in ("re", "im", "conj"):
            return self.cast(0, x.storage) if name == "im" else x
        if x.kind != "f" and name in ("floor", "ceil", "round", "roundeven", "trunc"):
            return x
        if x.kind != "f" and name in ("powf", "ipowi"):
            return self.power(x, *others)
        # Math libraries have single and double precision only.
        storage = "float32" if x.storage in HALVES else x.storage if x.kind == "f" else "float64"
        operands = [self.cast(value, storage) for value in (x, *others)]
        careful = {"powf": self._powf, "atan2": self._atan2}.get(name)
        result = careful(*operands) if careful else self.apply(f"math.{name}", storage, *operands)
        return self.cast(result, x.storage) if x.kind == "f" else result

    # IREE's approximations of these two hold only for positive numbers, so the rest is spelled out.

    def _powf(self, a: Scalar, b: Scalar) -> Scalar:
        size = self.select((b == 0) | (abs(a) == 1), 1, self.apply("math.powf", a.storage, abs(a), b))
        is_odd = abs(b - self.math("trunc", b / 2) * 2) == 1
        has_no_root = (a < 0) & (a > -math.inf) & (self.math("trunc", b) != b)
        return self.select(has_no_root, math.nan, self.select(is_odd, self.math("copysign", size, a), size))

    def _atan2(self, y: Scalar, x: Scalar) -> Scalar:
        is_far = (abs(y) == math.inf) & (abs(x) == math.inf)
        height = self.select(is_far, 1, abs(y))
        width = self.select(
            is_far | (y == 0) & (x == x), self.math("copysign", self.cast(1, x.storage), x), x
        )
        return self.math("copysign", self.apply("math.atan2", x.storage, height, width), y)
