"""Passes keep the meaning of programs that overwrite memory."""

from random import Random

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from xdsl.transforms import get_all_passes

import xpir
from tests import oracle
from tests.passes.programs import X, evaluate, program, random_program
from xpir.dialects.aliasing import all_ops, may_be_written, written_values
from xpir.dialects.attributes import from_python
from xpir.dialects.create import make_context
from xpir.dialects.verify import verify
from xpir.dialects.weights import attach_weights, weights_of
from xpir.errors import UnsupportedError
from xpir.formats.files import save_model
from xpir.transforms import run_pipeline

programs = st.integers(0, 2**32).map(lambda seed: random_program(Random(seed)))


@settings(max_examples=150)
@given(programs)
def test_xpirs_and_xdsls_passes_keep_the_outputs(module):
    expected, other = evaluate(module), module.clone()
    run_pipeline(module, "cse,canonicalize,cse,dce")
    for name in ("cse", "canonicalize", "cse", "dce"):
        get_all_passes()[name]()().apply(make_context(), other)
    for result in (module, other):
        verify(result)
        assert evaluate(result) == expected


@settings(max_examples=200)
@given(programs)
def test_remove_inplace_keeps_the_outputs_or_changes_nothing(module):
    expected, before = evaluate(module), module.clone()
    try:
        run_pipeline(module, "remove-inplace")
    except UnsupportedError:
        assert module.is_structurally_equivalent(before)
        assume(False)
    verify(module)
    assert not any(op.name.endswith("_") for op in all_ops(module))
    assert evaluate(module) == expected


@settings(max_examples=50)
@given(programs)
def test_asking_about_one_value_agrees_with_the_whole_analysis(module):
    results = [result for op in all_ops(module) for result in op.results]
    assert set(filter(may_be_written, results)) == written_values(module).intersection(results)


def loop(body, yielded):
    return f"""
    %zero = pd_op.full {{shape = [1], value = 0.0}} : $S
    %three = pd_op.full {{shape = [1], value = 3.0}} : $S
    %n, %r = pir_cf.while(%true, %zero, %a) : $S, $T do(%i: $S, %v: $T) {{
      {body}
      %j = pd_op.increment(%i) : $S
      %c = pd_op.less_than(%j, %three) : $B
      pir_cf.yield(%c, %j, {yielded})
    }}"""


WIDE = "%wide = pd_op.full_int_array {value = [1, 2], dtype = int64} : tensor<2xi64>\n"
SHARING = {
    "operand": ("%b = pd_op.add_(%a, %one) : $T  %r = pd_op.add_(%a, %x) : $T", ["%a", "%b"]),
    "copy": ("%v = pd_op.assign(%a) : $T  %b = pd_op.add_(%a, %one) : $T", ["%a", "%v"]),
    "share_data": ("%v = pd_op.share_data(%a) : $T  %b = pd_op.add_(%v, %one) : $T", ["%a"]),
    "reshape": (WIDE + "%v = pd_op.reshape(%a, %wide) : $V  %b = pd_op.add_(%v, %one) : $V", ["%a"]),
    "reshape_": (WIDE + "%v = pd_op.reshape_(%a, %wide) : $V  %b = pd_op.add_(%v, %one) : $V", ["%a"]),
    "list": (
        """%l = pir_vec.combine(%a, %x) : tuple<$T, $T>  %b = pd_op.add_(%a, %one) : $T
        %r = pd_op.add_n(%l) : $T""",
        ["%r"],
    ),
    "early fetch": (
        '%f = pd_op.fetch(%a) {name = "early", col = 1} : $T  %b = pd_op.add_(%a, %one) : $T',
        ["%b"],
    ),
    "branch": (
        """%r = pir_cf.if(%true) : $T then { %b = pd_op.add_(%a, %one) : $T  pir_cf.yield(%b) }
        else { pir_cf.yield(%a) }  %c = pd_op.add_(%r, %one) : $T""",
        ["%a"],
    ),
    "loop value": (loop("%w = pd_op.add_(%v, %one) : $T", "%w"), ["%a"]),
    "outer value": (
        loop("%w = pd_op.add_(%one, %x) : $T  %u = pd_op.add(%v, %one) : $T", "%u"),
        ["%r", "%one"],
    ),
}


