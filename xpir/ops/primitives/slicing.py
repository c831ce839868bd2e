"""Taking tensors apart and putting them together."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from xpir.ops import (
    Factors,
    Graph,
    IntArray,
    Loops,
    Primitive,
    Scalar,
    Tensor,
    axis_of,
    filled,
    iota,
    known,
    op,
    primitive,
    put,
    require,
    same_shape,
    scalar,
)
from xpir.ops.dtypes import array_of
from xpir.ops.factors import axes, in_blocks
from xpir.ops.tensor import END, Shape
from xpir.symbolic import Dim, ceil_div, maximum, minimum


class Span(NamedTuple):
    """The elements that a slice takes from one axis."""

    start: Dim
    size: Dim
    step: int = 1


def wrap_index(index: Dim, size: Dim) -> Dim:
    """A negative index counts from the end."""
    if known(index >= 0):
        return index
    return index + size * (1 if known(index < 0) else maximum(0, minimum(1, -index)))


def checked_index(index: Dim, size: Dim) -> Dim:
    wrapped = wrap_index(index, size)
    for condition in (wrapped >= 0, wrapped < size):
        require(condition, f"index {index} is outside an axis of size {size}")
    return wrapped


def span(size: Dim, start: Dim, stop: Dim, step: int = 1) -> Span:
    """Python's `start:stop:step` on an axis of this size."""
    require(step != 0, "a step is 0")
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def clamp(bound: Dim) -> Dim:
        if isinstance(bound, int) and abs(bound) >= END:
            return high if bound > 0 else low
        bound = wrap_index(bound, size)
        bound = bound if known(bound >= low) else maximum(bound, low)
        return bound if known(bound <= high) else minimum(bound, high)

    start = clamp(start)
    count = ceil_div(clamp(stop) - start, step) if step > 0 else ceil_div(start - clamp(stop), -step)
    return Span(start, count if known(count >= 0) else maximum(count, 0), step)


def from_the_front(x: Tensor, **lists: Sequence[int]) -> dict[str, Any]:
    """Paddle's slicing kernels pass over a negative axis without a word."""
    return {name: tuple(axis_of(axis, x.ndim) for axis in listed) for name, listed in lists.items()}


