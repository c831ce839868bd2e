"""What the ops on images share: layouts, and windows that slide over sizes which may be symbolic."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from xpir.dialects import catalog
from xpir.errors import UnsupportedError
from xpir.ops import Factors, Primitive, Tensor, filled, iota, known, op, put, require, same_shape
from xpir.ops.dtypes import is_float
from xpir.symbolic import Dim, ceil_div, maximum, product


def is_channels_last(data_format: str) -> bool:
    return data_format.upper().endswith("C")


def require_choice(name: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise UnsupportedError(f"{name} is {value!r}, which is none of {', '.join(choices)}")


def require_gradient(g: Tensor, result: Tensor) -> None:
    require(is_float(g.dtype), f"a gradient holds floats, not {g.dtype}")
    require(g.dtype == result.dtype, f"{result.dtype} and {g.dtype} do not mix")
    same_shape(result.shape, g.shape, "the result and its gradient")


def are_fixed(*dims: Dim) -> bool:
    return all(isinstance(dim, int) for dim in dims)


def at_least(dim: Dim, lowest: Dim) -> Dim:
    return dim if known(dim >= lowest) else maximum(dim, lowest)


class Spatial(Primitive):
    """An op on (batch, channel, space...). Channels last is the same call between transposes."""

    data_format: str
    IMAGES: Sequence[str] = ("x",)  # the operands that have that layout, as the first result does

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        super().__init__(name, arguments)
        self.arguments = arguments

    def decompose(self) -> Any:
        if not is_channels_last(self.data_format):
            return None
        images = {name: self.arguments[name] for name in self.IMAGES}
        require(all(x.ndim > 2 for x in images.values()), "an image needs a rank of 3 or more")
        moved = {name: x.moveaxis(-1, 1) for name, x in images.items()}
        layout = "NCDHW" if "3d" in self.name else "NCHW"
        out = self.again(self.name, data_format=layout, **moved)
        return (out[0].moveaxis(1, -1), *out[1:]) if isinstance(out, tuple) else out.moveaxis(1, -1)

    def again(self, name: str, **changes: Any) -> Any:
        """Call an op of the same family with the arguments of this call, but for `changes`."""
        name, given = f"pd_op.{name}", self.arguments | changes
        signature: Any = catalog.signature(name)
        return op[name](**{key: given[key] for key in signature.arguments if key in given})


def per_plane(operands: int, rank: int, linear: Sequence[Sequence[int]] = ()) -> Factors:
    """For an op that treats each image and each channel alone."""
    labels = [("batch",), ("channel",), *[()] * (rank - 2)]
    return Factors([labels] * operands, [labels], linear=linear)


class Slide(NamedTuple):
    """`count` windows along an axis of `size`, which is padded by `before` and `after`."""

    size: Any
    taps: Any
    stride: int
    dilation: int
    before: Any
    after: Any
    count: Any

    @property
    def span(self) -> Dim:
        """The padded positions that the windows cover."""
        return (self.count - 1) * self.stride + (self.taps - 1) * self.dilation + 1

    @property
    def overhang(self) -> Any:
        """How far the last window reaches past the input; negative if it stops short."""
        return self.span - self.before - self.size

    @property
    def pads(self) -> tuple[Any, Any]:
        """A padding into which exactly `count` whole windows fit."""
        return self.before, self.after if known(self.overhang <= self.after) else self.overhang


def pad_pairs(
    paddings: Sequence[int],
    algorithm: str,
    sizes: Sequence[Dim],
    window: Sequence[Dim],
    strides: Sequence[int],
) -> list[tuple[Dim, Dim]]:
    """The amounts before and after each axis, from any of the ways in which Paddle gives them."""
    rank = len(sizes)
    require(len(window) == len(strides) == rank, f"it needs a window size and a stride for {rank} axes")
    require(len(paddings) in (rank, 2 * rank), f"it needs {rank} or {2 * rank} paddings")
    require(min(strides) > 0, "a stride is not positive")
    require_choice("padding_algorithm", algorithm, "EXPLICIT", "SAME", "VALID")
    if algorithm == "VALID":
        return [(0, 0)] * rank
    if algorithm == "SAME":
        totals = [
            at_least((ceil_div(size, stride) - 1) * stride + taps - size, 0)
            for size, taps, stride in zip(sizes, window, strides, strict=True)
        ]
        return [(total // 2, total - total // 2) for total in totals]
    step = len(paddings) // rank
    return list(zip(paddings[::step], paddings[step - 1 :: step], strict=True))


def slide(
    size: Dim, taps: Dim, stride: int, dilation: int, pads: tuple[Dim, Dim], ceil_mode: bool = False
) -> Slide:
    """Paddle rounds towards zero, so one window that overhangs by less than a stride still counts."""
    require(dilation > 0, "a dilation is not positive")
    require(taps > 0, "the window is empty")
    room = size + sum(pads) - (taps - 1) * dilation - 1 + (stride - 1) * ceil_mode
    require(room > -stride, f"a window of {taps} does not fit a size of {size}")
    return Slide(size, taps, stride, dilation, *pads, at_least(room // stride + 1, 1))


def padded(x: Tensor, pads: Sequence[tuple[Dim, Dim]], value: float = 0.0) -> Tensor:
    """`x` with amounts of `value` before and after each spatial axis. A negative amount crops."""
    amounts = [amount for pair in pads for amount in pair]
    if all(amount == 0 for amount in amounts):
        return x
    if are_fixed(*amounts) and min(amounts) >= 0:
        return op.pad(x, [0, 0, 0, 0, *amounts], value)
    spare = 3 - len(pads)
    amounts = [amount for pair in reversed(pads) for amount in pair] + [0, 0] * spare
    out = op.pad3d(x.reshape((*x.shape[:2], *[1] * spare, *x.shape[2:])), amounts, "constant", value)
    return out.reshape((*out.shape[:2], *out.shape[2 + spare :]))


def _reads(each: Slide) -> Tensor:
    """The padded position that each tap reads in each window, tap by tap."""
    positions = iota(each.taps)[:, None] * each.dilation + iota(each.count) * each.stride
    return positions.flatten()


def unfolded(x: Tensor, slides: Sequence[Slide]) -> Tensor:
    """Each window as a column: (image, channel and tap, window)."""
    x = padded(x, [each.pads for each in slides])
    for axis, each in reversed(list(enumerate(slides, 2))):
        x = op.index_select(x, _reads(each), axis)
    x = x.reshape((*x.shape[:2], *[size for each in slides for size in (each.taps, each.count)]))
    x = x.transpose([0, 1, *range(2, x.ndim, 2), *range(3, x.ndim, 2)])
    return x.reshape([x.shape[0], product(x.shape[1 : -len(slides)]), product(x.shape[-len(slides) :])])


def folded(columns: Tensor, channels: Dim, slides: Sequence[Slide]) -> Tensor:
    """The columns added back into the images from which they were unfolded."""
    lead, rank = (columns.shape[0], channels), len(slides)
    x = columns.reshape((*lead, *[each.taps for each in slides], *[each.count for each in slides]))
    x = x.transpose([0, 1, *[axis + shift for axis in range(2, 2 + rank) for shift in (0, rank)]])
    x = x.reshape((*lead, *[each.taps * each.count for each in slides]))
    for axis, each in enumerate(slides, 2):
        x = op.index_add(filled(put(x.shape, axis, each.span), 0, x.dtype), _reads(each), x, axis)
    return padded(x, [(-each.before, -each.overhang) for each in slides])


def onnx_pads(pads: Sequence[tuple[Dim, Dim]]) -> list[Dim] | None:
    """The `pads` attribute of an ONNX node, if it can hold these."""
    amounts = [pair[side] for side in (0, 1) for pair in pads]
    return amounts if are_fixed(*amounts) and min(amounts) >= 0 else None


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, shaped to broadcast along one axis of a tensor of this rank."""
    return vector.reshape((*vector.shape, *[1] * (rank - axis - 1)))


def mixed(x: Tensor, axis: int, matrix: Tensor) -> Tensor:
    """`x` with one axis multiplied by a matrix of (old positions, new positions)."""
    return (x.moveaxis(axis, -1) @ matrix.astype(x.dtype)).moveaxis(-1, axis)
