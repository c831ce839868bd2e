"""The manual's `sh` and `python` blocks run, page by page, in a folder that holds only the examples."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_UPSTREAM = re.compile(r"mlir-opt|mlir-runner|--engine mlir|xpir view|mlir\.ir")


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def _case(page):
    is_upstream = any(NEEDS_UPSTREAM.search(code) for _, code in blocks(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.upstream] * is_upstream)


@pytest.mark.parametrize("page", [_case(page) for page in PAGES if blocks(page)])
def test_blocks_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    # One Python process runs the page, so that a block sees the names that earlier ones defined.
    shell = "__import__('subprocess').run(['bash', '-eo', 'pipefail', '-c', {!r}], check=True)\n"
    script = "".join(code if language == "python" else shell.format(code) for language, code in blocks(page))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    (tmp_path / "page.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
