"""A finished graph as an ONNX file: names, types, and weights that go out without being copied."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from xpir import __version__
from xpir.errors import UnsupportedError
from xpir.export.onnx.graph import Body, Node, Wire, raw_bytes
from xpir.export.onnx.operators import element_type
from xpir.export.onnx.schema import messages
from xpir.formats.atomic import write_file, write_pair
from xpir.ops.dtypes import dtype_name
from xpir.symbolic import Constraints, Dim

MAX_MESSAGE = 2**31 - 1  # protobuf's limit, in bytes
INLINE_BYTES = 1024  # smaller constants never go to the data file: shape inference reads them
PAGE = 4096  # a weight that starts on a page can be mapped
MAX_FORMULA = 80  # characters in a dimension's name
_IR_VERSIONS = {13: 7, 15: 8, 19: 9, 21: 10, 23: 11}  # by the first opset that needs each

Chunks = list[Any]  # bytes and arrays of bytes, to be written in order


def _length(chunks: Chunks) -> int:
    return sum(map(len, chunks))


def _field(message: Any, name: str, content: Chunks) -> Chunks:
    """The encoding of one field that holds bytes or a message. It may follow the encoding of the others."""
    header, length = [message.DESCRIPTOR.fields_by_name[name].number << 3 | 2], _length(content)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return [bytes([*header, length]), *content]


class OnnxModel:
    def __init__(self, main: Body, outputs: Sequence[str], opset: int, constraints: Constraints) -> None:
        self.main = main
        self.input_names = [wire.name for wire in main.inputs]
        self.output_names = list(outputs)
        self.opset = opset
        self.constraints = constraints

    def save(self, path: Path) -> None:
        """Past protobuf's limit, the weights go to a second file, whose name ends in `.data`."""
        writer, companion = _Writer(self), path.with_name(f"{path.name}.data")
        model, _ = writer.encode()
        if _length(model) <= MAX_MESSAGE:
            write_file(path, lambda stream: stream.writelines(model))
            return
        model, data = writer.encode(companion.name)
        write_pair(path, lambda out: out.writelines(model), companion, lambda out: out.writelines(data))

    def to_bytes(self) -> bytes | None:
        """None if the model needs a second file."""
        model, _ = _Writer(self).encode()
        return b"".join(model) if _length(model) <= MAX_MESSAGE else None


