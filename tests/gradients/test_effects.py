"""Gradients of programs that write in place, assert, set parameters or use stacks."""

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_close
from xpir.errors import UnsupportedError

X = np.float32([1, 2])
SEEDED = {"x": X, "y@GRAD": np.ones(2, "float32")}


@pytest.fixture
def load(tmp_path):
    def load(body):
        (path := tmp_path / "m.mlir").write_text(f"""
            !t = tensor<2xf32>
            %x = pd_op.data "x" : !t
            %finite = pd_op.isfinite(%x) : tensor<2xi1>
            %true = pd_op.all(%finite) : tensor<i1>
            {body}
            %y = pd_op.fetch(%z) {{name = "y", col = 0}} : !t""")
        program = xpir.load(path)
        return program.set_weights({"w": X * 3}) if "pir.parameter" in body else program

    return load


def test_a_write_inside_a_branch(load):
    program = load("""
        %a = pd_op.exp(%x) : !t
        pir_cf.if(%true) then {
          %b = pd_op.multiply_(%a, %x) : !t
          pir_cf.yield
        } else {
          pir_cf.yield
        }
        %z = pd_op.add(%a, %x) : !t""")
    assert_close(program.grad().compile()(SEEDED)["x@GRAD"], np.exp(X) * (X + 1) + 1)


def test_an_op_without_results_stays_in_the_forward_region_alone(load):
    program = load("""
        %z = pir_cf.if(%true) : !t then {
          %a = pd_op.exp(%x) : !t
          %shown = pir_vec.combine(%a) : tuple<!t>
          pd_op.assert(%true, %shown) {summarize = 1}
          pir_cf.yield(%a)
        } else {
          pir_cf.yield(%x)
        }""").grad()
    assert [str(x).count("pd_op.assert") for x in program.module.ops if x.regions] == [1, 0]
    run = program.compile(kernels={"pd_op.assert": lambda **_: None})
    assert_close(run(SEEDED)["x@GRAD"], np.exp(X))


SETTING = """
    %w = pir.parameter "w" : !t
    %a = pd_op.multiply(%x, %w) : !t
    "pir.set_parameter"(%a) {parameter_name = "w"} : (!t) -> ()"""


def test_the_backward_pass_sees_a_parameter_as_it_was(load):
    program = load(f"{SETTING} %z = pd_op.add(%a, %x) : !t")
    assert_close(program.grad().compile()(SEEDED)["x@GRAD"], X * 3 + 1)


def test_a_path_through_a_parameter_is_refused(load):
    with pytest.raises(UnsupportedError, match="'w' is read after it is set"):
        load(f'{SETTING} %z = pir.parameter "w" : !t').grad()


def test_a_path_through_a_stack_is_refused(load):
    program = load("""
        %stack, %in, %out = pir_cf.stack_create : !pir_cf.stack, !pir_cf.inlet, !pir_cf.outlet
        pir_cf.tuple_push(%in, %x)
        %popped = pir_cf.tuple_pop(%out) : !t
        %z = pd_op.add(%popped, %x) : !t""")
    assert_close(program.compile()(x=X)["y"], X * 2)
    with pytest.raises(UnsupportedError, match="tuple_pop has no gradient"):
        program.grad()


def _printed_training_program(x):
    """With its loss and gradient."""
    import paddle

    paddle.enable_static()
    with paddle.static.program_guard(program := paddle.static.Program()):
        data = paddle.static.data("x", [2], "float32")
        data.stop_gradient = False
        _, y = paddle.static.nn.while_loop(
            lambda i, y: i < 3,
            lambda i, y: [i + 1, paddle.tanh(y * data)],
            [paddle.zeros([1], "int64"), data * 2],
        )
        loss = paddle.static.nn.cond(y.sum() > 0, lambda: paddle.sin(y) * y, lambda: y * 2).sum()
        results = [loss, *paddle.autograd.ir_backward.grad(loss, [data])]
        expected = paddle.static.Executor().run(program, feed={"x": x}, fetch_list=results)
        if "pd_op.fetch" not in str(program):
            for column, value in enumerate(results):
                paddle._pir_ops.fetch(value, f"result_{column}", column)
    return str(program), expected


def test_paddles_stacks_run(tmp_path):
    text, expected = oracle.call(_printed_training_program, X)
    assert "cf.tuple_pop" in text
    (path := tmp_path / "train.pir").write_text(text)
    for actual, value in zip(xpir.load(path).compile()(x=X).values(), expected, strict=True):
        assert_close(actual, value)
