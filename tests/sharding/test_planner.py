"""`--auto` sends no more than Paddle, XLA or the best known plan, and keeps to a memory limit."""

import csv

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_outputs_close
from tests.ops.sample import floats
from tests.sharding.plans import run_sharded
from tests.shared import SHARED
from xpir import Builder, Program, op
from xpir.errors import LimitError
from xpir.sharding import planner

TABLE = SHARED and (SHARED / "samples/plans/PLANS.tsv").read_text().splitlines()
ROWS = {row["case"]: row for row in csv.DictReader(TABLE or [], delimiter="\t")}


@pytest.mark.parametrize("case", list(ROWS) or ["absent"])
def test_benchmark_plans(case, shared):
    row = ROWS[case]
    program = xpir.load(shared / "samples/plans" / row["model"])
    inputs, splits = {"x": floats(4, 32, 64)}, row["splits"].split()
    expected = oracle.run(program.source, inputs)
    if row["backward"] == "1":
        seeds = {"fetch_name_0": floats(4, 32, 64, seed=1)}
        gradients = oracle.gradients(program.source, inputs, seeds)
        expected |= {f"{name}@GRAD": gradient for name, gradient in gradients.items()}
        inputs["fetch_name_0@GRAD"] = seeds["fetch_name_0"]
        program.apply("grad")
    sharded = program.shard(row["mesh"], splits, auto=True)
    report = sharded.report()
    assert report["bytes_per_rank"] <= min(
        int(row[f"{peer}_bytes"]) for peer in ("paddle", "xla", "best_known")
    )
    for node in sharded.plan.graph.nodes:
        if node.part and node.part.signature.name == "pd_op.matmul":
            assert all(xpir.Shard in map(type, option) for option in sharded.plan.choices[node])
    outputs = run_sharded(sharded, inputs, optimise=True)
    assert outputs.keys() == expected.keys()
    scale = max(np.abs(array).max() for array in expected.values())  # the key bias's gradient is only noise
    for name, array in expected.items():
        np.testing.assert_allclose(outputs[name], array, rtol=1e-4, atol=1e-5 * scale, err_msg=name)


def layers(count, rows=8, width=64):
    with Builder() as builder:
        x = builder.input("x", [rows, width])
        for i in range(count):
            up, down = floats(width, 4 * width, seed=i) / width, floats(4 * width, width, seed=i) / width
            x += op.gelu(op.softmax(x, -1) @ builder.parameter(f"up{i}", up)) @ builder.parameter(
                f"down{i}", down
            )
        builder.output("y", x)
    return Program(builder.module)


def test_heavy_ops_are_split_although_replicating_sends_nothing():
    program = layers(1)
    alone, split = (program.shard("a=4", auto=auto).report() for auto in (False, True))
    assert alone["bytes_per_rank"] == 0
    assert split["flops_per_rank"] < 0.3 * alone["flops_per_rank"]
    assert split["bytes_per_rank"] == 8 * 64 * 4 * 3 // 4  # the rows are split, and gathered at the end


def test_repeated_layers_share_their_choices_and_lose_nothing(monkeypatch):
    def plan(limit):
        sizes.clear()
        monkeypatch.setattr(planner, "_MAX_CLASSES", limit)
        report = layers(12, rows=256).shard("a=4", ["up*=-,a", "down*=a,-"], auto=True).report()
        return report["bytes_per_rank"], sizes[0]

    sizes, solve = [], planner._Program.solve
    monkeypatch.setattr(planner._Program, "solve", lambda self: sizes.append(len(self.costs)) or solve(self))
    (exact, all_variables), (tied, few_variables) = plan(10_000), plan(70)
    assert tied == exact
    assert few_variables < all_variables / 2


def test_a_memory_limit_splits_the_parameters():
    program, inputs = layers(3, rows=64), {"x": floats(64, 64)}
    splits = ["x=a,-", "y=a,-"]
    free = program.shard("a=4", splits, auto=True).report()
    assert (free["bytes_per_rank"], free["weight_bytes_per_rank"]) == (0, 6 * 64 * 256 * 4)
    assert (
        program.shard("a=4", splits, auto=True, memory=free["memory_per_rank"]).report()["bytes_per_rank"]
        == 0
    )
    sent = []
    for limit in (400_000, 220_000):
        sharded = program.shard("a=4", splits, auto=True, memory=limit)
        report = sharded.report()
        stored = xpir.Program(sharded.rank_module(0)).weights
        assert sum(stored[name].nbytes for name in stored) == report["weight_bytes_per_rank"]
        assert report["memory_per_rank"] <= limit
        assert_outputs_close(run_sharded(sharded, inputs), program.compile()(inputs))
        sent.append(report["bytes_per_rank"])
    assert 0 < sent[0] < sent[1]
    with pytest.raises(LimitError, match="fits in 50,000 bytes"):
        program.shard("a=4", splits, auto=True, memory=50_000)


def test_dynamic_sizes_are_costed_at_the_nominal_size_and_stay_dynamic():
    program, splits = layers(1, rows=None), ["up0=-,a", "down0=a,-"]
    small, large = (program.shard("a=4", splits, auto=True, shapes={"x": (rows, 64)}) for rows in (4, 4096))
    assert small.report()["nominal_sizes"] == {"x_0": 4}
    # With many rows it is cheaper to gather the weights than to sum the activations.
    assert not any("parameter" in item["cause"] for item in small.report()["collectives"])
    assert any("parameter" in item["cause"] for item in large.report()["collectives"])
    for rows, sharded in ((7, small), (1, large), (13, large)):
        x = np.asarray(floats(rows, 64))
        assert_outputs_close(xpir.Ranks.of(sharded)(x=x), program.compile()(x=x))
