"""The wheel and the repository's URL install into a clean environment, and work outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.upstream  # they need a package index


def wheel(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    return next(folder.glob("xpir-*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_a_clean_install_does_the_main_job(source, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *arguments):
        command = [tmp_path / "env/bin" / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python"]
    subprocess.run([*pip, "install", "-q", "--no-compile", source(tmp_path)], env=environment, check=True)
    assert sum(file.stat().st_size for file in (tmp_path / "env/lib").rglob("*")) < 100e6
    shutil.copytree(ROOT / "examples/models/convnet", tmp_path / "model")

    assert run("xpir", "opt", "model", "-O", "-o", "fast.json").returncode == 0
    assert "float32" in run("xpir", "run", "fast.json", "-i", "model/input.npz").stdout
    assert "pd_op.conv2d" in run("xdsl-opt", "model/inference.json", "-p", "cse,dce").stdout
    assert "pd_op.softmax" in run("xpir", "ops").stdout
    assert 'pip install ".[view]"' in run("xpir", "view", "model", "-o", "model.html").stderr
    (package,) = (tmp_path / "env/lib").glob("*/site-packages/xpir")
    for name in (
        "py.typed",
        "dialects/catalog.tsv",
        "dialects/pir.irdl",
        "builder/operations.pyi",
        "view/page.js",
    ):
        assert (package / name).is_file(), name
