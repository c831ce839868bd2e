"""Definitions run on symbolic shapes: the results of one call, of an `if` and of a `while`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from xpir.dialects.catalog import Signature
from xpir.errors import LimitError, ShapeError
from xpir.limits import MAX_RANK
from xpir.ops.definition import Arguments, Rules, as_results, checked_definition
from xpir.ops.dtypes import array_of, is_integer
from xpir.ops.rules import filled, known, known_same, require
from xpir.ops.scope import MAX_DATA, Scope
from xpir.ops.tensor import Opaque, Tensor, Value, has_symbol, map_tensors, tensors_in
from xpir.ops.tracer import Body, Branch, LoopFacts, Tracer
from xpir.symbolic import Dim, Expr, Undecided, equal, symbols_of


class ShapeTracer(Tracer):
    """Gives shapes, dtypes and small contents, and emits nothing."""

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        scope = self.scope
        # Models repeat their layers, so most calls have been seen before.
        key = scope.constraints, call_key(signature, arguments)
        results = scope.inferred.get(key)
        if results is not None:
            return [map_tensors(self._fresh_copy, value) for value in results]
        born = len(scope.symbols)
        try:
            results = [map_tensors(self._fresh_copy, value) for value in self._infer(signature, arguments)]
        except (IndexError, ValueError, ZeroDivisionError) as error:  # from an axis or an entry too few
            raise ShapeError(f"its operands and attributes do not fit together: {error}") from error
        if any(tensor.ndim > MAX_RANK for tensor in tensors_in(results)):
            raise LimitError(f"a result has a rank above {MAX_RANK}")
        if len(scope.symbols) == born:
            scope.inferred[key] = [map_tensors(self._fresh_copy, value) for value in results]
        else:
            scope.adopt(results, born, list(arguments.values()), signature.name.partition(".")[2])
        return results

    def _fresh_copy(self, tensor: Tensor) -> Tensor:
        copy = tensor.copy()
        simplify = self.scope.constraints.simplify
        copy.shape = tuple([size if size.__class__ is int else simplify(size) for size in copy.shape])
        return copy

    def _infer(self, signature: Signature, arguments: Arguments) -> list[Value]:
        definition = checked_definition(signature, arguments)
        returned = definition.expand(signature.name, arguments)
        if returned is not None or not isinstance(definition, Rules):
            return as_results(signature, returned)
        call = definition.call(signature.name, arguments)
        results = as_results(signature, call.out)
        operands = list(tensors_in(list(arguments.values())))
        if (
            not (signature.is_random or signature.has_effects)
            and all(x.data is not None for x in operands)
            and _are_small(results)
        ):
            constant = all(x.is_constant for x in operands) and not any(map(has_symbol, arguments.values()))
            try:
                with np.errstate(all="ignore"):
                    contents = call.kernel() if constant else call.symbolic()
            except (Undecided, ArithmeticError, IndexError):  # an index out of range fails only if it runs
                contents = NotImplemented
            if contents is not NotImplemented:
                for result, data in zip(results, as_results(signature, contents), strict=True):
                    _set_data(result, data)
        return results

    def sizes(self, dims: Sequence[Dim], near: Sequence[Tensor] = ()) -> Tensor:
        vector = Tensor((len(dims),), "int64")
        _set_data(vector, np.array(dims, object))
        return vector

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        born = len(self.scope.symbols)
        sides = []
        for branch in (if_true, if_false):
            with self.region():
                sides.append(branch())
        return join(self.scope, condition, *sides, born=born)

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts | None = None
    ) -> list[Value]:
        return settle_loop(self, condition, values, body, facts).results


def infer(scope: Scope, signature: Signature, arguments: Arguments) -> list[Value]:
    """The results of one call, as new handles."""
    with ShapeTracer(scope) as tracer:
        return tracer.call(signature, arguments)


def call_key(signature: Signature, arguments: Arguments) -> tuple[Any, ...]:
    """Equal for calls that must give equal shapes."""
    return signature.name, *map(_key, arguments.values())


def _key(value: Any) -> Any:
    if isinstance(value, Tensor):
        if isinstance(value, Opaque):
            return value.type, value.shape
        data = value.data
        if data is not None:
            data = tuple(data.flat) if data.dtype == object else data.tobytes()
        return value.shape, value.dtype, data
    if isinstance(value, list):
        return tuple(map(_key, value))
    is_float = isinstance(value[0] if isinstance(value, tuple) and value else value, float)
    return repr(value) if is_float else value  # -0.0 equals 0.0, and NaN not even itself


def _are_small(results: list[Value]) -> bool:
    return all(
        type(x) is Tensor
        and x.data is None
        and all(isinstance(d, int) for d in x.shape)
        and x.size <= MAX_DATA
        for x in results
    )


def _set_data(tensor: Tensor, data: Any) -> None:
    data = np.asarray(data)
    if data.dtype != object:
        tensor.data = data
    elif not any(isinstance(item, Expr) for item in data.flat):
        tensor.data = array_of(data.tolist(), tensor.dtype).reshape(data.shape)
    elif is_integer(tensor.dtype):
        tensor.data = data


def truth(condition: Tensor) -> bool | None:
    """The value of a condition, if it is known."""
    require(condition.dtype == "bool", f"a condition must be bool, not {condition.dtype}")
    require(equal(condition.size, 1), f"a condition must have one element, not {condition}")
    return bool(condition.data.item()) if condition.is_constant else None


def _is_dense(value: Value) -> bool:
    return type(value) is Tensor


def _require_same_sizes(a: Value, b: Value) -> None:
    """A sparse tensor's sizes get no symbols of their own, so control flow must leave them as they are."""
    if isinstance(a, Opaque) and isinstance(b, Opaque) and not known_same(a.shape, b.shape):
        raise Undecided(f"one path yields {a} and the other {b}")


