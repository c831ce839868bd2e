"""Moves between variables, devices and layouts, which change no value."""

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
