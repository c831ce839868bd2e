"""Padding the three last axes, by amounts that may follow from sizes."""

from typing import Any

import numpy as np

from xpir.ops import Factors, Graph, IntArray, Loops, Tensor, filled, iota, known, op, primitive, put, require
from xpir.ops.dtypes import array_of
from xpir.ops.spatial import Spatial, along, are_fixed, per_plane, require_choice
from xpir.symbolic import Dim

_ONNX_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}


@primitive("pad3d")
class Pad3d(Spatial):
    """`paddings` starts with the last axis. A negative amount crops."""

    x: Tensor
    paddings: IntArray
    mode: str
    pad_value: float

    @property
    def pairs(self) -> dict[int, tuple[Any, Any]]:
        """By axis, for those that are padded."""
        pairs = zip((4, 3, 2), self.paddings[::2], self.paddings[1::2], strict=True)
        return {axis: (before, after) for axis, before, after in pairs if (before, after) != (0, 0)}

    @property
    def sides(self) -> list[list[Dim]]:
        """The amounts before every axis, and those after."""
        return [[0, 0, *self.paddings[side::2][::-1]] for side in (0, 1)]

    def infer(self) -> Tensor:
        require(self.x.ndim == 5 and len(self.paddings) == 6, "it needs a tensor of rank 5, and 6 paddings")
        require_choice("mode", self.mode, *_ONNX_MODES, "circular")
        shape = self.x.shape
        for axis, pair in self.pairs.items():
            size = shape[axis]
            require(size + sum(pair) >= 0, f"the paddings crop more than the size, {size}")
            require(self.mode == "constant" or size > 0, "an empty axis has nothing to repeat")
            for amount in pair * (self.mode == "reflect"):
                require(amount < size, f"a size of {size} is too small to reflect by {amount}")
            shape = put(shape, axis, size + sum(pair))
        return self.x.like(shape)

    def sources(self, axis: int) -> Tensor:
        """The position in `x` that each position of the result repeats."""
        size, (before, after) = self.x.shape[axis], self.pairs[axis]
        at = iota(before + size + after) - before
        if self.mode == "circular":
            return at % size
        if self.mode == "reflect":
            return op.minimum(abs(at), 2 * (size - 1) - at)
        return op.minimum(op.maximum(at, 0), size - 1)

    def gathered(self) -> Tensor:
        out = self.x
        for axis, (before, _) in self.pairs.items():
            sources = self.sources(axis)
            out = op.index_select(out, sources, axis)
            if self.mode == "constant":
                inside = op.equal(sources, iota(sources.size) - before)
                out = op.where(along(inside, axis, 5), out, array_of(self.pad_value, out.dtype).item())
        return out

    def kernel(self) -> np.ndarray:
        x, shape, (befores, afters) = self.x.data, self.out.shape, self.sides
        if self.mode != "constant":
            for axis, (before, after) in self.pairs.items():
                at = np.arange(-before, x.shape[axis] + after)
                if self.mode == "reflect":
                    at = np.minimum(abs(at), 2 * (x.shape[axis] - 1) - at)
                x = x.take(at, axis, mode="wrap" if self.mode == "circular" else "clip")
            return x
        sizes: Any = list(zip(befores, x.shape, afters, strict=True))
        out = np.full(shape, array_of(self.pad_value, self.x.dtype))
        kept = x[*[slice(max(-before, 0), max(size + after, 0)) for before, size, after in sizes]]
        starts = [max(before, 0) for before, _, _ in sizes]
        out[*[slice(start, start + size) for start, size in zip(starts, kept.shape, strict=True)]] = kept
        return out

    def gradient(self, g: Tensor) -> list[Tensor]:
        if self.mode == "constant":
            return [op.pad3d(g, [-amount for amount in self.paddings])]
        for axis in self.pairs:
            zeros = filled(put(g.shape, axis, self.x.shape[axis]), 0, g.dtype)
            g = op.index_add(zeros, self.sources(axis), g, axis)
        return [g]

    def factors(self) -> Factors:
        return per_plane(1, 5, [(0,)] * (self.mode != "constant" or self.pad_value == 0))

    def linalg(self, b: Loops) -> Tensor:
        if self.mode == "constant" and all(are_fixed(n) or known(n >= 0) for n in self.paddings):
            return b.pad(self.x, *self.sides, array_of(self.pad_value, self.x.dtype).item())  # pyright: ignore
        return self.gathered()

    def onnx(self, g: Graph) -> Any:
        if self.mode == "circular" or not (
            self.mode == "constant" or all(known(n >= 0) for n in self.paddings)
        ):
            return self.gathered()
        amounts = g.sizes([amount for side in self.sides for amount in side], [self.x])
        return g.node(
            "Pad", self.x, amounts, array_of(self.pad_value, self.x.dtype), mode=_ONNX_MODES[self.mode]
        )