class _Writer:
    def __init__(self, model: OnnxModel) -> None:
        self.model, self.proto = model, messages()
        self.names: dict[Wire, str] = dict(zip(model.main.inputs, model.input_names, strict=True))
        self.taken = dict.fromkeys([*model.input_names, *model.output_names], 0)
        self.constants: list[Wire] = []
        self.dim_names: dict[Dim, Dim | str] = {}
        self.graph = self.proto.GraphProto(name="main")
        if "" in self.taken:
            raise UnsupportedError("in ONNX, every input and output needs a name; use --rename")
        self._write_body(model.main, self.graph, model.output_names)

    # Names

    def _unique(self, wish: str) -> str:
        name = wish
        while name in self.taken:
            self.taken[wish] += 1
            name = f"{wish}_{self.taken[wish]}"
        self.taken[name] = 0
        return name

    def _name(self, wire: Wire | None) -> str:
        if wire is None:
            return ""
        if wire not in self.names:
            self.names[wire] = self._unique(wire.name or "constant")
            if wire.array is not None:
                self.constants.append(wire)
        return self.names[wire]

    def _dim(self, size: Dim) -> Dim | str:
        if size not in self.dim_names:
            simple = self.model.constraints.simplify(size)
            if isinstance(simple, int) or simple in self.dim_names:
                self.dim_names[size] = self.dim_names.get(simple, simple)
            else:
                text = str(simple) if len(str(simple)) <= MAX_FORMULA else f"formula_{len(self.dim_names)}"
                self.dim_names[size] = self.dim_names[simple] = text
        return self.dim_names[size]

    # Messages

    def _declare(self, values: Any, name: str, wire: Wire, is_main: bool) -> None:
        """A size in a loop may differ between iterations, so only the main graph names its dimensions."""
        declared = values.add(name=name).type
        if wire.is_sequence:
            declared.sequence_type.elem_type.tensor_type.elem_type = element_type(wire.dtype)
            return
        tensor = declared.tensor_type
        tensor.elem_type = element_type(wire.dtype)
        tensor.shape.SetInParent()
        add = tensor.shape.dim.add
        for size in wire.shape or ():
            if not isinstance(size, int):
                size = self._dim(size) if is_main else None
            if isinstance(size, int):
                add(dim_value=size)
            else:
                add(dim_param=size)

    def _write_body(self, body: Body, graph: Any, output_names: Sequence[str]) -> None:
        is_main, own, copies = body is self.model.main, set(body.nodes), []
        for wire in body.inputs:
            self._declare(graph.input, self._name(wire), wire, is_main)
        for name, wire in zip(output_names, body.outputs, strict=True):
            self._declare(graph.output, name, wire, is_main)
            if wire.node in own and wire not in self.names and name not in self.model.input_names:
                self.names[wire] = name
            elif self.names.get(wire) != name:
                if name in self.model.input_names:
                    raise UnsupportedError(f"{name!r} names both an input and an output; use --rename")
                copies.append((name, wire))
        for node in body.nodes:
            self._write_node(node, graph, is_main)
        for name, wire in copies:
            label = self._unique("Identity")
            graph.node.add(op_type="Identity", name=label, input=[self._name(wire)], output=[name])

    def _write_node(self, node: Node, graph: Any, is_main: bool) -> None:
        label = self._unique(f"{node.layer.rstrip('/')}/{node.op_type}" if node.layer else node.op_type)
        for i, wire in enumerate(node.outputs):
            if wire not in self.names:
                self.names[wire] = self._unique(f"{label}_output_{i}")
                if wire.shape is not None:
                    self._declare(graph.value_info, self.names[wire], wire, is_main)
        inputs, outputs = map(self._name, node.inputs), map(self._name, node.outputs)
        message = graph.node.add(op_type=node.op_type, name=label, input=inputs, output=outputs)
        for name, value in node.attributes.items():
            self._write_attribute(message.attribute.add(name=name), value, label)

    def _write_attribute(self, attribute: Any, value: Any, label: str) -> None:
        if isinstance(value, Body):
            attribute.type, attribute.g.name = attribute.GRAPH, f"{label}/{attribute.name}"
            names = [self._unique(f"{attribute.g.name}_output_{i}") for i in range(len(value.outputs))]
            self._write_body(value, attribute.g, names)
        elif isinstance(value, np.ndarray):
            attribute.type = attribute.TENSOR
            attribute.t.CopyFrom(self._tensor("", value, raw_data=value.tobytes()))
        elif isinstance(value, str):
            attribute.type, attribute.s = attribute.STRING, value.encode()
        elif isinstance(value, Integral):
            attribute.type, attribute.i = attribute.INT, int(value)
        elif isinstance(value, float | np.floating):
            attribute.type, attribute.f = attribute.FLOAT, value
        elif all(isinstance(item, Integral) for item in value):
            attribute.type, attribute.ints[:] = attribute.INTS, map(int, value)
        elif all(isinstance(item, str) for item in value):
            attribute.type, attribute.strings[:] = attribute.STRINGS, [item.encode() for item in value]
        else:
            attribute.type, attribute.floats[:] = attribute.FLOATS, map(float, value)

    def _tensor(self, name: str, array: Any, **fields: Any) -> Any:
        data_type = element_type(dtype_name(array.dtype))
        return self.proto.TensorProto(name=name, dims=array.shape, data_type=data_type, **fields)

    def encode(self, data_file: str | None = None) -> tuple[Chunks, Chunks]:
        """The model, and the file of weights that it refers to as `data_file`."""
        graph, data, offset = [self.graph.SerializeToString()], [], 0
        for wire in self.constants:
            tensor, raw = self._tensor(self.names[wire], wire.array), raw_bytes(wire.array)
            if data_file is None or raw.size < INLINE_BYTES:
                content = [tensor.SerializeToString(), *_field(tensor, "raw_data", [raw])]
            else:
                tensor.data_location = tensor.EXTERNAL
                for key, value in {"location": data_file, "offset": offset, "length": raw.size}.items():
                    tensor.external_data.add(key=key, value=str(value))
                data += [raw, bytes(-raw.size % PAGE)]
                offset += _length(data[-2:])
                content = [tensor.SerializeToString()]
            graph += _field(self.graph, "initializer", content)
        opset = self.model.opset
        version = max(version for first, version in _IR_VERSIONS.items() if first <= opset)
        model = self.proto.ModelProto(ir_version=version, producer_name="xpir", producer_version=__version__)
        model.opset_import.add(domain="", version=opset)
        if formulas := self.model.constraints.formulas():
            model.metadata_props.add(key="constraints", value="\n".join(formulas))
        return [model.SerializeToString(), *_field(model, "graph", graph)], data
