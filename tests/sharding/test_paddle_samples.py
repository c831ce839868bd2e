"""The auto-parallel programs that Paddle wrote, taken from each stage before its own lowering."""

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_outputs_close
from tests.ops.sample import floats
from tests.sharding.plans import run_sharded
from tests.shared import shared_files
from xpir.dialects.types import shape_of
from xpir.dialects.weights import Weights, attach_weights
from xpir.ops.interface import inputs_of, outputs_of

WEIGHTS = {"w0": floats(8, 16), "w1": floats(16, 8)}


def expected(case, x=None, y=None, a=None, b=None, c=None, d=None, e=None):
    if case == "split_concat":
        return {"out": np.concatenate([x[:, 4:], y, x[:, :4]], 1)}
    if case == "reshards":
        return {"p_to_s": a @ b, "s_to_s": c, "r_to_s": d, "r_to_p": e, "out": a @ b}
    hidden = np.maximum(x @ WEIGHTS["w0"], 0)
    out = hidden @ WEIGHTS["w1"]
    if not case.endswith("_train"):
        return {"out": out}
    g = np.full_like(out, 1 / out.size)
    return {"out": out.mean(), "w1_grad": hidden.T @ g, "w0_grad": x.T @ (g @ WEIGHTS["w1"].T * (hidden > 0))}


@pytest.mark.parametrize("path", shared_files("samples/dist/*/[012]_*.json", "samples/dist/*/0_mix.txt"))
def test_to_dense_programs_that_run(path):
    program = xpir.load(path)
    attach_weights(program.module, Weights(WEIGHTS))
    inputs = {name: floats(*shape_of(x.type), seed=name) for name, x in inputs_of(program.module).items()}
    answers = expected(path.parent.name, **inputs)
    sharded = program.shard()
    assert_outputs_close(
        run_sharded(sharded, inputs), {name: answers[name] for name in outputs_of(program.module)}
    )
    assert "pd_dist" not in str(xpir.Program(sharded.rank_module(1)))


@pytest.mark.parametrize("case", ["mlp_1d", "mlp_2x2", "pipeline"])
def test_the_same_ops_and_local_shapes_as_paddle(case, shared):
    def outline(module):
        return [(op.name, [shape_of(x.type) for x in op.results]) for op in module.ops]

    sharded = xpir.load(shared / f"samples/dist/{case}/0_mix.json").shard()
    for path in (shared / "samples/dist" / case).glob("4_dense.rank*.json"):
        assert outline(sharded.rank_module(int(path.stem[-1]))) == outline(xpir.load(path).module)


def test_paddle_loads_the_ranks(shared, tmp_path):
    for case in ("reshards", "pipeline"):
        program = xpir.load(shared / f"samples/dist/{case}/0_mix.json")
        attach_weights(program.module, Weights(WEIGHTS))
        program.shard().save(tmp_path / case)
    text = "".join(oracle.text(path) for path in sorted(tmp_path.glob("*/rank?.json")))
    for name in ("all_reduce", "all_to_all", "send_v2", "recv_v2"):
        assert f'"pd_op.{name}"' in text
