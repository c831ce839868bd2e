"""Matrix products, convolution and pooling, as the named linalg ops that back ends have fast paths for."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from operator import add
from typing import Any

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Attribute

from xpir import symbolic
from xpir.export.linalg.elements import accumulator_of, indexing_maps, is_empty
from xpir.export.linalg.emitter import tensor_type
from xpir.export.linalg.scalars import Scalar
from xpir.export.linalg.tensors import Tensors
from xpir.ops.tensor import Tensor
from xpir.symbolic import Dim


@cache
def _vector(*values: int) -> Attribute:
    return DenseIntOrFPElementsAttr.from_list(tensor_type([len(values)], "int64"), values)


def _multiply_add(x: Scalar, y: Scalar, total: Scalar) -> Scalar:
    return total + x * y


def _positions(space: Sequence[Dim], *geometry: Sequence[Any]) -> list[Dim]:
    """How many times a window fits along each axis, given its sizes, strides and dilations."""
    return [(n - d * (k - 1) - 1) // s + 1 for n, k, s, d in zip(space, *geometry, strict=True)]


def _taps(*geometry: Sequence[Any]) -> list[Scalar]:
    """Where a window reads, given its position, the offset within it, its strides and its dilations."""
    return [i * s + r * d for i, r, s, d in zip(*geometry, strict=True)]


class Windows(Tensors):
    def _accumulate(
        self,
        name: str,
        inputs: Sequence[Tensor],
        shape: Sequence[Dim],
        initial: float = 0,
        body: Callable[..., Scalar] = _multiply_add,
        /,
        **properties: Attribute,
    ) -> Tensor:
        dtype = inputs[0].dtype
        total = self.full(shape, initial, accumulator_of(dtype))
        if not any(is_empty(x.shape) for x in (*inputs, total)):
            values = [self.convert(x, total.dtype).value for x in inputs]
            total = self.structured(f"linalg.{name}", values, total, body, **properties)
        return self.convert(total, dtype)

    def matmul(self, x: Tensor, y: Tensor) -> Tensor:
        (*x_batch, m, k), (*y_batch, y_rows, n) = x.shape, y.shape
        rank = max(len(x_batch), len(y_batch))
        padded = ([1] * (rank - len(sizes)) + sizes for sizes in (x_batch, y_batch))
        batch = [symbolic.broadcast(a, b) for a, b in zip(*padded, strict=True)]
        count = symbolic.product(batch)
        if all(size == 1 for size in y_batch):
            matrices = [self.reshape(x, [count * m, k]), self.reshape(y, [y_rows, n])]
            return self.reshape(self._accumulate("matmul", matrices, [count * m, n]), [*batch, m, n])
        stacks = [
            self.reshape(self._broadcast(side, (*batch, *side.shape[-2:])), [count, *side.shape[-2:]])
            for side in (x, y)
        ]
        maps = indexing_maps(4, ((0, 1, 3), (0, 3, 2), (0, 1, 2)))
        product = self._accumulate("batch_matmul", stacks, [count, m, n], indexing_maps=maps)
        return self.reshape(product, [*batch, m, n])

    def _broadcast(self, x: Tensor, shape: tuple[Dim, ...]) -> Tensor:
        if x.shape == shape:
            return x
        return self.compute(shape, x.dtype, lambda *i: self.read_broadcast(x, shape, i))

    def _add_height(self, x: Tensor) -> Tensor:
        return self.reshape(x, (*x.shape[:2], 1, x.shape[2]))

    def convolve(
        self, x: Tensor, filters: Tensor, strides: Sequence[int], dilations: Sequence[int], groups: int = 1
    ) -> Tensor:
        (batch, _, *space), (features, depth, *window) = x.shape, filters.shape
        positions = _positions(space, window, strides, dilations)
        shape = (batch, features, *positions)
        if len(space) == 1:
            flat = self.convolve(
                self._add_height(x), self._add_height(filters), (1, *strides), (1, *dilations), groups
            )
            return self.reshape(flat, shape)
        steps = {"strides": _vector(*strides), "dilations": _vector(*dilations)}
        if groups == 1:
            name = "conv_2d_nchw_fchw" if len(space) == 2 else "conv_3d_ncdhw_fcdhw"
            return self._accumulate(name, [x, filters], shape, **steps)
        if len(space) == 2 and depth == 1 and features == groups:
            inputs = [x, self.reshape(filters, (groups, *window))]
            return self._accumulate("depthwise_conv_2d_nchw_chw", inputs, shape, **steps)
        share = features // groups
        if len(space) == 2:
            inputs = [
                self.reshape(x, (batch, groups, depth, *space)),
                self.reshape(filters, (groups, share, depth, *window)),
            ]
            grouped = self._accumulate(
                "conv_2d_ngchw_gfchw", inputs, (batch, groups, share, *positions), **steps
            )
            return self.reshape(grouped, shape)

        def product(i: tuple[Scalar, ...], r: tuple[Scalar, ...]) -> Scalar:
            item = self.read(x, i[0], i[1] // share * depth + r[0], *_taps(i[2:], r[1:], strides, dilations))
            return item * self.read(filters, i[1], *r)

        return self.reduce(shape, x.dtype, filters.shape[1:], 0, add, product)

    def pool(
        self,
        x: Tensor,
        kind: str,
        window: Sequence[Dim],
        strides: Sequence[int],
        dilations: Sequence[int] | None = None,
    ) -> Tensor:
        dilations = dilations or [1] * len(window)
        shape = (*x.shape[:2], *_positions(x.shape[2:], window, strides, dilations))
        if len(window) == 1:
            flat = self.pool(self._add_height(x), kind, (1, *window), (1, *strides), (1, *dilations))
            return self.reshape(flat, shape)
        initial, combine = (-math.inf, self.maximum) if kind == "max" else (0, add)
        if len(window) == 2 and x.dtype != "uint8":  # The named op compares integers as signed.
            return self._accumulate(
                f"pooling_nchw_{kind}",
                [x, self.empty(window, x.dtype)],
                shape,
                initial,
                lambda item, _, total: combine(total, item),
                strides=_vector(*strides),
                dilations=_vector(*dilations),
            )

        def item(i: tuple[Scalar, ...], r: tuple[Scalar, ...]) -> Scalar:
            return self.read(x, *i[:2], *_taps(i[2:], r, strides, dilations))

        return self.reduce(shape, x.dtype, window, initial, combine, item)
