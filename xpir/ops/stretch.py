"""Where interpolation reads along one axis, and with what weights."""

from typing import Any, NamedTuple

from xpir.ops import Tensor, iota, known, op, scalar
from xpir.symbolic import equal, maximum, minimum


class Stretch(NamedTuple):
    """How `count` new positions lie among the `size` old ones of an axis."""

    size: Any
    count: Any
    scale: Any  # a number or a tensor; None where the sizes alone decide
    is_resized: Any  # 0 if no axis changes its size: Paddle then ignores the scales
    mode: str  # in ONNX's words, as is `alignment`
    alignment: str

    def step(self) -> Tensor:
        """In float32 whatever the image holds, as in Paddle: its rounding decides which is the nearest."""
        size, count = self.size, self.count
        if self.alignment == "align_corners":
            size, count = (size - 1) * minimum(count - 1, 1), maximum(count - 1, 1)
        step = scalar(size, "float32") / scalar(count, "float32")
        if self.scale is not None:
            inverse = (1 / scalar(self.scale, "float64")).astype("float32")
            step = op.where(scalar(self.is_resized, "bool"), inverse, step)
        return step

    def positions(self) -> Tensor:
        new, step = iota(self.count, "float32"), self.step()
        if self.alignment == "pytorch_half_pixel":  # a lone new position is at the start, not in the middle
            step *= scalar(minimum(self.count - 1, 1), "float32")
        return (new + 0.5) * step - 0.5 if self.alignment.endswith("half_pixel") else new * step

    def taps(self) -> list[tuple[Tensor, Tensor | None]]:
        """For each new position, the old ones that it reads, with their weights."""
        at = op.maximum(self.positions(), 0) if self.mode == "linear" else self.positions()
        left = op.floor(at)
        t = at - left
        if self.mode == "nearest":
            weights = {0: None}
            if self.alignment == "align_corners":
                left += (t >= 0.5).astype("float32")
        elif self.mode == "linear":
            weights = {0: 1 - t, 1: t}
        else:
            weights = {-1: _far(t + 1), 0: _near(t), 1: _near(1 - t), 2: _far(2 - t)}
        left = left.astype("int64")
        return [(op.minimum(op.maximum(left + i, 0), self.size - 1), w) for i, w in weights.items()]

    def smoothing(self) -> Tensor:
        """The antialiasing filter, as a matrix of (old positions, new positions)."""
        step = self.step()
        centres = (iota(self.count, "float32") + 0.5) * step
        d = abs(iota(self.size, "float32")[:, None] + 0.5 - centres) / op.maximum(step, 1)
        if self.mode == "linear":
            weights = op.maximum(1 - d, 0)
        else:
            weights = op.where(d < 1, _near(d, -0.5), op.where(d < 2, _far(d, -0.5), 0))
        return weights / op.sum(weights, [0], "float32", True)

    @property
    def is_plain(self) -> bool:
        """Whether the scale says no more than the sizes do."""
        if self.scale is None or isinstance(self.scale, Tensor):
            return self.scale is None
        top, bottom = self.scale.as_integer_ratio()
        return known(equal(self.size * top, self.count * bottom))

    @property
    def suits_onnx(self) -> bool:
        """Resize divides where Paddle multiplies, which must not change the nearest position."""
        if self.mode == "linear":
            return self.is_plain
        if self.mode == "cubic":  # ONNX Runtime may move the channels last, and then cannot shrink
            return self.is_plain and known(self.count >= self.size) and known(self.count > 1)
        ratios = [(n, 1) for n in (1, 2, 3, 4, 8, 16, 32)] + [(1, n) for n in (2, 4, 8, 16, 32)]
        is_exact = any(known(equal(self.size * top, self.count * bottom)) for top, bottom in ratios)
        return self.is_plain and is_exact and self.alignment == "asymmetric"


def _near(distance: Tensor, slope: float = -0.75) -> Tensor:
    """The cubic filter up to a distance of 1, where it has this slope."""
    return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1


def _far(distance: Tensor, slope: float = -0.75) -> Tensor:
    return ((slope * distance - 5 * slope) * distance + 8 * slope) * distance - 4 * slope
