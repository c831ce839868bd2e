import numpy as np
import pytest

import xpir
from tests.compare import assert_outputs_close
from tests.ops.sample import floats, run_in_paddle
from tools import make_builder_stub
from xpir import Builder, cond, op, while_loop
from xpir.errors import InputError, ShapeError, UnsupportedError, XpirError


def built(function, **shapes):
    """The program that applies `function` to float inputs, and the shapes of its results as text."""
    with Builder() as builder:
        results = function(*[builder.input(name, shape) for name, shape in shapes.items()])
        results = results if isinstance(results, list | tuple) else [results]
        for i, result in enumerate(results):
            builder.output(f"y{i}", result)
    return xpir.Program(builder.module), [str(result) for result in results]


def assert_gives(program, inputs, *expected):
    expected = {f"y{i}": np.asarray(x, "float32") for i, x in enumerate(expected)}
    assert_outputs_close(run_in_paddle(program, inputs), expected)
    assert_outputs_close(program.compile()(**inputs), expected)


def test_the_stub_is_current():
    assert make_builder_stub.PATH.read_text() == make_builder_stub.stub()


def test_operators_and_indexing_mean_what_they_do_in_numpy():
    def formula(x):
        return [(2 - x[:, None, ::-2]) ** 2 / 3, -abs(x[-1, 1:]) % 0.7, x @ x.transpose([1, 0]), x[..., 2]]

    x = floats(3, 4)
    assert_gives(built(formula, x=[None, None])[0], {"x": x}, *formula(x))


