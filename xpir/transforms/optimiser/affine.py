"""Steps of the form `x * gain + shift`, with constant gains and shifts, in all their spellings."""

from typing import Any, NamedTuple

import numpy as np

from xpir.ops import Tensor, known_same
from xpir.ops.spatial import is_channels_last
from xpir.transforms.optimiser.rules import Call, array, is_private, producer, sole_consumer, weight

STEPS = ("add", "subtract", "multiply", "divide", "scale", "batch_norm", "batch_norm_")
# In 16 bits, a product of weights may overflow or lose digits where the steps one by one would not.
FLOATS = ("float32", "float64")
_LARGEST = 1e18  # a product of two such numbers still fits float32
_DROWNING = 1e3  # a shift this many times another leaves that few digits
_MOST_STEPS = 16  # keeps the time linear
_ONE, _ZERO = np.ones(()), np.zeros(())


class Affine(NamedTuple):
    """`out = x * gain + shift`, made by `steps` ops. The arrays are float64, and broadcast to `x`'s shape."""

    x: Tensor
    out: Tensor
    gain: np.ndarray = _ONE
    shift: np.ndarray = _ZERO
    steps: int = 0

    def then(self, other: "Affine") -> "Affine":
        gain, shift = self.gain * other.gain, self.shift * other.gain + other.shift
        return Affine(self.x, other.out, gain, shift, self.steps + other.steps)

    def drowns(self, other: "Affine") -> bool:
        """Whether `then` would lose the other's shift, as in `(1 - mask) * -1e9 + bias`."""
        carried = abs(self.shift * other.gain).max()
        return other.shifts and bool(carried > _DROWNING * max(1, abs(other.shift).max()))

    @property
    def scales(self) -> bool:
        return bool((self.gain != 1).any())

    @property
    def shifts(self) -> bool:
        return bool(self.shift.any())

    def is_along(self, axis: int | None) -> bool:
        """Whether it is of moderate size, and varies along that axis at most."""
        for values in (self.gain, self.shift):
            place = -1 if axis is None else axis % self.x.ndim - self.x.ndim + values.ndim
            if values.size != (values.shape[place] if place >= 0 else 1) or not abs(values).max() < _LARGEST:
                return False
        return True

    def vectors(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The gain and the shift of each of `count` channels."""
        return self.gain.ravel() + np.zeros(count), self.shift.ravel() + np.zeros(count)


def affine_step(call: Call | None) -> Affine | None:
    if call is None or call.name not in STEPS or call.out.dtype not in FLOATS:
        return None
    parts = _parts(call)
    if parts is None or parts[0].dtype != call.out.dtype or not known_same(parts[0].shape, call.out.shape):
        return None
    x, gain, shift = parts
    return Affine(x, call.out, np.asarray(gain, np.float64), np.asarray(shift, np.float64), 1)


def _parts(call: Call) -> tuple[Tensor, Any, Any] | None:
    if call.name == "scale":
        if not isinstance(call.scale, int | float):
            return None
        return call.x, call.scale, call.bias * (1 if call.bias_after_scale else call.scale)
    if call.name.startswith("batch_norm"):
        return _batch_norm_parts(call)
    left, right = array(call.x), array(call.y)
    x, values = (call.x, right) if left is None else (call.y, left)
    if values is None or not values.size or (left is not None and right is not None):
        return None
    match call.name:
        case "add":
            return x, 1, values
        case "subtract":
            return (x, 1, -values) if left is None else (x, -1, values)
        case "multiply":
            return x, values, 0
    return (x, 1 / values.astype(np.float64), 0) if left is None and values.all() else None


def _batch_norm_parts(call: Call) -> tuple[Tensor, Any, Any] | None:
    if not (call.use_global_stats or (call.is_test and not call.trainable_statistics)):
        return None
    mean, variance = array(call.mean), array(call.variance)
    scale = _ONE if call.scale is None else array(call.scale)
    bias = _ZERO if call.bias is None else array(call.bias)
    if mean is None or variance is None or scale is None or bias is None or not mean.size:
        return None
    gain = scale / np.sqrt(variance.astype(np.float64) + call.epsilon)
    shape = (-1,) + (1,) * (0 if is_channels_last(call.data_format) else call.x.ndim - 2)
    return call.x, gain.reshape(shape), (bias - mean * gain).reshape(shape)


def affine_after(x: Tensor, axis: int | None) -> Affine:
    """The steps along `axis` that `x` goes through, as far as nothing else reads it."""
    chain = Affine(x, x)
    while chain.steps < _MOST_STEPS and (step := affine_step(sole_consumer(chain.out, *STEPS))):
        if not step.is_along(axis) or chain.drowns(step) or not (longer := chain.then(step)).is_along(axis):
            break
        chain = longer
    return chain


def affine_before(out: Tensor, axis: int | None) -> Affine:
    """The steps along `axis` that make `out`. Only `out` itself may have other readers."""
    chain = Affine(out, out)
    while (not chain.steps or is_private(chain.x)) and (step := affine_step(producer(chain.x, *STEPS))):
        if chain.steps == _MOST_STEPS or not step.is_along(axis) or step.drowns(chain):
            break
        if not (longer := step.then(chain)).is_along(axis):
            break
        chain = longer
    return chain


def spread(vector: np.ndarray, x: Tensor, axis: int) -> Tensor:
    """A vector along one axis of `x`, in the shape that runtimes take for a bias."""
    shape = [-1 if i == axis % x.ndim else 1 for i in range(x.ndim)]
    return weight(vector if shape[-1] == -1 else vector.reshape(shape), x)


def biased(x: Tensor, bias: np.ndarray, axis: int) -> Tensor:
    return x + spread(bias, x, axis) if bias.any() else x
