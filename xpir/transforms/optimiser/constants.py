"""The values that are the same in every run. Constant folding is the NumPy kernel."""

from collections.abc import Container, Iterable
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from xpir.dialects.aliasing import all_ops
from xpir.dialects.create import signature_of
from xpir.dialects.effects import has_effects
from xpir.dialects.pir import NullOp, ParameterOp
from xpir.dialects.pir_vec import CombineOp
from xpir.dialects.types import numpy_dtype
from xpir.dialects.weights import Weights
from xpir.errors import XpirError
from xpir.limits import MAX_FOLDED_BYTES
from xpir.ops.analysis import Shapes
from xpir.ops.eager import Eager
from xpir.ops.replay import arguments_of
from xpir.ops.tensor import Tensor, Value, tensors_in

GROWTH = 2**16  # bytes by which folding one op may enlarge a model


class Constants:
    """A weight is mapped from its file when it is first asked for, and not copied."""

    def __init__(self, shapes: Shapes, weights: Weights, frozen: Container[object]) -> None:
        self.shapes, self.weights, self.frozen = shapes, weights, frozen
        self.arrays: dict[SSAValue, np.ndarray] = {}
        self._room = MAX_FOLDED_BYTES
        for each in all_ops(shapes.module):
            self._evaluate(each)

    def __contains__(self, value: SSAValue) -> bool:
        return value in self.arrays or self._weight_name(value) is not None

    def get(self, value: SSAValue) -> np.ndarray | None:
        if value not in self.arrays and (name := self._weight_name(value)) is not None:
            self.arrays[value] = self.weights[name]
        return self.arrays.get(value)

    def _weight_name(self, value: SSAValue) -> str | None:
        name = parameter_name(value)
        return name if name and self.weights.has_values(name) and value.owner not in self.frozen else None

    def follow(self, readers: Iterable[Operation]) -> None:
        """Note what becomes constant now that these ops read a constant."""
        pending = list(readers)
        while pending:
            each = pending.pop()
            if each.results and each.results[0] not in self.arrays:
                self._evaluate(each)
                if each.name == "pir_vec.combine" or each.results[0] in self.arrays:
                    pending += [use.operation for result in each.results for use in result.uses]

    def _evaluate(self, operation: Operation) -> None:
        """Note the op's results, if they are constant."""
        signature = signature_of(operation)
        if not operation.results or operation in self.frozen or (signature and has_effects(operation)):
            return
        results: list[Value] = [self.shapes.values.get(result) for result in operation.results]
        if signature is None:
            if operation.name == "pir_vec.split" and all(x is not None and x.is_constant for x in results):
                self.arrays.update((a, b.data) for a, b in zip(operation.results, results, strict=True))
        elif (
            type(first := results[0]) is Tensor and len(results) == 1 and self._is_inferred(first, operation)
        ):
            self.arrays[operation.results[0]] = first.data
        elif all(map(self._is_known, operation.operands)) and self._is_worth_folding(operation, results):
            with Eager() as eager, np.errstate(all="ignore"):
                operands = [self._handle(value) for value in operation.operands]
                try:
                    computed = eager.call(signature, arguments_of(eager, operation, operands))
                except (ArithmeticError, IndexError, ValueError, XpirError):  # it fails only if it runs
                    return
            for value, result in zip(operation.results, computed, strict=True):
                if result is not None:
                    self.arrays[value] = result.data

    def _is_inferred(self, tensor: Tensor, operation: Operation) -> bool:
        """Inference knows small contents, such as a size that is fixed or that the constraints fix."""
        if tensor.data is None or tensor.is_constant:
            return tensor.is_constant
        items = [self.shapes.constraints_at(operation).simplify(item) for item in tensor.data.flat]
        is_given = any(origin.tensor is tensor for origin in self._origins(tensor))
        if is_given or not all(isinstance(item, int) for item in items):
            return False
        tensor.data = np.array(items).astype(numpy_dtype(tensor.dtype)).reshape(tensor.data.shape)
        return True

    def _origins(self, tensor: Tensor) -> list[Any]:
        origins = self.shapes.scope.origins
        return [origins[item] for item in tensor.data.flat if item in origins]

    def _is_known(self, value: SSAValue) -> bool:
        if isinstance(value.owner, CombineOp):
            return all(member in self for member in value.owner.operands)
        return isinstance(value.owner, NullOp) or value in self

    def _handle(self, value: SSAValue) -> Value:
        if value in self:
            return Tensor.of(self.get(value))
        maker: Any = value.owner
        return None if maker.name == "pir.null" else [self._handle(member) for member in maker.operands]

    def _is_worth_folding(self, operation: Operation, results: list[Value]) -> bool:
        made = [x for x in results if x is not None]
        if not all(type(x) is Tensor and isinstance(x.size, int) for x in made):
            return False
        size = sum(map(_bytes, made))
        # A weight that others read too would be stored twice.
        freed = [self.shapes[value] for value in operation.operands if value.has_one_use()]
        if size > GROWTH + sum(map(_bytes, tensors_in(freed))) or size > self._room:
            return False
        self._room -= size
        return True


def parameter_name(value: SSAValue) -> str | None:
    return value.owner.parameter_name.data if type(value.owner) is ParameterOp else None


def _bytes(tensor: Tensor) -> int:
    return tensor.size * numpy_dtype(tensor.dtype).itemsize if isinstance(tensor.size, int) else 0
