"""Runs a sum as one step with the product before it and the reshape after it. Gradients are full of them."""

from collections.abc import Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from xpir.dialects.pd_kernel import KernelOp
from xpir.ops.kernels.summation import summed
from xpir.ops.rules import axes_of
from xpir.ops.tensor import Shape, Tensor, Value
from xpir.runtime.calls import Call
from xpir.runtime.steps import Frame

_NAMES = ("pd_op.multiply", "pd_op.sum", "pd_op.reshape")


def sum_from(op: KernelOp, constants: Mapping[SSAValue, Value]) -> list[KernelOp]:
    """The ops of such a step, if `op` is its first."""
    name, ops = op.op_name.data, [op]
    if name == "pd_op.multiply" or (name == "pd_op.sum" and op.operands[1] in constants):
        for following in _NAMES[_NAMES.index(name) + 1 :]:
            if (user := _sole_user(ops[-1], following)) is None or user.operands[1] not in constants:
                break
            ops.append(user)
    return ops if len(ops) > 1 else []


def _sole_user(op: Operation, name: str) -> KernelOp | None:
    result = op.results[0]
    user = result.first_use.operation if result.first_use and result.has_one_use() else None
    if isinstance(user, KernelOp) and user.op_name.data == name and user.parent is op.parent:
        return user
    return None


class Summation:
    """The first run at each size goes op by op, which checks the operands and finds the result's shape."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self._calls = calls
        self._axis = next(call.fixed["axis"] for call in calls if call.signature.name == "pd_op.sum")
        self._known: tuple[object, tuple[int, ...], Shape] = None, (), ()

    def __call__(self, _: Frame, operands: list[Tensor]) -> list[Value]:
        x, y = operands[0], operands[-1]
        key = x.shape, x.dtype, y.shape, y.dtype
        known, axes, shape = self._known
        if key != known:
            results = operands
            for call in self._calls:
                results = call(results)
            is_plain = x.dtype == y.dtype == results[0].dtype in ("float32", "float64")
            if not is_plain or x.shape != y.shape:
                return results
            self._known = known, axes, shape = key, axes_of(self._axis, x.ndim), results[0].shape
        total = summed(x.data, axes, y.data if len(operands) == 2 else None)
        return [Tensor.of(total.reshape(shape))]
