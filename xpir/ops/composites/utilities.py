"""Small ops that belong to no family."""

from xpir.ops import IntArray, Tensor, composite, filled, op, require


@composite()
def shape_broadcast(x: Tensor, y: Tensor) -> Tensor:
    require(x.ndim == y.ndim == 1, "it takes two shapes")
    rank = max(int(x.size), int(y.size))
    x, y = (op.concat([filled([rank - each.size], 1, each.dtype), each], 0) for each in (x, y))
    return op.where(op.equal(x, 1), y, x)


@composite()
def legacy_reshape(x: Tensor, shape: IntArray) -> Tensor:
    return op.reshape(x, shape)


@composite()
def trans_layout(x: Tensor, perm: tuple[int, ...]) -> Tensor:
    return x.transpose(perm)
