"""Spells out the sigmoids whose last digits matter.

ONNX Runtime's Sigmoid is a fit with an absolute error of 1e-7: it is 0 below -18, and not monotonic near 1.
That is harmless in a gate or an activation, but it reorders scores, and ruins a small probability.
"""

import numpy as np

from xpir.export.onnx.graph import Body, GraphBuilder, Node, Wire

_MAGNIFYING = frozenset({"ArgMax", "ArgMin", "Log", "TopK"})
_AVERAGING = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul", "Shape"})


def spell_out_sigmoids(body: Body, opset: int, delicate: set[Wire | None]) -> None:
    """`delicate` gathers what reaches an output or a magnifying node with no averaging one between."""
    nodes = []
    for node in reversed(body.nodes):
        nodes.append(node)
        is_delicate = not delicate.isdisjoint(node.outputs)
        for inner in node.bodies():
            pairs = zip(reversed(inner.outputs), reversed(node.outputs), strict=False)
            delicate.update([yielded for yielded, result in pairs if result in delicate])
            spell_out_sigmoids(inner, opset, delicate)
        # In float16 the fit's error is that of rounding, and the exponential would overflow.
        if node.op_type == "Sigmoid" and is_delicate and node.outputs[0].dtype != "float16":
            g = GraphBuilder(opset)
            g.layer = node.layer
            power = g.node("Exp", g.node("Neg", *node.inputs))
            divisor = g.node("Add", power, g.cast(np.float32(1), power.dtype))
            node.op_type, node.inputs = "Reciprocal", [divisor]
            nodes += reversed(g.body.nodes)
        elif node.op_type in _MAGNIFYING or (is_delicate and node.op_type not in _AVERAGING):
            delicate.update([wire for wire in node.inputs if not _is_swish(node, wire)])
    body.nodes = nodes[::-1]


def _is_swish(node: Node, wire: Wire | None) -> bool:
    """Whether `node` is x * sigmoid(x), which runtimes fuse, and `wire` that sigmoid."""
    gate = wire and wire.node
    return (
        node.op_type == "Mul"
        and gate is not None
        and gate.op_type == "Sigmoid"
        and gate.inputs[0] in node.inputs
    )
