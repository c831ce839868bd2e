"""Every reshard keeps the tensor's values, and takes the cheapest collectives."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sharding.plans import run_sharded
from xpir import DistBuilder, Mesh, Partial, Program, Replicate, Shard
from xpir.dialects.placements import Sharding
from xpir.dialects.types import numpy_dtype
from xpir.errors import UnsupportedError
from xpir.sharding.pieces import Extent, assemble, holders, share_of
from xpir.sharding.routes import go_together, route

R, P = Replicate(), Partial()
LINE, GRID = Mesh.of(a=4), Mesh.of(a=2, b=2)
MESHES = [
    Mesh.of(a=2),
    Mesh.of(a=3),
    LINE,
    GRID,
    Mesh.of(a=3, first_rank=1),
    Mesh((2, 2), (3, 0, 4, 1), ("a", "b")),
]
REDUCTIONS = [
    "sum float32",
    "sum bfloat16",
    "max int64",
    "min float32",
    "avg float64",
    "prod int32",
    "any bool",
    "all bool",
]
EXTENT = Extent((48, 48), 4)
SIZE = 48 * 48 * 4


def steps(start, *goals, mesh=LINE, to=None):
    moves = route(EXTENT, Sharding(mesh, start), tuple(Sharding(to or mesh, goal) for goal in goals))
    return [(move.kind, move.cost(EXTENT)) for move in moves]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (R, Shard(0), [("slice", 0)]),
        (R, P, [("pad", 0)]),
        (Shard(1), Partial("max"), [("pad", 0)]),
        (Shard(1), R, [("all_gather", SIZE * 3 // 4)]),
        (Shard(0), Shard(1), [("all_to_all", SIZE // 4 * 3 // 4)]),
        (P, R, [("all_reduce", 2 * SIZE * 3 // 4)]),
        (Partial("min"), Shard(1), [("reduce_scatter", SIZE * 3 // 4)]),
        (Partial("max"), P, [("reduce_scatter", SIZE * 3 // 4), ("pad", 0)]),
        (Shard(1), Shard(1, blocks=3), [("exchange", SIZE // 12 * 2)]),
    ],
)
def test_costs_on_a_ring(old, new, expected):
    assert steps((old,), (new,)) == expected


def test_routes_on_a_grid():
    assert steps((Shard(0), Shard(1)), (Shard(1), Shard(0)), mesh=GRID) == [("exchange", SIZE // 4)]
    assert steps((P, R), (R, Shard(0)), mesh=GRID) == [("slice", 0), ("all_reduce", SIZE // 2)]


def test_uses_of_one_value_share_a_route():
    assert steps((P,), (Shard(0),), (R,)) == [("all_reduce", SIZE * 3 // 2), ("slice", 0)]


def test_routes_between_meshes():
    pair, next_pair = Mesh.of(a=2), Mesh.of(a=2, first_rank=2)
    assert steps((Shard(1),), (Shard(1),), mesh=pair, to=next_pair) == [("exchange", SIZE // 2)]
    assert steps((Shard(0),), (Shard(0),), mesh=pair, to=Mesh.of(a=4, first_rank=2)) == [
        ("exchange", SIZE // 2)
    ]
    # One sender does better to scatter than to send four copies.
    scattered = steps((R,), (R,), mesh=Mesh.of(a=1, first_rank=4), to=LINE)
    assert scattered == [("exchange", SIZE), ("all_gather", SIZE * 3 // 4)]


def test_partials_that_do_not_commute_are_refused():
    with pytest.raises(UnsupportedError, match="depends on the order"):
        steps((P, Partial("max")), (R, R), mesh=GRID)


def test_uneven_shards_follow_paddle_and_repeat_their_last_row():
    shares = [share_of(np.arange(10), Sharding(LINE, (Shard(0),)), rank).tolist() for rank in range(4)]
    assert shares == [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 9, 9]]
    heads = Sharding(Mesh.of(a=2), (Shard(0, blocks=2, unit=2),))
    assert share_of(np.arange(12), heads, 1).tolist() == [4, 5, 4, 5, 10, 11, 10, 11]


def shardings(shape, dynamic, kind):
    cuts = [
        Shard(dim, blocks, unit)
        for (dim, size), blocks, unit in product(enumerate(shape), (1, 2, 3), (1, 2))
        if size % (blocks * unit) == 0 and (dim not in dynamic or blocks * unit == 1)
    ]
    placement = st.sampled_from([R, Partial(kind)]) | st.sampled_from(cuts or [R])
    return st.sampled_from(MESHES).flatmap(
        lambda mesh: (
            st.tuples(*[placement] * len(mesh.shape)).filter(go_together).map(lambda p: Sharding(mesh, p))
        )
    )


@settings(max_examples=80)
@given(st.data())
def test_any_chain_of_reshards_keeps_the_values(data):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 5, 6, 12]), max_size=3))
    dynamic = {dim for dim in range(len(shape)) if data.draw(st.booleans())}
    kind, dtype = data.draw(st.sampled_from(REDUCTIONS)).split()
    first, *others = data.draw(st.lists(shardings(shape, dynamic, kind), min_size=2, max_size=3))
    # Multiples of 12, so that a mean over any of these meshes is exact.
    x = np.asarray(np.random.default_rng(0).integers(-2, 3, shape) * 12).astype(numpy_dtype(dtype))
    held = {rank: share_of(x, first, rank) for rank in holders(first)}
    np.testing.assert_array_equal(assemble(held, first, dict(enumerate(shape))), x, strict=True)

    with DistBuilder() as builder:
        y = builder.input("x", [None if dim in dynamic else size for dim, size in enumerate(shape)], dtype)
        y = builder.shard_tensor(y, *first)
        for sharding in others:
            y = builder.reshard(y, *sharding)
        builder.output("y", y)
    outputs = run_sharded(Program(builder.module).shard(shapes={"x": shape}), {"x": x})
    np.testing.assert_array_equal(outputs["y"], x, strict=True)
