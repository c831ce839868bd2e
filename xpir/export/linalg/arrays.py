"""Tensor arrays as dense tensors, since upstream MLIR has no lists.

Paddle changes an array in place, also from inside a region. So every region carries the arrays in scope.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xdsl.ir import Operation

from xpir.dialects.types import TensorArrayType, dtype_of, shape_of
from xpir.errors import UnsupportedError
from xpir.limits import MAX_RANK
from xpir.ops import Tensor, axis_of, elements, filled, iota, op, put, require, scalar
from xpir.ops.context import current
from xpir.ops.replay import Replay, arguments_of
from xpir.ops.tensor import Opaque, Value
from xpir.ops.tracer import Body, Branch, LoopFacts
from xpir.symbolic import Dim, maximum, product

_COLUMNS = 1 + MAX_RANK
_MIXED_RANKS = "a tensor array whose members differ in rank has no linalg form"


@dataclass(eq=False)
class _Array:
    values: Tensor  # all that was ever written, flat
    table: Tensor  # a row for each member: where it starts in `values`, then its sizes
    rank: int | None = None  # the members', once a write has been traced

    def write(self, index: Any, x: Tensor) -> None:
        if self.rank not in (None, x.ndim):
            raise UnsupportedError(_MIXED_RANKS)
        index, count, self.rank = scalar(index, "int64"), self.table.shape[0], x.ndim
        row = current().sizes([self.values.size, *x.shape, *[1] * (MAX_RANK - x.ndim)], [self.values, x])
        table = op.concat([self.table, filled((_size(index + 1 - count), _COLUMNS), 0, "int64")])
        self.table = op.where(op.equal(iota(table.shape[0]), index)[:, None], row, table)
        self.values = op.concat([self.values, x.astype(self.values.dtype).flatten()])

    def _place(self, index: Any, stored_rank: int) -> tuple[Tensor, list[Dim]]:
        rank = stored_rank if self.rank is None else self.rank
        row = op.index_select(self.table, scalar(index, "int64")[None])[0]
        return row[0], [_size(row[1 + axis]) for axis in range(rank)]

    def read(self, index: Any, stored_rank: int) -> Tensor:
        start, shape = self._place(index, stored_rank)
        return op.index_select(self.values, iota(product(shape)) + start).reshape(shape)

    def joined(self, axis: int, stored_rank: int, is_stack: bool) -> list[Tensor]:
        """The members side by side, and their sizes along the axis."""
        _, shape = self._place(0, stored_rank - is_stack)
        axis = axis_of(axis, len(shape) + is_stack)
        lengths = sizes = self.table[:, 1 + axis]
        if is_stack:
            lengths, member, offset = filled(sizes.shape, 1, "int64"), iota(sizes.size), 0
            shape.insert(axis, 1)
        else:
            ends = op.cumsum(lengths, 0)
            position = iota(_size(ends[-1]))
            member = op.sum(position[:, None] >= ends, [1], "int64")
            offset = position - op.index_select(ends - lengths, member)
        inner = product(shape[axis + 1 :])
        lines = iota(product(shape[:axis]))[:, None] * op.index_select(lengths, member) + offset
        places = (lines * inner + op.index_select(self.table[:, 0], member))[..., None] + iota(inner)
        out = op.index_select(self.values, places.flatten())
        return [out.reshape(put(shape, axis, member.size)), sizes.astype("int32")]


def _size(value: Tensor) -> Dim:
    return maximum(elements(value)[0], 0)


def _array(value: Value) -> _Array | None:
    return value.value if isinstance(value, Opaque) and isinstance(value.value, _Array) else None


def _numbered(values: Sequence[Value]) -> list[Value]:
    """A number keeps each array's place."""
    return [scalar(0, "int64") if _array(x) else x for x in values]


def _common_rank(arrays: Sequence[_Array]) -> int | None:
    ranks = {array.rank for array in arrays} - {None}
    if len(ranks) > 1:
        raise UnsupportedError(_MIXED_RANKS)
    return next(iter(ranks), None)


