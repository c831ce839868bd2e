"""Fuzz a parser with atheris: `python -m tools.fuzz json|mlir|pir|weights [-max_total_time=60] [CORPUS]`.

Any input must give a clear error or a valid program. A valid program must also survive saving and loading.
Needs `pip install atheris`. The test suite runs the same checks on seeded mutations, without it.
"""

import io
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tools import fuzz_text

EXAMPLES = Path(__file__).parent.parent / "examples/models"
TARGETS = ("json", "mlir", "pir", "weights")
ODD_VALUES = [None, True, -1, 0, 1, 2, 9, -(2**63), 2**31, 2**64, 0.5, 1e39, "", "NULL", "p", '"\\\n', [], {}]


def check(target: str, data: bytes) -> bool:
    """Whether the input is accepted. Any exception is a fault in xpir."""
    from xpir.errors import XpirError

    try:
        _check_weights(data) if target == "weights" else _check_program(data, f".{target}")
    except XpirError as error:
        assert error.cause
        return False
    return True


def _check_program(data: bytes, suffix: str) -> None:
    from xpir.errors import UnsupportedError, XpirError
    from xpir.formats.files import format_program, parse_program

    module = parse_program(data, suffix)
    as_mlir = format_program(module, ".mlir")
    with suppress(UnsupportedError):
        as_json = format_program(module, ".json")
        try:
            again = [parse_program(as_json.encode()), parse_program(as_mlir.encode(), ".mlir")]
        except XpirError as error:
            raise AssertionError(f"xpir cannot read what it wrote: {error}") from error
        for other in again:
            assert comparable(json.loads(format_program(other, ".json"))) == comparable(json.loads(as_json))


def comparable(value: Any) -> Any:
    """A program's JSON, less the order of named attributes and the spelling of NaN."""
    if isinstance(value, dict):
        return {
            key: "NAN" if (key, item) == ("VD", "NaN") else comparable(item) for key, item in value.items()
        }
    if not isinstance(value, list):
        return repr(value) if isinstance(value, float) else value  # -0.0 is not 0.0
    items = [comparable(item) for item in value]
    is_named = all(isinstance(item, dict) and "N" in item for item in items)
    return sorted(items, key=lambda item: str(item["N"])) if is_named else items


def _check_weights(data: bytes) -> None:
    from xpir.formats.pdiparams import WeightsFile

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "fuzzed.pdiparams")).write_bytes(data)
        file, copy = WeightsFile(path), io.BytesIO()
        for record in file.records:
            assert file.array(record).nbytes == record.end - record.data
            file.copy(record, copy)
        assert copy.getvalue() == data


def seeds(target: str) -> list[bytes]:
    import xpir
    from xpir.formats.files import format_program

    folders = [EXAMPLES / "mlp", EXAMPLES / "loop"]
    if target == "weights":
        return [(EXAMPLES / "loop/inference.pdiparams").read_bytes()]
    return [format_program(xpir.load(folder).module, f".{target}").encode() for folder in folders]


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, (dict, list)):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


def mutate_tree(data: bytes, chance: random.Random) -> bytes:
    """Valid JSON with one value dropped or replaced. Most changes to bytes stop at the JSON parser."""
    slots = list(_slots(tree := json.loads(data)))
    holder, key = chance.choice(slots)
    alike = [other[at] for other, at in slots if at == key]
    match chance.randrange(4):
        case 0:
            del holder[key]
        case 1:
            holder[key] = chance.choice(ODD_VALUES)
        case _:
            holder[key] = json.loads(json.dumps(chance.choice(alike)))
    return json.dumps(tree).encode()


def mutate_bytes(data: bytes, chance: random.Random) -> bytes:
    start, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
    insert = chance.choice([b"", chance.randbytes(1), b"\xff" * 9, b"9" * 30, data[other : other + 12]])
    return data[:start] + insert + data[start + chance.choice([0, 1, len(insert), 12]) :]


def main() -> None:
    import atheris

    if len(sys.argv) < 2 or (target := sys.argv[1]) not in TARGETS:
        sys.exit(__doc__)

    def attempt(data: bytes) -> None:
        check(target, data)
        if target == "pir":
            fuzz_text.check(data.decode(errors="replace"))

    with atheris.instrument_imports(include=["xpir"]):
        examples = seeds(target)
        attempt(examples[0])  # imports the parser
    if target == "pir":
        examples += [text.encode() for text in fuzz_text.SEEDS]

    def mutate(data: bytes, max_size: int, seed: int) -> bytes:
        if target == "json" and seed % 4:
            with suppress(ValueError, IndexError, RecursionError):
                return mutate_tree(data, random.Random(seed))[:max_size]
        if target == "pir" and seed % 4:
            return fuzz_text.mutate(data.decode(errors="replace"), random.Random(seed)).encode()[:max_size]
        return atheris.Mutate(data, max_size)

    with tempfile.TemporaryDirectory() as corpus:
        for number, example in enumerate(examples):
            Path(corpus, str(number)).write_bytes(example)
        arguments = [sys.argv[0], corpus, "-timeout=10", "-max_len=16384", *sys.argv[2:]]
        atheris.Setup(arguments, attempt, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
