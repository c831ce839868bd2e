"""Runs neighbouring elementwise ops as one, a cache-sized block at a time, so that memory is crossed once."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from operator import itemgetter
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from xpir.dialects.types import dtype_of, numpy_dtype, shape_of
from xpir.ops.kernels.blocks import cut
from xpir.ops.tensor import Tensor
from xpir.runtime.formulas import Formula, Node, Term

BLOCK = 2**16  # elements


class Chain:
    """Formulas that feed one another, as instructions on numbered arrays: inputs, constants, then buffers."""

    def __init__(self, formulas: Sequence[tuple[SSAValue, Formula]]) -> None:
        inner = {value: formula.result for value, formula in formulas}
        nodes = [node for _, formula in formulas for node in formula.nodes]

        def operands(node: Node) -> list[Term]:
            return [inner.get(term, term) if isinstance(term, SSAValue) else term for term in node.operands]

        terms = {id(term): term for node in nodes for term in operands(node)}.values()
        self.inputs = [term for term in terms if isinstance(term, SSAValue)]
        self._expected = [(dtype_of(value.type), shape_of(value.type)) for value in self.inputs]
        self._constants = [term for term in terms if isinstance(term, np.ndarray)]
        self._dtype = nodes[-1].dtype
        self._numpy_dtype = numpy_dtype(self._dtype)
        self._last: tuple[object, tuple[int, ...]] = None, ()  # the inputs' types, and the result's shape
        self._buffers: list[np.dtype] = []
        self._instructions: list[tuple[Callable[..., Any], Callable[..., Any]]] = []

        numbers = {id(term): number for number, term in enumerate([*self.inputs, *self._constants])}
        first_buffer = len(numbers)
        last_reader = {id(term): node for node in nodes for term in operands(node)}
        free: dict[str, list[int]] = {}
        for node in nodes:
            for term in {id(term): term for term in operands(node)}.values():
                if isinstance(term, Node) and last_reader[id(term)] is node:
                    free.setdefault(term.dtype, []).append(numbers[id(term)])
            if node is nodes[-1]:
                numbers[id(node)] = -1
            elif free.get(node.dtype):
                numbers[id(node)] = free[node.dtype].pop()
            else:
                numbers[id(node)] = first_buffer + len(self._buffers)
                self._buffers.append(numpy_dtype(node.dtype))
            function = _quickest(node.function, operands(node))
            pick = itemgetter(*[numbers[id(term)] for term in (*operands(node), node)])
            self._instructions.append((function, pick))

    def _accepts(self, inputs: Sequence[Tensor]) -> bool:
        """Whether these have the types for which the formulas were traced. A stored type can be false."""
        for tensor, (dtype, shape) in zip(inputs, self._expected, strict=True):
            if tensor.dtype != dtype or len(tensor.shape) != len(shape):
                return False
            for actual, size in zip(tensor.shape, shape, strict=True):
                if size not in (actual, -1):
                    return False
        return True

    def __call__(self, inputs: Sequence[Tensor], donated: Sequence[int]) -> Tensor | None:
        """None if the formulas do not hold for these inputs."""
        arrays = [tensor.data for tensor in inputs] + self._constants
        types = [(tensor.shape, tensor.dtype) for tensor in inputs]
        accepted, shape = self._last
        if types != accepted:
            if not self._accepts(inputs):
                return None
            self._last = _, shape = types, _broadcast(tuple([array.shape for array in arrays]))
        for index in donated:
            tensor, out = inputs[index], arrays[index]
            if (tensor.shape, tensor.dtype) == (shape, self._dtype) and out.flags.carray:
                break
        else:
            out = np.empty(shape, self._numpy_dtype)
        if out.size <= BLOCK:
            for dtype in self._buffers:
                arrays.append(np.empty(shape, dtype))
            arrays.append(out)
            self._compute(arrays)
            return Tensor(shape, self._dtype, None, out)

        arrays = [array.reshape(()) if array.size == 1 else _stretched(array, shape) for array in arrays]
        buffers = None
        for index in _blocks(shape):
            target = out[index]
            if buffers is None:
                buffers = [np.empty(target.shape, dtype) for dtype in self._buffers]
            parts = [array[index] if array.ndim else array for array in arrays]
            self._compute([*parts, *[buffer[: len(target)] for buffer in buffers], target])
        return Tensor(shape, self._dtype, None, out)

    def _compute(self, arrays: list[np.ndarray]) -> None:
        for function, pick in self._instructions:
            function(*pick(arrays))


@lru_cache(maxsize=4096)
def _broadcast(shapes: tuple[tuple[int, ...], ...]) -> tuple[int, ...]:
    return np.broadcast_shapes(*shapes)


def _stretched(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return array if array.shape == shape else np.broadcast_to(array, shape)


def _blocks(shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    """Indices of contiguous blocks, of which the first is the largest."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= BLOCK)
    return product(*map(range, shape[:axis]), cut(shape[axis], BLOCK // math.prod(shape[axis + 1 :])))


def _quickest(function: Callable[..., Any], operands: Sequence[Term]) -> Callable[..., Any]:
    """NumPy's maximum and minimum use vector instructions only between two whole arrays."""
    if function not in (np.maximum, np.minimum):
        return function
    bound = operands[1]
    if not isinstance(bound, np.ndarray) or bound.size != 1:
        return lambda x, y, out: function(x, y, out=out)
    key = bound.tobytes(), bound.dtype
    return lambda x, _, out: function(x, _filled(*key, BLOCK)[: out.size].reshape(out.shape), out=out)


@lru_cache(maxsize=8)
def _filled(element: bytes, dtype: np.dtype, size: int) -> np.ndarray:
    return np.frombuffer(element, dtype).repeat(size)
