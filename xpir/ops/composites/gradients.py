"""Grad ops that receive too little of the forward call for their meaning to be derived from it."""

from xpir.ops import Scalar, Tensor, broadcast_shapes, composite, op, same_shape, scalar, sum_to


@composite("reshape_grad", "flatten_grad")
def reshape_grad(x: Tensor, out_grad: Tensor) -> Tensor:
    return out_grad.reshape(x.shape)


@composite("split_grad", "split_with_num_grad")
def split_grad(out_grad: list[Tensor], axis: Scalar) -> Tensor:
    return op.concat(out_grad, axis)


@composite()
def dropout_grad(mask: Tensor, out_grad: Tensor, p: Scalar, is_test: bool, mode: str) -> Tensor:
    if is_test:
        return op.dropout(out_grad, None, p, True, mode)[0]
    kept = out_grad / scalar(1 - p, out_grad.dtype) if mode == "upscale_in_train" and p != 1 else out_grad
    return op.where(mask.astype("bool"), kept, 0)


@composite(ignores=["target_shape"])
def expand_as_grad(x: Tensor, out_grad: Tensor) -> Tensor:
    same_shape(broadcast_shapes(x.shape, out_grad.shape), out_grad.shape)
    return sum_to(out_grad, x.shape)


@composite("unbind_grad", "unstack_grad")
def unstack_grad(out_grad: list[Tensor], axis: int) -> Tensor:
    return op.stack(out_grad, axis)


@composite()
def pixel_shuffle_grad(out_grad: Tensor, upscale_factor: int, data_format: str) -> Tensor:
    return op.pixel_unshuffle(out_grad, upscale_factor, data_format)


@composite()
def pixel_unshuffle_grad(out_grad: Tensor, downscale_factor: int, data_format: str) -> Tensor:
    return op.pixel_shuffle(out_grad, downscale_factor, data_format)


@composite(widen=True)
def reciprocal_grad(out: Tensor, out_grad: Tensor) -> Tensor:
    return -out_grad * op.conj(out * out)


@composite(widen=True)
def rsqrt_grad(out: Tensor, out_grad: Tensor) -> Tensor:
    return out_grad * out * out * out * -0.5


@composite(widen=True)
def selu_grad(out: Tensor, out_grad: Tensor, scale: float, alpha: float) -> Tensor:
    return out_grad * op.where(out > 0, scale, out + scale * alpha)


@composite(widen=True)
def huber_loss_grad(residual: Tensor, out_grad: Tensor, delta: float) -> tuple[Tensor, Tensor]:
    of_label = out_grad * op.clip(residual, -delta, delta)
    return -of_label, of_label
