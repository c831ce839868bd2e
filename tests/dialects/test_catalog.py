"""The catalog holds what the Paddle wheel says."""

import subprocess
import sys
from pathlib import Path

from xpir.dialects import catalog


def test_the_catalog_is_current():
    code = "from tools.make_catalog import *; raise SystemExit(CATALOG.read_text() != catalog_text())"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0


def test_every_row_parses_into_distinct_arguments():
    names = [name for name in catalog.names() if name.startswith("pd_op.")]
    assert len(names) > 1580
    for signature in map(catalog.signature, names):
        declared = [item.name for item in (*signature.operands, *signature.attributes)]
        assert sorted(declared) == sorted(set(signature.arguments)), signature.name
