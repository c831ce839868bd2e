"""What xpir adds to xDSL's own tools. Every run of them imports this module, so it loads nothing yet."""

from functools import partial
from importlib import import_module
from typing import Any

from xdsl.universe import Universe

from xpir.dialects import DIALECT_NAMES
from xpir.transforms import PASSES, pass_class

# By name, the module and class within the xpir package. A frontend's name is its files' extension.
FRONTENDS = {
    "json": "formats.plugin.JsonFrontend",
    "pir": "formats.plugin.TextFrontend",
    "txt": "formats.plugin.TxtFrontend",
    "log": "formats.plugin.LogFrontend",
}
TARGETS = {
    "onnx": "export.onnx.target.OnnxTarget",
    "pir-json": "formats.plugin.JsonTarget",
    "pir-text": "formats.plugin.TextTarget",
}

# A plug-in cannot replace these. xDSL's own are right on xpir's dialects, through the ops' traits.
_XDSL_PASSES = ("canonicalize", "cse", "dce")


def _load(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"xpir.{module}"), name)


def _dialect(name: str) -> Any:
    return _load("dialects.create.load_dialect")(name)


UNIVERSE = Universe(
    all_dialects={name: partial(_dialect, name) for name in DIALECT_NAMES},
    all_passes={name: partial(pass_class, name) for name in PASSES if name not in _XDSL_PASSES},
    all_frontends={name: partial(_load, path) for name, path in FRONTENDS.items()},
    all_targets={name: partial(_load, path) for name, path in TARGETS.items()},
)
