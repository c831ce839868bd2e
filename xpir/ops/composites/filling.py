"""Tensors made from a few numbers."""

from xpir.ops import IntArray, Scalar, Tensor, composite, elements, filled, iota, op, put, require, scalar


@composite("zeros", "empty")
def zeros(shape: IntArray, dtype: str) -> Tensor:
    return filled(shape, 0, dtype)


@composite()
def ones(shape: IntArray, dtype: str) -> Tensor:
    return filled(shape, 1, dtype)


@composite("zeros_like", "empty_like")
def zeros_like(x: Tensor, dtype: str | None) -> Tensor:
    return op.full_like(x, 0, dtype)


@composite()
def ones_like(x: Tensor, dtype: str | None) -> Tensor:
    return op.full_like(x, 1, dtype)


@composite()
def fill(x: Tensor, value: Scalar) -> Tensor:
    return op.full_like(x, value)


@composite()
def full_batch_size_like(
    input: Tensor, shape: tuple[int, ...], dtype: str, value: Scalar, input_dim_idx: int, output_dim_idx: int
) -> Tensor:
    return filled(put(shape, output_dim_idx, input.shape[input_dim_idx]), value, dtype)


@composite()
def is_empty(x: Tensor) -> Tensor:
    return op.equal(op.numel(x), 0)


@composite()
def linspace(start: Tensor, stop: Tensor, number: Tensor, dtype: str) -> Tensor:
    """Each half is measured from its own end, so that both ends are exact."""
    (count,) = elements(number)
    require(count >= 0, f"it cannot make {count} numbers")
    first, last = (scalar(bound, dtype).astype("float64") for bound in (start, stop))
    place, steps = iota(count, "float64"), op.maximum(scalar(count - 1, "float64"), 1)
    step = (last - first) / steps
    from_start = (place < scalar(count // 2, "float64")) | op.equal(place, 0)
    return op.where(from_start, first + step * place, last - step * (steps - place)).astype(dtype)


@composite()
def logspace(start: Tensor, stop: Tensor, num: Tensor, base: Tensor, dtype: str) -> Tensor:
    ends = [scalar(bound, dtype).astype("float64") for bound in (start, stop)]
    return (scalar(base, dtype).astype("float64") ** op.linspace(*ends, num, "float64", (0, 0, ""))).astype(
        dtype
    )
