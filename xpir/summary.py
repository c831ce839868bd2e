"""The facts that `xpir info` gives."""

from collections import Counter
from contextlib import suppress
from math import inf, prod
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from xpir.dialects.create import counted_ops, paddle_name
from xpir.dialects.pd_kernel import KernelOp
from xpir.dialects.pir import ParameterOp, file_header
from xpir.dialects.types import shape_of
from xpir.errors import UnsupportedError
from xpir.ops.analysis import Shapes, infer_shapes
from xpir.ops.definition import Form
from xpir.ops.input_sizes import InputSizes
from xpir.ops.interface import inputs_of, outputs_of
from xpir.ops.survey import survey
from xpir.ops.tensor import Tensor
from xpir.symbolic import Dim, bounds, symbols_of
from xpir.transforms import run_pipeline

_TARGETS: dict[str, Form] = {"run": "kernel", "onnx": "onnx", "mlir": "linalg"}


class _Formulas:
    """Sizes as integers or text. One that is computed from a tensor's contents gets a symbol of its own."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes = shapes
        self.contents = {str(symbol) for symbol in shapes.scope.symbols if bounds(symbol)[0] == -inf}
        self.renamed: dict[Dim, Dim] = {}

    def text(self, size: Dim) -> int | str:
        if symbols_of(size) & self.contents:
            if size not in self.renamed:
                self.renamed[size] = self.shapes.scope.fresh("size")
            size = self.renamed[size]
        return size if isinstance(size, int) else str(size)

    def value(self, name: str, value: SSAValue, is_input: bool) -> dict[str, Any]:
        tensor = self.shapes[value]
        if type(tensor) is not Tensor:
            return {"name": name, "dtype": str(value.type), "shape": []}
        shape = tensor.shape if is_input else self.shapes.shape(value)
        return {"name": name, "dtype": tensor.dtype, "shape": [self.text(size) for size in shape]}


def summarise(module: ModuleOp) -> dict[str, Any]:
    ops = counted_ops(module)
    if any(isinstance(op, KernelOp) for op in ops):  # counted as they stand, but understood as plain ops
        with suppress(UnsupportedError):
            run_pipeline(module := module.clone(), "kernel-to-pd-op")
    shapes = infer_shapes(module)
    formulas, constraints = (
        _Formulas(shapes),
        shapes.constraints.formulas(over=InputSizes(shapes).axes.keys()),
    )
    parameters = {op.parameter_name.data: op.result.type for op in ops if isinstance(op, ParameterOp)}
    facts = {
        "version": file_header(module)[0],
        "inputs": [formulas.value(name, value, True) for name, value in inputs_of(module).items()],
        "outputs": [formulas.value(name, value, False) for name, value in outputs_of(module).items()],
        "constraints": constraints,
        "parameters": {
            "tensors": len(parameters),
            "elements": sum(prod(shape_of(type)) for type in parameters.values()),
        },
        "ops": dict(Counter(map(paddle_name, ops)).most_common()),
    }
    flops, lacking = survey(shapes)
    return facts | {
        "flops": flops if flops is None or isinstance(flops, int) else str(flops),
        "targets": {target: not lacking[form] for target, form in _TARGETS.items()},
        "unsupported": {target: lacking[form] for target, form in _TARGETS.items()},
    }
