"""The language of a primitive's `linalg` form: each element of a result, written as a formula.

    def linalg(self, b, x, axis):  # flip
        return b.compute(x.shape, x.dtype, lambda *i: b.read(x, *put(i, axis, x.shape[axis] - 1 - i[axis])))

Only the interface is here, so that op definitions import no MLIR dialect. `xpir.export.linalg` implements it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    import numpy as np

    from xpir.ops.tensor import Tensor
    from xpir.symbolic import Dim

Number: TypeAlias = "Scalar | Dim | bool | float | complex"
Index: TypeAlias = "Scalar | Dim"


def put(items: Sequence[Any], axis: int, item: Any) -> tuple[Any, ...]:
    """A shape or an index with its entry at `axis` replaced."""
    return (*items[:axis], item, *items[axis + 1 :])


class Scalar(Protocol):
    """One element, known at run time. Operators mean what they do in NumPy for its dtype.

    Python numbers and Dims take the dtype of the other side. Loop indices are int64. There is no truth
    value: choose with `Loops.select`, and join conditions with `&`, `|` and `~`.
    """

    @property
    def dtype(self) -> str: ...
    def __add__(self, other: Number) -> Scalar: ...
    def __radd__(self, other: Number) -> Scalar: ...
    def __sub__(self, other: Number) -> Scalar: ...
    def __rsub__(self, other: Number) -> Scalar: ...
    def __mul__(self, other: Number) -> Scalar: ...
    def __rmul__(self, other: Number) -> Scalar: ...
    def __truediv__(self, other: Number) -> Scalar: ...
    def __rtruediv__(self, other: Number) -> Scalar: ...
    def __floordiv__(self, other: Number) -> Scalar: ...
    def __rfloordiv__(self, other: Number) -> Scalar: ...
    def __mod__(self, other: Number) -> Scalar: ...
    def __rmod__(self, other: Number) -> Scalar: ...
    def __pow__(self, other: Number) -> Scalar: ...
    def __and__(self, other: Number) -> Scalar: ...
    def __or__(self, other: Number) -> Scalar: ...
    def __xor__(self, other: Number) -> Scalar: ...
    def __lshift__(self, other: Number) -> Scalar: ...
    def __rshift__(self, other: Number) -> Scalar: ...
    def __lt__(self, other: Number) -> Scalar: ...
    def __le__(self, other: Number) -> Scalar: ...
    def __gt__(self, other: Number) -> Scalar: ...
    def __ge__(self, other: Number) -> Scalar: ...
    def __eq__(self, other: Number) -> Scalar: ...
    def __ne__(self, other: Number) -> Scalar: ...
    def __neg__(self) -> Scalar: ...
    def __invert__(self) -> Scalar: ...
    def __abs__(self) -> Scalar: ...


class Loops(Protocol):
    """The `b` of `linalg(self, b, ...)`. Each callback runs once, on scalars that stand for every step."""

    # Scalars

    def scalar(self, value: Number, dtype: str) -> Scalar:
        """A Python number or a Dim as a scalar."""
        ...

    def cast(self, value: Number, dtype: str) -> Scalar:
        """As NumPy's `astype`: floats truncate, and anything but zero is true."""
        ...

    def bitcast(self, value: Scalar, dtype: str) -> Scalar:
        """The same bits, in another real dtype of that width."""
        ...

    def math(self, name: str, *values: Number) -> Scalar:
        """An op of MLIR's math dialect (`exp`, `erf`, `powf`, `roundeven`), in its variant for the dtype.

        Also `isnan`, `isinf` and `isfinite`, and the complex dialect's `re`, `im`, `conj` and `create`.
        """
        ...

    def select(self, condition: Scalar | bool, if_true: Number, if_false: Number) -> Scalar:
        """Both sides are computed, so a read on either side must be within bounds."""
        ...

    def minimum(self, a: Number, b: Number) -> Scalar:
        """NaN if either is NaN."""
        ...

    def maximum(self, a: Number, b: Number) -> Scalar:
        """NaN if either is NaN."""
        ...

    # Elements

    def read(self, x: Tensor, *indices: Index, outside: Number | None = None) -> Scalar:
        """`x[indices]`; with `outside`, that value wherever the indices miss `x`.

        Negative indices do not wrap. An index that was read from a tensor is clamped, so that bad data
        cannot reach other memory.
        """
        ...

    def read_broadcast(self, x: Tensor, shape: Sequence[Dim], indices: Sequence[Index]) -> Scalar:
        """`broadcast_to(x, shape)[indices]`, also where only run time knows whether a size is 1."""
        ...

    def compute(self, shape: Sequence[Dim], dtype: str, element: Callable[..., Number]) -> Tensor:
        """The tensor that holds `element(*i)`, cast to `dtype`, at each index `i`."""
        ...

    def reduce(
        self,
        shape: Sequence[Dim],
        dtype: Any,
        extents: Sequence[Dim],
        initial: Any,
        combine: Callable[[Any, Any], Any],
        element: Callable[[tuple[Scalar, ...], tuple[Scalar, ...]], Any],
    ) -> Any:
        """At each index `i` of `shape`, `combine(total, element(i, r))` over every index `r` of `extents`.

        `combine` must be associative. For several totals at once (a maximum and its place), `dtype`,
        `initial`, the arguments and results of the callbacks, and the result are all tuples.
        """
        ...

    # Whole tensors

    def constant(self, array: np.ndarray) -> Tensor: ...

    def full(self, shape: Sequence[Dim], value: Number, dtype: str) -> Tensor: ...

    def reshape(self, x: Tensor, shape: Sequence[Dim]) -> Tensor:
        """`shape` is complete: no -1 or 0 stands for another size."""
        ...

    def transpose(self, x: Tensor, permutation: Sequence[int]) -> Tensor: ...

    def slice(
        self, x: Tensor, starts: Sequence[Index], sizes: Sequence[Dim], steps: Sequence[Dim] | None = None
    ) -> Tensor:
        """One start, size and step for each axis, all within bounds. A step may be negative."""
        ...

    def update(
        self, x: Tensor, part: Tensor, starts: Sequence[Index], steps: Sequence[Dim] | None = None
    ) -> Tensor:
        """`x` with `part`, of the same rank, in place of the slice that starts at `starts`."""
        ...

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor: ...

    def pad(self, x: Tensor, before: Sequence[Dim], after: Sequence[Dim], value: Number = 0) -> Tensor:
        """One amount for each axis on each side. A negative int crops."""
        ...

    def matmul(self, x: Tensor, y: Tensor) -> Tensor:
        """`[..., m, k] @ [..., k, n]`, both of rank 2 or more. The leading axes broadcast."""
        ...

    def convolve(
        self, x: Tensor, filters: Tensor, strides: Sequence[int], dilations: Sequence[int], groups: int = 1
    ) -> Tensor:
        """`[n, c, *space]` with `[f, c // groups, *window]`, unpadded, as `[n, f, *space]`."""
        ...

    def pool(
        self,
        x: Tensor,
        kind: Literal["max", "sum"],
        window: Sequence[Dim],
        strides: Sequence[int],
        dilations: Sequence[int] | None = None,
    ) -> Tensor:
        """Over each whole window of `[n, c, *space]`, unpadded."""
        ...

    def argsort(self, x: Tensor, axis: int, descending: bool = False) -> Tensor:
        """Stable, as int64. NaN is the largest value."""
        ...

    def cumulate(self, x: Tensor, axis: int, combine: Callable[[Scalar, Scalar], Number]) -> Tensor:
        """The inclusive scan along `axis`. `combine(earlier, later)` must be associative."""
        ...

    def scatter(
        self,
        x: Tensor,
        places: Tensor,
        values: Tensor,
        axis: int,
        combine: Callable[[Scalar, Scalar], Number],
    ) -> Tensor:
        """`x` after each of `values` in turn is combined, as `combine(old, value)`, into its place on `axis`.

        `places` has the shape of `values`, or is one vector for all. A negative place counts from the end.
        """
        ...

    def search(self, count: Index, is_before: Callable[[Scalar], Scalar]) -> Scalar:
        """By bisection, the first index below `count` where `is_before` is false, or else `count`."""
        ...

    # Sizes

    def define(self, size: Dim, value: Scalar) -> None:
        """Give the symbol of a size that depends on data its value, before any shape uses it."""
        ...
