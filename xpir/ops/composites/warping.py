"""Reading an image at positions that a grid gives, from -1 to 1 along each axis, the last axis first."""

from itertools import product as combinations
from typing import Any

from xpir.ops import Graph, IntArray, Tensor, composite, filled, iota, op, require, same, scalar
from xpir.ops.spatial import along, require_choice
from xpir.symbolic import Dim, maximum, product


def _position(unit: Tensor, size: Dim, padding_mode: str, align_corners: bool) -> Tensor:
    """In pixels, moved inside the image if the padding mode asks for that."""
    length, edge = scalar(size - align_corners, unit.dtype), 0 if align_corners else 0.5
    at = (unit + 1) * (length * 0.5)
    if padding_mode == "reflection":
        period = scalar(maximum(2 * (size - align_corners), 1), unit.dtype)
        at = abs(at) - op.floor(abs(at) / period) * period
        at = op.minimum(at, period - at)
    at = at - edge if edge else at
    if padding_mode == "zeros":
        return at
    last = scalar(size - 1, unit.dtype)
    return op.where(at <= 0, 0, op.where(at >= last, last, at))


def _neighbours(at: Tensor, size: Dim, mode: str) -> list[tuple[Tensor, Tensor, Tensor | None]]:
    """For each pixel that is read along one axis: its index, whether it is in the image, and its weight."""
    if mode == "nearest":
        pixels = [(op.round(at), None)]
    else:
        left = op.floor(at)
        pixels = [(left, left + 1 - at), (left + 1, at - left)]
    result = []
    for pixel, weight in pixels:
        inside = (pixel >= 0) & (pixel < scalar(size, at.dtype))
        result.append((op.where(inside, pixel, 0).astype("int64"), inside, weight))
    return result


@composite(widen=True)
def grid_sample(x: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool) -> Tensor:
    require(x.ndim == grid.ndim and x.ndim in (4, 5), "the image and the grid must both have rank 4, or 5")
    require(x.dtype == grid.dtype, f"{x.dtype} and {grid.dtype} do not mix")
    require_choice("mode", mode, "bilinear", "nearest")
    require_choice("padding_mode", padding_mode, "zeros", "border", "reflection")
    batch, channels, *space = same(x.shape[0], grid.shape[0], "the batch sizes"), *x.shape[1:]
    same(grid.shape[-1], len(space), "the grid's last size and the number of spatial axes")
    points = product(grid.shape[1:-1])
    units = grid.reshape((batch, points, len(space)))
    axes = [
        _neighbours(_position(units[..., -1 - i], size, padding_mode, align_corners), size, mode)
        for i, size in enumerate(space)
    ]
    pixels = x.reshape((batch, channels, product(space)))  # the batch stays an axis, so it can be sharded
    terms = []
    for corner in combinations(*axes):
        place, inside, weight = corner[0]
        for size, (index, is_in, share) in zip(space[1:], corner[1:], strict=True):
            place, inside = place * size + index, inside & is_in
            weight = None if weight is None else weight * share
        values = op.take_along_axis(pixels, place[:, None].expand((batch, channels, points)), 2)
        values = op.where(inside[:, None], values, 0)
        terms.append(values if weight is None else values * weight[:, None])
    return sum(terms[1:], terms[0]).reshape((batch, channels, *grid.shape[1:-1]))


@grid_sample.onnx
def _(g: Graph, x: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool) -> Any:
    if g.opset < 16 or x.ndim != 4 or x.dtype == "float64":
        return NotImplemented
    mode = "linear" if mode == "bilinear" and g.opset >= 20 else mode
    return g.node(
        "GridSample", x, grid, mode=mode, padding_mode=padding_mode, align_corners=int(align_corners)
    )


@composite(widen=True)
def affine_grid(input: Tensor, output_shape: IntArray, align_corners: bool) -> Tensor:
    rank, dtype = len(output_shape) - 2, input.dtype
    require(rank in (2, 3) and input.ndim == 3, "it needs matrices, and a shape of 4 or 5 sizes")
    same(input.shape[1], rank, "the rows of a matrix and the spatial axes")
    same(input.shape[2], rank + 1, "the columns of a matrix and the homogeneous coordinates")
    space, coordinates = output_shape[2:], []
    for axis, size in reversed(list(enumerate(space))):
        require(size > 0, f"the result cannot have a size of {size}")
        steps = iota(size, dtype) * 2
        units = (
            steps / scalar(maximum(size - 1, 1), dtype)
            if align_corners
            else (steps + 1) / scalar(size, dtype)
        )
        coordinates.append(along(units - 1, axis, rank).expand(space))
    base = op.stack([*coordinates, filled(space, 1, dtype)], -1).reshape([product(space), rank + 1])
    return op.matmul(base, input, False, True).reshape((input.shape[0], *space, rank))
