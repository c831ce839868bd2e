"""Batch norms, biases and gains, folded into the weights beside them."""

import numpy as np

from xpir.ops import Tensor
from xpir.transforms.optimiser.affine import STEPS, Affine, affine_after, affine_before, biased, spread
from xpir.transforms.optimiser.linear import LAYERS, Layer
from xpir.transforms.optimiser.rules import (
    Call,
    Optimisation,
    Replacement,
    consumers,
    is_private,
    private_producer,
    producer,
    rule,
    sole_consumer,
    weight,
)

_SMALLEST_DIVISOR = 1e-12


class FoldAffine(Optimisation):
    """Leaves each convolution and matrix product with one bias after it, and the least possible before."""

    name = "fold-affine"

    @rule(*LAYERS)
    def into_layer(self, call: Call) -> Replacement:
        if (layer := Layer.of(call)) is None:
            return None
        before, after = _foldable_before(layer), affine_after(layer.out, layer.axis)
        if not before.steps and after.steps <= (not after.scales):
            return None
        x, (gain_in, shift_in) = before.x, before.vectors(layer.inputs)
        gain, bias = after.vectors(layer.outputs)
        if before.shifts and layer.reads_every_tap:
            bias = bias + gain * layer.response(shift_in)
        elif before.shifts:  # the zeros of the padding get no shift, so it stays outside
            x = x + spread(shift_in / gain_in, x, layer.axis)
        return {after.out: biased(layer(x, layer.scaled(gain_in, gain)), bias, layer.axis)}

    @rule(*STEPS)
    def into_one(self, call: Call) -> Replacement:
        """What no layer took needs one product and one sum at most."""
        if not any(private_producer(x, *STEPS) for x in call.tensors[:2]) or sole_consumer(call.out, *LAYERS):
            return None
        axes = [-1, 1][: call.out.ndim] or [None]
        chain = max((affine_before(call.out, axis) for axis in axes), key=lambda each: each.steps)
        if chain.steps <= chain.scales + chain.shifts:
            return None
        x = chain.x * weight(chain.gain, chain.x) if chain.scales else chain.x
        return x + weight(chain.shift, x) if chain.shifts else x


def _foldable_before(layer: Layer) -> Affine:
    chain, nothing = affine_before(layer.x, layer.axis), Affine(layer.x, layer.x)
    if not chain.steps or _is_bias(chain) or not _all_absorb(layer.x):
        return nothing
    if chain.shifts and not layer.reads_every_tap:
        return chain if chain.scales and np.abs(chain.gain).min() > _SMALLEST_DIVISOR else nothing
    return chain


def _is_bias(chain: Affine) -> bool:
    """Runtimes add a layer's own bias for nothing."""
    return not chain.scales and producer(chain.x, *LAYERS) is not None


def _all_absorb(x: Tensor) -> bool:
    return is_private(x) or all(Layer.of(call) for call in consumers(x, *LAYERS))
