"""Whether a program accepts inputs of given sizes, told in the model's own terms."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.ir import Operation

from xpir.dialects.create import describe
from xpir.errors import InputError
from xpir.ops.analysis import Shapes
from xpir.ops.interface import inputs_of
from xpir.symbolic import Constraint, Expr


class InputSizes:
    def __init__(self, shapes: Shapes, place: Callable[[Operation], str] = describe) -> None:
        self._constraints = shapes.constraints
        self._place = place
        origins = shapes.scope.origins
        # Each symbol's input and axis.
        self.axes = {
            str(size): (name, axis)
            for name, value in inputs_of(shapes.module).items()
            for axis, size in enumerate(shapes[value].shape)
            if isinstance(size, Expr) and size in origins
        }

    def check(self, given: Mapping[str, Sequence[int]]) -> None:
        """`given` holds shapes by input name. Constraints are for sizes of 1 or more, so others pass."""
        sizes = {symbol: given[name][axis] for symbol, (name, axis) in self.axes.items() if name in given}
        sizes = {symbol: size for symbol, size in sizes.items() if size > 0}
        if (broken := self._constraints.violated(sizes)) is not None:
            raise InputError(self._complaint(broken, sizes))

    def _complaint(self, broken: Constraint, sizes: Mapping[str, int]) -> str:
        facts, hints = [], []
        for symbol in sorted(str(symbol) for symbol in broken.condition.symbols):
            name, axis = self.axes[symbol]
            facts.append(f"axis {axis} of input {name!r} ({symbol}) is {sizes[symbol]}")
            if nearest := self._constraints.nearest(symbol, sizes):
                hints.append(f"{symbol} = {' or '.join(map(str, nearest))}")
        needer = "the model" if broken.origin is None else self._place(broken.origin)
        hint = f"; the nearest that works is {', or '.join(hints)}" if hints else ""
        return f"{' and '.join(facts)}, but {needer} needs {broken.condition}{hint}"
