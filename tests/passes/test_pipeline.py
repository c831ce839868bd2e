from io import StringIO

import numpy as np
import pytest
from xdsl.transforms import get_all_passes

import xpir
from tests import oracle
from tests.passes.programs import program
from xpir.dialects.aliasing import all_ops
from xpir.dialects.create import is_counted, make_context
from xpir.errors import PipelineError
from xpir.transforms import PASSES, pass_class, run_pipeline


def count(module):
    return sum(map(is_counted, all_ops(module)))


def test_cse_and_dce_leave_no_more_ops_than_paddles(model):
    ours = xpir.load(model.source).module
    xdsls = ours.clone()
    run_pipeline(ours, "cse,dce")
    for name in ("cse", "dce"):
        get_all_passes()[name]()().apply(make_context(), xdsls)
    assert count(ours) <= count(xdsls) <= oracle.passes(model.source)


def test_cse_knows_which_ops_commute():
    pairs = [
        f"%{name}{number} = pd_op.{name}({operands}) : $T"
        for name in ("multiply", "subtract")
        for number, operands in enumerate(("%x, %a", "%a, %x"))
    ]
    module = program("\n".join(pairs), [])
    run_pipeline(module, "cse")
    assert [op.name for op in module.ops][5:] == ["pd_op.multiply", "pd_op.subtract", "pd_op.subtract"]


def test_each_pass_has_its_registered_name():
    assert [pass_class(name).name for name in PASSES] == list(PASSES)


def test_printing_and_timing_follow_each_pass():
    printed, timed = StringIO(), StringIO()
    run_pipeline(program("", ["%a"]), "cse,dce", print_after_all=printed, timing=timed)
    _, first, second = printed.getvalue().split("// IR after ")
    assert first.startswith("cse") and "%true" in first
    assert second.startswith("dce") and "%true" not in second
    assert timed.getvalue().endswith(" 4 ops after dce\n")


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("dce,csee", "no pass 'csee'; the passes are"),
        ("dce{x=1}", "pass dce: .*x"),
        ("dce cse", "Expected a comma"),
    ],
)
def test_a_wrong_pipeline_runs_nothing(pipeline, message):
    module = program("", [])
    with pytest.raises(PipelineError, match=message):
        run_pipeline(module, pipeline)
    assert count(module) == 5


@pytest.mark.parametrize("model", ["SLANet"], indirect=True)
def test_paddle_runs_a_looping_model_after_every_pass(model, tmp_path):
    loaded = xpir.load(model.path).apply("remove-inplace,canonicalize,cse,dce")
    assert not any(op.name.endswith("_") for op in all_ops(loaded.module))
    loaded.save(tmp_path / "m.json")
    np.testing.assert_equal(
        oracle.run(tmp_path / "m.json", model.inputs()), oracle.run(model.path, model.inputs())
    )


def test_passes_take_a_distributed_program(shared):
    modules = (xpir.load(path).module for path in sorted(shared.glob("samples/dist/*/*.json")))
    module = next(m for m in modules if any(op.name == "pd_dist.reshard" for op in m.ops))
    reshard = next(op for op in module.ops if op.name == "pd_dist.reshard")
    first, second = reshard.clone(), reshard.clone()
    module.body.block.insert_ops_before([first, second], reshard)
    run_pipeline(module, "cse")
    assert first.parent is not None and second.parent is None
