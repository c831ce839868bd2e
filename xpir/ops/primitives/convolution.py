"""Convolution in two and three dimensions, its transpose, and their gradients."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from xpir.errors import UnsupportedError
from xpir.ops import (
    Factors,
    Graph,
    IntArray,
    Loops,
    Tensor,
    divide_exactly,
    filled,
    known,
    op,
    primitive,
    require,
    same,
)
from xpir.ops.kernels.convolution import convolve, convolve_filter_grad, convolve_grads, convolve_input_grad
from xpir.ops.spatial import (
    Slide,
    Spatial,
    are_fixed,
    folded,
    onnx_pads,
    pad_pairs,
    padded,
    require_gradient,
    slide,
    unfolded,
)
from xpir.symbolic import Dim, product


class Filtering(Spatial):
    filter: Tensor
    strides: tuple[int, ...]
    paddings: tuple[int, ...]
    padding_algorithm: str
    dilations: tuple[int, ...]
    groups: int

    @property
    def rank(self) -> int:
        return 3 if "3d" in self.name else 2

    @property
    def plain(self) -> str:
        """The ordinary convolution of this rank."""
        return f"conv{self.rank}d"

    @property
    def spacing(self) -> tuple[int, ...]:
        """Paddle drops the dilations when it pads to the same size."""
        return (1,) * self.rank if self.padding_algorithm == "SAME" else self.dilations

    def pairs(self, x: Tensor) -> list[tuple[Dim, Dim]]:
        w, rank = self.filter, self.rank
        require(x.ndim == w.ndim == rank + 2, f"the input and the filter must have rank {rank + 2}")
        require(x.dtype == w.dtype, f"{x.dtype} and {w.dtype} do not mix")
        require(len(self.dilations) == rank, f"it needs {rank} dilations")
        if 0 in w.shape[2:]:
            raise UnsupportedError(f"{self.name} with an empty window is not implemented")
        require(self.groups > 0, "groups is not positive")
        return pad_pairs(self.paddings, self.padding_algorithm, x.shape[2:], w.shape[2:], self.strides)

    @property
    def slides(self) -> list[Slide]:
        """Over the larger image: a convolution's input, or a transposed one's result."""
        raise NotImplementedError

    @cached_property
    def geometry(self) -> tuple[Any, ...]:
        """The last arguments of each array kernel."""
        return self.strides, [each.pads for each in self.slides], self.spacing, self.groups

    def roles(self, operands: str, results: str, linear: Sequence[Sequence[int]]) -> Factors:
        """The factors, given what each tensor is: the Larger image, the Filter or the Smaller image."""
        space, w, groups = [()] * self.rank, self.filter, self.groups
        group = ("group",) * (groups > 1)
        labels = {
            "L": [("batch",), (*group, "channel"), *space],
            "F": [(*group, "filter"), ("channel",), *space],
            "S": [("batch",), (*group, "filter"), *space],
        }
        factors = Factors([labels[x] for x in operands], [labels[x] for x in results], linear=linear)
        if groups == 1:
            return factors
        return factors._replace(
            whole=["channel", "filter"],
            sizes={"group": groups, "channel": w.shape[1], "filter": w.shape[0] // groups},
            resize=lambda shapes: {"groups": shapes[(operands + results).index("L")][1] // w.shape[1]},
        )

    def multiplied(self, columns: Tensor, transposed: bool = False) -> Tensor:
        """Each group's filters times its rows. ONNX Runtime cannot convolve doubles, but can do this."""
        w, groups, (batch, rows, windows) = self.filter, self.groups, columns.shape
        w = w.reshape([groups, w.shape[0] // groups, product(w.shape[1:])])
        out = op.matmul(w, columns.reshape([batch, groups, rows // groups, windows]), transposed)
        return out.reshape([batch, groups * out.shape[2], windows])

    def mirrored(self) -> Tensor:
        """The filter that convolves the other way."""
        w, groups = self.filter, self.groups
        depth, filters, *window = w.shape[0] // groups, *w.shape[1:]
        w = op.flip(w, range(2, w.ndim)).reshape((groups, depth, filters, *window)).moveaxis(1, 2)
        return w.reshape((groups * filters, depth, *window))

    def unpadded(self, name: str, **changes: Any) -> Any:
        plain = {"paddings": [0] * self.rank, "padding_algorithm": "EXPLICIT", "dilations": self.spacing}
        return self.again(name, **plain | changes)


@primitive("conv2d", "conv3d", "depthwise_conv2d")
class Convolution(Filtering):
    input: Tensor
    IMAGES = ("input",)

    @cached_property
    def slides(self) -> list[Slide]:
        x, pairs = self.input, self.pairs(self.input)
        return list(map(slide, x.shape[2:], self.filter.shape[2:], self.strides, self.spacing, pairs))

    def infer(self) -> Any:
        x, w, slides = self.input, self.filter, self.slides
        same(x.shape[1], w.shape[1] * self.groups, "the channels of the input and of the filter")
        divide_exactly(w.shape[0], self.groups, "the number of filters")
        return x.like((x.shape[0], w.shape[0], *[each.count for each in slides]))

    def flops(self) -> Dim:
        return 2 * self.out.size * product(self.filter.shape[1:])

    def kernel(self) -> Any:
        return convolve(self.input.data, self.filter.data, *self.geometry)

    def gradient(self, g: Any) -> Any:
        return self.again(f"{self.plain}_grad", out_grad=g)

    def factors(self) -> Factors:
        return self.roles("LF", "S", [(0,), (1,)])

    def linalg(self, b: Loops) -> Any:
        x = padded(self.input, [each.pads for each in self.slides])
        return b.convolve(x, self.filter, self.strides, self.spacing, self.groups)

    def onnx(self, g: Graph) -> Any:
        x, pads, window = self.input, [each.pads for each in self.slides], self.filter.shape[2:]
        if 0 in x.shape:  # an empty sum, which ONNX Runtime's checks turn away
            return filled(self.out.shape, 0, x.dtype)
        if x.dtype == "float64":
            return self.multiplied(unfolded(x, self.slides)).reshape(self.out.shape)
        attributes: dict[str, Any] = {"kernel_shape": window} if are_fixed(*window) else {}
        if amounts := onnx_pads(pads):
            attributes["pads"] = amounts
        elif self.padding_algorithm == "SAME" and all(known(s.taps >= s.stride) for s in self.slides):
            attributes["auto_pad"] = "SAME_UPPER"
        else:
            x = padded(x, pads)
        return g.node(
            "Conv",
            x,
            self.filter,
            strides=self.strides,
            dilations=self.spacing,
            group=self.groups,
            **attributes,
        )


@primitive("conv2d_grad", "conv3d_grad", "depthwise_conv2d_grad")
class ConvolutionGrad(Convolution):
    out_grad: Tensor
    wanted: Sequence[bool] = (True, True)  # the executor says which results are used
    IMAGES = ("input", "out_grad")

    def infer(self) -> tuple[Tensor, Tensor]:
        require_gradient(self.out_grad, super().infer())
        return self.input.like(), self.filter.like()

    def flops(self) -> Dim:
        return 4 * self.out_grad.size * product(self.filter.shape[1:])

    def kernel(self) -> Any:
        x, w, g, geometry = self.input.data, self.filter.data, self.out_grad.data, self.geometry
        if all(self.wanted):
            return convolve_grads(x, w, g, *geometry)
        dx = convolve_input_grad(g, w, x.shape, *geometry) if self.wanted[0] else None
        return dx, convolve_filter_grad(x, g, w.shape, *geometry) if self.wanted[1] else None

    def gradient(self, g: Any) -> Any:
        """Each result is bilinear: in `out_grad`, and in the operand that it is not the gradient of."""
        given = {name: part for name, part in zip(("input", "filter"), g, strict=True) if part is not None}
        dx, dw = self.again(self.name, **given)
        first, *rest = [self.again(self.plain, **{name: part}) for name, part in given.items()]
        return [dx if "filter" in given else None, dw if "input" in given else None, sum(rest, first)]

    def factors(self) -> Factors:
        return self.roles("LFS", "LF", [(2,)])

    def linalg(self, b: Any) -> tuple[Tensor, Tensor]:
        return self._of_input(), self._of_filter()

    onnx = linalg  # pyright: ignore[reportAssignmentType]

    def _of_input(self) -> Tensor:
        g, slides = self.out_grad, self.slides
        pads = [(s.taps - 1) * s.dilation - amount for s in slides for amount in s.pads]
        if max(self.strides) == 1 and are_fixed(*pads) and min(pads) >= 0:  # runtimes convolve quicker
            return self.unpadded(self.plain, input=g, filter=self.mirrored(), paddings=pads)
        spread = self.unpadded(f"{self.plain}_transpose", x=g)
        return padded(spread, [(-each.before, -each.overhang) for each in slides])

    def _of_filter(self) -> Tensor:
        """A convolution too: over the batch, with the gradient as its filter."""
        x, g, slides = self.input, self.out_grad, self.slides
        if self.groups == 1 and all((s.taps, s.stride, *s.pads) == (1, 1, 0, 0) for s in slides):
            g, x = (each.reshape((*each.shape[:2], product(x.shape[2:]))) for each in (g, x))
            return op.sum(op.matmul(g, x, False, True), [0]).reshape(self.filter.shape)
        x = padded(x, [(each.before, each.overhang) for each in slides])
        depth, space = self.filter.shape[1], x.shape[2:]
        x = x.reshape((x.shape[0], self.groups, depth, *space)).transpose([2, 1, 0, *range(3, x.ndim + 1)])
        x = x.reshape((depth, self.groups * g.shape[0], *space))
        dw = self.unpadded(
            self.plain, input=x, filter=g.moveaxis(0, 1), strides=self.spacing, dilations=self.strides
        )
        return dw.moveaxis(0, 1)


@primitive("conv2d_transpose", "conv3d_transpose", "depthwise_conv2d_transpose")
class TransposedConvolution(Filtering):
    x: Tensor
    output_padding: tuple[int, ...]
    output_size: IntArray

    @cached_property
    def slides(self) -> list[Slide]:
        slides, pairs = [], self.pairs(self.x)
        for given in (self.output_padding, self.output_size):
            require(len(given) in (0, self.rank), f"an output size or padding needs {self.rank} entries")
        for i, (stride, dilation, pads) in enumerate(zip(self.strides, self.spacing, pairs, strict=True)):
            count, taps = self.x.shape[2 + i], self.filter.shape[2 + i]
            least = (count - 1) * stride + (taps - 1) * dilation + 1 - sum(pads)
            size = self.output_size[i] if self.output_size else least + sum(self.output_padding[i : i + 1])
            for condition in (size > 0, size >= least, size < least + stride):
                require(condition, f"an output size of {size} does not convolve to {count}")
            slides.append(Slide(size, taps, stride, dilation, *pads, count))
        return slides

    def infer(self) -> Any:
        x, w, slides = self.x, self.filter, self.slides
        same(x.shape[1], w.shape[0], "the channels of the input and of the filter")
        divide_exactly(w.shape[0], self.groups, "the number of channels")
        return x.like((x.shape[0], w.shape[1] * self.groups, *[each.size for each in slides]))

    def flops(self) -> Dim:
        return 2 * self.x.size * product(self.filter.shape[1:])

    def kernel(self) -> Any:
        shape = (len(self.x.data), self.filter.data.shape[1] * self.groups, *[s.size for s in self.slides])
        return convolve_input_grad(self.x.data, self.filter.data, shape, *self.geometry)

    def gradient(self, g: Any) -> Any:
        """It is the gradient of a convolution from the result to `x`."""
        if 0 in self.x.shape:  # That convolution would have no window.
            return [filled(each.shape, 0, each.dtype) for each in (self.x, self.filter)]
        pads = [(each.before, each.after) for each in self.slides]
        amounts = [amount for pair in pads for amount in pair]
        if not are_fixed(*amounts):
            g, amounts = padded(g, pads), [0] * self.rank
        _, dw = self.unpadded(f"{self.plain}_grad", input=g, out_grad=self.x, paddings=amounts)
        return [self.unpadded(self.plain, input=g, paddings=amounts).reshape(self.x.shape), dw]

    def factors(self) -> Factors:
        return self.roles("SF", "L", [(0,), (1,)])

    def linalg(self, b: Loops) -> Tensor:
        """A convolution of the input, spread out by the strides, with the mirrored filter."""
        x, slides = self.x, self.slides
        if max(self.strides) > 1:
            zeros = b.full((*x.shape[:2], *[(s.count - 1) * s.stride + 1 for s in slides]), 0, x.dtype)
            x = b.update(zeros, x, [0] * x.ndim, [1, 1, *self.strides])
        reaches = [(s.taps - 1) * s.dilation for s in slides]
        x = padded(x, [(n - s.before, n - s.overhang) for n, s in zip(reaches, slides, strict=True)])
        return b.convolve(x, self.mirrored(), [1] * self.rank, self.spacing, self.groups)

    def onnx(self, g: Graph) -> Any:
        x, slides = self.x, self.slides
        if 0 in x.shape:
            return filled(self.out.shape, 0, x.dtype)
        if x.dtype == "float64":
            columns = self.multiplied(x.reshape((*x.shape[:2], product(x.shape[2:]))), transposed=True)
            return folded(columns, self.out.shape[1], slides)
        amounts = onnx_pads([(each.before, each.after) for each in slides])
        extra = [each.after - each.overhang for each in slides]
        if amounts is None or not are_fixed(*extra):
            whole = self.unpadded(self.name, output_padding=(), output_size=())
            return padded(whole, [(-each.before, -each.overhang) for each in slides])
        return g.node(
            "ConvTranspose",
            x,
            self.filter,
            strides=self.strides,
            dilations=self.spacing,
            group=self.groups,
            pads=amounts,
            output_padding=extra,
        )
