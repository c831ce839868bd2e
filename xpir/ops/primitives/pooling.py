"""Maximum and average pooling in two and three dimensions, and their gradients."""

import math
from collections.abc import Sequence
from functools import cached_property
from operator import add
from typing import Any

import numpy as np

from xpir.ops import Factors, Graph, IntArray, Loops, Tensor, known, op, primitive, require, require_floats
from xpir.ops.bins import EMPTY_MAXIMUM, Bins, added_at, are_filled, sums, taken_from, volumes, winners
from xpir.ops.dtypes import array_of, wide
from xpir.ops.kernels.pooling import pool_max, pool_max_grad, pool_sum, pool_sum_grad
from xpir.ops.kernels.windows import widened
from xpir.ops.spatial import (
    Slide,
    Spatial,
    are_fixed,
    mixed,
    onnx_pads,
    pad_pairs,
    padded,
    per_plane,
    require_choice,
    require_gradient,
    slide,
)
from xpir.symbolic import ceil_div, product


def _rounds_up_safely(s: Slide) -> bool:
    """Whether `ceil_mode` adds only a window that starts in the input, as every reading of it agrees."""
    fits = s.size + s.before + s.after + s.stride > s.taps
    return known(fits) and known(s.after + s.stride <= s.taps) and known(s.before < s.taps)