def paddle_outputs(module, path, engine="executor"):
    save_model(module, path)
    return {name: array.tolist() for name, array in oracle.run(path, {"x": X}, engine).items()}


@pytest.mark.parametrize("case", SHARING)
def test_paddle_agrees_before_and_after_remove_inplace(case, tmp_path):
    module = program(*SHARING[case])
    # Paddle's executor frees the inputs of these loops too early.
    engine = "predictor" if "pir_cf.while" in SHARING[case][0] else "executor"
    expected = paddle_outputs(module, tmp_path / "before.json", engine)
    assert evaluate(module) == expected
    run_pipeline(module, "remove-inplace")
    assert evaluate(module) == expected
    assert paddle_outputs(module, tmp_path / "after.json", engine) == expected


def test_a_written_parameter_is_stored_and_read_by_its_namesakes(tmp_path):
    body = """%w = pir.parameter "w" : $T  %same = pir.parameter "w" : $T
    %before = pd_op.add(%same, %x) : $T  %new = pd_op.add_(%w, %one) : $T
    %after = pd_op.add(%same, %x) : $T"""
    module = program(body, ["%before", "%after"])
    attach_weights(module, weights_of(module).updated({"w": np.array([10, 20], "float32")}))
    run_pipeline(module, "cse,remove-inplace,dce")
    assert module.body.block.last_op.name == "pir.set_parameter"
    assert paddle_outputs(module, tmp_path / "m.json") == {"out0": [11, 22], "out1": [12, 23]}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "%b:6 = pd_op.average_accumulates_(%a, %a, %a, %a, %a, %a, %a) : $T, $T, $T, $T, $T, $T",
            r"op 5 \(pd_op.average_accumulates_\).*no plain form",
        ),
        (
            "%v = pd_op.view_shape(%a) {dims = [1, 2]} : $V  %b = pd_op.abs_(%v) : $V",
            r"op 5 \(pd_op.view_shape\).*strided view",
        ),
        (
            """%r = pir_cf.if(%true) : $T then { pir_cf.yield(%a) } else { pir_cf.yield(%x) }
            %b = pd_op.abs_(%r) : $T""",
            r"op 8 \(pd_op.abs_\).*only a run can tell",
        ),
    ],
)
def test_remove_inplace_refuses_by_name(body, message):
    with pytest.raises(UnsupportedError, match=message):
        run_pipeline(program(body, ["%a"]), "remove-inplace")


def test_batch_norm_updates_its_statistics_only_when_training(tmp_path):
    def build(paddle, x):
        return paddle.nn.BatchNorm1D(3)(x)

    inputs = {"x": np.arange(6, dtype="float32").reshape(2, 3)}
    path = oracle.export(build, inputs, tmp_path / "before.json")
    for is_test, updates in ((True, 0), (False, 2)):
        loaded = xpir.load(path)
        (norm,) = (op for op in loaded.module.ops if op.name == "pd_op.batch_norm_")
        flags = {"is_test": is_test, "use_global_stats": False, "trainable_statistics": False}
        norm.attributes.update({name: from_python(flag, "bool") for name, flag in flags.items()})
        loaded.save(tmp_path / "same.json")
        loaded.apply("remove-inplace,cse,dce").save(tmp_path / "after.json")
        assert sum(op.name == "pir.set_parameter" for op in loaded.module.ops) == updates
        before, after = (oracle.run(tmp_path / name, inputs) for name in ("same.json", "after.json"))
        np.testing.assert_array_equal(after["fetch_name_0"], before["fetch_name_0"])


def test_a_view_takes_a_write_whose_type_knows_other_sizes():
    with xpir.Builder() as builder:
        view = xpir.op.reshape_(xpir.op.exp(builder.input("x", [None, 1])), [-1, 1])
        builder.output("out", xpir.op.subtract_(view, builder.input("y", [None])))
    inputs = {"x": np.zeros((2, 1), "float32"), "y": np.full(1, 3, "float32")}
    plain = xpir.Program(builder.module).apply("remove-inplace")
    assert plain.compile()(inputs)["out"].tolist() == [[-2], [-2]]
