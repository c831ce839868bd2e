"""Types made as exact as shape inference can."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xpir.dialects.attributes import from_python
from xpir.dialects.create import counted_ops
from xpir.ops.analysis import Shapes, infer_shapes
from xpir.ops.interface import INPUTS
from xpir.ops.tensor import Tensor, Value

ANNOTATION = "sym_shape_str"  # Paddle's name for it


@dataclass(frozen=True)
class InferShapes(ModulePass):
    """Replaces stored result types, false ones too, with inferred ones."""

    name = "infer-shapes"

    annotate: bool = False  # write each op's symbolic shapes and contents in an attribute

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        shapes = infer_shapes(op)
        refine_types(shapes)
        if self.annotate:
            for each in counted_ops(op):
                if each.results:
                    text = "; ".join(_describe(shapes, shapes[result]) for result in each.results)
                    each.attributes[ANNOTATION] = from_python(text, "str")


def refine_types(shapes: Shapes) -> None:
    """The inputs keep the types that they declare."""
    for value in shapes.values:
        if getattr(value.owner, "name", None) not in INPUTS:
            value._type = shapes.type_of(value)


def _describe(shapes: Shapes, value: Value) -> str:
    if isinstance(value, list):
        return f"({', '.join(_describe(shapes, item) for item in value)})"
    if type(value) is not Tensor:
        return "none"
    simplify = shapes.constraints.simplify
    text = f"[{', '.join(str(simplify(size)) for size in value.shape)}]"
    if value.data is None or "int" not in value.dtype:
        return text
    return f"{text} = [{', '.join(str(simplify(item)) for item in value.data.ravel().tolist())}]"
