"""Heavy convolutions with fewer products, by Toom-Cook's method along the height, as Winograd applied it."""

from functools import cache
from math import ceil

import numpy as np

from xpir.ops import op
from xpir.transforms.optimiser.affine import biased
from xpir.transforms.optimiser.linear import Layer, convolved, explicit
from xpir.transforms.optimiser.rules import Call, Optimisation, Replacement, rule, weight

_ROWS = 4  # of the result, computed together
# More points would save more, and round worse. The first one carries the bias.
_POINTS = (1, -1, 0, 2, -0.5, 0.5, -2)
_OVERHEAD = 200  # of the transforms, in products for each input and output
_LEAST_SAVING = 2**15  # products for each pixel, below which the longer graph is not worth it


@cache
def _transforms(taps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matrices of `after @ ((inner @ filter) * (before @ rows))`, from the points and infinity."""
    count = _ROWS + taps - 1

    def values(size: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[: count - 1], size, increasing=True), np.eye(size)[-1]])

    return np.linalg.inv(values(count)).T.round(15), values(taps), values(_ROWS).T


class Winograd(Optimisation):
    """Computes four rows of a wide convolution at once, in about half the products."""

    name = "winograd"

    @rule("conv2d")
    def by_rows(self, call: Call) -> Replacement:
        layer = Layer.of(call)
        if not (layer and layer.is_plain and layer.strides == (1, 1)):
            return None
        (height, width), ((top, bottom), sides) = layer.window, layer.pads
        # A tall window is cut into pieces that start a whole tile apart.
        taps = min(height, len(_POINTS) + 2 - _ROWS)
        pieces, count = ceil((height - taps) / _ROWS) + 1, _ROWS + taps - 1
        rows = layer.out.shape[2]
        cost = count * pieces * (ceil(rows / _ROWS) / rows if isinstance(rows, int) else 1 / _ROWS)
        saving = layer.inputs * layer.outputs * width * (height - cost)
        if (
            saving < max(_OVERHEAD * (layer.inputs + layer.outputs), _LEAST_SAVING)
            or not layer.never_overhangs
        ):
            return None
        before, inner, after = _transforms(taps)
        blocks, bias, out = layer.folded
        cut = np.zeros((count, pieces, height))
        for row in range(height):
            piece = min(row // _ROWS, pieces - 1)
            cut[:, piece, row] = inner[:, row - piece * _ROWS]
        pads = [(top, bottom + count - height + _ROWS * (pieces - 1)), (0, 0)]
        windows, products = blocks.reshape(-1, layer.taps), []
        for i in range(count):
            mixer = weight(np.broadcast_to(before[i, :, None], (layer.inputs, 1, count, 1)), layer.weights)
            x = op.depthwise_conv2d(layer.x, mixer, [_ROWS, 1], groups=layer.inputs, **explicit(pads))
            filters = windows @ np.kron(cut[i].T, np.eye(width)).astype(blocks.dtype)
            filters = filters.reshape(layer.outputs, layer.inputs, pieces, width)
            product = convolved(x, filters, [(0, 0), sides], layer.weights)
            products.append(product if i else biased(product, bias, 1))
        tiles = weight(after, layer.weights) @ op.reshape(op.concat(products, 3), [0, 0, 0, count, -1])
        whole = tiles.reshape([*out.shape[:2], tiles.shape[2] * _ROWS, out.shape[3]])
        return {out: whole if whole.shape[2] == rows else whole.along(2, 0, rows)}
