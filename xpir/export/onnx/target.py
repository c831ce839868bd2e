"""ONNX as a target of xDSL's own tools."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from xpir.dialects.verify import verify
from xpir.errors import PipelineError
from xpir.export.onnx import DEFAULT_OPSET
from xpir.formats.plugin import reported
from xpir.transforms import run_pipeline
from xpir.transforms.erase_placements import erase_placements


@dataclass(frozen=True)
class OnnxTarget(Target):
    """Saves the program at `path`, with no optimisation beyond the passes that ran before."""

    name = "onnx"

    path: str = ""
    opset: int = DEFAULT_OPSET

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        from xpir.export.onnx.convert import export_onnx

        with reported():
            if not self.path:
                raise PipelineError("""ONNX is binary, so it needs a file: -t 'onnx{path="model.onnx"}'""")
            verify(module)
            erase_placements(module)
            run_pipeline(module, "kernel-to-pd-op,remove-inplace,dce")
            export_onnx(module, Path(self.path), self.opset)
