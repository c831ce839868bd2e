"""The errors that users see: each says where and why, and never needs a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class XpirError(Exception):
    """Bad input or an impossible request. The command line prints it and exits 1."""

    def __init__(self, cause: str, *, place: str | None = None, file: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place
        self.file = file

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.place, self.cause) if part)


class FormatError(XpirError):
    """A file is not what it should be."""


class VerifyError(XpirError):
    """A program breaks a rule of its dialect."""


class ShapeError(VerifyError):
    """Operands cannot fit their op."""


class UnsupportedError(XpirError):
    """The request is sound, but xpir cannot meet it exactly."""


class LimitError(XpirError):
    """Input is past a stated limit."""


class WeightsError(XpirError):
    """Weights are missing, or do not belong to their program."""


class InputError(XpirError):
    """The arrays, names or sizes given for a program do not suit it."""


class MissingExtraError(XpirError):
    """An optional dependency is not installed."""


class PipelineError(XpirError):
    """A pipeline names a pass or an option that does not exist, or breaks xDSL's syntax."""


@contextmanager
def in_file(file: str | None) -> Iterator[None]:
    """An error that names no file yet is about this one."""
    try:
        yield
    except XpirError as error:
        error.file = error.file or file
        raise
