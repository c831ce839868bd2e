"""`op`, for users. The stub beside this file gives editors and type checkers every op's arguments."""

from xpir.ops import op

__all__ = ["op"]
