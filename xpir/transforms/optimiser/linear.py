"""Convolutions and matrix products with constant weights, seen as one kind of layer."""

from functools import cached_property
from typing import Any

import numpy as np

from xpir.ops import Tensor, known, op
from xpir.ops.spatial import is_channels_last, pad_pairs
from xpir.transforms.optimiser.affine import FLOATS
from xpir.transforms.optimiser.rules import Call, array, is_constant, weight

CONVOLUTIONS = ("conv2d", "depthwise_conv2d", "conv3d")
TRANSPOSED = ("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")
LAYERS = (*CONVOLUTIONS, *TRANSPOSED, "matmul")


class Layer:
    """`blocks` holds the weights as (groups, outputs of a group, inputs of a group, *window)."""

    def __init__(self, call: Call) -> None:
        self.call, self.out = call, call.out
        self.x, self.weights = call.tensors[:2]
        self.is_matmul, self.is_transposed = call.name == "matmul", call.name in TRANSPOSED
        self.axis = -1 if self.is_matmul or is_channels_last(call.data_format) else 1
        self.groups = 1 if self.is_matmul else call.groups
        self.window = self.weights.shape[2:]

    @staticmethod
    def of(call: Call | None) -> "Layer | None":
        if call is None or call.name not in LAYERS or call.out.dtype not in FLOATS:
            return None
        x, weights = call.tensors[:2]
        if not is_constant(weights) or is_constant(x) or 0 in weights.shape:
            return None
        if call.name == "matmul" and (weights.ndim != 2 or call.transpose_x):
            return None
        if call.name in TRANSPOSED and not all(isinstance(size, int) for size in call.output_size):
            return None
        return Layer(call)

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
        return self.groups * self.blocks.shape[2]

    @property
    def outputs(self) -> int:
        return self.groups * self.blocks.shape[1]

    @cached_property
    def pads(self) -> list[tuple[Any, Any]]:
        call = self.call
        if self.is_matmul:
            return []
        sizes = self.x.shape[2:] if self.axis == 1 else self.x.shape[1:-1]
        return pad_pairs(call.paddings, call.padding_algorithm, sizes, self.window, call.strides)

    @property
    def reads_every_tap(self) -> bool:
        """Whether each result sees the input through its whole window, and no zeros of padding."""
        is_inside = all(pair == (0, 0) for pair in self.pads)
        if self.is_matmul or self.is_transposed or not is_inside:
            return self.is_matmul
        # Paddle lets one window overhang an input that is too small for it.
        sizes = self.x.shape[2:] if self.axis == 1 else self.x.shape[1:-1]
        steps = zip(sizes, self.window, self.call.dilations, strict=True)
        return all(known(size > (taps - 1) * dilation) for size, taps, dilation in steps)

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
        return self.call.again(x=x, input=x, filter=self.stored(blocks), **changes)
