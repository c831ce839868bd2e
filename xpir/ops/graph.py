"""The language of an `onnx` form. `xpir.export.onnx` implements it, so definitions import no ONNX."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from xpir.ops.tensor import Tensor
    from xpir.symbolic import Dim

# Ops that stay nodes even on constants: runtimes choose their int8 kernels by them.
UNFOLDED = frozenset({"pd_op.dequantize_linear"})


class Graph(Protocol):
    """The `g` of `onnx(self, g)`. A form returns what `node` gave, or a Tensor, for each result."""

    @property
    def opset(self) -> int:
        """13 or more."""
        ...

    def node(self, op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """Add a node, and give its output, or a tuple of them.

        An input is a Tensor, an earlier node's output, an array, or None where it is left out. Where ONNX
        Runtime has no kernel for a dtype, the graph casts around the node. A `dtype` attribute is a name.
        """
        ...

    def cast(self, value: Any, dtype: str) -> Any: ...

    def narrowed(self, value: Any, dtype: str) -> Any:
        """The same numbers in `dtype`, if they were cast from it or are constants that fit it; or None."""
        ...

    def repeat(self, count: Any, first: Any, step: Callable[[Any], Any]) -> Any:
        """`value = step(value)`, `count` times. `step` may only add nodes."""
        ...

    def sizes(self, dims: Sequence[Dim], near: Sequence[Tensor] = ()) -> Tensor:
        """Dims as a vector of int64, computed from the shapes of `near` where they can be."""
        ...


def is_pointwise_filter(x: Tensor) -> bool:
    """ONNX Runtime scales and sums a tensor of such a shape twenty times slower than it does a matrix."""
    return x.shape[2:] == (1, 1) and all(isinstance(size, int) and size >= 16 for size in x.shape[:2])
