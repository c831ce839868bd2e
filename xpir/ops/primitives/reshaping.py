"""Ops that give the same elements another shape, order or multiplicity."""

from functools import cached_property
from typing import Any

import numpy as np

from xpir.ops import (
    Factors,
    Graph,
    IntArray,
    Loops,
    Primitive,
    Shape,
    Tensor,
    axis_of,
    cond,
    divide_exactly,
    filled,
    known,
    primitive,
    require,
    same,
    scalar,
    sum_to,
    unknown_size,
)
from xpir.ops.factors import axes, broadcast_axes, regrouped, result_as_shape
from xpir.symbolic import Dim, bounds, either, equal, maximum, minimum, product


def _is_read_from_data(size: Dim) -> bool:
    """Such an entry of a shape may turn out to be -1, or 0."""
    return bounds(size)[0] == -np.inf and not known(size >= 0)


def _is_positive(number: Dim) -> Dim:
    return maximum(0, minimum(1, number))


@primitive("reshape")
class Reshape(Primitive):
    """In `shape`, 0 copies the operand's size, unless the operand is empty, and -1 takes what is left."""

    x: Tensor
    shape: IntArray

    def infer(self) -> Tensor:
        if any(map(_is_read_from_data, self.shape)):
            return self.x.like([size if known(size > 0) else unknown_size("reshape") for size in self.shape])
        return self.x.like(self.sizes)

    @cached_property
    def sizes(self) -> Shape:
        x = self.x
        if 0 in self.shape[x.ndim :]:
            require(equal(x.size, 0), "the shape has a 0 past the operand's rank")
        filled = [size for size in x.shape if not known(equal(size, 0))]
        is_empty = len(filled) < x.ndim or 0 in self.shape[x.ndim :]
        require(self.shape.count(-1) <= 1, "the shape has more than one -1")
        sizes = [x.shape[i] if size == 0 and not is_empty else size for i, size in enumerate(self.shape)]
        for size in sizes:
            require(size == -1 or size >= 0, f"a size cannot be {size}")
        if -1 not in sizes:
            same(x.size, product(sizes), "element counts")
            return tuple(sizes)
        total = product(filled) if 0 in sizes else x.size
        rest = divide_exactly(
            total, product([size for size in sizes if size not in (0, -1)]), "element count"
        )
        return tuple(rest if size == -1 else size for size in sizes)

    def kernel(self) -> np.ndarray:
        return self.x.data.reshape(self.sizes if 0 in self.shape else self.shape)

    symbolic = kernel

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [g.reshape(self.x.shape)]

    def factors(self) -> Factors:
        return regrouped(self.x.shape, self.out.shape)

    def linalg(self, b: Loops) -> Tensor:
        if any(map(_is_read_from_data, self.shape)):
            if 0 in self.x.shape:  # a 0 is then a size, and copies none
                return NotImplemented
            copied = [*self.x.shape, *[0] * len(self.shape)]
            given = [
                maximum(d, -d) + _is_positive(1 - d * d) * c for d, c in zip(self.shape, copied, strict=False)
            ]
            rest = self.x.size // product([maximum(size, 1) for size in given])
            for entry, size, symbol in zip(self.shape, given, self.out.shape, strict=True):
                if symbol != entry:
                    b.define(symbol, b.select(b.scalar(entry, "int64") < 0, b.scalar(rest, "int64"), size))
        return b.reshape(self.x, self.out.shape)

    def onnx(self, g: Graph) -> Any:
        if any(map(_is_read_from_data, self.shape)):
            if 0 in self.x.shape:  # a 0 is then a size, which ONNX does not allow beside -1
                return NotImplemented
            return g.node("Reshape", self.x, g.sizes(self.shape, [self.x]))
        shape = self.out.shape
        # A constant target is faster, and 0 and -1 can often stand for the sizes that are not.
        target = [
            d if isinstance(d, int) else 0 if self.x.shape[i : i + 1] == (d,) else -1
            for i, d in enumerate(shape)
        ]
        unsure = [code for code, size in zip(target, shape, strict=True) if not known(size > 0)]
        if 0 not in shape and (-1 not in target or (target.count(-1) == 1 and unsure in ([], [-1]))):
            return g.node("Reshape", self.x, g.sizes(target))
        if [size for size in self.x.shape if size != 1] == [size for size in shape if size != 1]:
            x = self.x
            for op_type, sizes in ("Squeeze", x.shape), ("Unsqueeze", shape):
                if ones := [axis for axis, size in enumerate(sizes) if size == 1]:
                    x = g.node(op_type, x, g.sizes(ones))
            return x
        if not unsure or g.opset >= 14:
            options = {"allowzero": 1} if unsure else {}
            return g.node("Reshape", self.x, g.sizes(shape, [self.x]), **options)

        def reshaped() -> list[Tensor]:
            return [Tensor(shape, self.x.dtype, g.node("Reshape", self.x, g.sizes(shape, [self.x])))]

        def empty() -> list[Tensor]:
            return [filled(shape, 0, self.x.dtype)]

        return cond(scalar(self.x.size, "int64") > 0, reshaped, empty)[0]


