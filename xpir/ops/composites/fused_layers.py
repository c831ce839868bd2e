"""Linear layers and elementwise work that Paddle's predictor, or a model's author, has fused."""

from collections.abc import Callable
from typing import Any

from xpir.errors import UnsupportedError
from xpir.ops import Scalar, Tensor, composite, op, require, same, same_shape
from xpir.ops.composites.quantization import rounded
from xpir.symbolic import product

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    **dict.fromkeys(("", "none", "identity"), lambda x: x),
    **dict.fromkeys(("swish", "silu"), lambda x: op.silu(x)),
    "relu": lambda x: op.relu(x),
    "sigmoid": lambda x: op.sigmoid(x),
    "tanh": lambda x: op.tanh(x),
    "gelu": lambda x: op.gelu(x, False),
    "gelu_erf": lambda x: op.gelu(x, False),
    "gelu_tanh": lambda x: op.gelu(x, True),
}
_FULLY_CONNECTED_PADDING = 4
_PRECISIONS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}


def activated(x: Tensor, name: str) -> Tensor:
    if name not in _ACTIVATIONS:
        raise UnsupportedError(f"the fused activation {name!r} is not implemented")
    return _ACTIVATIONS[name](x)


def plus(x: Tensor, y: Tensor | None) -> Tensor:
    return x if y is None else x + y.astype(x.dtype)


def dropped(x: Tensor, p: Scalar, is_test: bool, mode: str) -> Tensor:
    mode = "downgrade_in_infer" if mode == "downscale_in_infer" else mode
    return op.dropout(x, None, p, is_test, mode)[0]


def quantized(x: Tensor, scale: float, round_type: int, highest: float, lowest: float) -> Tensor:
    """The int8 result that a fused op gives if its scale is positive."""
    if highest > 127:
        raise UnsupportedError(f"quant_max_bound={highest}, which asks for 8-bit floats, is not implemented")
    return op.clip(rounded(x * (highest * scale), round_type), lowest, highest).astype("int8")


@composite("fc", "gemm_epilogue", widen=True)
def fc(
    input: Tensor,
    w: Tensor,
    bias: Tensor | None,
    in_num_col_dims: int,
    activation_type: str,
    padding_weights: bool,
) -> Tensor:
    require(w.ndim == 2, "the weight must be a matrix")
    require(0 < in_num_col_dims < input.ndim, "in_num_col_dims must leave axes on both sides")
    if padding_weights:
        w = w[:-_FULLY_CONNECTED_PADDING, :-_FULLY_CONNECTED_PADDING]
    rows = input.reshape((*input.shape[:in_num_col_dims], product(input.shape[in_num_col_dims:])))
    return activated(plus(rows @ w, bias), activation_type)


@composite(widen=True)
def fused_gemm_epilogue(
    x: Tensor, y: Tensor, bias: Tensor, trans_x: bool, trans_y: bool, activation: str
) -> Tensor:
    require(x.ndim == 2 or not trans_x, "only a matrix can be transposed")
    return activated(
        op.matmul(x, y, trans_x, trans_y) + bias, "gelu_tanh" if activation == "gelu" else activation
    )


@composite(widen=True)
def fusion_repeated_fc_relu(x: Tensor, w: list[Tensor], bias: list[Tensor]) -> tuple[Any, Tensor]:
    same(len(w), len(bias), "the counts of weights and of biases")
    layers = [x]
    for weight, shift in zip(w, bias, strict=True):
        layers.append(op.relu(layers[-1] @ weight + shift))
    return layers[1:-1], layers[-1]


@composite(widen=True)
def fusion_squared_mat_sub(x: Tensor, y: Tensor, scalar: float) -> tuple[Tensor, ...]:
    squares = [op.square(each) for each in (x, y, x @ y)]
    return *squares, (squares[2] - squares[0] @ squares[1]) * scalar


@composite()
def fusion_transpose_flatten_concat(
    x: list[Tensor], trans_axis: tuple[int, ...], flatten_axis: int, concat_axis: int
) -> Tensor:
    turned = [each.transpose(trans_axis) for each in x]
    flat = [y.reshape([product(y.shape[:flatten_axis]), product(y.shape[flatten_axis:])]) for y in turned]
    return op.concat(flat, concat_axis)


