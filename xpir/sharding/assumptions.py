"""What the sizes of the inputs must satisfy, in a form that outlives the ops that needed it.

Sharding expands and drops ops, and each rank sees only its own sizes, so the conditions are kept as text:
on the distributed module, and in the manifest.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from xdsl.ir import Attribute

from xpir.dialects.attributes import to_python
from xpir.dialects.pd_dist import ASSUMES, ShardTensorOp, sharding_of
from xpir.dialects.placements import Shard, Sharding
from xpir.errors import FormatError, InputError
from xpir.ops import Tensor
from xpir.ops.analysis import Shapes
from xpir.ops.interface import GRADIENT, inputs_of, outputs_of
from xpir.ops.tensor import tensors_in
from xpir.sharding.pieces import at_nominal
from xpir.sharding.rules import simplest
from xpir.symbolic import (
    Constraints,
    Dim,
    Expr,
    Unsatisfiable,
    either,
    equal,
    interpret,
    maximum,
    minimum,
    parse,
    symbols_of,
)

_ON_SIZES = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "min": minimum,
    "max": maximum,
}


def rewritten(size: Dim, replacement: Callable[[Expr], Dim | None]) -> Dim:
    """`size`, with each part for which there is a replacement replaced."""

    def leaf(part: Dim) -> Dim | None:
        if isinstance(part, int):
            return part
        found = replacement(part)
        return part if found is None and part.kind == "symbol" else found

    return size if isinstance(size, int) else interpret(size, leaf, lambda name, a, b: _ON_SIZES[name](a, b))


def _broadcasts(sizes: Iterable[Dim]) -> dict[Dim, Dim]:
    """As text, a broadcast size is a `max`. This leads back from that to each one within `sizes`."""
    parts: set[Expr] = set()
    for size in set(sizes):
        rewritten(size, parts.add)
    return {rewritten(part, lambda _: None): part for part in parts if part.kind == "broadcast"}


def input_symbols(shapes: Shapes) -> dict[str, Dim]:
    tensors = tensors_in([shapes[value] for value in inputs_of(shapes.module).values()])
    return {str(size): size for x in tensors for size in x.shape if isinstance(size, Expr)}


def as_text(constraints: Constraints) -> list[str]:
    return [
        " or ".join(f"{expr} {'==' if is_equality else '>='} 0" for expr, is_equality in condition.relations)
        for condition in constraints.conditions()
    ]


def require_all(
    constraints: Constraints, texts: Iterable[str], symbols: Mapping[str, Dim], sizes: Iterable[Dim] = ()
) -> None:
    """`sizes` are those of the program that the conditions speak of."""
    broadcasts = _broadcasts(sizes)

    def relation(text: str) -> object:
        size = rewritten(parse(text[: -len(" == 0")], symbols), broadcasts.get)
        if not text.endswith((" == 0", " >= 0")):
            raise FormatError(f"{text!r} must end in == 0 or >= 0")
        return equal(size, 0) if text.endswith("== 0") else size >= 0

    for text in texts:
        try:
            constraints.require(either(*map(relation, str(text).split(" or "))))  # pyright: ignore
        except Unsatisfiable:
            raise FormatError(f"the condition {text} cannot hold") from None


def assumptions(shapes: Shapes) -> Constraints:
    """Only those on the inputs' sizes: every rank can know these before it runs."""
    symbols, assumed = input_symbols(shapes), Constraints()
    if (stated := shapes.module.attributes.get(ASSUMES)) is not None:
        sizes = (size for x in tensors_in(list(shapes.values.values())) for size in x.shape)
        require_all(assumed, to_python(stated), symbols, sizes)
    for condition in shapes.constraints.conditions(symbols):
        assumed.require(condition)
    seeds = inputs_of(shapes.module)
    for name, output in outputs_of(shapes.module).items():
        if (seed := seeds.get(name + GRADIENT)) is not None:
            for a, b in zip(shapes[seed].shape, getattr(shapes[output], "shape", ()), strict=False):
                if symbols_of(b) <= symbols.keys():
                    assumed.equate(b, a)
    # Dynamic sizes that are split along one axis, and then meet, are equal: neither is a broadcast 1.
    for sizes in _split_sizes(shapes).values():
        for a, b in combinations(sizes, 2):
            are_ones = [equal(size, 1) for size in (a, b)]
            if assumed.proves(either(equal(a, b), *are_ones)) and not assumed.proves(either(*are_ones)):
                assumed.equate(a, b)
    return assumed


def _split_sizes(shapes: Shapes) -> Mapping[str, Sequence[Expr]]:
    split: dict[str, list[Expr]] = {}
    for value in inputs_of(shapes.module).values():
        placed = [use.operation.results[0] for use in value.uses if isinstance(use.operation, ShardTensorOp)]
        for sharding in filter(None, (sharding_of(each.type) for each in (value, *placed))):
            for axis, shard in sharding.shards():
                if isinstance(size := shapes[value].shape[shard.dim], Expr):
                    split.setdefault(sharding.mesh.names[axis], []).append(size)
    return split


def stated_sharding(type: Attribute, tensor: Tensor, assumed: Constraints) -> Sharding:
    """The sharding in a dist type, in its one simplest form."""
    sharding: Any = sharding_of(type)
    sharding.check(tensor.ndim)
    for axis, (dim, *layout) in sharding.shards():
        broadcasts = _broadcasts([tensor.shape[dim]])
        shard = Shard(dim, *(assumed.simplify(rewritten(size, broadcasts.get)) for size in layout))
        sharding = sharding.placed(axis, simplest(shard, tensor.shape[dim], sharding.mesh.shape[axis]))
    return sharding


def nominal_sizes(
    program: Shapes, assumed: Constraints, shapes: Mapping[str, Sequence[int]]
) -> dict[str, int]:
    """The size at which each symbol of the inputs is costed, given the shapes of some inputs."""
    inputs, sizes = {name: program[value].shape for name, value in inputs_of(program.module).items()}, {}
    for name, shape in shapes.items():
        if name not in inputs:
            raise InputError(f"there is no input {name!r}; the inputs are {', '.join(inputs)}")
        fits = len(shape) == len(inputs[name]) and all(
            given >= 1 if isinstance(size, Expr) else given == size
            for size, given in zip(inputs[name], shape, strict=True)
        )
        if not fits:
            raise InputError(f"input {name!r} has shape {list(inputs[name])}, not {list(shape)}")
        sizes |= {
            str(size): given
            for size, given in zip(inputs[name], shape, strict=True)
            if isinstance(size, Expr)
        }
    symbols = input_symbols(program)
    sizes = {str(assumed.simplify(symbols[name])): size for name, size in sizes.items()} | sizes
    return {
        name: sizes.get(name) or at_nominal(assumed.simplify(size), sizes) for name, size in symbols.items()
    }
