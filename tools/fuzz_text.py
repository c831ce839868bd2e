"""What `python -m tools.fuzz pir` adds for Paddle's printed text: seeds, token mutations and a check."""

import contextlib
import random
import re
from pathlib import Path

SEEDS = [path.read_text() for path in sorted((Path(__file__).parents[1] / "tests/text").rglob("*.pir"))]
_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_ODD_TOKENS = ["9" * 30, "-", "0", "1e999", "\\", "\r\n", "\0", "é", "٣", "I0102 03:04:05.6 7 a.cc:8] ", "//"]
_TOKENS = sorted({token for seed in SEEDS for token in _TOKEN.findall(seed)}) + _ODD_TOKENS


def mutate(text: str, chance: random.Random) -> str:
    """Replaces, inserts or drops a few tokens, so that much of the text stays well formed."""
    tokens = _TOKEN.findall(text)
    for _ in range(chance.choice((1, 1, 2, 4))):
        at, source = chance.randint(0, len(tokens)), chance.randint(0, len(tokens))
        new = chance.choice(([], [chance.choice(_TOKENS)], tokens[source : source + chance.randint(1, 30)]))
        tokens[at : at + chance.choice((0, 1, 1, chance.randint(2, 30)))] = new
    return "".join(tokens)


def check(text: str) -> bool:
    """Whether the text is a program. If it is, what is written for it must read back the same."""
    from xpir.dialects.verify import verify
    from xpir.errors import UnsupportedError, XpirError
    from xpir.formats.files import format_program
    from xpir.formats.text.reader import read_text
    from xpir.formats.text.writer import write_text

    try:
        verify(module := read_text(text))
        written = write_text(module)
    except XpirError:
        return False
    verify(again := read_text(written))
    assert write_text(again) == written
    with contextlib.suppress(UnsupportedError):
        format_program(module, ".json")
    return True
