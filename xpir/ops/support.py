"""What each op supports. `tools/make_support.py` computes the table from the definitions' sample calls."""

from pathlib import Path

BEHAVIOURS = ("shape", "run", "grad", "shard", "mlir", "onnx")
TABLE = Path(__file__).with_suffix(".tsv")


def support() -> dict[str, dict[str, bool]]:
    rows = (line.split("\t") for line in TABLE.read_text(encoding="utf-8").splitlines())
    return {name: {behaviour: behaviour in held.split() for behaviour in BEHAVIOURS} for name, held in rows}
