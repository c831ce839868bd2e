"""Reads an op's `{name:value,...}`."""

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.ir import Attribute

from xpir.formats.text.attributes import KEY, typed
from xpir.formats.text.literals import STRING, read_literal
from xpir.formats.text.scanner import Scanner, token

# Nearly every entry is one of these. Its text alone then finds the attribute, once it has been read once.
_PLAIN_ENTRY = token(
    rf"({KEY}):({STRING}|\[[\w.,+-]*+\]|[\w.+-]++(?:\([\w:]*+\))?|<backend:[\w|:()]*+>)(?:,|(\}}))"
)
_KEY = token(rf"({KEY})\s*+:")


class Entry(NamedTuple):
    text: str
    position: int


class DictionaryReader:
    """Finds entries first and makes attributes later, because one entry may give the kinds of the rest."""

    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self.known: dict[tuple[str, str | None], Attribute] = {}

    def entries(self) -> dict[str, Entry]:
        """Reads from just inside the opening brace to just past the closing one."""
        scanner = self.scanner
        entries: dict[str, Entry] = {}
        is_closed = scanner.accept("}")
        while not is_closed:
            if found := scanner.take(_PLAIN_ENTRY):
                entry, is_closed = Entry(found[2], found.start(2)), found[3] is not None
            else:
                found = scanner.need(_KEY, "an attribute's name and ':'")
                read_literal(scanner)
                entry = Entry(scanner.text[found.end() : scanner.position], found.end())
                if not (is_closed := scanner.accept("}")) and not scanner.accept(","):
                    raise scanner.expected("',' or '}'")
            if found[1] in entries:
                raise scanner.error(f"attribute {found[1]!r:.60} is given twice", found.start(1))
            entries[found[1]] = entry
        return entries

    def attribute(self, entry: Entry, kind: str | None) -> Attribute:
        if (attribute := self.known.get((entry.text, kind))) is None:
            scanner = self.scanner
            resume, scanner.position = scanner.position, entry.position
            attribute = typed(scanner, read_literal(scanner), kind)
            if scanner.position != entry.position + len(entry.text):
                raise scanner.expected("',' or '}'")
            scanner.position = resume
            self.known[entry.text, kind] = attribute
        return attribute

    def attributes(self, entries: Mapping[str, Entry], kinds: Mapping[str, str]) -> dict[str, Attribute]:
        return {key: self.attribute(entry, kinds.get(key)) for key, entry in entries.items()}
