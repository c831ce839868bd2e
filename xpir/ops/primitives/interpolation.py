"""Nearest, linear and cubic interpolation in one to three dimensions, and their gradients."""

from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from xpir.ops import (
    Factors,
    Graph,
    Tensor,
    elements,
    iota,
    op,
    primitive,
    require,
    same,
    scalar,
)
from xpir.ops.dtypes import is_float, wide
from xpir.ops.eager import Eager
from xpir.ops.kernels.resampling import Table, resample
from xpir.ops.spatial import Spatial, along, mixed, per_plane, require_choice, require_gradient
from xpir.ops.stretch import Stretch
from xpir.symbolic import Dim, maximum, minimum

METHODS = {1: ("linear",), 2: ("nearest", "bilinear", "bicubic"), 3: ("nearest", "trilinear")}
NAMES = [f"{method}_interp" for method in ("nearest", "linear", "bilinear", "trilinear", "bicubic")]


@lru_cache(256)
def _table(stretch: Stretch, transposed: bool = False) -> Table:
    if transposed:
        return _table(stretch).transposed(stretch.size)
    with Eager():
        sources, weights = zip(*stretch.taps(), strict=True)
    return Table(
        np.stack([x.data for x in sources]), np.stack([w.data for w in weights]) if weights[1:] else None
    )


def _scaled(size: Dim, scale: Any) -> "Dim | None":
    """Paddle's `int(size * scale)`, in doubles, if integer arithmetic gives the same for every size."""
    if isinstance(scale, Tensor):
        return None
    if isinstance(size, int):
        return int(size * scale)
    exact = Fraction(scale)
    simple = exact.limit_denominator(4096)
    # A product that is short of an integer by this little is rounded up to it.
    if float(simple) == scale and exact >= simple * (1 - Fraction(1, 2**54)):
        return size * simple.numerator // simple.denominator
    return size * exact.numerator // exact.denominator if exact.numerator < 2**24 else None


