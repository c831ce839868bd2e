"""Grad ops that receive too little of the forward call for their meaning to be derived from it."""

from xpir.ops import Scalar, Tensor, composite, op, scalar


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