@primitive("pool2d", "pool3d")
class Pool(Spatial):
    """With `adaptive`, `kernel_size` is the size of the result."""

    x: Tensor
    kernel_size: IntArray
    strides: tuple[int, ...]
    paddings: tuple[int, ...]
    ceil_mode: bool
    exclusive: bool
    pooling_type: str
    global_pooling: bool
    adaptive: bool
    padding_algorithm: str

    @property
    def is_max(self) -> bool:
        return self.pooling_type == "max"

    @property
    def window(self) -> IntArray:
        return self.x.shape[2:] if self.global_pooling else self.kernel_size

    @cached_property
    def slides(self) -> list[Slide]:
        """Empty for adaptive windows that may differ in size."""
        rank, sizes, window = 3 if "3d" in self.name else 2, self.x.shape[2:], self.window
        require(len(sizes) == len(window) == rank, f"it needs {rank} spatial axes, and a size for each")
        require_floats(self.x)
        require_choice("pooling_type", self.pooling_type, "max", "avg")
        if not (self.adaptive or self.global_pooling):
            pairs = pad_pairs(self.paddings, self.padding_algorithm, sizes, window, self.strides)
            return list(map(slide, sizes, window, self.strides, [1] * rank, pairs, [self.ceil_mode] * rank))
        axes: Any = list(zip(sizes, window if self.adaptive else [1] * rank, strict=True))
        for size, count in axes:
            require(count > 0, f"the result cannot have a size of {count}")
            require(size > 0, "the input is empty")
        if any(count != 1 and not (are_fixed(size, count) and size % count == 0) for size, count in axes):
            return []
        return [Slide(size, size // n, 1 if n == 1 else size // n, 1, 0, 0, n) for size, n in axes]

    @property
    def is_global(self) -> bool:
        return bool(self.slides) and all((s.taps, s.count, s.before) == (s.size, 1, 0) for s in self.slides)

    @property
    def may_be_empty(self) -> bool:
        """Whether some window may lie wholly in the padding."""
        return not all(known(s.before < s.taps) and known(s.overhang < s.taps) for s in self.slides)

    @property
    def geometry(self) -> tuple[Any, ...]:
        """The last arguments of each array kernel."""
        return tuple(zip(*[(each.taps, each.stride, each.pads) for each in self.slides], strict=True))

    def bins(self) -> list[Bins]:
        if self.slides:
            return list(map(Bins.sliding, self.slides))
        return list(map(Bins.adaptive, self.x.shape[2:], self.window))

    def margin(self, slide: Slide) -> Any:
        """The padding that an average counts. Paddle takes the amount before an axis for both its ends."""
        return 0 if self.exclusive else slide.before

    @property
    def is_uniform(self) -> bool:
        """Whether each average divides by the whole window."""
        return bool(self.slides) and all(
            known(s.before <= self.margin(s)) and known(s.overhang <= self.margin(s)) for s in self.slides
        )

    def divided(self, total: Tensor) -> Tensor:
        """Each window's value over the number of elements that count in it."""
        if self.is_uniform:
            return total / product(each.taps for each in self.slides)
        bins = [Bins.sliding(each, self.margin(each)) for each in self.slides] or self.bins()
        return total / volumes(bins).astype(total.dtype)

    def divisors(self, dtype: np.dtype) -> Any:
        """What `divided` divides by, for kernels."""
        if self.is_uniform:
            return math.prod(each.taps for each in self.slides)
        result = np.ones((), dtype)
        for each in self.slides:
            starts, margin = np.arange(each.count) * each.stride - each.before, self.margin(each)
            lengths = np.minimum(starts + each.taps, each.size + margin) - np.maximum(starts, -margin)
            result = np.multiply.outer(result, lengths.astype(dtype))
        return result

    def decompose(self) -> Tensor | None:
        moved = super().decompose()
        if moved is not None:
            return moved
        if not self.slides:
            return self.in_general()
        if self.adaptive and self.is_max:  # Paddle's own kernel would take the sizes for a window
            window, strides, _ = self.geometry
            if self.is_global:
                return self.again(self.name, adaptive=False, global_pooling=True)
            if not are_fixed(*window):
                return self.in_general()
            plain = {"adaptive": False, "global_pooling": False, "padding_algorithm": "VALID"}
            return self.again(self.name, kernel_size=window, strides=strides, **plain)
        return None

    def in_general(self) -> Tensor:
        x, bins = self.x, self.bins()
        if self.is_max:
            return taken_from(x, winners(x, bins))
        return self.divided(sums(x.astype(wide(x.dtype)), bins)).astype(x.dtype)

    def infer(self) -> Tensor:
        return self.x.like((*self.x.shape[:2], *[each.count for each in self.slides]))

    def kernel(self) -> np.ndarray:
        x = self.x.data
        if self.is_max:
            out = pool_max(x, *self.geometry)
            return np.maximum(out, array_of(EMPTY_MAXIMUM, self.x.dtype)) if self.may_be_empty else out
        total = pool_sum(widened(x), *self.geometry)
        return (total / self.divisors(total.dtype)).astype(x.dtype, copy=False)

    def gradient(self, g: Tensor) -> Any:
        return [self.again(f"{self.name}_grad", out=self.out, out_grad=g)]

    def factors(self) -> Factors:
        return per_plane(1, self.x.ndim, [] if self.is_max else [(0,)])

    def linalg(self, b: Loops) -> Tensor:
        x, (window, strides, pads) = self.x.astype(wide(self.x.dtype)), self.geometry
        if self.is_global:
            out = (op.max if self.is_max else op.mean)(x, range(2, x.ndim), True)
        elif self.is_max:
            out = b.pool(padded(x, pads, EMPTY_MAXIMUM), "max", window, strides)
        else:
            out = self.divided(b.pool(padded(x, pads), "sum", window, strides))
        return out.astype(self.x.dtype)

    def onnx(self, g: Graph) -> Any:
        """Runtimes disagree on windows that overhang, so these get padding of their own."""
        x, (window, strides, pads) = self.x, self.geometry
        kind = "MaxPool" if self.is_max else "AveragePool"
        is_double = x.dtype == "float64"  # of the nodes here, ONNX Runtime has only MaxPool for it
        if self.is_global and is_double:
            return (op.max if self.is_max else op.mean)(x, range(2, x.ndim), True)
        if self.is_global:
            return g.node(f"Global{kind}", x)
        if not are_fixed(*window) or (is_double and not self.is_max):
            return self.in_general()
        attributes: dict[str, Any] = {"kernel_shape": window, "strides": strides}
        amounts = None if self.may_be_empty else onnx_pads(pads)
        is_exclusive = self.is_max or all(self.margin(each) == 0 for each in self.slides)
        declared = onnx_pads([(each.before, each.after) for each in self.slides])
        if amounts is None and declared and is_exclusive and all(map(_rounds_up_safely, self.slides)):
            if not self.ceil_mode and not any(declared):  # only a lone window may overhang
                x = op.slice(x, range(2, x.ndim), [0] * len(window), [s.span for s in self.slides], [], [])
            if self.ceil_mode or not any(declared):
                amounts, attributes["ceil_mode"] = declared, 1
        if amounts and all(amount < taps for amount, taps in zip(amounts, window * 2, strict=True)):
            if is_exclusive:
                return g.node(kind, x, pads=amounts, **attributes)
            if self.is_uniform:
                return g.node(kind, x, pads=amounts, count_include_pad=1, **attributes)
        out = self.out.like()
        out.value = g.node(kind, padded(x, pads, EMPTY_MAXIMUM * self.is_max), **attributes)
        return out if self.is_max else self.divided(out * math.prod(window))


@primitive("pool2d_grad", "pool3d_grad")
class PoolGrad(Pool):
    out: Tensor
    out_grad: Tensor
    IMAGES = ("x", "out", "out_grad")

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        super().__init__(name, arguments)
        self.pooled = self.__dict__.pop("out")  # `out` is this call's own result

    def in_general(self) -> Tensor:
        x, g, bins = self.x, self.out_grad, self.bins()
        if self.is_max:
            g = op.where(are_filled(bins), g, 0) if self.may_be_empty else g
            return added_at(g, winners(x, bins), x.shape[2:])
        g = self.divided(g.astype(wide(g.dtype)))
        if self.is_global:
            return g.astype(x.dtype).expand(x.shape)
        g = op.where(are_filled(bins), g, 0) if self.may_be_empty else g
        for axis, each in enumerate(bins, 2):
            g = mixed(g, axis, each.members(x.shape[axis]))
        return g.astype(x.dtype)

    def infer(self) -> Tensor:
        require_gradient(self.out_grad, super().infer())
        return self.x.like()

    def kernel(self) -> np.ndarray:
        x, g = self.x.data, self.out_grad.data
        if self.is_max:
            return pool_max_grad(x, self.pooled.data, g, *self.geometry)
        g = widened(g)
        return pool_sum_grad(g / self.divisors(g.dtype), x.shape, *self.geometry).astype(x.dtype, copy=False)

    def gradient(self, g: Tensor) -> Any:
        if not self.is_max:
            return [None, None, self.again(self.name.removesuffix("_grad"), x=g)]
        bins = self.bins()
        g = taken_from(g, winners(self.x, bins))
        return [None, None, op.where(are_filled(bins), g, 0) if self.may_be_empty else g]

    def factors(self) -> Factors:
        return per_plane(3, self.x.ndim, [(2,)])

    def linalg(self, b: Loops) -> Tensor:
        """For a maximum, each position adds up the windows around it that it has won."""
        if not self.is_max:
            return self.in_general()
        x, g, slides = self.x, self.out_grad, self.slides
        window, strides, pads = self.geometry
        whole, rank = padded(x, pads, -math.inf), len(slides)

        def candidate(i: Any, tap: Any) -> Any:
            at = [o * stride + k for o, stride, k in zip(i[2:], strides, tap, strict=True)]
            wins = b.read(whole, *i[:2], *at) == b.read(self.pooled, *i)
            return b.select(wins, _row_major(tap, window), product(window))

        first = b.reduce(g.shape, "int64", window, product(window), b.minimum, candidate)

        def share(i: Any, back: Any) -> Any:
            at = [k + each.before for k, each in zip(i[2:], slides, strict=True)]
            owner = [at[k] // strides[k] - back[k] for k in range(rank)]
            tap = [at[k] - owner[k] * strides[k] for k in range(rank)]
            won = b.read(first, *i[:2], *owner, outside=-1) == _row_major(tap, window)
            for k in range(rank):
                won &= tap[k] < window[k]
            return b.select(won, b.read(g, *i[:2], *owner, outside=0), 0)

        return b.reduce(x.shape, x.dtype, list(map(ceil_div, window, strides)), 0, add, share)

    def onnx(self, g: Graph) -> Tensor:
        return self.in_general()


def _row_major(index: Sequence[Any], shape: IntArray) -> Any:
    return sum(i * product(shape[axis + 1 :]) for axis, i in enumerate(index))