@primitive(*NAMES)
class Interpolation(Spatial):
    """The size comes from the first there is of `size_tensor`, `out_size`, a scale, and the attributes."""

    x: Tensor
    out_size: Tensor | None
    size_tensor: list[Tensor] | None
    scale_tensor: Tensor | None
    out_d: int
    out_h: int
    out_w: int
    scale: tuple[float, ...]
    interp_method: str
    align_corners: bool
    align_mode: int

    @cached_property
    def scales(self) -> list[Any]:
        """For each axis a number, None, or a tensor where only a run can tell."""
        rank, given = self.x.ndim - 2, self.scale_tensor
        require(rank in METHODS, f"it takes a tensor of rank 3 to 5, not {self.x.ndim}")
        if self.size_tensor or (given is None and not self.scale):
            return [None] * rank
        scales = list(self.scale) if given is None else elements(given) if given.is_constant else None
        if scales is None:
            vector = given.flatten().expand([rank])  # pyright: ignore[reportOptionalMemberAccess]
            return list(vector)
        scales *= rank if given is not None and len(scales) == 1 else 1
        require(
            len(scales) >= rank and all(0 < scale < np.inf for scale in scales),
            f"it needs {rank} positive scales",
        )
        return [float(scale) for scale in scales[:rank]]

    @cached_property
    def counts(self) -> list[Any]:
        """The result's sizes; None for one that has no formula."""
        sizes, scales = self.x.shape[2:], self.scales
        if self.size_tensor or self.out_size is not None:
            parts: Any = self.size_tensor or [self.out_size]
            for part in parts:
                same(part.size, len(sizes) // len(parts), "the numbers of sizes and of spatial axes")
            counts = [size for part in parts for size in elements(part)]
            require(len(counts) == len(sizes), f"it needs {len(sizes)} sizes")
            return counts
        if scales[0] is None:
            return [self.out_d, self.out_h, self.out_w][-len(sizes) :]
        return list(map(_scaled, sizes, scales))

    @cached_property
    def stretches(self) -> list[Stretch]:
        sizes, method = self.x.shape[2:], self.interp_method
        counts = [
            elements((scalar(size, "float64") * scalar(scale, "float64")).astype("int64"))[0]
            if n is None
            else n
            for size, scale, n in zip(sizes, self.scales, self.counts, strict=True)
        ]
        require_choice("interp_method", method, *METHODS[len(sizes)])
        for size, count in zip(sizes, counts, strict=True):
            require(size > 0, "the input is empty")
            require(count > 0, f"the result cannot have a size of {count}")
        mode = {"nearest": "nearest", "bicubic": "cubic"}.get(method, "linear")
        alignment = "pytorch_half_pixel" if len(sizes) == 2 else "half_pixel"
        if self.align_corners:
            alignment = "align_corners"
        elif mode == "nearest" or (mode == "linear" and self.align_mode != 0):
            alignment = "asymmetric"
        is_resized = minimum(1, sum(maximum(a - b, b - a) for a, b in zip(sizes, counts, strict=True)))
        scales = [None] * len(sizes) if self.align_corners else self.scales
        return [
            Stretch(*axis, is_resized, mode, alignment) for axis in zip(sizes, counts, scales, strict=True)
        ]

    def decompose(self) -> Tensor | None:
        moved = super().decompose()
        if moved is not None:
            return moved
        return self.in_general() if None in self.counts or isinstance(self.scales[0], Tensor) else None

    def in_general(self) -> Tensor:
        x = self.x
        if self.interp_method != "nearest":
            x = x.astype(wide(x.dtype) if is_float(x.dtype) else "float32")
        for axis, stretch in reversed(list(enumerate(self.stretches, 2))):
            terms = []
            for sources, weights in stretch.taps():
                term = op.index_select(x, sources, axis)
                terms.append(term if weights is None else term * along(weights.astype(x.dtype), axis, x.ndim))
            x = sum(terms[1:], terms[0])
        return x.astype(self.x.dtype)

    def infer(self) -> Tensor:
        return self.x.like((*self.x.shape[:2], *[each.count for each in self.stretches]))

    def kernel(self) -> np.ndarray:
        if not self.stretches[0].is_resized:
            return self.x.data
        return resample(self.x.data, list(map(_table, self.stretches)))

    def gradient(self, g: Tensor) -> Any:
        return [self.again(f"{self.name}_grad", output_grad=g)]

    def factors(self) -> Factors:
        planes = per_plane(1, self.x.ndim, [(0,)])
        sizes = [self.out_size, *(self.size_tensor or ()), self.scale_tensor]
        return planes._replace(operands=[*planes.operands, *[[()] * x.ndim for x in sizes if x is not None]])

    def linalg(self, b: Any) -> Tensor:
        return self.in_general()

    def onnx(self, g: Graph) -> Any:
        x, stretches = self.x, self.stretches
        first = stretches[0]
        is_typed = x.dtype != "float64" and (is_float(x.dtype) or first.mode == "nearest")
        if not (is_typed and x.ndim > 3 and all(each.suits_onnx for each in stretches)):
            return self.in_general()
        attributes: dict[str, Any] = {"mode": first.mode, "coordinate_transformation_mode": first.alignment}
        if first.mode == "nearest":
            attributes["nearest_mode"] = "floor"
        if (
            all(isinstance(scale, float) and scale.is_integer() for scale in self.scales)
            and self.out_size is None
        ):
            return g.node("Resize", x, None, np.array([1, 1, *self.scales], np.float32), **attributes)
        return g.node("Resize", x, None, None, g.sizes(self.out.shape, [x]), **attributes)


@primitive(*[f"{name}_grad" for name in NAMES])
class InterpolationGrad(Interpolation):
    output_grad: Tensor
    IMAGES = ("x", "output_grad")

    def in_general(self) -> Tensor:
        g = self.output_grad.astype(wide(self.x.dtype))
        for axis, stretch in enumerate(self.stretches, 2):
            terms = []
            for sources, weights in stretch.taps():
                reads = op.equal(sources[:, None], iota(stretch.size)).astype("float32")
                terms.append(reads if weights is None else reads * weights[:, None])
            g = mixed(g, axis, sum(terms[1:], terms[0]))
        return g.astype(self.x.dtype)

    def infer(self) -> Tensor:
        require_gradient(self.output_grad, super().infer())
        return self.x.like()

    def kernel(self) -> np.ndarray:
        if not self.stretches[0].is_resized:
            return self.output_grad.data
        return resample(self.output_grad.data, [_table(each, True) for each in self.stretches])

    def gradient(self, g: Tensor) -> Any:
        return [None, None, None, None, self.again(self.name.removesuffix("_grad"), x=g)]

    def factors(self) -> Factors:
        planes = super().factors()
        return planes._replace(operands=[*planes.operands, *planes.results], linear=[(len(planes.operands),)])

    def onnx(self, g: Graph) -> Tensor:
        return self.in_general()


@primitive("interp_antialias")
class Antialiased(Interpolation):
    """When shrinking, the filter widens to cover every old position."""

    def decompose(self) -> Tensor:
        moved = Spatial.decompose(self)
        if moved is not None:
            return moved
        require_choice("interp_method", self.interp_method, "bilinear", "bicubic")
        x = self.x.astype(wide(self.x.dtype) if is_float(self.x.dtype) else "float32")
        for axis, stretch in reversed(list(enumerate(self.stretches, 2))):
            x = mixed(x, axis, stretch.smoothing())
        return x.astype(self.x.dtype)