class ArrayReplay(Replay):
    """The tracer never sees an array."""

    def __init__(self) -> None:
        super().__init__()
        self._arrays: list[_Array] = []  # those in scope

    def operation(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        name, types = operation.name.removeprefix("pd_op."), operation.result_types
        if name == "create_array":
            dtype = arguments_of(current(), operation, operands)["dtype"] or dtype_of(types[0])
            return [self._new(types[0], _Array(filled([0], 0, dtype), filled((0, _COLUMNS), 0, "int64")))]
        if name == operation.name or not operands or (array := _array(operands[0])) is None:
            return super().operation(operation, operands)
        given = arguments_of(current(), operation, operands)
        match name:
            case "array_write_":
                array.write(given["i"], given["x"])
                return operands[:1]
            case "array_length":
                return [scalar(array.table.shape[0], "int64")[None]]
            case "array_read":
                return [array.read(given["i"], len(shape_of(types[0])))]
            case "slice_array_dense":
                return [array.read(given["starts"][0], len(shape_of(types[0])))]
            case "array_to_tensor":
                return array.joined(given["axis"], len(shape_of(types[0])), given["use_stack"])
            case "assign_array":
                return [self._new(types[0], replace(array))]
            case "slice_array":
                return [
                    self._new(
                        types[0], replace(array, table=array.table[given["starts"][0] : given["ends"][0]])
                    )
                ]
            case "array_pop":
                member, index = array.read(given["index"], len(shape_of(types[1]))), given["index"]
                after = [] if index == -1 else [array.table[index + 1 :]]
                array.table = op.concat([array.table[:index], *after])
                return [operands[0], member]
        raise UnsupportedError(f"{operation.name} on a tensor array has no linalg form")

    def _new(self, type: Any, array: _Array) -> Opaque:
        require(isinstance(type, TensorArrayType), f"it gives a tensor array, not {type}")
        self._arrays.append(array)
        return Opaque(type, array)

    def _state(self) -> list[Tensor]:
        return [part for array in self._arrays for part in (array.values, array.table)]

    def _restore(self, values: Sequence[Value]) -> list[Value]:
        """Give the arrays the state at the end of `values`, and return the rest."""
        start = len(values) - 2 * len(self._arrays)
        for array, *parts in zip(self._arrays, values[start::2], values[start + 1 :: 2], strict=True):
            array.values, array.table = parts
        return list(values[:start])

    def _within(self, region: Callable[[], Sequence[Value]]) -> list[Value]:
        """What a region yields. The arrays that it makes end with it."""
        count, yielded = len(self._arrays), region()
        del self._arrays[count:]
        return list(yielded)

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        """An array that a branch yields goes out in its two parts, after the other values."""
        before = self._state()
        sides: dict[Branch, dict[int, Opaque]] = {}

        def carrying(branch: Branch) -> list[Value]:
            self._restore(before)
            yielded = self._within(branch)
            sides[branch] = {i: x for i, x in enumerate(yielded) if _array(x)}
            parts = [part for x in sides[branch].values() for part in (x.value.values, x.value.table)]
            return [*_numbered(yielded), *parts, *self._state()]

        results = super().cond(condition, lambda: carrying(if_true), lambda: carrying(if_false))
        results, first = self._restore(results), next(iter(sides.values()))
        require(
            all(side.keys() == first.keys() for side in sides.values()), "only one branch yields an array"
        )
        for i, yielded in reversed(first.items()):
            table, values = results.pop(), results.pop()
            arrays = [side[i].value for side in sides.values()]
            if yielded.value in self._arrays and all(array is yielded.value for array in arrays):
                results[i] = yielded
            else:
                results[i] = self._new(yielded.type, _Array(values, table, _common_rank(arrays)))
        return results

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts
    ) -> list[Value]:
        """An array among the loop values is one in scope, which takes the contents of what replaces it."""

        def whole(state: Sequence[Value]) -> list[Value]:
            return [x if _array(x) else y for x, y in zip(values, self._restore(state), strict=True)]

        def carrying(*state: Value) -> list[Value]:
            again, *yielded = self._within(lambda: body(*whole(state)))
            pairs = [(_array(x), _array(y)) for x, y in zip(values, yielded, strict=True)]
            require(all((x is None) == (y is None) for x, y in pairs), "an array and a tensor swap places")
            for array, last in [(x, replace(y)) for x, y in pairs if x and y]:
                array.values, array.table, array.rank = last.values, last.table, _common_rank([array, last])
            return [again, *_numbered(yielded), *self._state()]

        return whole(super().while_loop(condition, [*_numbered(values), *self._state()], carrying, facts))