class Slicing(Primitive):
    x: Tensor
    axes: tuple[int, ...]
    starts: IntArray
    ends: IntArray

    @cached_property
    def spans(self) -> dict[int, Span]:
        """By axis, for those that are cut."""
        return self.cut([1] * len(self.axes))

    def cut(self, steps: Sequence[Dim]) -> dict[int, Span]:
        require(
            len(self.axes) == len(self.starts) == len(self.ends) == len(steps), "each axis needs its bounds"
        )
        require(self.x.ndim > 0 or not self.axes, "a tensor of rank 0 cannot be sliced")
        cuts = zip(
            [axis_of(axis, self.x.ndim) for axis in self.axes], self.starts, self.ends, steps, strict=True
        )
        return {axis: span(self.x.shape[axis], start, end, int(step)) for axis, start, end, step in cuts}

    @property
    def all_spans(self) -> list[Span]:
        return [self.spans.get(axis, Span(0, size)) for axis, size in enumerate(self.x.shape)]

    def for_paddle(self) -> dict[str, Any]:
        names = [name for name in ("axes", "decrease_axis", "decrease_axes") if name in self.__dict__]
        return from_the_front(self.x, **{name: getattr(self, name) for name in names})

    def infer(self) -> Tensor:
        return self.x.like([part.size for part in self.all_spans])

    @property
    def slices(self) -> tuple[Any, ...]:
        ranges = [(int(start), int(start + size * step), step) for start, size, step in self.all_spans]
        cuts = [slice(0) if a == b else slice(a, b if b >= 0 else None, step) for a, b, step in ranges]
        return (*cuts, ...)

    def kernel(self) -> np.ndarray:
        return self.x.data[self.slices]

    symbolic = kernel

    def gradient(self, g: Tensor) -> list[Tensor]:
        for axis, (start, size, step) in self.spans.items():
            whole = self.x.shape[axis]
            if step != 1:
                zeros = filled(put(g.shape, axis, whole), 0, g.dtype)
                g = op.index_add(zeros, iota(size) * step + start, g, axis)
            else:
                before, after = (
                    filled(put(g.shape, axis, n), 0, g.dtype) for n in (start, whole - start - size)
                )
                g = op.concat(
                    [part for part in (before, g, after) if part is g or part.shape[axis] != 0], axis
                )
        return [g]

    def factors(self) -> Factors:
        operand, result, sizes = axes(self.x.ndim), axes(self.x.ndim), {}
        for axis, (start, size, step) in self.spans.items():
            if step != 1:
                operand[axis] = result[axis] = ()
            elif size != self.x.shape[axis]:
                (operand[axis], result[axis], _), found = in_blocks(axis, [self.x.shape[axis], size, start])
                sizes |= found

        def resize(shapes: Sequence[Shape]) -> dict[str, Any]:
            starts, ends = list(self.starts), list(self.ends)
            for i, axis in enumerate(axis_of(axis, self.x.ndim) for axis in self.axes):
                if operand[axis] and self.x.shape[axis] != 0:
                    starts[i] = self.spans[axis].start * shapes[0][axis] // self.x.shape[axis]
                    ends[i] = starts[i] + shapes[1][axis]
            return {"starts": tuple(starts), "ends": tuple(ends)}

        whole = [label for label in sizes if label not in self.spans]
        return Factors([operand], [result], whole, [(0,)], sizes=sizes, resize=resize)

    def linalg(self, b: Loops) -> Tensor:
        spans = self.all_spans
        return b.slice(self.x, [s.start for s in spans], self.out.shape, [s.step for s in spans])

    def onnx(self, g: Graph) -> Any:
        if not self.axes:
            return self.x
        steps = [part.step for part in self.spans.values()]
        if set(steps) == {1} and self.out.shape == self.x.shape:
            return self.x
        last = {axis_of(axis, self.x.ndim): i for i, axis in enumerate(self.axes)}  # of one that is repeated
        starts, ends = ([bounds[i] for i in last.values()] for bounds in (self.starts, self.ends))
        if min(steps) < 0:  # ONNX clamps a start before the first element where Python gives nothing
            starts = [maximum(start, 0) for start, _, _ in self.spans.values()]
            stops = [a + size * step for a, (_, size, step) in zip(starts, self.spans.values(), strict=True)]
            ends = [stop - END * maximum(0, minimum(1, -stop)) for stop in stops]
        return g.node(
            "Slice", self.x, *[g.sizes(part, [self.x]) for part in (starts, ends, list(self.spans), steps)]
        )


@primitive("strided_slice")
class StridedSlice(Slicing):
    strides: IntArray

    @cached_property
    def spans(self) -> dict[int, Span]:
        return self.cut(self.strides)


@primitive("slice")
class Slice(Slicing):
    input: Tensor
    decrease_axis: tuple[int, ...]

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        super().__init__(name, {**arguments, "x": arguments["input"]})

    def decompose(self) -> Tensor | None:
        """A decreased axis is indexed: its end does not matter, and it leaves the shape."""
        if not self.decrease_axis:
            return None
        x, starts, ends = self.x, list(self.starts), list(self.ends)
        require(len(self.axes) == len(starts) == len(ends), "each axis needs its bounds")
        dropped = {axis_of(axis, x.ndim) for axis in self.decrease_axis}
        for i, axis in enumerate(axis_of(axis, x.ndim) for axis in self.axes):
            if axis in dropped:
                index = checked_index(starts[i], x.shape[axis])
                ends[i] = END if starts[i] == -1 else starts[i] + 1 if known(starts[i] >= 0) else index + 1
        part = op.slice(x, self.axes, starts, ends, [1] * len(self.axes), [])
        return part.reshape([size for axis, size in enumerate(part.shape) if axis not in dropped])


