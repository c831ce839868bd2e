"""Convolutions of enlarged images, done at the low resolution."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from xpir.ops import Tensor, known_same, op
from xpir.ops.spatial import padded
from xpir.ops.tensor import END
from xpir.transforms.optimiser.affine import biased
from xpir.transforms.optimiser.linear import BLOCK, Layer, convolved, mixing
from xpir.transforms.optimiser.phases import in_phases, over_doubled, spread_out
from xpir.transforms.optimiser.rules import (
    Call,
    Optimisation,
    Replacement,
    private_producer,
    producer,
    rule,
    weight,
)

# Paddle finds a pixel's source in floating point, which is exact for these.
_FACTORS = (2, 4, 8, 16, 32)
_MOVE = 64  # moving one number costs about as much as this many products


class Enlarged(NamedTuple):
    """An image with each row and each column of `x` repeated."""

    x: Tensor
    factor: int

    @staticmethod
    def of(call: Call | None) -> "Enlarged | None":
        if call is None or call.x.ndim != 4 or call.data_format != "NCHW" or call.interp_method != "nearest":
            return None
        if call.align_corners or call.scale_tensor is not None:
            return None
        for factor in _FACTORS:
            is_asked = all(scale == factor for scale in call.scale[:2])
            if is_asked and known_same([size * factor for size in call.x.shape[2:]], call.out.shape[2:]):
                return Enlarged(call.x, factor)
        return None

    def image(self) -> Tensor:
        if self.factor == 1:
            return self.x
        scale = [float(self.factor)] * 2
        return op.nearest_interp(self.x, None, None, None, "NCHW", -1, -1, -1, scale, "nearest", False, 0)

    def halved(self) -> Tensor:
        return Enlarged(self.x, self.factor // 2).image()


def _enlarged(x: Tensor) -> Enlarged | None:
    return Enlarged.of(producer(x, "nearest_interp"))


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else op.concat(parts, 1)


def _saving(layer: Layer) -> int:
    """The products, for each input and output, that a doubled image saves."""
    return layer.taps - int(np.prod([size // 2 + 1 for size in layer.window]))


class ConvolveBeforeUpsampling(Optimisation):
    """Moves a convolution before the nearest upsampling of its input, or of a part or a term of that."""

    name = "convolve-before-upsampling"

    @rule("conv2d")
    def pointwise(self, call: Call) -> Replacement:
        source = _enlarged(call.input)
        if not (source and (layer := Layer.of(call)) and layer.is_plain and layer.is_pointwise):
            return None
        blocks, bias, out = layer.folded
        return {out: Enlarged(biased(layer(source.x, blocks), bias, 1), source.factor).image()}

    @rule("conv2d")
    def over_parts(self, call: Call) -> Replacement:
        concat = private_producer(call.input, "concat")
        parts = concat.x if concat and concat.axis in (1, -3) else [call.input]
        sources = [_enlarged(part) for part in parts]
        if not (any(sources) and (layer := Layer.of(call)) and layer.keeps_size and layer.never_overhangs):
            return None
        if not all(isinstance(part.shape[1], int) for part in parts):
            return None
        is_low = np.repeat([source is not None for source in sources], [part.shape[1] for part in parts])
        if is_low.sum() * _saving(layer) < 2 * _MOVE:
            return None
        blocks, bias, out = layer.folded
        low = _joined([source.halved() for source in sources if source])
        phases = over_doubled(low, blocks[0][:, is_low], layer.pads, layer.weights)
        if is_low.all():
            return phases.plus(bias).carried(out)
        high = _joined([part for part, source in zip(parts, sources, strict=True) if not source])
        filters = blocks[0][:, ~is_low]
        if high.shape[1] < BLOCK:  # the larger window then costs less than a sum at the high resolution
            rest = in_phases(high, filters, layer.pads, layer.weights)
            phases = phases.plus(bias)
            return phases._replace(cells=phases.cells + rest).carried(out)
        return {out: biased(convolved(high, filters, layer.pads, layer.weights), bias, 1) + phases.image()}

    @rule("conv2d")
    def over_terms(self, call: Call) -> Replacement:
        """As in a feature pyramid. It pays where the other term comes from fewer channels."""
        add = private_producer(call.input, "add")
        if not (add and (layer := Layer.of(call)) and layer.keeps_size and layer.never_overhangs):
            return None
        for one, term in ((add.x, add.y), (add.y, add.x)):
            source, (other, gate) = _enlarged(one), _ungated(term)
            lateral = Layer.making(other)
            if not (source and lateral and lateral.is_plain and lateral.is_pointwise):
                continue
            if not known_same(one.shape, layer.x.shape) or lateral.outputs != layer.inputs:
                continue
            saving = layer.inputs * _saving(layer) - lateral.inputs * layer.taps
            if lateral.folded.bias.any() or saving < _MOVE * (2 if gate is None else 5):
                continue
            (blocks, bias, out), x, inner = layer.folded, lateral.x, lateral.folded.blocks[0]
            if not known_same(other.shape, one.shape):  # the sum may broadcast it, in a small image
                x = x.expand([one.shape[0], lateral.inputs, *one.shape[2:]])
            low = over_doubled(source.halved(), blocks[0], layer.pads, layer.weights)
            if gate is None:
                return {out: biased(layer(x, mixing(blocks[0], inner)[None]), bias, 1) + low.image()}
            return {out: _through_gate(x, inner, gate, layer) + low.plus(bias).image()}
        return None


def _ungated(x: Tensor) -> tuple[Tensor, Tensor | None]:
    """`x` as an image times a gain for each sample and channel, if it is that."""
    if product := private_producer(x, "multiply"):
        for image, gate in ((product.x, product.y), (product.y, product.x)):
            if gate.dtype == image.dtype and known_same(gate.shape, (*x.shape[:2], 1, 1)):
                return image, gate
    return x, None


def _through_gate(x: Tensor, inner: np.ndarray, gate: Tensor, layer: Layer) -> Tensor:
    """`layer(gate * inner(x))`. Each sample has its own filters, so it is a product of shifted rows."""
    (height, width), count = layer.window, layer.outputs
    basis = np.einsum("omhw,mi->mwohi", layer.folded.blocks[0], inner[:, :, 0, 0])
    filters = op.reshape(gate, [0, -1]) @ weight(basis.reshape(layer.inputs, -1), layer.weights)
    x = padded(x, layer.pads)
    rows = _joined([x.along(2, i, i + 1 - height or END) for i in range(height)])
    y = op.reshape(filters, [0, width * count, -1]) @ op.reshape(rows, [0, 0, -1])
    y = y.reshape([*y.shape[:2], *rows.shape[2:]])
    columns = [
        op.slice(y, [1, 3], [i * count, i], [(i + 1) * count, i + 1 - width or END], [1, 1], [])
        for i in range(width)
    ]
    return reduce(op.add, columns)


class ExpandTransposed(Optimisation):
    """Writes a transposed convolution as an ordinary one, whose channels are then spread over the image."""

    name = "expand-transposed-convolutions"

    @rule("conv2d_transpose")
    def transposed(self, call: Call) -> Replacement:
        layer = Layer.of(call)
        if not (layer and layer.is_plain and layer.has_pixels) or call.padding_algorithm == "SAME":
            return None
        factor = layer.strides[0]
        if layer.strides != (factor, factor) or factor == 1 or call.output_size or any(call.output_padding):
            return None
        fits = all(
            size % factor == 0 and max(pair) < size
            for size, pair in zip(layer.window, layer.pads, strict=True)
        )
        if not fits:
            return None
        blocks, bias, out = layer.folded
        return spread_out(layer.x, blocks[0], factor, layer.pads, layer.weights).plus(bias).carried(out)