@primitive("transpose")
class Transpose(Primitive):
    x: Tensor
    perm: tuple[int, ...]

    @property
    def order(self) -> list[int]:
        return [axis_of(axis, self.x.ndim) for axis in self.perm]

    def infer(self) -> Tensor:
        require(sorted(self.order) == list(range(self.x.ndim)), f"{list(self.perm)} is no order of the axes")
        return self.x.like([self.x.shape[axis] for axis in self.order])

    def kernel(self) -> np.ndarray:
        return self.x.data.transpose(self.perm)

    symbolic = kernel

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [g.transpose([self.order.index(axis) for axis in range(g.ndim)])]

    def factors(self) -> Factors:
        return Factors([axes(self.x.ndim)], [[(axis,) for axis in self.order]], linear=[(0,)])

    def linalg(self, b: Loops) -> Tensor:
        return b.transpose(self.x, self.order)

    def onnx(self, g: Graph) -> Any:
        return g.node("Transpose", self.x, perm=self.order) if self.order else self.x


@primitive("expand")
class Expand(Primitive):
    """In `shape`, -1 keeps the operand's size."""

    x: Tensor
    shape: IntArray

    def infer(self) -> Tensor:
        added = len(self.shape) - self.x.ndim
        require(added >= 0, f"the shape {list(self.shape)} has too few sizes")
        sizes = []
        for old, new in zip((1,) * added + self.x.shape, self.shape, strict=True):
            if _is_read_from_data(new):
                new = maximum(new, 0) + _is_positive(-new) * old
            elif new == -1 and len(sizes) >= added:
                new = old
            else:
                require(new >= 0, f"a size cannot be {new}")
                require(
                    old in (1, new) or either(equal(old, 1), equal(old, new)),
                    f"{old} does not expand to {new}",
                )
            sizes.append(new)
        return self.x.like(sizes)

    def kernel(self) -> np.ndarray:
        return np.broadcast_to(self.x.data, self.out.shape)

    symbolic = kernel

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [sum_to(g, self.x.shape)]

    def factors(self) -> Factors:
        operand = broadcast_axes(self.x.shape, self.out.shape)
        return Factors([operand], [axes(self.out.ndim)], linear=[(0,)], resize=result_as_shape)

    def linalg(self, b: Loops) -> Tensor:
        return b.compute(self.out.shape, self.x.dtype, lambda *i: b.read_broadcast(self.x, self.out.shape, i))

    def onnx(self, g: Graph) -> Any:
        padded = (1,) * (self.out.ndim - self.x.ndim) + self.x.shape
        kept = list(zip(padded, self.out.shape, strict=True))
        if (1, 0) in kept:  # ONNX Runtime would drop the node, as one that makes nothing larger
            return self.x.reshape(padded).along(kept.index((1, 0)), 0, 0).expand(self.out.shape)
        return g.node("Expand", self.x, g.sizes([1 if old == new else new for old, new in kept]))
