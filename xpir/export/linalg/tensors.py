"""Constants, and ops that only move elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, BytesAttr, DenseIntOrFPElementsAttr, DenseResourceAttr
from xdsl.ir import Block, SSAValue

from xpir import symbolic
from xpir.dialects.types import numpy_dtype
from xpir.export.linalg.elements import Elements, is_empty
from xpir.export.linalg.emitter import element_type, integer, integers, segments, split_static, tensor_type
from xpir.export.linalg.scalars import PARTS, bits_of, kind_of
from xpir.ops.loops import put
from xpir.ops.scope import Scope
from xpir.ops.tensor import Tensor
from xpir.symbolic import Dim

MAX_INLINE_ELEMENTS = 16
# Takes a name and a function that gives the values; answers with the key of their resource.
AddResource = Callable[[str, Callable[[], np.ndarray]], str]


@cache
def _reassociation(cuts: tuple[int, ...]) -> ArrayAttr:
    return ArrayAttr(ArrayAttr(map(integer, range(start, stop))) for start, stop in pairwise(cuts))


def _runs(shape: Sequence[Dim], cuts: Sequence[int]) -> list[Sequence[Dim]]:
    return [shape[start:stop] for start, stop in pairwise(cuts)]


def _unknown(sizes: Sequence[Dim]) -> int:
    return sum(not isinstance(size, int) for size in sizes)


def _common_cuts(old: Sequence[Dim], new: Sequence[Dim]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Where to cut two shapes of one size into runs of axes whose products agree."""
    old_cuts, new_cuts = [0], [0]
    for i in range(1, len(old)):
        size = symbolic.product(old[old_cuts[-1] : i])
        for j in range(new_cuts[-1] + 1, len(new)):
            if symbolic.product(new[new_cuts[-1] : j]) == size:
                old_cuts.append(i)
                new_cuts.append(j)
                break
    return (*old_cuts, len(old)), (*new_cuts, len(new))


