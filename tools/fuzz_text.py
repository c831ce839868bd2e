"""Fuzzes the reader of Paddle's printed text: `python -m tools.fuzz_text -max_total_time=300`.

It needs atheris (`pip install atheris`), and passes its arguments on to libFuzzer.
"""

import contextlib
import random
import re
import sys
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


def main() -> None:
    import atheris

    with atheris.instrument_imports(include=["xpir"]):
        check(SEEDS[0])

    def next_input(data: bytes, size: int, seed: int) -> bytes:
        chance = random.Random(seed)
        text = data.decode(errors="replace") if len(data) > 100 and seed % 4 else chance.choice(SEEDS)
        return mutate(text, chance).encode()[:size]

    arguments = [sys.argv[0], "-max_len=8192", "-len_control=0", *sys.argv[1:]]
    atheris.Setup(arguments, lambda data: check(data.decode(errors="replace")), custom_mutator=next_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
