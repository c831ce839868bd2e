"""The base of the passes that write a traced program out again, as a new module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from xpir.builder import Emitter
from xpir.dialects.aliasing import all_ops
from xpir.dialects.create import describe
from xpir.dialects.pd_dist import ASSUMES, OP_DIST_ATTR, dist_of
from xpir.dialects.weights import attach_weights, weights_of
from xpir.errors import UnsupportedError
from xpir.ops import Shape, Tensor
from xpir.ops.analysis import infer_shapes, ir_type
from xpir.ops.inference import ShapeTracer
from xpir.ops.tensor import map_tensors, tensors_in
from xpir.sharding.assumptions import rewritten
from xpir.sharding.calls import Call, Trace
from xpir.sharding.parts import Part, map_sizes, with_operands
from xpir.symbolic import Dim, Expr


class Rebuilder(Emitter):
    """The new module has symbols of its own: `dim` turns a size of the trace into one of them."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.module = ModuleOp([], {k: v for k, v in trace.module.attributes.items() if k != ASSUMES})
        attach_weights(self.module, weights_of(trace.module))
        super().__init__(infer_shapes(self.module))
        self._sizes: dict[Dim, Dim] = {}

    def start(self, call: Call) -> None:
        self.location, self.scope.operation = call.operation.location, call.operation

    def dim(self, size: Dim) -> Dim:
        def leaf(part: Expr) -> Dim | None:
            if part.kind == "symbol" and part not in self._sizes:
                self._sizes[part] = self.unknown(part)
            return self._sizes.get(part)

        return rewritten(size, leaf)

    def unknown(self, symbol: Expr) -> Dim:
        """A symbol that no tensor here has shown."""
        place = None if self.scope.operation is None else describe(self.scope.operation)
        raise UnsupportedError(f"the size {symbol} depends on data that is not on this mesh", place=place)

    def learn(self, shape: Shape, new: Tensor) -> None:
        """Note that `new` has this shape, which is in the trace's symbols."""
        for old, size in zip(shape, new.shape, strict=False):
            if isinstance(old, Expr):
                self._sizes.setdefault(old, size)

    def learn_elements(self, old: Tensor, new: Tensor) -> None:
        if (elements := self.trace.origins.get(old)) is not None:
            self.scope.constraints.equate(new.size, elements.size)
            self.learn(elements.ravel().tolist(), Tensor(self.scope.elements(new), "int64"))

    def known(self, x: Tensor) -> Tensor:
        """Emit a tensor whose contents follow from the sizes."""
        items = x.data.ravel().tolist()
        if not x.is_constant:
            return self.sizes([self.dim(item) for item in items]).astype(x.dtype).reshape(x.shape)
        if len(set(map(repr, items))) == 1:
            return self.scalar(items[0], x.dtype).expand(x.shape)
        return self.constant(x.data)

    def call_again(self, call: Call | Part, operands: Sequence[Tensor], **changed: Any) -> list[Tensor]:
        """Emit a call on new operands. Gives a new tensor for each of the call's own."""
        arguments = with_operands(call.signature, call.arguments, operands) | changed
        returned = self.call(call.signature, {name: map_sizes(self.dim, x) for name, x in arguments.items()})
        return list(tensors_in(returned))

    def copy(self, call: Call, operands: Sequence[Tensor], type: Attribute | None = None) -> list[Tensor]:
        """Emit an op as it stands, regions and all. `type` is a new type for an input or a weight."""
        rest = iter(operands)
        mapping = {old: self.value_of(map_tensors(lambda _: next(rest), x)) for old, x in call.inputs.items()}
        clone = call.operation.clone(mapping)
        clone.attributes.pop(OP_DIST_ATTR, None)
        if any(dist_of(result.type) for inner in all_ops(clone) for result in inner.results):
            raise UnsupportedError(
                "tensors inside control flow cannot be placed", place=describe(call.operation)
            )
        if type is not None:
            clone.results[0]._type = type
        self.insert(clone, [None] * len(clone.results))
        with ShapeTracer(self.scope):
            made = self.shapes.operation(clone, [self.shapes[value] for value in clone.operands])
        self.shapes.bind(clone.results, made)
        for result in clone.results:
            result._type = ir_type(self.shapes[result])
        return list(tensors_in([self._unpacked(self.shapes[result]) for result in clone.results]))


def replace_body(module: ModuleOp, new: ModuleOp) -> None:
    """Give `module` the ops and the weights of `new`."""
    module.body.detach_block(0)
    module.body.add_block(new.body.detach_block(0))
    module.attributes = new.attributes
    attach_weights(module, weights_of(new))
