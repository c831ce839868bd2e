"""Spellings that one runtime runs much faster than others."""

import numpy as np

from xpir.ops import Tensor, op
from xpir.transforms.optimiser.affine import STEPS, affine_after, affine_step
from xpir.transforms.optimiser.linear import ACTIVATIONS, CONVOLUTIONS, LAYERS, Layer, is_image_mean
from xpir.transforms.optimiser.rules import (
    Call,
    Optimisation,
    Replacement,
    is_private,
    producer,
    rule,
    weight,
)
from xpir.transforms.optimiser.upsampling import Enlarged

_EPSILON = 2.0**-16  # 1 less this is exact, and accelerators refuse a smaller one
_LOOKBACK = 5
_WIDE = 32


def _is_feature_map(x: Tensor) -> bool:
    """Whether `x` comes from a convolution, in a few steps that keep a runtime's own layout."""
    if x.ndim != 4 or x.dtype != "float32" or not isinstance(x.shape[1], int):
        return False
    for _ in range(_LOOKBACK):
        call = producer(x, *CONVOLUTIONS, *ACTIVATIONS, *STEPS, "pool2d")
        if call is None or call.name in CONVOLUTIONS:
            return call is not None and call.data_format == "NCHW"
        step = affine_step(call) if call.name in STEPS else None
        x = step.x if step else call.x
    return False


class TuneForOnnx(Optimisation):
    """Keeps images in ONNX Runtime's blocked layout, which a sum with a constant or a mean would leave."""

    name = "tune-for-onnx"

    @rule(*STEPS)
    def affine_as_batch_norm(self, call: Call) -> Replacement:
        first = affine_step(call) if call.out.ndim == 4 else None
        if first is None or not first.is_along(1) or not _is_feature_map(x := first.x):
            return None
        chain = first.then(affine_after(first.out, 1))
        if not chain.is_along(1) or (is_private(x) and producer(x, *LAYERS)):
            return None
        gain, shift = chain.vectors(int(x.shape[1]))
        vectors = [np.zeros_like(gain), np.full_like(gain, 1 - _EPSILON), gain, shift]
        mean, variance, scale, bias = (weight(vector, x) for vector in vectors)
        return {
            chain.out: op.batch_norm(
                x, mean, variance, scale, bias, True, 0.9, _EPSILON, "NCHW", True, False
            )[0]
        }

    @rule("mean")
    def mean_as_pool(self, call: Call) -> Replacement:
        if not (is_image_mean(call) and _is_feature_map(call.x)):
            return None
        return op.pool2d(call.x, [1, 1], [1, 1], [0, 0], False, True, "NCHW", "avg", False, True, "EXPLICIT")

    @rule("matmul")
    def bias_as_row(self, call: Call) -> Replacement:
        """For a very wide result, one more input of ones costs less than a pass that adds the bias."""
        layer = Layer.of(call)
        if (
            layer is None
            or layer.x.ndim < 3
            or layer.outputs < _WIDE * layer.inputs
            or not layer.folded.bias.any()
        ):
            return None
        blocks, bias, out = layer.folded
        x = op.pad(layer.x, [0, 0] * (layer.x.ndim - 1) + [0, 1], 1.0)
        return {out: layer(x, _with_column(blocks, bias))}


def _with_column(blocks: np.ndarray, column: np.ndarray) -> np.ndarray:
    # Stacked as the weights are mostly stored, so that they are copied in whole rows.
    return np.concatenate([blocks[0].T, column.astype(blocks.dtype)[None]]).T[None]


class TuneForPaddle(Optimisation):
    """Avoids what Paddle's predictor cannot run."""

    name = "tune-for-paddle"

    @rule("nearest_interp")
    def upsampling_as_repeats(self, call: Call) -> Replacement:
        """Under oneDNN, Paddle 3.3 cannot read the op's own `scale` attribute."""
        source = Enlarged.of(call) if call.x.dtype == "float32" else None
        return source and op.repeat_interleave(
            op.repeat_interleave(source.x, source.factor, 3), source.factor, 2
        )

    @rule("pad")
    def pad_as_pad3d(self, call: Call) -> Replacement:
        """Under oneDNN, `pad` writes past its result."""
        x, amounts = call.x, call.paddings
        if x.ndim != 4 or x.dtype != "float32" or any(amounts[:4]) or min(amounts) < 0:
            return None
        if not isinstance(call.pad_value, float):
            return None
        volume = op.pad3d(
            op.unsqueeze(x, [2]), [*amounts[6:], *amounts[4:6], 0, 0], "constant", call.pad_value
        )
        return op.squeeze(volume, [2])
