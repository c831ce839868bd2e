"""PaddlePaddle's intermediate representation (PIR) in pure Python, on xDSL."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xpir.bindings import from_mlir as from_mlir
    from xpir.bindings import to_mlir as to_mlir
    from xpir.builder import Builder as Builder
    from xpir.builder import cond as cond
    from xpir.builder import op as op
    from xpir.builder import while_loop as while_loop
    from xpir.dialects.placements import Mesh as Mesh
    from xpir.dialects.placements import Partial as Partial
    from xpir.dialects.placements import Replicate as Replicate
    from xpir.dialects.placements import Shard as Shard
    from xpir.errors import XpirError as XpirError
    from xpir.ops.custom import register_op as register_op
    from xpir.program import Program as Program
    from xpir.program import load as load
    from xpir.runtime.ranks import Ranks as Ranks
    from xpir.sharding.builder import DistBuilder as DistBuilder

__version__ = "0.1.0"

# Each public name and its module, which is imported on first use so that `import xpir` costs nothing.
_EXPORTS = {
    "Builder": "builder",
    "DistBuilder": "sharding.builder",
    "Mesh": "dialects.placements",
    "Partial": "dialects.placements",
    "Program": "program",
    "Ranks": "runtime.ranks",
    "Replicate": "dialects.placements",
    "Shard": "dialects.placements",
    "XpirError": "errors",
    "cond": "builder",
    "from_mlir": "bindings",
    "load": "program",
    "op": "builder",
    "register_op": "ops.custom",
    "to_mlir": "bindings",
    "while_loop": "builder",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'xpir' has no attribute {name!r}")
    return getattr(import_module(f"xpir.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_EXPORTS})
