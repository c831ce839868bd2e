"""Finds a printed program, and each of its lines, among what a log puts around them."""

import re

from xpir.formats.text.scanner import Scanner

# An op, the arguments of a block, or a brace.
_STATEMENT = r"\([ \t]*+[%)]|\^|%|[{}]"
_OP = r"\([\w%, \t]*+\)[ \t]*+=[ \t]*+[\w\"]"
_GLOG = r"[IWEF]\d{4,8} \d\d:\d\d:\d\d\.\d+ +\w+ [^\s\]]+\]"
# A stamp, a rank or a quotation mark. It holds nothing that is part of an op, so no op passes for one.
_PREFIX = r"[^\n%\"{}^]*?"

# Blank lines, comments, and what another thread logged while the program was being printed.
_NOISE = rf"[ \t\r]*+(?://[^\n]*+|{_GLOG}(?![^\n]*?(?:{_OP})|[ \t]*+(?:{_STATEMENT}))[^\n]*+)?(?:\n|\Z)"
_BEFORE_STATEMENT = re.compile(rf"(?:{_NOISE})*+(?:{_PREFIX}(?={_STATEMENT}))?")
_OPENING = re.compile(r"^(?![ \t]*+//)[^\n%]*(?<!else )\{[ \t\r]*+\n", re.MULTILINE)
_FIRST_STATEMENT = re.compile(rf"{_OP}|\^kw:")
_BARE_OP = re.compile(rf"^(?![ \t]*+//){_PREFIX}(?={_FIRST_STATEMENT.pattern})", re.MULTILINE)
_STRAY_OP = re.compile(rf"\s*+(?:{_OP}|else\b)")
_EMPTY_PROGRAM = re.compile(r"\s*+\{(?=\s*+\}\s*+\Z)")


def skip_to_statement(scanner: Scanner) -> None:
    """Moves from the start of a line to the next statement, or to the text that stands in its place."""
    scanner.take(_BEFORE_STATEMENT)


def find_program(scanner: Scanner) -> int | None:
    """Moves just inside the next program's opening brace, and returns where that line starts."""
    if empty := scanner.take(_EMPTY_PROGRAM):
        return empty.end() - 1
    start = scanner.position
    while opening := _OPENING.search(scanner.text, scanner.position):
        scanner.position = opening.end()
        skip_to_statement(scanner)
        if _FIRST_STATEMENT.match(scanner.text, scanner.position):
            scanner.position = opening.end()
            return opening.start()
        scanner.position = scanner.text.rfind("\n", 0, scanner.position) + 1
    scanner.position = start
    return None


def check_end(scanner: Scanner) -> None:
    """Refuses ops straight after the closing brace: a brace too many must not cut a program short."""
    if _STRAY_OP.match(scanner.text, scanner.position):
        raise scanner.error("the program has ended, but its ops go on; a brace is missing or extra")


def find_bare_ops(scanner: Scanner) -> bool:
    """Moves to the first op of a text that was copied without its outer braces."""
    if first := _BARE_OP.search(scanner.text):
        scanner.position = first.start()
    return first is not None
