"""An ONNX graph under construction. Equal nodes and equal constants are made once."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xpir.dialects.types import numpy_dtype
from xpir.export.onnx.operators import (
    SEQUENCE_MAKERS,
    element_type,
    result_dtype,
    typed_inputs,
    working_dtype,
)
from xpir.ops.context import current
from xpir.ops.dtypes import array_of, dtype_name, is_integer
from xpir.ops.tensor import Shape, Tensor
from xpir.symbolic import Dim


@dataclass(eq=False, slots=True)
class Wire:
    """A value: a node's output, a constant, or an input of a graph."""

    dtype: str
    shape: Shape | None = None
    node: Node | None = None
    array: np.ndarray | None = None
    name: str = ""  # a wish; the writer makes names unique
    is_sequence: bool = False  # then `dtype` is that of its members


@dataclass(eq=False, slots=True)
class Variable:
    """The value of a tensor array, which ops change in place: the sequence that it now holds."""

    wire: Wire


@dataclass(eq=False, slots=True)
class Node:
    op_type: str
    inputs: Sequence[Wire | None]
    attributes: dict[str, Any]
    layer: str
    outputs: Sequence[Wire] = ()

    def bodies(self) -> list[Body]:
        return [value for value in self.attributes.values() if isinstance(value, Body)]


@dataclass(eq=False)
class Body:
    """The main graph, a branch of an If or the body of a Loop."""

    inputs: list[Wire] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Wire] = field(default_factory=list)

    def sweep(self, live: set[Wire | None]) -> None:
        """Drop the nodes that no output needs, and add the values that are still read to `live`."""
        live.update(self.outputs)
        kept = []
        for node in reversed(self.nodes):
            if not live.isdisjoint(node.outputs):
                kept.append(node)
                live.update(node.inputs)
                for body in node.bodies():
                    body.sweep(live)
        self.nodes = kept[::-1]


class GraphBuilder:
    """The `g` of the ops' ONNX forms."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.body = Body()
        self.layer = ""  # the path of the layer that new nodes belong to
        self._nodes: ChainMap[Any, Node] = ChainMap()
        self._constants: dict[Any, list[Wire]] = {}

    def constant(self, array: np.ndarray, name: str = "") -> Wire:
        array = np.asarray(array, order="C")
        dtype, raw = dtype_name(array.dtype), raw_bytes(array)
        element_type(dtype)
        # A sample of the bytes tells nearly all weights apart, without reading them.
        similar = self._constants.setdefault((dtype, array.shape, raw[:: raw.size // 256 | 1].tobytes()), [])
        for wire in similar:
            if raw.size < 512 or np.array_equal(raw, raw_bytes(wire.array)):
                return wire
        similar.append(Wire(dtype, array.shape, array=array, name=name))
        return similar[-1]

    def wire(self, value: Any) -> Wire:
        if isinstance(value, Tensor):
            value = value.data if value.value is None else value.value
        if isinstance(value, Variable):
            return value.wire
        if isinstance(value, Wire):
            return value
        if not isinstance(value, np.ndarray | np.generic):
            raise TypeError(f"{value!r} is no value of this graph")
        return self.constant(np.asarray(value))

    def node(self, op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        wires = [None if value is None else self.wire(value) for value in inputs]
        if op_type == "Identity":
            return wires[0]
        while wires and wires[-1] is None:
            wires.pop()
        typed = {i: wire for i in typed_inputs(op_type, len(wires)) if i < len(wires) and (wire := wires[i])}
        if "value" in attributes:
            own = dtype_name(attributes["value"].dtype)
        elif "dtype" in attributes:
            own, attributes["dtype"] = attributes["dtype"], element_type(attributes["dtype"])
        else:
            own = next(iter(typed.values())).dtype if typed else "float32"
        working = working_dtype(op_type, own, attributes.get("reduction", "none") != "none")
        if working != own:
            for i, wire in typed.items():
                wires[i] = self.cast(wire, working) if wire.dtype == own else wire
        if op_type == "Div" and _is_misread_as_reciprocal(typed[0]):
            negated = self.node("Div", -np.ones(typed[0].shape or (), numpy_dtype(working)), wires[1])
            return self.cast(self.node("Neg", negated), own)
        fixed = [result_dtype(op_type, i) for i in range(outputs)]
        made = self.add(op_type, wires, [dtype or working for dtype in fixed], attributes)
        results = [wire if dtype else self.cast(wire, own) for wire, dtype in zip(made, fixed, strict=True)]
        return results[0] if outputs == 1 else tuple(results)

    def cast(self, value: Any, dtype: str) -> Wire:
        wire = self.wire(value)
        if wire.dtype == dtype:
            return wire
        if wire.array is not None and wire.array.size <= 1024:
            return self.constant(array_of(wire.array, dtype))
        return self.add("Cast", [wire], [dtype], {"to": element_type(dtype)})[0]

    def narrowed(self, value: Any, dtype: str) -> Wire | None:
        wire = self.wire(value)
        if wire.array is not None:
            narrow = array_of(wire.array, dtype)
            return self.constant(narrow, wire.name) if np.array_equal(narrow, wire.array) else None
        is_exact_cast = (
            wire.node and wire.node.op_type == "Cast" and np.can_cast(dtype, numpy_dtype(wire.dtype))
        )
        source = wire.node.inputs[0] if wire.node and is_exact_cast else wire
        return source if source and source.dtype == dtype else None

    def repeat(self, count: Any, first: Any, step: Callable[[Any], Any]) -> Wire:
        start = self.wire(first)
        condition = Wire("bool", (), name="condition")
        carried = Wire(start.dtype, name="carried", is_sequence=start.is_sequence)
        body = Body([Wire("int64", (), name="iteration"), condition, carried])
        with self.within(body):
            body.outputs = [condition, self.wire(step(carried))]
        inputs = [self.wire(count), self.constant(np.array(True)), start]
        (last,) = self.add("Loop", inputs, [start.dtype], {"body": body})
        last.is_sequence = start.is_sequence
        return last

    def sizes(self, dims: Sequence[Dim], near: Sequence[Tensor] = ()) -> Tensor:
        return current().sizes(dims, near)

    def add(
        self, op_type: str, inputs: Sequence[Wire | None], dtypes: Sequence[str], attributes: dict[str, Any]
    ) -> Sequence[Wire]:
        """A node exactly as given."""
        key = op_type, len(dtypes), *inputs, *[(name, _key(value)) for name, value in attributes.items()]
        node = self._nodes.get(key)
        if node is None:
            node = Node(op_type, inputs, attributes, self.layer)
            node.outputs = [
                Wire(dtype, node=node, is_sequence=op_type in SEQUENCE_MAKERS) for dtype in dtypes
            ]
            self.body.nodes.append(node)
            if not op_type.startswith("Random"):
                self._nodes[key] = node
        return node.outputs

    @contextmanager
    def within(self, body: Body) -> Iterator[None]:
        outer = self.body, self._nodes
        self.body, self._nodes = body, self._nodes.new_child()
        try:
            yield
        finally:
            self.body, self._nodes = outer


def _is_misread_as_reciprocal(dividend: Wire) -> bool:
    """ONNX Runtime turns `1 / a * b` into `b / a`, even for integers, and forgets the rank of the 1."""
    one = dividend.array
    if one is None or one.size != 1 or one.item() != 1:
        return False
    return one.ndim > 0 or is_integer(dividend.dtype)


def raw_bytes(array: Any) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _key(attribute: Any) -> Any:
    return attribute if isinstance(attribute, Body) else repr(attribute)
