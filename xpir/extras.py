"""Imports of optional dependencies."""

from importlib import import_module
from types import ModuleType

from xpir.errors import MissingExtraError


def require_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that holds it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'this needs {module}; in your xpir checkout, run: pip install ".[{extra}]"'
        ) from error
