"""A program under rewriting: its shapes, its constants, and which of its values must be left alone."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint

from xpir.builder.emitter import Emitter
from xpir.dialects.aliasing import all_ops, written_values
from xpir.dialects.base import PERSISTABLE, flag_of
from xpir.dialects.create import signature_of
from xpir.dialects.effects import PINNING_OPS, has_effects
from xpir.dialects.pd_dist import OP_DIST_ATTR
from xpir.dialects.types import encoding_of, tuple_type
from xpir.dialects.weights import attach_weights, parameter_names, weights_of
from xpir.ops import Tensor, op
from xpir.ops.analysis import infer_shapes
from xpir.ops.dtypes import dtype_name, exceeds_double, is_inexact
from xpir.ops.interface import inputs_of, weight_name
from xpir.ops.scope import MAX_DATA
from xpir.ops.tensor import tensors_in
from xpir.symbolic import Dim, Undecided, symbols_of
from xpir.transforms.optimiser.constants import Constants
from xpir.transforms.rewriting import erase, replace_uses

PARAMETER = "pir.parameter"
PLUMBING = frozenset({"pir.null", "pir_vec.combine", "pir_vec.split", "pir_vec.slice"})
_HANDOVERS = PINNING_OPS | {"pd_op.fetch"}


class Editor(Emitter):
    """Shapes are inferred once, and stay true. Dead ops go at once, so that uses can be counted."""

    def __init__(self, module: ModuleOp, kept: Collection[str] = ()) -> None:
        """Ops named in `kept` stay as they are."""
        super().__init__(infer_shapes(module))
        self.module = module
        self.weights = weights_of(module)
        self.frozen = _frozen_ops(module, self.shapes.unresolved, kept)
        self.constants = Constants(self.shapes, self.weights, self.frozen)
        self._added: dict[Any, np.ndarray] = {}
        self._numbers = count()
        self._changed_lists: set[Operation] = set()
        self._fresh: dict[Operation, None] = {}
        inputs = tensors_in([self.shapes[value] for value in inputs_of(module).values()])
        self._input_symbols = {name for x in inputs for size in x.shape for name in symbols_of(size)}
        self.on_erase: Callable[[Operation], None] = lambda _: None
        # A program that has no weights file must not come to need one.
        names = parameter_names(module)
        self.stores_weights = bool(names) and all(map(self.weights.has_values, names))

    def finish(self) -> None:
        for combine in self._changed_lists:
            combine.results[0]._type = tuple_type(member.type for member in combine.operands)
        if self._added:
            attach_weights(self.module, self.weights.updated(self._added))

    # Making constants

    def constant(self, array: np.ndarray, name: str = "folded") -> Tensor:
        if self.stores_weights and array.size > (1 if is_inexact(dtype_name(array.dtype)) else MAX_DATA):
            result = self.parameter(name, array)
        elif array.size == 1 and (array.dtype.kind == "f" or (not array.ndim and _fits_double(array))):
            result = op.full(array.shape, float(array.item()), dtype_name(array.dtype))
        else:
            result = super(Emitter, self).constant(array)
        self.constants.arrays[result.value] = array
        return result

    def parameter(self, name: str, array: np.ndarray) -> Tensor:
        stem = name.partition(".opt")[0]
        name = next(new for number in self._numbers if (new := f"{stem}.opt{number}") not in self.weights)
        self._added[name] = np.asarray(array, order="C")
        with self.at(InsertPoint.at_start(self.module.body.block)):
            return self.emit(PARAMETER, [], {"parameter_name": name}, [Tensor.of(array).like()])[0]

    def sizes(self, dims: Sequence[Dim], near: Sequence[Tensor] = ()) -> Tensor:
        """Only the inputs are sure to outlive every edit, so any other symbol must be read from `near`."""
        at_hand = {size for tensor in near for size in tensor.shape}
        for dim in map(self.scope.constraints.simplify, dims):
            if dim not in at_hand and not symbols_of(dim) <= self._input_symbols:
                raise Undecided(f"{dim} does not follow from the inputs' sizes")
        return super().sizes(dims, near)

    def insert(self, operation: Operation, results: Sequence[Any]) -> list[Any]:
        self._fresh[operation] = None
        return super().insert(operation, results)

    # Replacing

    def substitute(self, pairs: Iterable[tuple[SSAValue, Tensor]]) -> None:
        """Send each value's uses to a new tensor, and erase what that leaves dead."""
        doomed = []
        for old, tensor in pairs:
            new = self.value_of(tensor)
            if is_handed_over(old):
                new = self._own_copy(new, old)
            users = [(use.operation, use.index) for use in old.uses]
            replace_uses(old, new)
            for user, position in users:
                if user.name == "pir_vec.combine":
                    self.shapes[user.results[0]][position] = self.shapes[new]
                    self._changed_lists.add(user)
            if new in self.constants and old not in self.constants:
                self.constants.follow(user for user, _ in users)
            doomed.append(old.owner)
        self.sweep([*doomed, *self._fresh])
        self._fresh.clear()

    def _own_copy(self, new: SSAValue, old: SSAValue) -> SSAValue:
        maker = new.owner
        is_own = maker in self._fresh and new.first_use is None
        if not (is_own or self.can_hand_over(new, old)) or getattr(maker, "name", None) == PARAMETER:
            new = op.assign(self.shapes[new]).value
        new._type = old.type
        return new

    def can_hand_over(self, new: SSAValue, old: SSAValue) -> bool:
        """Whether `new` may leave its block in place of `old`: Paddle renames, frees or reuses what does."""
        return (
            isinstance(new, OpResult)
            and self.is_function(new.op)
            and new.has_one_use()
            and new.op.parent is getattr(old.owner, "parent", None)
            and not is_handed_over(new)
        )

    def is_function(self, operation: Operation) -> bool:
        """Whether its results follow from its operands alone, which never change."""
        return not (signature_of(operation) is None or operation in self.frozen or has_effects(operation))

    def sweep(self, suspects: Iterable[Any]) -> None:
        pending = list(suspects)
        while pending:
            each = pending.pop()
            if not isinstance(each, Operation) or each.parent is None or each in self.frozen:
                continue
            if any(result.first_use is not None for result in each.results):
                continue
            if each.name in PLUMBING or each.name == PARAMETER or self.is_function(each):
                pending += [operand.owner for operand in each.operands]
                for result in each.results:
                    self.constants.arrays.pop(result, None)
                if each.name == PARAMETER:
                    self._added.pop(weight_name(each), None)
                self.on_erase(each)
                erase(each)


def _fits_double(number: np.ndarray) -> bool:
    return number.dtype.kind in "bi" and not exceeds_double(number.item())


def is_handed_over(value: SSAValue) -> bool:
    return any(use.operation.name in _HANDOVERS for use in value.uses)


def _frozen_ops(module: ModuleOp, unresolved: Iterable[Operation], kept: Collection[str]) -> set[Operation]:
    """Those that touch memory that changes, carry a placement or a layout, or have no known meaning."""
    special, frozen = written_values(module), set(unresolved)
    for each in all_ops(module):
        for result in each.results:
            is_kept = (
                PERSISTABLE in each.attributes and each.name != PARAMETER and flag_of(result, PERSISTABLE)
            )
            if is_kept:
                frozen.add(each)
            if isinstance(result.type, TensorType) and encoding_of(result.type) is not None:
                special.add(result)
        if each.name in kept:
            frozen.add(each)
        if OP_DIST_ATTR in each.attributes or (special and special & {*each.operands, *each.results}):
            frozen.add(each)
        if each in frozen and each.name.startswith("pir_vec."):
            special.update(each.results)
    return frozen
