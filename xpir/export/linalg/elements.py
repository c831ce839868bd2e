"""Formulas for elements, as `linalg.generic`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from xpir.export.linalg.emitter import element_type, integer, segments, tensor_type
from xpir.export.linalg.functions import Functions
from xpir.export.linalg.scalars import Scalar
from xpir.ops.dtypes import HALVES
from xpir.ops.scope import Scope
from xpir.ops.tensor import Tensor
from xpir.symbolic import Dim

Axes = tuple[int | None, ...]  # For each axis of an operand, the loop that walks it; None stays at 0.


@dataclass(eq=False)
class _Nest:
    """A `linalg.generic` whose body is being written."""

    extents: tuple[Dim, ...]
    block: Block
    indices: tuple[Scalar, ...] = ()
    inputs: dict[tuple[SSAValue, Axes], SSAValue] = field(default_factory=dict)

    def loop_of(self, index: Any) -> int | None:
        return next((loop for loop, own in enumerate(self.indices) if own is index), None)

    def operand(self, x: Tensor, axes: Axes) -> SSAValue:
        if (x.value, axes) not in self.inputs:
            self.inputs[x.value, axes] = self.block.insert_arg(element_type(x.dtype), len(self.inputs))
        return self.inputs[x.value, axes]


@cache
def indexing_maps(loops: int, operands: tuple[Axes, ...]) -> ArrayAttr:
    def result(loop: int | None) -> AffineExpr:
        return AffineExpr.constant(0) if loop is None else AffineExpr.dimension(loop)

    return ArrayAttr(AffineMapAttr(AffineMap(loops, 0, tuple(map(result, axes)))) for axes in operands)


@cache
def _iterator_types(parallel: int, reduced: int) -> ArrayAttr:
    return ArrayAttr([IteratorTypeAttr.parallel()] * parallel + [IteratorTypeAttr.reduction()] * reduced)


def accumulator_of(dtype: str) -> str:
    return "float32" if dtype in HALVES else dtype


def is_empty(shape: Sequence[Dim]) -> bool:
    return 0 in shape


class Elements(Functions):
    def __init__(self, block: Block, symbols: Scope) -> None:
        super().__init__(block)
        self.symbols = symbols
        self.nest: _Nest | None = None

    def symbol_value(self, symbol: Dim) -> Scalar | None:
        if symbol not in self.symbols.origins:
            return None
        x, position, is_element = self.symbols.origins[symbol]
        if is_element:
            place = np.unravel_index(position, [int(self.symbols.constraints.simplify(n)) for n in x.shape])
            operands = [x.value, *(self.cast(int(index), "index").value for index in place)]
            return Scalar(self, x.dtype, self.pure("tensor.extract", operands, element_type(x.dtype)))
        return self.dimension(x, position)

    def dimension(self, x: Tensor, axis: int) -> Scalar:
        operands = [x.value, self.cast(axis, "index").value]
        return Scalar(self, "index", self.pure("tensor.dim", operands, element_type("index")))

    def agree(self, a: Dim, b: Dim) -> bool:
        """Whether two sizes are equal wherever the program's constraints hold."""
        simplify = self.symbols.constraints.simplify
        return a == b or (not (isinstance(a, int) and isinstance(b, int)) and simplify(a) == simplify(b))

    def sizes(self, dims: Sequence[Any]) -> list[int | SSAValue]:
        return [dim if isinstance(dim, int) else self.cast(dim, "index").value for dim in dims]

    def empty(self, shape: Sequence[Dim], dtype: str) -> Tensor:
        sizes = [size for size in self.sizes(shape) if not isinstance(size, int)]
        # Never one from an outer scope: MLIR would give every step of a loop the same buffer.
        known, type = self.scopes[-1].known, tensor_type(shape, dtype)
        if (key := (id(type), *sizes)) not in known:
            [known[key]] = self.emit("tensor.empty", sizes, [type])
        return Tensor(shape, dtype, known[key])

    def structured(
        self,
        name: str,
        inputs: Sequence[SSAValue],
        output: Tensor,
        body: Callable[..., Scalar],
        **properties: Attribute,
    ) -> Tensor:
        """A named linalg op, all of whose operands have the dtype of `output`."""
        block = Block(arg_types=[element_type(output.dtype)] * (len(inputs) + 1))
        with self.within(block, per_element=True):
            self.emit("linalg.yield", [body(*(Scalar(self, output.dtype, arg) for arg in block.args)).value])
        if name != "linalg.transpose":
            properties["operandSegmentSizes"] = segments(len(inputs), 1)
        [result] = self.emit(name, [*inputs, output.value], [output.value.type], [block], **properties)
        return Tensor(output.shape, output.dtype, result)

    def full(self, shape: Sequence[Dim], value: Any, dtype: str) -> Tensor:
        if is_empty(shape):
            return self.empty(shape, dtype)
        if dtype.startswith("complex"):
            return self.compute(shape, dtype, lambda *_: value)
        scalar = self.cast(value, dtype)
        result = self.structured("linalg.fill", [scalar.value], self.empty(shape, dtype), lambda x, _: x)
        self.scopes[-1].known[result.value] = scalar  # Reading it needs no tensor.
        return result

    def read(self, x: Tensor, *indices: Any, outside: Any = None) -> Scalar:
        if len(indices) != len(x.shape):
            raise ValueError(f"{len(indices)} indices for a tensor of rank {len(x.shape)}")
        if is_empty(x.shape):
            return self.cast(0 if outside is None else outside, x.dtype)
        inside, safe = None, []
        for index, size in zip(indices, x.shape, strict=True):
            is_foreign = isinstance(index, Scalar) and index.from_data
            if (is_foreign or outside is not None) and self._loop_along(index, size) is None:
                wanted = self.cast(index, "index")
                index = self.maximum(self.minimum(wanted, size - 1), 0)
                if outside is not None:
                    hit = (wanted >= 0) & (wanted < size)
                    inside = hit if inside is None else inside & hit
            safe.append(index)
        element = self._element(x, safe, x.shape)
        return element if inside is None else self.select(inside, element, self.cast(outside, x.dtype))

    def read_broadcast(self, x: Tensor, shape: Sequence[Dim], indices: Sequence[Any]) -> Scalar:
        if is_empty(x.shape):
            return self.cast(0, x.dtype)
        skipped = len(shape) - len(x.shape)
        own, sizes = [], []
        for size, wanted, index in zip(x.shape, shape[skipped:], indices[skipped:], strict=True):
            if size == 1 != wanted:
                index = 0
            elif self.agree(size, wanted) or self.symbols.constraints.proves(size > 1):
                size = wanted
            elif size != 1:
                index = self.select(self.cast(size, "index") == 1, 0, index)
            own.append(index)
            sizes.append(size)
        return self._element(x, own, sizes)

    def _loop_along(self, index: Any, size: Dim) -> int | None:
        """The open loop that `index` counts, if that covers an axis of `size` exactly."""
        loop = self.nest.loop_of(index) if self.nest else None
        return loop if self.nest and loop is not None and self.agree(self.nest.extents[loop], size) else None

    def _element(self, x: Tensor, indices: Sequence[Any], sizes: Sequence[Dim]) -> Scalar:
        if (filling := self.recall(x.value)) is not None:
            element = Scalar(self, x.dtype, lambda: filling.value, filling.literal)
        else:
            # Back ends tile and fuse permutations well, and get other indexing maps wrong.
            axes = tuple(map(self._loop_along, indices, sizes))
            walked = [loop for loop in axes if loop is not None]
            fixed = [size for loop, size in zip(axes, sizes, strict=True) if loop is None]
            if self.nest and len(set(walked)) == len(walked) and all(size == 1 for size in fixed):
                value = self.nest.operand(x, axes)
            else:
                places = [self.cast(index, "index").value for index in indices]
                value = self.pure("tensor.extract", [x.value, *places], element_type(x.dtype))
            element = Scalar(self, x.dtype, value)
        element.from_data = True
        return element

    def compute(self, shape: Sequence[Dim], dtype: str, element: Callable[..., Any]) -> Tensor:
        output = self.empty(shape, dtype)
        return output if is_empty(shape) else self._generic([output], (), lambda i, *_: [element(*i)])[0]

    def reduce(
        self,
        shape: Sequence[Dim],
        dtype: Any,
        extents: Sequence[Dim],
        initial: Any,
        combine: Callable[[Any, Any], Any],
        element: Callable[[Any, Any], Any],
    ) -> Any:
        if isinstance(dtype, str):
            pairwise = lambda totals, items: [combine(*totals, *items)]  # noqa: E731
            return self.reduce(shape, [dtype], extents, [initial], pairwise, lambda i, r: [element(i, r)])[0]

        def step(i: tuple[Scalar, ...], r: tuple[Scalar, ...], totals: tuple[Scalar, ...]) -> Any:
            items = zip(element(i, r), totals, strict=True)
            return combine(totals, tuple(self.cast(item, total.storage) for item, total in items))

        totals = [self.full(shape, start, accumulator_of(d)) for start, d in zip(initial, dtype, strict=True)]
        if not is_empty((*shape, *extents)):
            totals = self._generic(totals, tuple(extents), step)
        return tuple(map(self.convert, totals, dtype))

    def convert(self, x: Tensor, dtype: str) -> Tensor:
        return x if x.dtype == dtype else self.compute(x.shape, dtype, partial(self.read, x))

    def _generic(
        self, outputs: Sequence[Tensor], reduced: tuple[Dim, ...], body: Callable[..., Sequence[Any]]
    ) -> list[Tensor]:
        shape = outputs[0].shape
        rank, depth = len(shape), len(self.scopes)
        block = Block(arg_types=[element_type(output.dtype) for output in outputs])
        totals = tuple(Scalar(self, o.dtype, arg) for o, arg in zip(outputs, block.args, strict=True))

        def position(loop: int) -> SSAValue:
            with self.outside(depth):
                return self.pure("linalg.index", (), element_type("index"), dim=integer(loop))

        nest = self.nest = _Nest((*shape, *reduced), block)
        loops = range(len(nest.extents))
        nest.indices = tuple(Scalar(self, "index", partial(position, loop)) for loop in loops)
        for index in nest.indices:
            index.never_negative = True
        with self.within(block, per_element=True):
            results = zip(body(nest.indices[:rank], nest.indices[rank:], totals), outputs, strict=True)
            self.emit("linalg.yield", [self.cast(result, output.dtype).value for result, output in results])
        self.nest = None

        # linalg takes each loop's extent from an operand, so a loop that walks none gets a blank one.
        if idle := tuple(n for n in loops[rank:] if not any(n in axes for _, axes in nest.inputs)):
            nest.operand(self.empty([nest.extents[loop] for loop in idle], outputs[0].dtype), idle)
        axes = tuple(axes for _, axes in nest.inputs) + (tuple(loops[:rank]),) * len(outputs)
        values = self.emit(
            "linalg.generic",
            [*(value for value, _ in nest.inputs), *(output.value for output in outputs)],
            [output.value.type for output in outputs],
            [block],
            indexing_maps=indexing_maps(len(loops), axes),
            iterator_types=_iterator_types(rank, len(reduced)),
            operandSegmentSizes=segments(len(nest.inputs), len(outputs)),
        )
        return [Tensor(shape, output.dtype, value) for output, value in zip(outputs, values, strict=True)]
