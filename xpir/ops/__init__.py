"""What each op means. These names are what a definition is written with."""

from xpir.ops.context import op
from xpir.ops.definition import Primitive, composite, primitive
from xpir.ops.factors import Factors
from xpir.ops.graph import Graph
from xpir.ops.loops import Loops, put
from xpir.ops.rules import (
    axes_of,
    axis_in,
    axis_of,
    broadcast_shapes,
    cond,
    constant,
    divide_exactly,
    elements,
    filled,
    indices_along,
    iota,
    known,
    known_same,
    repeat,
    require,
    require_floats,
    same,
    same_shape,
    scalar,
    sum_to,
    unknown_size,
    while_loop,
)
from xpir.ops.tensor import IntArray, Scalar, Shape, Tensor

__all__ = [
    "Factors",
    "Graph",
    "IntArray",
    "Loops",
    "Primitive",
    "Scalar",
    "Shape",
    "Tensor",
    "axes_of",
    "axis_in",
    "axis_of",
    "broadcast_shapes",
    "composite",
    "cond",
    "constant",
    "divide_exactly",
    "elements",
    "filled",
    "indices_along",
    "iota",
    "known",
    "known_same",
    "op",
    "primitive",
    "put",
    "repeat",
    "require",
    "require_floats",
    "same",
    "same_shape",
    "scalar",
    "sum_to",
    "unknown_size",
    "while_loop",
]
