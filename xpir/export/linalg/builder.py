"""The whole of `Loops`: control flow as scf ops, and the algorithms that need it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.ir import Block, SSAValue

from xpir.export.linalg.elements import is_empty
from xpir.export.linalg.emitter import element_type
from xpir.export.linalg.scalars import Scalar, natural_storage
from xpir.export.linalg.windows import Windows
from xpir.ops.loops import put
from xpir.ops.tensor import Tensor

MAX_UNSORTED = 16  # So few places are quicker to try in turn than to sort.
State = Sequence[Any]  # Scalars and tensors that a region takes or gives.


class LinalgBuilder(Windows):
    detachments = 0

    def _settle(self, state: State) -> list[Any]:
        return [x if isinstance(x, Tensor) else self.cast(x, natural_storage(x)) for x in state]

    def _rebind(self, like: State, values: Sequence[SSAValue]) -> tuple[Any, ...]:
        return tuple(
            Tensor(x.shape, x.dtype, value) if isinstance(x, Tensor) else Scalar(self, x.storage, value)
            for x, value in zip(like, values, strict=True)
        )

    def hand_over(self, state: State, like: State) -> list[SSAValue]:
        """The values with which `state` enters or leaves a region, in the types of `like`."""
        return [
            self.retype(self._detached(x), old.shape).value
            if isinstance(old, Tensor)
            else self.cast(x, old.storage).value
            for x, old in zip(state, like, strict=True)
        ]

    def _copied(self, x: Tensor) -> Tensor:
        """A copy that IREE keeps, if it cannot tell that the clamp is needless.

        Loops that read at random need one: IREE would recompute a cheap producer whole, on the stack.
        """
        axis = max(range(x.ndim), key=lambda axis: not isinstance(x.shape[axis], int))

        def element(*i: Scalar) -> Scalar:
            return self.read(x, *put(i, axis, self.minimum(i[axis], x.shape[axis])))

        return self.compute(x.shape, x.dtype, element)

    def _detached(self, x: Tensor) -> Tensor:
        """`x`, in a buffer of its own if its size is dynamic.

        IREE 3.14 packs such tensors into one buffer, then takes their offsets for 0 where control flow
        joins. The only result of a branch is truly at 0.
        """
        sizes = {
            size: self.dimension(x, axis) for axis, size in enumerate(x.shape) if not isinstance(size, int)
        }
        if not sizes or is_empty(x.shape):
            return x
        with self.within(Block()) as same:
            self.emit("scf.yield", [x.value])
        with self.within(Block()) as copy:
            for size, value in sizes.items():  # A loop's own symbols have no value outside it.
                self.define(size, value)
            self.emit("scf.yield", [self._copied(x).value])
        # No square is 2 modulo 3. IREE cannot tell, and would merge branches that shared a condition.
        size = next(iter(sizes.values()))
        self.detachments += 1
        never = self.binary("rem", size * size, 3 * self.detachments) == 2
        [value] = self.emit("scf.if", [never.value], [x.value.type], [same, copy])
        return Tensor(x.shape, x.dtype, value)

    def loop(self, count: Any, state: State, step: Callable[..., State]) -> tuple[Any, ...]:
        state = self._settle(state)
        limits = [self.cast(limit, "index").value for limit in (0, count, 1)]
        values = self.hand_over(state, state)
        types = [value.type for value in values]
        with self.within(Block(arg_types=[element_type("index"), *types])) as body:
            counter = Scalar(self, "index", body.args[0])
            counter.never_negative = True
            self.emit("scf.yield", self.hand_over(step(counter, *self._rebind(state, body.args[1:])), state))
        return self._rebind(state, self.emit("scf.for", [*limits, *values], types, [body]))

    def repeat(
        self, state: State, goes_on: Callable[..., Scalar], step: Callable[..., State]
    ) -> tuple[Any, ...]:
        state = self._settle(state)
        values = self.hand_over(state, state)
        types = [value.type for value in values]
        with self.within(Block(arg_types=types)) as test:
            self.emit("scf.condition", [goes_on(*self._rebind(state, test.args)).value, *test.args])
        with self.within(Block(arg_types=types)) as body:
            self.emit("scf.yield", self.hand_over(step(*self._rebind(state, body.args)), state))
        return self._rebind(state, self.emit("scf.while", values, types, [test, body]))

    def search(self, count: Any, is_before: Callable[[Scalar], Scalar]) -> Scalar:
        def halve(low: Scalar, high: Scalar) -> State:
            middle = self.binary("shr", low + high, 1)
            goes_right = is_before(middle)
            return self.select(goes_right, middle + 1, low), self.select(goes_right, high, middle)

        return self.repeat((0, self.cast(count, "index")), lambda low, high: low < high, halve)[0]

    def _doubling(self, x: Tensor, axis: int, element: Callable[..., Any]) -> Tensor:
        """Rounds of `x[i] = element(x, width, i)`, for widths 1, 2, 4... below the length of `axis`."""

        def step(width: Scalar, x: Tensor) -> State:
            return width * 2, self.compute(x.shape, x.dtype, lambda *i: element(x, width, i))

        if x.shape[axis] in (0, 1):
            return x
        return self.repeat((1, x), lambda width, _: width < x.shape[axis], step)[1]

    def cumulate(self, x: Tensor, axis: int, combine: Callable[[Scalar, Scalar], Any]) -> Tensor:
        def element(x: Tensor, width: Scalar, i: tuple[Scalar, ...]) -> Scalar:
            earlier, own = self.read(x, *put(i, axis, self.maximum(i[axis] - width, 0))), self.read(x, *i)
            return self.select(i[axis] >= width, combine(earlier, own), own)

        return self._doubling(x, axis, element)

    def argsort(self, x: Tensor, axis: int, descending: bool = False) -> Tensor:
        """A merge sort in which each place finds its own element, by bisecting the two runs to merge."""
        x, length = self._copied(x), x.shape[axis]

        def merge(order: Tensor, width: Scalar, i: tuple[Scalar, ...]) -> Scalar:
            def entry(place: Scalar) -> Scalar:
                return self.read(order, *put(i, axis, self.minimum(place, length - 1)))

            def in_order(left: Scalar, right: Scalar) -> Scalar:
                low, high = (self.read(x, *put(i, axis, entry(place))) for place in (left, right))
                low, high = (high, low) if descending else (low, high)
                return (low <= high) | (high != high)

            start = i[axis] - self.binary("rem", i[axis], 2 * width)
            middle, end = self.minimum(start + width, length), self.minimum(start + 2 * width, length)
            both = i[axis] + middle  # The sum of the next unmerged places of the two runs.
            first = self.maximum(start, both - end)
            span = self.minimum(i[axis], middle) - first
            left = first + self.search(span, lambda n: in_order(first + n, both - first - n - 1))
            right = both - left
            return entry(self.select((left < middle) & ((right >= end) | in_order(left, right)), left, right))

        return self._doubling(self.compute(x.shape, "int64", lambda *i: i[axis]), axis, merge)

    def scatter(
        self, x: Tensor, places: Tensor, values: Tensor, axis: int, combine: Callable[[Scalar, Scalar], Any]
    ) -> Tensor:
        """Each element gathers what is aimed at it, which sorting has brought together."""
        if is_empty(values.shape):
            return x
        count, is_shared = values.shape[axis], places.ndim < x.ndim

        def wrapped(*i: Scalar) -> Scalar:
            place = self.cast(self.read(places, *i), "int64")
            return self.select(place < 0, place + x.shape[axis], place)

        targets, values = self._copied(self.compute(places.shape, "int64", wrapped)), self._copied(values)
        is_long = not isinstance(count, int) or count > MAX_UNSORTED
        order = self.argsort(targets, 0 if is_shared else axis) if is_long else None

        def element(*i: Scalar) -> Scalar:
            def at(source: Tensor, k: Any, outside: Any) -> Scalar:
                return self.read(source, *([k] if source.ndim < x.ndim else put(i, axis, k)), outside=outside)

            def entry(rank: Any) -> Any:
                return rank if order is None else at(order, rank, 0)

            def step(n: Scalar, total: Scalar) -> State:
                k = entry(first + n)
                return [self.select(at(targets, k, -1) == i[axis], combine(total, at(values, k, 0)), total)]

            first, end = 0, count
            if order is not None:
                first = self.search(count, lambda rank: at(targets, entry(rank), -1) < i[axis])
                end = self.search(count, lambda rank: at(targets, entry(rank), -1) <= i[axis])
            return self.loop(end - first, [self.read(x, *i)], step)[0]

        return self.compute(x.shape, x.dtype, element)
