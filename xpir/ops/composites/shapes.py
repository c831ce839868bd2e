"""Adding, dropping, joining and splitting axes."""

from itertools import accumulate
from typing import Any

from xpir.ops import (
    Graph,
    IntArray,
    Scalar,
    Tensor,
    axis_in,
    axis_of,
    composite,
    divide_exactly,
    known,
    op,
    require,
    same,
)
from xpir.symbolic import equal, product


@composite()
def unsqueeze(x: Tensor, axis: IntArray) -> Tensor:
    shape = list(x.shape)
    for each in axis:  # each counts in the shape that the earlier ones left
        shape.insert(axis_of(each, len(shape) + 1), 1)
    return x.reshape(shape)


@composite()
def squeeze(x: Tensor, axis: IntArray) -> Tensor:
    """A listed axis stays if its size is not 1. A rank cannot vary, so a size that may be 1 has to be."""
    dropped = {axis_of(each, x.ndim) for each in axis} or {i for i, size in enumerate(x.shape) if size == 1}
    shape = []
    for i, size in enumerate(x.shape):
        if i in dropped and equal(size, 1) is not False and not known(size > 1):
            same(size, 1)
        else:
            if not axis and not isinstance(size, int):
                require(size > 1, "which axes are dropped depends on the input's size")
            shape.append(size)
    return x.reshape(shape)


@composite()
def flatten(x: Tensor, start_axis: int, stop_axis: int) -> Tensor:
    start, stop = axis_of(start_axis, x.ndim), axis_of(stop_axis, x.ndim) + 1
    require(start < stop, "start_axis is after stop_axis")
    return x.reshape((*x.shape[:start], product(x.shape[start:stop]), *x.shape[stop:]))


@composite()
def stack(x: list[Tensor], axis: int) -> Tensor:
    return op.concat([op.unsqueeze(part, [axis]) for part in x], axis)


@composite()
def split(x: Tensor, sections: IntArray, axis: Scalar) -> list[Tensor]:
    axis = axis_in(x, axis)
    rest = x.shape[axis] - sum(size for size in sections if size != -1)
    require(sections.count(-1) <= 1, "more than one section is -1")
    require(rest >= 0 if -1 in sections else equal(rest, 0), f"the sections do not add up to {x.shape[axis]}")
    ends = list(accumulate(rest if size == -1 else size for size in sections))
    return [x.along(axis, start, end) for start, end in zip([0, *ends], ends, strict=False)]


@split.onnx
def _(g: Graph, x: Tensor, axis: int, out: list[Tensor]) -> Any:
    sizes = g.sizes([part.shape[axis] for part in out], [x])
    return list(g.node("Split", x, sizes, axis=int(axis), outputs=len(out))) if len(out) > 1 else [x]


@composite()
def split_with_num(x: Tensor, num: int, axis: Scalar) -> list[Tensor]:
    require(num > 0, "num must be positive")
    return op.split(x, [divide_exactly(x.shape[axis_in(x, axis)], num)] * num, axis)


@split.for_paddle
@split_with_num.for_paddle
def _(x: Tensor, axis: Scalar) -> dict[str, int]:
    return {"axis": axis_of(axis, x.ndim)}  # Paddle misreads a negative one
