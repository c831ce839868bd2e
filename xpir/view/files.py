"""From a program to a picture on disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from xpir.errors import UnsupportedError
from xpir.formats.atomic import write_file
from xpir.view.diagram import Diagram
from xpir.view.drawing import page, svg


def _seconds_by_op(module: ModuleOp, inputs: Mapping[str, Any]) -> dict[int, float]:
    """Of a warm run of the ops as they stand."""
    from xpir.runtime.runner import Runner

    runner = Runner(module)
    for _ in range(2):
        runner(inputs)
    return {number: s for timing in runner.profile(inputs).values() for number, s in timing.by_op.items()}


def draw(module: ModuleOp, path: Path, title: str, inputs: Mapping[str, Any] | None = None) -> None:
    if (suffix := path.suffix.lower()) not in (".svg", ".html"):
        raise UnsupportedError("a picture's name must end in .svg or .html", file=str(path))
    diagram = Diagram(module, None if inputs is None else _seconds_by_op(module, inputs))
    write_file(path, (svg(diagram) if suffix == ".svg" else page(diagram, title)).encode())