def join(
    scope: Scope, condition: Tensor, first: Sequence[Value], second: Sequence[Value], born: int
) -> list[Value]:
    """The results of an `if` whose branches, traced since `born`, yield these."""
    require(len(first) == len(second), f"the branches yield {len(first)} and {len(second)} values")
    taken = truth(condition)
    inner = {str(item) for item in scope.symbols[born:]}

    def merge(a: Value, b: Value) -> Value:
        if isinstance(a, list):
            return [merge(x, y) for x, y in zip(a, b, strict=True)]
        if taken is not None or a is None or b is None:
            a = b = b if a is None or (taken is False and b is not None) else a
        if not _is_dense(a):
            _require_same_sizes(a, b)
            return None if a is None else a.copy()
        if a.dtype != b.dtype:
            raise ShapeError(f"one branch yields {a} and the other {b}")
        if a.ndim != b.ndim:
            raise Undecided(f"one branch yields {a} and the other {b}")
        pairs = zip(a.shape, b.shape, strict=True)
        shape = tuple(x if not symbols_of(x) & inner and known(equal(x, y)) else -1 for x, y in pairs)
        result = scope.unknown(shape, a.dtype, "branch")
        # A traced Python `if` on a size, such as `h == -1`, often picks the sizes that a reshape reads.
        sizes = a.data if taken is not None and is_integer(a.dtype) else None
        if sizes is not None and not any(symbols_of(item) & inner for item in sizes.ravel().tolist()):
            result.data = sizes
        return result

    return [merge(a, b) for a, b in zip(first, second, strict=True)]


class LoopShapes(NamedTuple):
    initial: list[Value]  # handles of the calling tracer
    carried: list[Value]  # the body's arguments
    results: list[Value]


def settle_loop(
    tracer: Tracer, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts | None
) -> LoopShapes:
    """Trace the body on shapes until every size that it changes has a symbol."""
    scope, facts, initial = tracer.scope, facts or LoopFacts(), list(values)
    born, runs = len(scope.symbols), truth(condition)
    retyped: set[int] = set()

    def widened(i: int, value: Value, sizes: Sequence[Dim] = ()) -> Value:
        if not _is_dense(value):
            return map_tensors(lambda x: x.copy() if isinstance(x, Opaque) else x.like(), value)
        sizes = sizes or [-1] * value.ndim
        shape = tuple(sizes[k] if (i, k) in facts.varying else d for k, d in enumerate(value.shape))
        return scope.unknown(shape, value.dtype, "loop")

    while True:
        carried = [widened(i, value) for i, value in enumerate(initial)]
        with ShapeTracer(scope) as shapes, shapes.region():
            again, *yielded = body(*carried)
            truth(again)
            require(len(yielded) == len(carried), f"the body yields {len(yielded)} of {len(carried)} values")
            for a, b in zip(carried, yielded, strict=True):
                _require_same_sizes(a, b)
            pairs = [(i, a, b) for i, (a, b) in enumerate(zip(carried, yielded, strict=True)) if _is_dense(a)]
            misfits = [(i, a, b) for i, a, b in pairs if (a.ndim, a.dtype) != (b.ndim, b.dtype)]
            changed = {
                (i, axis)
                for i, a, b in pairs
                for axis in range(a.ndim if a.ndim == b.ndim else 0)
                if not known(equal(a.shape[axis], b.shape[axis]))
            }
        inner = {str(item) for item in scope.symbols[born:]}
        for i, a, b in misfits:
            if i not in facts.unread or i in retyped:
                raise Undecided(f"loop value {i} starts as {a} and becomes {b}")
            retyped.add(i)  # nothing reads the first value, so it takes the yielded type
            initial[i] = filled([1 if symbols_of(d) & inner else d for d in b.shape], 0, b.dtype)
        if not misfits and changed <= facts.varying:
            break
        facts.varying |= changed

    def result(i: int) -> Value:
        last = yielded[i].shape if runs and _is_dense(yielded[i]) else ()
        return widened(i, initial[i], [-1 if symbols_of(d) & inner else d for d in last])

    return LoopShapes(initial, carried, [result(i) for i in range(len(initial))])
