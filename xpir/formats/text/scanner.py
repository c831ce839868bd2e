"""A cursor over Paddle's printed text, whose errors give the line and the column."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from xdsl.utils.exceptions import VerifyException

from xpir.errors import FormatError, LimitError, VerifyError, XpirError
from xpir.limits import MAX_NESTING

T = TypeVar("T")

_SPACE = re.compile(r"\s*")
_SHOWN = re.compile(r"[^\r\n]{1,24}")


def token(pattern: str) -> re.Pattern[str]:
    """A pattern for `Scanner.take`: white space may come before it."""
    return re.compile(rf"\s*+(?:{pattern})", re.ASCII)


_INTEGER = token(r"(-?\d{1,19})(?![\w.])")


class Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.position):
            self.position = found.end()
        return found

    def need(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        if found := self.take(pattern):
            return found
        raise self.expected(what)

    def accept(self, literal: str) -> bool:
        start = self.position
        if not self.text.startswith(literal, start):
            start = self.next_position()
            if not self.text.startswith(literal, start):
                return False
        self.position = start + len(literal)
        return True

    def expect(self, literal: str) -> None:
        if not self.accept(literal):
            raise self.expected(f"'{literal}'")

    def items(self, read: Callable[[], T], closer: str) -> list[T]:
        """Items with commas between them, up to and including `closer`."""
        if self.accept(closer):
            return []
        found = [read()]
        while self.accept(","):
            found.append(read())
        if not self.accept(closer):
            raise self.expected(f"',' or '{closer}'")
        return found

    def integer(self) -> int:
        found = self.need(_INTEGER, "an integer")
        if not -(2**63) <= (value := int(found[1])) < 2**63:
            raise self.error(f"{value} does not fit in 64 bits", found.start(1))
        return value

    def integers(self) -> list[int]:
        self.expect("[")
        return self.items(self.integer, "]")

    def check_depth(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise self.error(f"nested more than {MAX_NESTING} deep", kind=LimitError)

    @contextmanager
    def blaming(self, position: int) -> Iterator[None]:
        """Gives this place to a fault that a dialect finds in what was read."""
        try:
            yield
        except VerifyException as error:
            raise self.error(str(error), position) from None
        except VerifyError as error:
            raise self.error(error.cause, position) from None

    def next_position(self) -> int:
        """Where the next token starts."""
        space = _SPACE.match(self.text, self.position)
        assert space is not None
        return space.end()

    def line_of(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def error(
        self, cause: str, position: int | None = None, kind: type[XpirError] = FormatError
    ) -> XpirError:
        if position is None:
            position = self.next_position()
        column = position - self.text.rfind("\n", 0, position)
        return kind(cause, place=f"line {self.line_of(position)}, column {column}")

    def expected(self, what: str) -> XpirError:
        if shown := _SHOWN.match(self.text, self.next_position()):
            return self.error(f"expected {what}, found {shown[0]!r}")
        return self.error(f"expected {what}, but the text ends early", len(self.text.rstrip()))