@primitive("concat")
class Concat(Primitive):
    x: list[Tensor]
    axis: Scalar

    @property
    def along(self) -> int:
        return axis_of(self.axis, self.x[0].ndim)

    def infer(self) -> Tensor:
        require(len(self.x) > 0 and self.x[0].ndim > 0, "it needs tensors of rank 1 or more")
        first, axis = self.x[0], self.along
        shape = put(first.shape, axis, 0)
        for part in self.x[1:]:
            require(part.dtype == first.dtype, f"{first.dtype} and {part.dtype} do not mix")
            require(part.ndim == first.ndim, "the ranks differ")
            shape = same_shape(shape, put(part.shape, axis, 0), "sizes off the axis")
        return first.like(put(shape, axis, sum(part.shape[axis] for part in self.x)))

    def kernel(self) -> np.ndarray:
        return np.concatenate([part.data for part in self.x], self.along)

    symbolic = kernel

    def gradient(self, g: Tensor) -> list[list[Tensor]]:
        ends = list(accumulate(part.shape[self.along] for part in self.x))
        return [[g.along(self.along, start, end) for start, end in zip([0, *ends], ends, strict=False)]]

    def factors(self) -> Factors:
        axis = self.along
        stretches, sizes = in_blocks(axis, [part.shape[axis] for part in (*self.x, self.out)])
        *operands, result = (put(axes(self.out.ndim), axis, labels) for labels in stretches)
        whole = [label for label in sizes if label != axis]
        return Factors(operands, [result], whole, [range(len(self.x))], sizes=sizes)

    def linalg(self, b: Loops) -> Tensor:
        return b.concat(self.x, self.along)

    def onnx(self, g: Graph) -> Any:
        return g.node("Concat", *self.x, axis=self.along) if len(self.x) > 1 else self.x[0]


@primitive("pad")
class Pad(Primitive):
    """`paddings` holds the amounts before and after each axis in turn."""

    x: Tensor
    paddings: tuple[int, ...]
    pad_value: Scalar

    def decompose(self) -> Tensor | None:
        if isinstance(self.pad_value, int | float):
            return None
        inside = op.pad(filled(self.x.shape, 1, "int32"), self.paddings, 0).astype("bool")
        return op.where(inside, op.pad(self.x, self.paddings, 0), scalar(self.pad_value, self.x.dtype))

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(zip(self.paddings[::2], self.paddings[1::2], strict=True))

    @property
    def fill(self) -> np.ndarray:
        return array_of(self.pad_value, self.x.dtype)

    def infer(self) -> Tensor:
        require(len(self.paddings) == 2 * self.x.ndim, "it needs two paddings for each axis")
        require(all(amount >= 0 for amount in self.paddings), "a padding is negative")
        return self.x.like([size + sum(pair) for size, pair in zip(self.x.shape, self.pairs, strict=True)])

    def kernel(self) -> np.ndarray:
        result = np.full(self.out.shape, self.fill)
        result[self._inside] = self.x.data
        return result

    @property
    def _inside(self) -> tuple[slice, ...]:
        return tuple(slice(before or None, -after or None) for before, after in self.pairs)

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [g[self._inside]]

    def factors(self) -> Factors:
        labels, padded = [axes(self.x.ndim)], [axis for axis, pair in enumerate(self.pairs) if any(pair)]
        return Factors(labels, labels, whole=padded, linear=[(0,)] * (self.pad_value == 0))

    def linalg(self, b: Loops) -> Tensor:
        return b.pad(self.x, self.paddings[::2], self.paddings[1::2], self.fill.item())

    def onnx(self, g: Graph) -> Any:
        return g.node("Pad", self.x, g.sizes([*self.paddings[::2], *self.paddings[1::2]]), self.fill)


@primitive("flip")
class Flip(Primitive):
    x: Tensor
    axis: tuple[int, ...]

    @property
    def flipped(self) -> list[int]:
        return sorted({axis_of(axis, self.x.ndim) for axis in self.axis})[: self.x.ndim]

    def infer(self) -> Tensor:
        for axis in self.axis:
            axis_of(axis, self.x.ndim)
        return self.x.like()

    def kernel(self) -> np.ndarray:
        return np.flip(self.x.data, tuple(self.flipped))

    symbolic = kernel

    def gradient(self, g: Tensor) -> list[Tensor]:
        return [op.flip(g, self.axis)]

    def factors(self) -> Factors:
        return Factors([axes(self.x.ndim)], [axes(self.x.ndim)], whole=self.flipped, linear=[(0,)])

    def linalg(self, b: Loops) -> Tensor:
        x = self.x

        def element(*i: Any) -> Any:
            return b.read(x, *[x.shape[k] - 1 - i[k] if k in self.flipped else i[k] for k in range(x.ndim)])

        return b.compute(x.shape, x.dtype, element)

    def onnx(self, g: Graph) -> Any:
        count = len(self.flipped)
        parts = [-1] * count, [-END] * count, self.flipped, [-1] * count
        return g.node("Slice", self.x, *map(g.sizes, parts)) if count else self.x
