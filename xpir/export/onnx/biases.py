"""A quantised convolution must hold its own bias: runtimes find no int8 kernel if an Add follows it."""

from collections import Counter

from xpir.export.onnx.graph import Body, Node, Wire


def _made_by(wire: Wire | None, op_type: str) -> Node | None:
    return wire.node if wire and wire.node and wire.node.op_type == op_type else None


def absorb_biases(body: Body) -> None:
    """Each such Add becomes the convolution, and leaves the old one for the sweep."""
    readers = Counter(wire for node in body.nodes for wire in node.inputs)
    for node in body.nodes:
        if node.op_type != "Add" or (conv := _made_by(node.inputs[0], "Conv")) is None:
            continue
        result, bias = conv.outputs[0], node.inputs[1]
        if readers[result] > 1 or len(conv.inputs) > 2 or not _made_by(conv.inputs[1], "DequantizeLinear"):
            continue
        if bias is None or bias.array is None or result.shape is None:
            continue
        if bias.array.shape == (1, result.shape[1], *[1] * (len(result.shape) - 2)):
            vector = Wire(bias.dtype, (bias.array.size,), array=bias.array.ravel(), name=bias.name)
            node.op_type, node.inputs, node.attributes = "Conv", [*conv.inputs, vector], conv.attributes