def test_sizes_stay_exact_through_tensors():
    def halve(x):
        sizes = op.shape64(x)
        return op.reshape(x, op.stack([sizes[0] * sizes[1] // 2, sizes[2] * 2]))

    program, shapes = built(halve, x=[None, 4, None])
    assert shapes == ["float32[2*x_0, 2*x_2]"]
    assert_gives(program, {"x": (x := floats(3, 4, 5))}, x.reshape(6, 10))


def test_a_size_serves_as_a_number_and_in_an_int_array():
    program, _ = built(lambda x: op.tile(x, [x.shape[0] + 1]) / x.shape[0], x=[None])
    assert_gives(program, {"x": (x := floats(2))}, np.tile(x, 3) / 2)


@pytest.mark.parametrize("sign", [1, -1])
def test_branches_join(sign):
    def branch(x):
        return cond(op.sum(x) > 0, lambda: [x * 2, x], lambda: [x + 1, op.concat([x, x])])

    program, shapes = built(branch, x=[None, 3])
    assert shapes == ["float32[x_0, 3]", "float32[branch_0, 3]"]
    x = floats(2, 3, low=0) * sign
    assert_gives(program, {"x": x}, *([x * 2, x] if sign > 0 else [x + 1, np.concatenate([x, x])]))


def test_sizes_pass_through_a_branch_that_is_decided():
    def branch(x):
        rows = op.shape64(x)[:1]
        (shape,) = cond(op.equal(rows, -1), lambda: [rows], lambda: [rows * 6])
        return op.reshape(x, shape)

    program, shapes = built(branch, x=[None, 6])
    assert shapes == ["float32[6*x_0]"]
    assert program.info()["outputs"][0]["shape"] == ["6*x_0"]
    x = floats(2, 6)
    assert_gives(program, {"x": x}, x.ravel())


def test_only_a_size_that_a_loop_changes_gets_a_symbol():
    def grow(x):
        def step(rows, total):
            return [op.numel(rows) < 12, op.concat([rows, x]), total + x]

        return while_loop(op.sum(x) > 0, [x, x], step)

    program, (rows, total) = built(grow, x=[None, 3])
    assert rows.startswith("float32[loop_") and total == "float32[x_0, 3]"
    x = floats(1, 3, low=0)
    assert_gives(program, {"x": x}, np.tile(x, (5, 1)), x * 5)


def test_a_branch_that_may_not_run_constrains_nothing():
    def branch(x):
        return cond(op.sum(x) > 0, lambda: [op.sum(x.reshape([-1, 4]))], lambda: [op.sum(x)])

    assert built(branch, x=[None])[0].info()["constraints"] == []
    assert built(lambda x: x.reshape([-1, 4]), x=[None])[0].info()["constraints"] == ["x_0 % 4 == 0"]


def test_dynamic_sizes_are_not_assumed_equal():
    program, _ = built(lambda x, y: x + y, x=[None], y=[None])
    facts = program.info()
    (size,), (constraint,) = facts["outputs"][0]["shape"], facts["constraints"]
    for x, y in [(3, 3), (1, 3), (3, 1), (2, 3)]:
        assert eval(constraint, {"x_0": x, "y_0": y}) == (x != 2)
        assert eval(size, {"x_0": x, "y_0": y}) == 3


def test_deeply_nested_loops_settle(tmp_path):
    """Each loop needs two visits, which must not multiply."""
    t, depth = "tensor<?x3xf32>", 40
    text = f"%list = pir_vec.combine(%a0, %a0) : tuple<{t}, {t}>\n%r0 = pd_op.concat(%list, %axis) : {t}"
    for i in range(depth):
        body = f'^bb(%a{i}: {t}):\n{text}\n"pir_cf.yield"(%flag, %r{i}) : (tensor<i1>, {t}) -> ()'
        text = f'%r{i + 1} = "pir_cf.while"(%flag, %a{i + 1}) ({{\n{body}\n}}) : (tensor<i1>, {t}) -> {t}'
    (path := tmp_path / "nest.mlir").write_text(f"""
        %flag = pd_op.data "flag" : tensor<i1>
        %a{depth} = pd_op.data "x" : {t}
        %axis = pd_op.full {{shape = [1], value = 0.0, dtype = int32}} : tensor<1xi32>
        {text}
        %y = pd_op.fetch(%r{depth}) {{name = "y", col = 0}} : {t}""")
    rows, columns = xpir.load(path).info()["outputs"][0]["shape"]
    assert rows.startswith("loop_") and columns == 3


def test_parameters_are_saved_with_the_program():
    weight = floats(3, 2)
    with Builder() as builder:
        builder.output("y0", builder.input("x", [None, 3]) @ builder.parameter("w", weight) + weight[0])
    assert_gives(xpir.Program(builder.module), {"x": (x := floats(4, 3))}, x @ weight + weight[0])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda x: x @ x,
            ShapeError,
            r"pd_op.matmul: the inner sizes differ: 3 and 2 \(operands: float32\[2, 3\]",
        ),
        (lambda x: op.softmax(x), TypeError, "pd_op.softmax needs axis"),
        (lambda x: op.softmax(x, dim=1), TypeError, "pd_op.softmax takes x, axis"),
        (lambda x: op.softmaks(x), AttributeError, "no op pd_op.softmaks"),
        (lambda x: x if x else -x, UnsupportedError, "no truth value"),
        (lambda x: x.astype("int32") * 0.5, ShapeError, "0.5 is not an int32"),
    ],
)
def test_a_wrong_call_fails_at_once(call, error, message):
    with pytest.raises(error, match=message):
        built(call, x=[2, 3])


def test_ops_need_their_own_builder():
    with Builder() as builder:
        x = builder.input("x", [2])
        with pytest.raises(InputError, match="already taken"):
            builder.input("x", [2])
    with pytest.raises(XpirError, match="inside `with Builder"):
        x + 1
    with Builder(), pytest.raises(InputError, match="another program"):
        op.relu(x)


def test_a_value_cannot_leave_its_region():
    inner = []
    with Builder() as builder:
        x = builder.input("x", [1])
        cond(x > 0, lambda: inner.append(x + 1) or inner, lambda: [x])
        with pytest.raises(InputError, match="has ended"):
            inner[0] * 2


@pytest.mark.parametrize("column", [3, -4])
def test_a_coordinate_out_of_range_does_not_wrap(column):
    with Builder() as builder:
        indices = [builder.input(name, [1], "int64") for name in "ij"]
        builder.output("y", op.index_put(builder.input("x", [2, 3]), indices, np.float32([1])))
    with pytest.raises(InputError, match="index_put"):
        xpir.Program(builder.module).compile()(x=floats(2, 3), i=np.int64([0]), j=np.int64([column]))
