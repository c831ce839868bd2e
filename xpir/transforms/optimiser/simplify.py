"""Ops that do nothing, and chains of transposes and reshapes."""

from collections.abc import Sequence

from xpir.ops import Shape, Tensor, known, known_same, op
from xpir.symbolic import Dim
from xpir.transforms.optimiser.editor import is_handed_over
from xpir.transforms.optimiser.rules import (
    Call,
    Optimisation,
    Replacement,
    array,
    editor,
    is_constant,
    producer,
    rule,
)

RESHAPES = ("reshape", "flatten", "squeeze", "unsqueeze")
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "elementwise_pow": 1}


def _if_same(x: Tensor, call: Call) -> Tensor | None:
    return x if x.dtype == call.out.dtype and known_same(x.shape, call.out.shape) else None


class DropIdentities(Optimisation):
    """Removes copies, inference dropout, and casts, reshapes, slices and arithmetic that change nothing."""

    name = "drop-identities"

    @rule("assign")
    def copy(self, call: Call) -> Replacement:
        old = call.out.value
        return None if is_handed_over(old) and not editor().can_hand_over(call.x.value, old) else call.x

    @rule("dropout")
    def dropout(self, call: Call) -> Replacement:
        if call.mode == "upscale_in_train" or call.p == 0:
            return call.x
        return op.scale(call.x, 1 - call.p) if isinstance(call.p, float) else None

    @rule("cast", "expand", "expand_as", "tile", "slice", *RESHAPES)
    def same_type(self, call: Call) -> Replacement:
        return _if_same(call.tensors[0], call)

    @rule("concat")
    def one_part(self, call: Call) -> Replacement:
        return _if_same(call.x[0], call) if len(call.x) == 1 else None

    @rule("scale")
    def unit_scale(self, call: Call) -> Replacement:
        return call.x if call.scale == 1 and call.bias == 0 else None

    @rule("pad", "pad3d")
    def no_padding(self, call: Call) -> Replacement:
        return call.x if all(amount == 0 for amount in call.paddings) else None

    @rule(*_NEUTRAL)
    def neutral_operand(self, call: Call) -> Replacement:
        orders = [(call.x, call.y), (call.y, call.x)][: 2 if call.name in ("add", "multiply") else 1]
        for x, other in orders:
            values, neutral = array(other), _NEUTRAL[call.name]
            if values is not None and values.size and values.flat[0] == neutral and (values == neutral).all():
                return _if_same(x, call)
        return None


class MergeLayouts(Optimisation):
    """Joins or cancels transposes and reshapes, and gives a reshape a constant target where one serves."""

    name = "merge-layouts"

    @rule("transpose")
    def transposes(self, call: Call) -> Replacement:
        x, order = call.x, order_of(call)
        if inner := producer(x, "transpose"):
            return inner.x.transpose([order_of(inner)[axis] for axis in order])
        return x if order == sorted(order) else None

    @rule(*RESHAPES)
    def reshapes(self, call: Call) -> Replacement:
        if is_constant(call.out):
            return None
        if (inner := producer(call.x, *RESHAPES)) and (
            joined := reshaped(inner.x, call.out.shape)
        ) is not None:
            return joined
        if call.name == "reshape" and call.operation.operands[1] not in editor().constants:
            return reshaped(call.x, call.out.shape)
        return None


def order_of(transpose: Call) -> list[int]:
    return [axis % len(transpose.perm) for axis in transpose.perm]


def constant_target(shape: Shape, wanted: Sequence[Dim]) -> list[int] | None:
    """A reshape's argument that needs no sizes from the run, if there is one."""
    wanted = [editor().scope.constraints.simplify(size) for size in wanted]
    if not all(known(size > 0) for size in (*shape, *wanted)):
        return None
    target = [
        size if isinstance(size, int) else 0 if known_same(shape[i : i + 1], [size]) else -1
        for i, size in enumerate(wanted)
    ]
    return target if target.count(-1) <= 1 else None


def reshaped(x: Tensor, shape: Sequence[Dim]) -> Tensor | None:
    """`x` in that shape, or None where that takes sizes from the run."""
    if known_same(x.shape, shape):
        return x
    target = constant_target(x.shape, shape)
    return None if target is None else op.reshape(x, target)
