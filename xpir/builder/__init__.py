"""The Python API that emits ops."""

from xpir.builder.builder import Builder
from xpir.builder.emitter import Emitter
from xpir.builder.operations import op
from xpir.ops import Tensor, cond, while_loop

__all__ = ["Builder", "Emitter", "Tensor", "cond", "op", "while_loop"]
