"""Prints ops of MLIR's upstream dialects, which is what a lowered program holds."""

from io import StringIO

from xdsl.dialects.builtin import Builtin, UnknownLoc
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer


class UpstreamPrinter(Printer):
    """Formats each shared attribute once, and gives the locations that say something."""

    def __init__(self, generic: bool = False) -> None:
        self._pieces: list[str] = []
        self._texts: dict[int, tuple[Attribute, str]] = {}
        super().__init__(StringIO(), print_generic_format=generic)
        self._write = self._pieces.append  # pyright: ignore[reportAttributeAccessIssue]

    def format(self, op: Operation, resources: bool = False) -> str:
        """With `resources`, the text ends with the blobs that xDSL's own store holds for it."""
        self.print_op(op)
        if resources:
            self.print_metadata([Builtin])
        return "".join(self._pieces) + "\n"

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if "\n" in text:
            super().print_string(text, indent=indent)
        else:
            self._pieces.append(text)

    def print_attribute(self, attribute: Attribute) -> None:
        if known := self._texts.get(id(attribute)):
            self._pieces.append(known[1])
            return
        start = len(self._pieces)
        super().print_attribute(attribute)
        self._texts[id(attribute)] = attribute, "".join(self._pieces[start:])

    def print_op(self, op: Operation) -> None:
        super().print_op(op)
        if not isinstance(op.location, UnknownLoc):
            self.print_string(" ")
            self.print_attribute(op.location)
