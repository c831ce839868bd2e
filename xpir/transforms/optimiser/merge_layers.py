"""Layers in a row, and layers side by side, made one."""

from math import prod

import numpy as np
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint

from xpir.ops import Tensor, known_same, op
from xpir.symbolic import ceil_div
from xpir.transforms.optimiser.affine import FLOATS, biased
from xpir.transforms.optimiser.linear import BLOCK, CONVOLUTIONS, Layer, explicit, is_image_mean, mixing
from xpir.transforms.optimiser.rules import (
    Call,
    Optimisation,
    Replacement,
    consumers,
    editor,
    is_constant,
    is_private,
    private_producer,
    producer,
    rule,
)

_MOST_PRODUCTS = 2**31  # that merging one pair of weights may take


class MergeLayers(Optimisation):
    """Joins layers with no activation between them, and sums of layers of one input, where that pays."""

    name = "merge-layers"

    @rule(*CONVOLUTIONS, "matmul")
    def in_a_row(self, call: Call) -> Replacement:
        outer = Layer.of(call)
        inner = outer and outer.groups == 1 and Layer.making(outer.x)
        if not outer or not inner or inner.is_transposed or inner.groups > 1:
            return None
        if inner.is_matmul != outer.is_matmul or inner.axis != outer.axis:
            return None
        if not (inner.is_pointwise or outer.is_pointwise):
            return None
        apart = inner.weights.size * prod(outer.strides) + outer.weights.size
        together = outer.outputs * inner.inputs * outer.taps * inner.taps
        if together > apart or together * inner.outputs > _MOST_PRODUCTS:
            return None
        first, second = inner.folded, outer.folded
        if first.bias.any() and not outer.reads_every_tap:
            return None
        bias = second.bias + second.blocks[0].sum(tuple(range(2, 2 + len(outer.window)))) @ first.bias
        shaper = outer if inner.is_pointwise else inner
        merged = shaper(inner.x, mixing(second.blocks[0], first.blocks[0])[None])
        return {second.out: biased(merged, bias, outer.axis)}

    @rule("pool2d", "mean")
    def mean_first(self, call: Call) -> Replacement:
        """The mean of a widening layer's image is that layer on the mean."""
        layer = Layer.of(producer(call.x, "conv2d"))
        if not (layer and layer.is_plain and layer.is_pointwise and layer.never_overhangs):
            return None
        is_narrow = 2 * layer.inputs <= layer.outputs
        return layer(call.again(x=layer.x), layer.blocks) if is_narrow and is_image_mean(call) else None

    @rule("add")
    def summed(self, call: Call) -> Replacement:
        first = None if is_constant(call.y) else Layer.making(call.x)
        second = first and Layer.making(call.y)
        if not first or not second or first.x is not second.x or _kind(first) != _kind(second):
            return None
        if first.is_transposed or first.outputs != second.outputs:
            return None
        bias = first.folded.bias + second.folded.bias
        if (first.window, first.pads) == (second.window, second.pads):
            return biased(first(first.x, first.folded.blocks + second.folded.blocks), bias, first.axis)
        return _overlaid(first, second, bias) if set(first.call.dilations) == {1} else None

    @rule("add")
    def gated_shortcut(self, call: Call) -> Replacement:
        """`x + x * gate` is `x * (gate + 1)`, which is one pass over `x` where the gate is small."""
        for x, other in ((call.x, call.y), (call.y, call.x)):
            product = private_producer(other, "multiply")
            if product and x.dtype in FLOATS and (x is product.x or x is product.y):
                gate = product.y if x is product.x else product.x
                if gate.dtype == x.dtype and not known_same(gate.shape, call.out.shape):
                    return x * (gate + 1)
        return None


def _kind(layer: Layer) -> tuple[object, ...]:
    spacing = () if layer.is_matmul else layer.call.dilations
    is_same = not layer.is_matmul and layer.call.padding_algorithm == "SAME" and set(spacing) != {1}
    return layer.is_matmul, layer.is_transposed, layer.axis, layer.groups, layer.strides, spacing, is_same


def _overlaid(first: Layer, second: Layer, bias: np.ndarray) -> Tensor | None:
    """One convolution whose window covers both."""
    if not all(
        isinstance(amount, int) for layer in (first, second) for pair in layer.pads for amount in pair
    ):
        return None
    pads, window = [], []
    for a, b, a_taps, b_taps in zip(first.pads, second.pads, first.window, second.window, strict=True):
        if sum(a) - a_taps != sum(b) - b_taps:  # the results would differ in size
            return None
        pads.append((max(a[0], b[0]), max(a[1], b[1])))
        window.append(sum(pads[-1]) - sum(a) + a_taps)
    if prod(window) > first.taps + second.taps:
        return None
    blocks = np.zeros((*first.blocks.shape[:3], *window), first.blocks.dtype)
    for layer in (first, second):
        starts = [whole[0] - own[0] for whole, own in zip(pads, layer.pads, strict=True)]
        blocks[..., *map(slice, starts, np.add(starts, layer.window))] += layer.folded.blocks
    return biased(first(first.x, blocks, **explicit(pads)), bias, first.axis)


class MergeSiblings(Optimisation):
    """Makes matrix products, or convolutions, of one input into a wider one, whose result is split."""

    name = "merge-siblings"

    @rule(*CONVOLUTIONS, "matmul")
    def side_by_side(self, call: Call) -> Replacement:
        layer = None if is_private(call.tensors[0]) else Layer.of(call)
        if layer is None or layer.groups > 1:
            return None
        x, form = layer.x, (_kind(layer), layer.window, layer.pads)
        others = filter(None, map(Layer.of, consumers(x, call.name)))
        siblings = [each for each in others if each.x is x and (_kind(each), each.window, each.pads) == form]
        siblings.reverse()  # the newest use comes first
        counts = [each.outputs for each in siblings]
        if len(siblings) < 2 or not self._pays(layer, counts):
            return None
        blocks, biases, outs = zip(*(each.folded for each in siblings), strict=True)
        with editor().at(_first_point_after(x), call.operation):
            whole = biased(layer(x, np.concatenate(blocks, 1)), np.concatenate(biases), layer.axis)
            return dict(zip(outs, op.split(whole, counts, layer.axis), strict=True))

    def _pays(self, layer: Layer, counts: list[int]) -> bool:
        """The split copies every output, to save reading the input again."""
        if self.target == "onnx" and not layer.is_matmul:
            return ceil_div(sum(counts), BLOCK) < sum(ceil_div(count, BLOCK) for count in counts) <= 4
        margin = 2 if self.target == "onnx" else 1
        return layer.inputs * layer.taps * len(counts) >= margin * sum(counts)


def _first_point_after(x: Tensor) -> InsertPoint:
    maker, block = x.value.owner, editor().point.block
    is_here = isinstance(maker, Operation) and maker.parent is block
    return InsertPoint.after(maker) if is_here else InsertPoint.at_start(block)
