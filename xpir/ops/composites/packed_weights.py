"""Weights in 8 or 4 bits, in the order in which weight_quantize lays them out for one kind of GPU."""

from xpir.errors import UnsupportedError
from xpir.ops import Tensor, composite, divide_exactly, iota, op, require, same
from xpir.ops.composites.fused_layers import plus
from xpir.ops.dtypes import wide

_BITS = {"int8": 8, "int4": 4}
_TILED_ARCHITECTURES = (75, 80, 86, 89, 90)
_TILE = 64  # inputs


def _levels(packed: Tensor, kind: str, arch: int) -> Tensor:
    """[inputs, outputs], from bytes whose stored shape is [outputs * bits / 8, inputs]."""
    if kind not in _BITS or arch not in (70, *_TILED_ARCHITECTURES):
        raise UnsupportedError(f"weights of {kind} packed for architecture {arch} are not implemented")
    require(packed.ndim == 2 and packed.dtype == "int8", "the packed weight must be a matrix of int8")
    bits = _BITS[kind]
    inputs, outputs, run = packed.shape[1], packed.shape[0] * (8 // bits), 16 // bits
    codes = packed.astype("int32") % 256
    codes = (codes if bits == 8 else op.stack([codes % 16, codes // 16], 2)) - 2 ** (bits - 1)
    if arch == 70:  # by rows, with the even outputs of each 32 bits before the odd ones
        words = divide_exactly(outputs, 2 * run, "the count of outputs")
        codes = codes.reshape([inputs * words, 2, run]).transpose([0, 2, 1])
    else:  # by tiles of a few outputs, in which the inputs are shuffled
        tiles = (
            divide_exactly(outputs, run, "the count of outputs"),
            divide_exactly(inputs, _TILE, "the count of inputs"),
        )
        codes = codes.reshape([*tiles, run, 8 // run, 8, run]).transpose([1, 3, 5, 4, 0, 2])
    return codes.reshape([inputs, outputs])


def _weight(packed: Tensor, scale: Tensor, kind: str, arch: int, group_size: int) -> Tensor:
    """There is a scale for each output, or for each output and each group of inputs."""
    levels = _levels(packed, kind, arch)
    require(group_size == -1 or group_size > 0, "group_size must be positive, or -1")
    require(scale.ndim == 1 + (group_size > 0), "the scale's rank does not fit group_size")
    same(scale.shape[-1], levels.shape[1], "the counts of scales and of outputs")
    scale = scale.astype(wide(scale.dtype))
    if group_size > 0:
        scale = op.index_select(scale, iota(levels.shape[0]) // group_size, 0)
    return levels.astype(scale.dtype) * scale


@composite()
def weight_dequantize(x: Tensor, scale: Tensor, algo: str, group_size: int) -> Tensor:
    return _weight(x, scale, algo.removeprefix("weight_only_"), 80, group_size).astype(scale.dtype)


@composite(widen=True)
def weight_only_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    weight_scale: Tensor,
    weight_dtype: str,
    arch: int,
    group_size: int,
) -> Tensor:
    return plus(x @ _weight(weight, weight_scale, weight_dtype, arch, group_size).astype(x.dtype), bias)


@composite(widen=True)
def apply_per_channel_scale(x: Tensor, scales: Tensor) -> Tensor:
    return x * scales
