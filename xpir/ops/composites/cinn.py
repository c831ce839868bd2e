"""The ops of Paddle's compiler, which hold as attributes what their pd_op twins take as operands."""

from xpir.ops import Tensor, composite, op

Sizes = tuple[int, ...]


@composite("cinn_op.reduce_sum")
def reduce_sum(x: Tensor, axis: Sizes, keepdim: bool, dtype: str | None) -> Tensor:
    return op.sum(x, axis, dtype, keepdim)


@composite("cinn_op.reduce_prod")
def reduce_prod(x: Tensor, axis: Sizes, keepdim: bool, reduce_all: bool) -> Tensor:
    return op.prod(x, axis, keepdim, reduce_all)


@composite("cinn_op.reduce_max")
def reduce_max(x: Tensor, axis: Sizes, keepdim: bool) -> Tensor:
    return op.max(x, axis, keepdim)


@composite("cinn_op.reduce_min")
def reduce_min(x: Tensor, axis: Sizes, keepdim: bool) -> Tensor:
    return op.min(x, axis, keepdim)


@composite("cinn_op.concat")
def concat(x: list[Tensor], axis: int) -> Tensor:
    return op.concat(x, axis)


@composite("cinn_op.reshape")
def reshape(x: Tensor, shape: Sizes) -> Tensor:
    return op.reshape(x, shape)


@composite("cinn_op.slice")
def slice_(x: Tensor, axes: Sizes, starts: Sizes, ends: Sizes, decrease_axis: Sizes) -> Tensor:
    return op.slice(x, axes, starts, ends, [1] * len(axes), decrease_axis)
