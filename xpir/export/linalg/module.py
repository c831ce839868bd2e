"""An exported module: one `@main` function, and the weights that it refers to."""

from __future__ import annotations

import re
from binascii import hexlify
from collections.abc import Callable, Mapping
from typing import BinaryIO

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, DenseResourceAttr, DictionaryAttr, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Region

from xpir.dialects.upstream_printer import UpstreamPrinter
from xpir.export.linalg.builder import LinalgBuilder
from xpir.export.linalg.emitter import tensor_type
from xpir.ops.scope import Scope
from xpir.ops.tensor import Tensor

BLOB_HEADER = "0x10000000"  # The alignment of a resource, 16, as a little-endian word.


def _sweep(block: Block, resources: set[str]) -> None:
    """Erase what no result depends on, and note the resources left. No op of the export has effects."""
    for op in reversed(list(block.ops)):
        if op.next_op is not None and all(result.first_use is None for result in op.results):
            block.erase_op(op, safe_erase=False)
            continue
        for region in op.regions:
            _sweep(region.block, resources)
        if type(value := op.properties.get("value")) is DenseResourceAttr:
            resources.add(value.resource_handle.data)


def _describe(tensors: Mapping[str, Tensor]) -> ArrayAttr[DictionaryAttr] | None:
    """What MLIR's types lose: names, and that an integer is unsigned."""

    def facts(name: str, tensor: Tensor) -> DictionaryAttr:
        unsigned = {"pir.dtype": StringAttr(tensor.dtype)} if tensor.dtype.startswith("u") else {}
        return DictionaryAttr({"pir.name": StringAttr(name), **unsigned})

    return ArrayAttr(facts(*item) for item in tensors.items()) if tensors else None


class LinalgModule:
    """Add inputs, compute with `builder`, then `finish`. The rest is for a finished module."""

    function: FuncOp

    def __init__(self, symbols: Scope) -> None:
        self._body = Block()
        self.builder = LinalgBuilder(self._body, symbols, self._add_resource)
        self.inputs: dict[str, Tensor] = {}
        self.outputs: dict[str, Tensor] = {}
        self.resources: dict[str, Callable[[], np.ndarray]] = {}

    def _add_resource(self, name: str, values: Callable[[], np.ndarray]) -> str:
        key = re.sub(r"[^\w.]|^(?=[\d.])|^$", "_", name, flags=re.ASCII)
        while key in self.resources:
            key = f"{key}_{len(self.resources)}"
        self.resources[key] = values
        return key

    def add_input(self, name: str, tensor: Tensor) -> Tensor:
        tensor.value = self._body.insert_arg(tensor_type(tensor.shape, tensor.dtype), len(self.inputs))
        self.inputs[name] = tensor
        return tensor

    def finish(self, outputs: Mapping[str, Tensor]) -> None:
        self.outputs = dict(outputs)
        results = [tensor.value for tensor in outputs.values()]
        self.builder.emit("func.return", results)
        used: set[str] = set()
        _sweep(self._body, used)
        self.resources = {key: values for key, values in self.resources.items() if key in used}
        self.function = FuncOp(
            "main",
            (self._body.arg_types, [result.type for result in results]),
            Region(self._body),
            arg_attrs=_describe(self.inputs),
            res_attrs=_describe(self.outputs),
        )

    def write(self, stream: BinaryIO) -> None:
        """As MLIR's text, one weight at a time. A parser supplies the module around the function."""
        stream.write(UpstreamPrinter().format(self.function).encode())
        if not self.resources:
            return
        separator = "\n{-#\n  dialect_resources: {\n    builtin: {"
        for key, values in self.resources.items():
            stream.write(f'{separator}\n      {key}: "{BLOB_HEADER}'.encode())
            stream.write(hexlify(np.ascontiguousarray(values()).view(np.uint8).data))
            separator = '",'
        stream.write(b'"\n    }\n  }\n#-}\n')
