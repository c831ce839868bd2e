"""Placements are carried through ops, and the ranks together give the answer of one device."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xpir
from tests.compare import assert_outputs_close
from tests.ops.sample import call, floats, ints
from tests.sharding.plans import Plans, run_sharded
from tests.sharding.programs import MESHES, RandomProgram
from xpir import Builder, DistBuilder, Mesh, Partial, Program, Ranks, Replicate, Shard, op
from xpir.dialects.create import make_op
from xpir.errors import InputError, UnsupportedError
from xpir.ops import Tensor


def built(function, dynamic=(), **inputs):
    """A program with these inputs and the output y. `dynamic` lists the dimensions that are."""
    with Builder() as builder:
        shapes = {k: [None if i in dynamic else n for i, n in enumerate(x.shape)] for k, x in inputs.items()}
        builder.output("y", function(*(builder.input(k, shapes[k], x.dtype.name) for k, x in inputs.items())))
    return Program(builder.module)


def collectives(function, mesh, splits, expected, dynamic=(), **inputs):
    """Check the sharded answer against `expected`, and give the names of the collectives."""
    shapes = {name: x.shape for name, x in inputs.items()}
    sharded = built(function, dynamic, **inputs).shard(mesh, splits.split(), shapes=shapes)
    assert_outputs_close(run_sharded(sharded, inputs), {"y": expected})
    return [item["op"] for item in sharded.report()["collectives"]]


@settings(max_examples=24)
@given(
    st.randoms(use_true_random=True),
    st.sampled_from(MESHES),
    st.booleans(),
    st.sampled_from(["", "auto", "any"]),
)
def test_random_programs(random, meshes, dynamic, planner):
    case = RandomProgram(random, meshes, dynamic, backward=random.random() < 0.5)
    program, inputs = case.program, case.inputs
    expected = program.compile(optimise=False)(inputs)
    if planner == "any":
        outputs = Plans(program.module, "a=2", inputs).run(random.choice)
    else:
        shapes = {name: x.shape for name, x in inputs.items()}
        outputs = run_sharded(program.shard(auto=bool(planner), shapes=shapes), inputs)
    assert list(outputs) == list(expected)
    for name, array in expected.items():
        np.testing.assert_allclose(outputs[name], array, rtol=1e-3, atol=1e-4, strict=True)


X = floats(10, 12)


@pytest.mark.parametrize("dynamic", [(), (0, 1)])
def test_uneven_shards_that_paddle_gets_wrong(dynamic):
    softmax = np.exp(X) / np.exp(X).sum(0)
    assert collectives(op.mean, "a=4", "x=a,-", X.mean(), dynamic, x=X) == ["all_reduce"]
    collectives(lambda x: op.softmax(x, 0), "a=4", "x=a,- y=a,-", softmax, dynamic, x=X)
    assert collectives(lambda x: x.transpose([1, 0]), "a=4", "x=a,- y=-,a", X.T, dynamic, x=X) == []
    assert collectives(op.assign, "a=4", "x=a,-", X, dynamic, x=X) == ["all_gather"]


def test_a_rank_may_hold_nothing_but_padding():
    x = floats(1, 3)
    assert collectives(lambda x: op.sum(x, [0]), "a=4", "x=a,-", x[0], (0,), x=x) == ["all_reduce"]


def test_splits_pass_through_reshape_split_and_concat():
    def swap_heads(x):
        first, second = op.split_with_num(x.reshape((10, 2, 6)), 2, 2)
        return op.concat([second, first], 2).reshape((10, 12))

    expected = np.roll(X.reshape(10, 2, 6), 3, 2).reshape(10, 12)
    assert collectives(swap_heads, "a=2,b=2", "x=a,b y=a,b", expected, x=X) == []


def test_a_split_passes_through_a_merge_of_dynamic_sizes():
    def doubled(x):
        return (x.reshape([x.size]) * 2).reshape(x.shape)

    for split in ("a,-", "-,a"):
        assert collectives(doubled, "a=4", f"x={split} y={split}", X * 2, (0, 1), x=X) == []


def test_a_split_of_the_output_travels_backward():
    sharded = built(lambda x: op.tanh(x @ x.transpose([1, 0])), x=X).shard("a=2", ["y=a,-"])
    whole = built(lambda x: op.tanh(x @ x.transpose([1, 0])), x=X).shard("a=2").report()
    assert sharded.report()["flops_per_rank"] * 2 == whole["flops_per_rank"]
    assert sharded.report()["bytes_per_rank"] == 0


def test_partials_are_added_before_they_are_reduced():
    def both(x, w):
        return op.concat([op.sum(x, [0]) * 3 + op.sum(w, [0]), op.sum(x, [0])], 0)[::5]

    w = floats(10, 12, seed=1)
    expected = np.concatenate([X.sum(0) * 3 + w.sum(0), X.sum(0)])[::5]
    assert collectives(both, "a=2", "x=a,- w=a,-", expected, x=X, w=w) == ["all_reduce"]


def test_a_partial_is_reduced_before_a_cast_or_an_infinite_factor():
    x = np.array([[0.6] * 8, [0.6] * 8], "float32")
    collectives(lambda x: op.sum(op.sum(x, [0]).astype("int64")), "a=2", "x=a,-", np.array(8), x=x)
    x, factor = np.array([[3.0] * 8, [-1.0] * 8], "float32"), np.full(8, np.inf, "float32")
    collectives(lambda x, f: op.sum(op.sum(x, [0]) * f), "a=2", "x=a,-", factor[0], x=x, f=factor)


def test_padding_never_becomes_a_bad_index():
    table, index = floats(4, 3), ints(5, low=10, high=14)
    lookup = lambda table, index: op.index_select(table, index - 10, 0)  # noqa: E731
    assert collectives(lookup, "a=4", "index=a y=a,-", table[index - 10], table=table, index=index) == []


def test_dynamic_sizes_that_are_split_together_must_be_equal():
    sharded = built(op.add, (0,), x=X, w=X).shard("a=2", ["?=a,-"])
    assert sharded.report()["collectives"] == []
    ranks = Ranks.of(sharded)
    np.testing.assert_array_equal(ranks(x=X[:5], w=X[5:])["y"], X[:5] + X[5:])
    with pytest.raises(InputError, match=r"is 6.*is 5|is 5.*is 6"):  # both would give shards of 3
        ranks(x=X[:5], w=X[:6])


def test_sizes_that_depend_on_data():
    def positives(x):
        return op.nonzero(x > 0) * 2

    sharded = built(positives, x=X).shard("a=3", ["x=a,-"])
    np.testing.assert_array_equal(Ranks.of(sharded)(x=X)["y"], np.argwhere(X > 0) * 2)
    with pytest.raises(UnsupportedError, match="depends on data"):
        Ranks.of(built(positives, x=X).shard("a=3", ["y=a,-"]))


def test_control_flow_is_replicated_around():
    def loop(x):
        step = op.tanh(x)
        return xpir.while_loop(op.sum(x * x) < 1e4, [x], lambda x: (op.sum(x * x) < 1e4, x * 2 + step))[0] + 1

    expected = built(loop, x=X).compile(optimise=False)(x=X)["y"]
    assert set(collectives(loop, "a=2", "x=a,- y=a,-", expected, x=X)) <= {"all_gather", "all_reduce"}


def test_an_unknown_op_is_replicated_around():
    with Builder() as builder:
        x = op.tanh(builder.input("x", [4, 6]))
        unknown = make_op("custom_op.mystery", [x.value], {}, [x.value.type])
        builder.output("y", op.tanh(builder.insert(unknown, [Tensor((4, 6), "float32")])[0]))
    sharded = Program(builder.module).shard("a=2", ["x=a,-", "y=a,-"])
    assert [item["cause"] for item in sharded.report()["collectives"]] == ["tanh to custom_op.mystery"]
    text = str(Program(sharded.rank_module(1)))
    assert "mystery" in text
    assert "pd_dist" not in text


@pytest.mark.parametrize("dynamic", [(), [0]])
def test_squeeze_keeps_an_axis_of_which_a_rank_has_one_element(dynamic):
    x = floats(2, 1, 3)
    found = collectives(lambda x: op.squeeze(x, []), "a=2", "x=a,-,-", x[:, 0], dynamic, x=x)
    assert found == ["all_gather"]


def test_composites_stay_whole_where_they_can():
    def names(split):
        program = built(lambda x: op.mean(op.softmax(op.gelu(x), 1), [1]), x=floats(8, 512))
        return {each.name.removeprefix("pd_op.") for each in program.shard("a=2", [split]).rank_module(0).ops}

    assert names("x=a,-") >= {"gelu", "softmax", "mean"}
    assert names("x=-,a") & {"gelu", "softmax", "mean"} == {"gelu"}


def test_the_builder_infers_placements():
    mesh = Mesh.of(dp=2, mp=2)
    with DistBuilder() as builder:
        x = builder.shard_tensor(builder.input("x", [None, 8]), mesh, [Shard(0), Replicate()])
        up = builder.shard_tensor(builder.parameter("up", floats(8, 64)), mesh, [Replicate(), Shard(1)])
        down = builder.shard_tensor(builder.parameter("down", floats(64, 8)), mesh, [Replicate(), Shard(0)])
        hidden = op.relu(x @ up)
        assert builder.sharding(hidden).placements == (Shard(0), Shard(1))
        assert builder.sharding(hidden @ down).placements == (Shard(0), Partial("sum"))
        assert builder.sharding(op.max(hidden, [0])).placements == (Partial("max"), Shard(0))
        assert builder.sharding(op.tanh(builder.input("dense", [2]))) is None
        with pytest.raises(InputError, match="already placed"):
            builder.shard_tensor(x, mesh, [Replicate()] * 2)
        with pytest.raises(xpir.XpirError, match="two mesh axes split dimension 0"):
            builder.reshard(x, mesh, [Shard(0), Shard(0)])


def test_a_parameter_that_is_overwritten_keeps_its_split():
    with Builder() as builder:
        total = builder.parameter("total", X)
        builder.output("y", op.add_(total, op.sum(builder.input("x", [4, 10, 12]), [0])))
    sharded, x = Program(builder.module).shard("a=4", ["total=a,-", "x=a,-,-"]), floats(4, 10, 12)
    assert_outputs_close(run_sharded(sharded, {"x": x}), {"y": X + x.sum(0)})
    store = sharded.rank_module(1).body.block.last_op
    assert (store.name, store.operands[0].type.get_shape()) == ("pir.set_parameter", (3, 12))


def test_an_embedding_split_by_vocabulary_stays_where_it_is():
    table, words = floats(1001, 16), ints(2, 5, low=0, high=1001)
    program = built(lambda words, table: op.embedding(words, table), words=words, table=table).apply("grad")
    sharded, seed = program.shard("a=3", ["table=a,-"]), floats(2, 5, 16)
    assert [(item["op"], np.prod(item["shape"])) for item in sharded.report()["collectives"]] == [
        ("all_reduce", 160)
    ]
    inputs = {"words": words, "table": table, "y@GRAD": seed}
    np.add.at(gradient := np.zeros_like(table), words, seed)
    assert_outputs_close(run_sharded(sharded, inputs), {"y": table[words], "table@GRAD": gradient})
    with pytest.raises(xpir.XpirError, match="rank 0"):  # the padding has a row 1001, and the table has none
        Ranks.of(sharded)(inputs | {"words": np.full_like(words, 1001)})


def test_ranks_draw_their_own_shares_and_agree_on_copies():
    x = np.ones((64, 64), "float32")
    with DistBuilder() as builder:
        mesh = Mesh.of(a=2, b=2)
        dropped = op.dropout(builder.input("x", x.shape), None, 0.5, False, "upscale_in_train")[0]
        rows = builder.shard_tensor(dropped, mesh, [Shard(0), Replicate()])
        builder.output("y", rows)
        builder.output("by_columns", builder.reshard(rows, mesh, [Shard(0), Shard(1)]))
    outputs = run_sharded(Program(builder.module).shard(), {"x": x})
    np.testing.assert_array_equal(outputs["y"], outputs["by_columns"])
    assert set(outputs["y"].flat) == {0, 2}
    assert 0.8 < outputs["y"].mean() < 1.2
    assert (outputs["y"][:32] != outputs["y"][32:]).any()
    dropout = built(lambda x: op.dropout(x, None, 0.5)[0], x=x)
    assert dropout.shard("a=2", ["?=a,-"]).report()["collectives"] == []


def test_sizes_given_as_elements_cannot_be_split():
    program, shape = built(op.reshape, x=X, shape=np.array([4, 30])), np.array([4, 30])
    np.testing.assert_array_equal(
        Ranks.of(program.shard("a=2", ["x=a,-"]))(x=X, shape=shape)["y"], X.reshape(4, 30)
    )
    with pytest.raises(UnsupportedError, match="must be replicated"):
        program.shard("a=2", ["shape=a"])


def test_a_rank_cannot_be_sharded_again():
    rank = built(op.mean, x=X).shard("a=2", ["x=a,-"]).rank_module(0)
    with pytest.raises(UnsupportedError, match="already one rank's program"):
        Program(rank).shard("b=2")


def test_grid_sample_needs_no_traffic_on_a_split_batch():
    sample = call("grid_sample", floats(3, 8, 5, 6), floats(3, 12, 12, 2, low=-1.2, high=1.2))
    sharded = sample.program(dynamic=False).shard("dp=2", ["*=dp,-,-,-"])
    assert sharded.report()["collectives"] == []
    sample.assert_matches(run_sharded(sharded, sample.inputs))


def test_a_split_passes_through_a_merge_of_broadcast_sizes():
    def doubled(x, w):
        return ((x + w).reshape([-1]) * 2).reshape((x + w).shape)

    assert collectives(doubled, "a=4", "?=a,-", (X + X[:, :1]) * 2, (0, 1), x=X, w=X[:, :1]) == []
