"""Moves between variables, devices and layouts, which change no value."""

import sys

import numpy as np

from xpir.errors import UnsupportedError
from xpir.ops import Tensor, composite


@composite(
    "memcpy",
    "memcpy_d2h",
    "memcpy_h2d",
    "shadow_feed",
    "share_data",
    "onednn_to_paddle_layout",
    ignores=("dst_place_type", "dst_layout"),
)
def transfer(x: Tensor) -> Tensor:
    return x


@composite("assign_out_", ignores=("output",))
def assign_out(x: Tensor) -> Tensor:
    return x


_DETAILS = [f"print_tensor_{detail}" for detail in ("name", "type", "shape", "layout", "lod")]


@composite("print", ignores=["message", "summarize", "print_phase", "is_forward", *_DETAILS])
def show(in_: Tensor, first_n: int) -> Tensor:
    """Only the NumPy engine prints. The exports pass the value on."""
    if first_n > 0:
        raise UnsupportedError("print with a first_n is not implemented")
    return in_


@show.kernel
def _(in_: np.ndarray, message: str, summarize: int, print_phase: str, is_forward: bool) -> np.ndarray:
    if print_phase.upper() in ("BOTH", "FORWARD" if is_forward else "BACKWARD"):
        values = in_.ravel()[: None if summarize < 0 else summarize]
        print(message, f"{in_.dtype}{list(in_.shape)}", values.tolist(), file=sys.stderr)
    return in_
