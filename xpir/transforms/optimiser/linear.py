"""Convolutions and matrix products with constant weights, seen as one kind of layer."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from xpir.ops import Tensor, known, op
from xpir.ops.spatial import are_fixed, is_channels_last, pad_pairs
from xpir.transforms.optimiser.affine import FLOATS, affine_after, affine_before
from xpir.transforms.optimiser.rules import (
    Call,
    array,
    consumers,
    is_constant,
    is_private,
    private_producer,
    weight,
)

CONVOLUTIONS = ("conv2d", "depthwise_conv2d", "conv3d")
TRANSPOSED = ("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")
LAYERS = (*CONVOLUTIONS, *TRANSPOSED, "matmul")
BLOCK = 16  # CPU runtimes compute this many channels at once, so fewer cost the same
ACTIVATIONS = (
    *("relu", "relu6", "leaky_relu", "sigmoid", "hardsigmoid", "hardswish"),
    *("swish", "silu", "gelu", "tanh"),
)
_MOST_SHARERS, _MOST_COPIED = 8, 2**22
Pads: TypeAlias = Sequence[tuple[Any, Any]]


class Folded(NamedTuple):
    """A layer with the affine steps after it: its blocks, its bias, and the tensor that those give."""

    blocks: np.ndarray
    bias: np.ndarray
    out: Tensor


class Layer:
    """`blocks` holds the weights as (groups, outputs of a group, inputs of a group, *window)."""

    def __init__(self, call: Call) -> None:
        self.call, self.out = call, call.out
        self.x, self.weights = call.tensors[:2]
        self.is_matmul, self.is_transposed = call.name == "matmul", call.name in TRANSPOSED
        self.axis = -1 if self.is_matmul or is_channels_last(call.data_format) else 1
        self.groups = 1 if self.is_matmul else call.groups
        self.window: Any = self.weights.shape[2:]

    @staticmethod
    def of(call: Call | None) -> "Layer | None":
        if call is None or call.name not in LAYERS or call.out.dtype not in FLOATS:
            return None
        x, weights = call.tensors[:2]
        if not is_constant(weights) or is_constant(x) or 0 in weights.shape:
            return None
        if not is_private(weights) and not _may_be_copied(weights):
            return None
        if call.name == "matmul" and (weights.ndim != 2 or call.transpose_x):
            return None
        if call.name in TRANSPOSED and not all(isinstance(size, int) for size in call.output_size):
            return None
        return Layer(call)

    @staticmethod
    def making(x: Tensor) -> "Layer | None":
        """The layer that makes `x`, through any affine steps, for one reader alone."""
        for axis in (1, -1):
            if is_private(x) and x.ndim > 1:
                layer = Layer.of(private_producer(affine_before(x, axis).x, *LAYERS))
                if layer and layer.axis == axis and affine_after(layer.out, axis).out is x:
                    return layer
        return None

    @property
    def _is_input_first(self) -> bool:
        return self.is_transposed or (self.is_matmul and not self.call.transpose_y)

    @cached_property
    def blocks(self) -> np.ndarray:
        values: Any = array(self.weights)
        values = values.reshape(self.groups, -1, *values.shape[1:])
        return values.swapaxes(1, 2) if self._is_input_first else values

    @property
    def inputs(self) -> int:
        return self._count(0 if self._is_input_first else 1)

    @property
    def outputs(self) -> int:
        return self._count(1 if self._is_input_first else 0)

    def _count(self, axis: int) -> int:
        return int(self.weights.shape[axis]) * self.groups**axis

    @cached_property
    def pads(self) -> list[tuple[Any, Any]]:
        call = self.call
        if self.is_matmul:
            return []
        sizes = self.x.shape[2:] if self.axis == 1 else self.x.shape[1:-1]
        return pad_pairs(call.paddings, call.padding_algorithm, sizes, self.window, call.strides)

    @property
    def strides(self) -> tuple[int, ...]:
        return () if self.is_matmul else self.call.strides

    @property
    def taps(self) -> int:
        return prod(self.window)

    @property
    def is_plain(self) -> bool:
        """Whether it is a dense convolution of channels-first images, with a solid window and fixed pads."""
        return (
            (self.axis, self.groups, len(self.window)) == (1, 1, 2)
            and self.call.dilations == (1, 1)
            and all(are_fixed(*pair) and min(pair) >= 0 for pair in self.pads)
        )

    @property
    def is_pointwise(self) -> bool:
        """Whether it only mixes the channels of each position."""
        is_bare = all(pair == (0, 0) for pair in self.pads) and prod(self.strides) == 1
        return is_bare and self.taps == self.groups == 1 and not self.is_transposed

    @property
    def keeps_size(self) -> bool:
        """Whether it is plain, and gives an image of the size of its input."""
        return (
            self.is_plain
            and self.strides == (1, 1)
            and not self.is_transposed
            and all(sum(pair) == taps - 1 for pair, taps in zip(self.pads, self.window, strict=True))
        )

    @cached_property
    def folded(self) -> Folded:
        after = affine_after(self.out, self.axis)
        gain, bias = after.vectors(self.outputs)
        return Folded(self.scaled(outputs=gain), bias, after.out)

    @property
    def has_pixels(self) -> bool:
        return all(known(size > 0) for size in self.x.shape)

    @property
    def never_overhangs(self) -> bool:
        """Whether it is no transposed convolution, and its window fits the padded input, which has pixels."""
        if self.is_matmul or self.is_transposed:
            return self.is_matmul
        sizes = self.x.shape[2:] if self.axis == 1 else self.x.shape[1:-1]
        axes = zip(sizes, self.pads, self.window, self.call.dilations, strict=True)
        return self.has_pixels and all(
            known(size + sum(pair) > (taps - 1) * dilation) for size, pair, taps, dilation in axes
        )

    @property
    def reads_every_tap(self) -> bool:
        """Whether each result sees the input through its whole window, and no zeros of padding."""
        return all(pair == (0, 0) for pair in self.pads) and self.never_overhangs

    def scaled(self, inputs: np.ndarray | None = None, outputs: np.ndarray | None = None) -> np.ndarray:
        """The blocks, with a gain for each input and for each output."""
        blocks, tail = self.blocks, (1,) * len(self.window)
        for gains, shape in ((inputs, (self.groups, 1, -1)), (outputs, (self.groups, -1, 1))):
            if gains is not None and (gains != 1).any():
                blocks = blocks * gains.astype(blocks.dtype).reshape(*shape, *tail)
        return blocks

    def response(self, levels: np.ndarray) -> np.ndarray:
        """The outputs for an input that holds one level in each channel, away from any padding."""
        blocks = self.blocks.reshape(*self.blocks.shape[:3], -1)
        sums = blocks[..., 0] if blocks.shape[3] == 1 else blocks.sum(3)
        return (sums @ levels.astype(sums.dtype).reshape(self.groups, -1, 1)).ravel()

    def stored(self, blocks: np.ndarray) -> Tensor:
        if blocks is self.blocks:
            return self.weights
        blocks = blocks.swapaxes(1, 2) if self._is_input_first else blocks
        return weight(blocks.reshape(-1, *blocks.shape[2:]), self.weights)

    def __call__(self, x: Tensor, blocks: np.ndarray, **changes: Any) -> Tensor:
        """The same layer on another input, with other weights."""
        if self.is_matmul:
            return op.matmul(x, self.stored(blocks), False, self.call.transpose_y)
        name = "conv2d" if self.call.name == "depthwise_conv2d" and self.groups == 1 else None
        return self.call.again(name, x=x, input=x, filter=self.stored(blocks), **changes)


def _may_be_copied(weights: Tensor) -> bool:
    """Each layer that shares them may come to need a copy of its own."""
    readers = len(consumers(weights))
    return readers <= _MOST_SHARERS and weights.size * readers <= _MOST_COPIED


def explicit(pads: Pads) -> dict[str, Any]:
    """The arguments that give a convolution these pads."""
    is_even = all(before == after for before, after in pads)
    amounts = [amount for pair in pads for amount in pair[is_even:]]
    return {"paddings": amounts, "padding_algorithm": "EXPLICIT"}


def convolved(
    x: Tensor, filters: np.ndarray, pads: Pads, like: Tensor, strides: Sequence[int] = (1, 1)
) -> Tensor:
    """A dense convolution, whose weights are named after `like`."""
    return op.conv2d(x, weight(filters, like), strides, **explicit(pads))


def mixing(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """The weights, as (outputs, inputs, *window), of two layers in a row, of which one has a single tap."""
    if inner[0, 0].size == 1:
        return np.moveaxis(np.tensordot(outer, inner.reshape(inner.shape[:2]), (1, 0)), -1, 1)
    return np.tensordot(outer.reshape(outer.shape[:2]), inner, (1, 0))


def is_image_mean(call: Call) -> bool:
    """Whether a `mean` or a `pool2d` averages each channel of a channels-first image to one pixel."""
    if call.name == "mean":
        return call.keepdim and call.x.ndim == 4 and sorted(int(axis) % 4 for axis in call.axis) == [2, 3]
    is_whole = call.global_pooling or (call.adaptive and call.kernel_size == (1, 1))
    return (
        is_whole and (call.pooling_type, call.data_format) == ("avg", "NCHW") and call.out.shape[2:] == (1, 1)
    )
