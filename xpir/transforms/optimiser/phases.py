"""An enlarged image, held at the low resolution with one group of channels for each position in a cell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xpir.ops import Tensor, op
from xpir.ops.tensor import END
from xpir.symbolic import ceil_div
from xpir.transforms.optimiser.affine import biased
from xpir.transforms.optimiser.linear import ACTIVATIONS, BLOCK, LAYERS, Layer, Pads, convolved
from xpir.transforms.optimiser.rules import sole_consumer


class Phases(NamedTuple):
    """`cells` has the channels (row in a cell, column in a cell, channel). `crops` go from the edges."""

    cells: Tensor
    factor: int
    crops: Pads

    def plus(self, bias: np.ndarray) -> "Phases":
        return self._replace(cells=biased(self.cells, np.tile(bias, self.factor**2), 1))

    def image(self) -> Tensor:
        count, channels, height, width = self.cells.shape
        f = self.factor
        if channels == f * f and not any(map(any, self.crops)):
            return op.pixel_shuffle(self.cells, f)
        # With the channels last, this moves whole runs of memory.
        x = op.reshape(self.cells.transpose([0, 2, 3, 1]), [0, 0, 0, f, channels // f])
        x = x.transpose([0, 1, 3, 2, 4]).reshape([count, height * f, width * f, channels // f**2])
        if any(map(any, self.crops)):
            starts, ends = [before for before, _ in self.crops], [-after or END for _, after in self.crops]
            x = op.slice(x, [1, 2], starts, ends, [1, 1], [])
        return x.transpose([0, 3, 1, 2])

    def carried(self, out: Tensor) -> dict[Tensor, Tensor]:
        """The replacement for `out`, which this image equals, or for a later tensor.

        The steps after `out` that treat each position alone stay at the low resolution.
        """
        phases = self
        while call := sole_consumer(out, *ACTIVATIONS, *LAYERS):
            if call.name in ACTIVATIONS:
                phases, out = phases._replace(cells=call.again(x=phases.cells)), call.out
            elif (layer := Layer.of(call)) and (later := phases._through(layer)):
                phases, out = later, layer.folded.out
            else:
                break
        return {out: phases.image()}

    def _through(self, layer: Layer) -> "Phases | None":
        """Each phase goes through the layer alone. The zeros between them are free in a narrow result."""
        if not (layer.is_plain and (layer.is_pointwise or _tiles(layer))):
            return None
        f, g = self.factor, layer.strides[0]
        if (f * g) ** 2 * layer.outputs > 2 * BLOCK:
            return None
        alone = np.eye(f, dtype=layer.blocks.dtype)
        filters = np.einsum("yv,xu,oirc->yrxcovui", alone, alone, layer.folded.blocks[0])
        filters = filters.reshape(-1, f * f * layer.inputs, 1, 1)
        cells = convolved(self.cells, filters, [(0, 0)] * 2, layer.weights)
        crops = [(before * g, after * g) for before, after in self.crops]
        return Phases(cells, f * g, crops).plus(layer.folded.bias)


def _tiles(layer: Layer) -> bool:
    """Whether it is a transposed convolution whose square windows lie side by side."""
    call = layer.call
    return (
        layer.is_transposed
        and layer.window == layer.strides == layer.strides[::-1]
        and not (call.output_size or any(call.output_padding) or any(map(any, layer.pads)))
    )


def spread_out(x: Tensor, stamps: np.ndarray, factor: int, crops: Pads, like: Tensor) -> Phases:
    """A transposed convolution with these (outputs, inputs, height, width) weights, as an ordinary one."""
    outputs, inputs, *window = stamps.shape
    reach = [ceil_div(size, factor) for size in window]
    spare = [count * factor - size for count, size in zip(reach, window, strict=True)]
    stamps = np.pad(stamps, [(0, 0), (0, 0), *[(0, amount) for amount in spare]])
    filters = stamps.reshape(outputs, inputs, reach[0], factor, reach[1], factor)[:, :, ::-1, :, ::-1]
    filters = filters.transpose(3, 5, 0, 1, 2, 4).reshape(-1, inputs, *reach)
    crops = [(before, after + more) for (before, after), more in zip(crops, spare, strict=True)]
    pads = [
        tuple(count - 1 - crop // factor for crop in pair) for count, pair in zip(reach, crops, strict=True)
    ]
    rest = [(before % factor, after % factor) for before, after in crops]
    return Phases(convolved(x, filters, pads, like), factor, rest)


def over_doubled(x: Tensor, filters: np.ndarray, pads: Pads, like: Tensor) -> Phases:
    """A convolution of `x` with each row and column doubled: the taps that read one pixel add up."""
    stamps = sum(_shifted(filters[:, :, ::-1, ::-1]))
    return spread_out(x, stamps, 2, [pair[::-1] for pair in pads], like)  # pyright: ignore[reportArgumentType]


def in_phases(x: Tensor, filters: np.ndarray, pads: Pads, like: Tensor) -> Tensor:
    """A convolution at the high resolution, in the cells that `over_doubled` gives for the same window."""
    wider = [(before + after % 2, after + after % 2) for before, after in pads]
    return convolved(x, np.concatenate(_shifted(filters)), wider, like, (2, 2))


def _shifted(filters: np.ndarray) -> Sequence[np.ndarray]:
    """The filters at each of the four places in a window that is one larger."""
    return [np.pad(filters, [(0, 0), (0, 0), (y, 1 - y), (x, 1 - x)]) for y in (0, 1) for x in (0, 1)]