@composite()
def fused_bias_act(
    x: Tensor,
    bias: Tensor | None,
    dequant_scales: Tensor | None,
    shift: Tensor | None,
    smooth: Tensor | None,
    act_method: str,
    compute_dtype: str,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> Tensor:
    """`x` may be the int32 product of a quantised layer. Only a quantised result is shifted and smoothed."""
    dtype = x.dtype
    if dtype == "int32":
        require(compute_dtype in _PRECISIONS, "int32 needs a compute_dtype of fp16, bf16 or fp32")
        require(dequant_scales is not None, "int32 needs dequant_scales")
        x, dtype = x.astype("float32") * dequant_scales, _PRECISIONS[compute_dtype]
    x = plus(x.astype("float64" if dtype == "float64" else "float32"), bias)
    if act_method in ("geglu", "swiglu"):
        gate, value = op.split_with_num(x, 2, -1)
        x = activated(gate, "gelu" if act_method == "geglu" else "silu") * value
    else:
        x = activated(x, act_method)
    if quant_scale <= 0:
        return x.astype(dtype)
    if shift is not None and smooth is not None:
        x = plus(x, shift) * smooth.astype(x.dtype)
    return quantized(x, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)


@composite(ignores=["seed_tensor", "seed", "fix_seed"], widen=True)
def fused_dropout_add(x: Tensor, y: Tensor, p: float, is_test: bool, mode: str) -> Tensor:
    same_shape(x.shape, y.shape)
    return dropped(x, p, is_test, mode) + y


@composite(ignores=["exhaustive_search"], widen=True)
def fused_scale_bias_add_relu(
    x1: Tensor,
    scale1: Tensor,
    bias1: Tensor,
    x2: Tensor,
    scale2: Tensor | None,
    bias2: Tensor | None,
    fuse_dual: bool,
) -> Tensor:
    require(not fuse_dual or (scale2 is not None and bias2 is not None), "fuse_dual needs scale2 and bias2")
    return op.relu(x1 * scale1 + bias1 + (x2 * scale2 + bias2 if fuse_dual else x2))


def _aligned(x: Tensor, y: Tensor, axis: int) -> list[Tensor]:
    """The operand of lower rank starts at `axis` of the other, or with -1 ends where the other does."""
    spare = abs(x.ndim - y.ndim)
    require(-1 <= axis <= spare or not spare, f"the smaller operand cannot start at axis {axis}")
    ones = () if axis == -1 else (1,) * (spare - axis)
    return [a.reshape((*a.shape, *ones)) if a.ndim < b.ndim else a for a, b in ((x, y), (y, x))]


def _fused_elementwise(name: str, plain: str) -> None:
    @composite(f"fused_elementwise_{name}", widen=True)
    def _(
        x: Tensor,
        y: Tensor,
        axis: int,
        fuse_activation: str,
        fuse_alpha: float,
        fuse_beta: float,
        fused_output_scale: float,
        fused_unsqueeze2_axes: tuple[int, ...],
    ) -> Tensor:
        out = getattr(op, plain)(*_aligned(x, y, axis))
        if fuse_activation == "clip":
            out = op.clip(out, fuse_alpha, fuse_beta)
        elif fuse_activation == "leaky_relu":
            out = op.leaky_relu(out, fuse_alpha)
        elif fuse_alpha != (fuse_activation == "swish"):  # oneDNN reads it as a slope
            raise UnsupportedError(f"{fuse_activation!r} with fuse_alpha={fuse_alpha} is not implemented")
        else:
            out = activated(out, fuse_activation)
        out = out if fused_output_scale == 1 else out * fused_output_scale
        return op.unsqueeze(out, fused_unsqueeze2_axes) if fused_unsqueeze2_axes else out


_fused_elementwise("add", "add")
_fused_elementwise("sub", "subtract")
_fused_elementwise("mul", "multiply")
_fused_elementwise("div", "divide")


@composite(
    "fused_elemwise_activation",
    "fused_elemwise_add_activation",
    ignores=["save_intermediate_out"],
    widen=True,
)
def fused_elemwise_activation(
    x: Tensor, y: Tensor, functor_list: tuple[str, ...], axis: int, scale: float
) -> tuple[Tensor, Tensor]:
    """The list names the outer function, then the inner: `add(x, relu(y))`, or `relu(add(x, y))`."""
    binaries = {"elementwise_add": op.add, "elementwise_mul": op.multiply}
    require(
        len(functor_list) == 2 and len(binaries.keys() & functor_list) == 1,
        "it takes one function of each arity",
    )
    outer, inner = functor_list

    def unary(name: str, value: Tensor) -> Tensor:
        return value * scale if name == "scale" else activated(value, "gelu_tanh" if name == "gelu" else name)

    if outer in binaries:
        between = unary(inner, y)
        return binaries[outer](*_aligned(x, between, axis)), between
    between = binaries[inner](*_aligned(x, y, axis))
    return unary(outer, between), between