class Tensors(Elements):
    def __init__(self, block: Block, symbols: Scope, add_resource: AddResource) -> None:
        super().__init__(block, symbols)
        self.add_resource = add_resource

    def constant(self, array: np.ndarray) -> Tensor:
        dtype = array.dtype.name
        if array.size <= 1:
            return self.full(array.shape, array.item() if array.size else 0, dtype)
        if array.size > MAX_INLINE_ELEMENTS or kind_of(dtype) not in "iu":  # xDSL misreads some dense floats.
            return self.stored("constant", array.shape, dtype, lambda: array)
        type = tensor_type(array.shape, dtype)
        values = DenseIntOrFPElementsAttr(type, BytesAttr(array.tobytes()))
        return Tensor(array.shape, dtype, self.emit("arith.constant", (), [type], value=values)[0])

    def stored(self, name: str, shape: Sequence[Any], dtype: str, values: Callable[[], np.ndarray]) -> Tensor:
        """A constant kept outside the IR, as a resource. Tools agree on those only for plain numbers."""
        if is_empty(shape):
            return self.empty(shape, dtype)
        if not shape:  # mlir-opt crashes on a resource of rank 0
            return self.reshape(self.stored(name, (1,), dtype, values), ())
        if dtype == "bool":
            return self.convert(self.stored(name, shape, "int8", lambda: values().view(np.int8)), dtype)
        if dtype in PARTS:
            part = numpy_dtype(PARTS[dtype])
            pairs = self.stored(name, (*shape, 2), part.name, lambda: values().ravel().view(part))
            return self.compute(
                shape, dtype, lambda *i: self.math("create", self.read(pairs, *i, 0), self.read(pairs, *i, 1))
            )
        type = tensor_type(shape, dtype)
        resource = DenseResourceAttr.from_params(self.add_resource(name, values), type)
        return Tensor(tuple(shape), dtype, self.emit("arith.constant", (), [type], value=resource)[0])

    def gather_scalars(self, shape: Sequence[Dim], dtype: str, items: Sequence[Any]) -> Tensor:
        """A small tensor from its elements, in row-major order."""
        if not items:
            return self.empty(shape, dtype)
        values = [self.cast(item, dtype).value for item in items]
        return Tensor(
            tuple(shape), dtype, self.pure("tensor.from_elements", values, tensor_type(shape, dtype))
        )

    def retype(self, x: Tensor, shape: Sequence[Dim]) -> Tensor:
        """`x`, under other expressions for the same sizes."""
        type = tensor_type(shape, x.dtype)
        value = x.value if x.value.type is type else self.pure("tensor.cast", [x.value], type)
        return Tensor(tuple(shape), x.dtype, value)

    def reshape(self, x: Tensor, shape: Sequence[Dim]) -> Tensor:
        shape = tuple(shape)
        if shape == x.shape:
            return x
        if is_empty(shape) or is_empty(x.shape):
            return self.empty(shape, x.dtype)
        if (filling := self.recall(x.value)) is not None:
            return self.full(shape, filling, x.dtype)
        if not x.shape or not shape:  # xDSL's verifier refuses to collapse to rank 0, or expand from it.
            return self.compute(shape, x.dtype, lambda *_: self.read(x, *[0] * x.ndim))
        old_cuts, new_cuts = _common_cuts(x.shape, shape)
        # Collapsing and expanding fuses best, but upstream lowers an expansion with one unknown size at most.
        if any(
            _unknown(new) > 1 or bool(_unknown(old)) != bool(_unknown(new))
            for old, new in zip(_runs(x.shape, old_cuts), _runs(shape, new_cuts), strict=True)
        ):
            operands = [x.value, self.gather_scalars([len(shape)], "int64", shape).value]
            return Tensor(shape, x.dtype, self.pure("tensor.reshape", operands, tensor_type(shape, x.dtype)))
        runs = [symbolic.product(run) for run in _runs(x.shape, old_cuts)]
        value = x.value
        if len(runs) < len(x.shape):
            type = tensor_type(runs, x.dtype)
            value = self.pure("tensor.collapse_shape", [value], type, reassociation=_reassociation(old_cuts))
        if len(runs) < len(shape):
            static, dynamic = split_static(self.sizes(shape))
            value = self.pure(
                "tensor.expand_shape",
                [value, *dynamic],
                tensor_type(shape, x.dtype),
                reassociation=_reassociation(new_cuts),
                static_output_shape=static,
            )
        return Tensor(shape, x.dtype, value)

    def transpose(self, x: Tensor, permutation: Sequence[int]) -> Tensor:
        if list(permutation) == sorted(permutation):
            return x
        output = self.empty([x.shape[axis] for axis in permutation], x.dtype)
        if is_empty(x.shape):
            return output
        order = integers(*permutation)
        return self.structured("linalg.transpose", [x.value], output, lambda item, _: item, permutation=order)

    def _window(
        self, name: str, tensors: Sequence[SSAValue], like: Sequence[Dim], dtype: str, *lists: Sequence[Any]
    ) -> Tensor:
        """A slice op, from its offsets, sizes and strides."""
        static, dynamic = zip(*(split_static(self.sizes(items)) for items in lists), strict=True)
        value = self.pure(
            name,
            [*tensors, *(value for values in dynamic for value in values)],
            tensor_type(like, dtype),
            operandSegmentSizes=segments(*[1] * len(tensors), *map(len, dynamic)),
            **dict(zip(("static_offsets", "static_sizes", "static_strides"), static, strict=True)),
        )
        return Tensor(tuple(like), dtype, value)

    def slice(
        self, x: Tensor, starts: Sequence[Any], sizes: Sequence[Dim], steps: Sequence[Dim] | None = None
    ) -> Tensor:
        if is_empty(sizes):
            return self.empty(sizes, x.dtype)
        if steps is None or all(step == 1 for step in steps):
            if tuple(sizes) == x.shape:
                return x
            return self._window(
                "tensor.extract_slice", [x.value], sizes, x.dtype, starts, sizes, [1] * len(sizes)
            )

        def element(*indices: Any) -> Any:
            return self.read(
                x, *(i * step + start for i, start, step in zip(indices, starts, steps, strict=True))
            )

        return self.compute(sizes, x.dtype, element)

    def _is_wide_fill(self, x: Tensor) -> bool:
        """IREE cannot fill part of a buffer with a value of 64 bits."""
        return bits_of(x.dtype) >= 64 and self.recall(x.value) is not None

    def update(
        self, x: Tensor, part: Tensor, starts: Sequence[Any], steps: Sequence[Dim] | None = None
    ) -> Tensor:
        if is_empty(part.shape):
            return x
        steps = steps or [1] * x.ndim
        if all(step == 1 for step in steps) and not self._is_wide_fill(part):
            tensors = [part.value, x.value]
            return self._window("tensor.insert_slice", tensors, x.shape, x.dtype, starts, part.shape, steps)

        def element(*indices: Any) -> Any:
            places = [
                self.select((i - start) % step == 0, (i - start) // step, -1)
                for i, start, step in zip(indices, starts, steps, strict=True)
            ]
            return self.read(part, *places, outside=self.read(x, *indices))

        return self.compute(x.shape, x.dtype, element)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        first, *others = parts = [part for part in parts if part.shape[axis] != 0] or parts[:1]
        if not others:
            return first
        shape = [
            sum(sizes) if n == axis else next((size for size in sizes if isinstance(size, int)), sizes[0])
            for n, sizes in enumerate(zip(*(part.shape for part in parts), strict=True))
        ]
        if is_empty(shape):
            return self.empty(shape, first.dtype)

        def element(*i: Any) -> Any:
            result, start = 0, 0
            for part in parts:
                result = self.read(part, *put(i, axis, i[axis] - start), outside=result)
                start += part.shape[axis]
            return result

        if any(map(self._is_wide_fill, parts)):
            return self.compute(shape, first.dtype, element)
        values, type = [part.value for part in parts], tensor_type(shape, first.dtype)
        return Tensor(tuple(shape), first.dtype, self.pure("tensor.concat", values, type, dim=integer(axis)))

    def pad(self, x: Tensor, before: Sequence[Dim], after: Sequence[Dim], value: Any = 0) -> Tensor:
        if all(amount == 0 for amount in (*before, *after)):
            return x
        shape = tuple(low + size + high for low, size, high in zip(before, x.shape, after, strict=True))
        if is_empty(x.shape) or any((amount >= 0) is not True for amount in (*before, *after)):

            def element(*indices: Any) -> Any:
                return self.read(x, *(i - low for i, low in zip(indices, before, strict=True)), outside=value)

            return self.compute(shape, x.dtype, element)
        filling = self.cast(value, x.dtype).value
        static_low, low = split_static(self.sizes(before))
        static_high, high = split_static(self.sizes(after))
        with self.within(Block(arg_types=[element_type("index")] * len(shape))) as block:
            self.emit("tensor.yield", [filling])
        [result] = self.emit(
            "tensor.pad",
            [x.value, *low, *high],
            [tensor_type(shape, x.dtype)],
            [block],
            static_low=static_low,
            static_high=static_high,
            operandSegmentSizes=segments(1, len(low), len(high)),
        )
        return Tensor(shape, x.dtype, result)
