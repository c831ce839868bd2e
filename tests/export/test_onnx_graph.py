"""What an exported ONNX file holds: names, dimensions, control flow, weights and refusals."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xpir
from tests import oracle
from tests.compare import assert_outputs_close
from tests.ops.sample import floats, run_in_paddle
from xpir.builder import Builder, cond, op, while_loop
from xpir.cli import execute
from xpir.errors import UnsupportedError, WeightsError, XpirError
from xpir.export.onnx import OPSETS
from xpir.export.onnx import model as writing
from xpir.export.onnx.convert import to_onnx
from xpir.export.onnx.operators import ELEMENT_TYPES, NoKernelError, typed_inputs, working_dtype
from xpir.ops import scalar

EXAMPLES = Path(__file__).parents[2] / "examples/models"


def exported(builder):
    """As it was built: no optimisation hides a case."""
    content = to_onnx(builder.module).to_bytes()
    onnx.checker.check_model(content, full_check=True)
    return onnx.load_from_string(content)


def run(model, **inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    source = model if isinstance(model, Path) else model.SerializeToString()
    session = onnxruntime.InferenceSession(source, options)
    return dict(zip([item.name for item in session.get_outputs()], session.run(None, inputs), strict=True))


def dims(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


def op_types(model):
    return [node.op_type for node in model.graph.node]


def example(name):
    return EXAMPLES / name / "inference.json", dict(np.load(EXAMPLES / name / "input.npz"))


@pytest.mark.parametrize("name", ["mlp", "convnet", "transformer", "loop"])
def test_every_opset_matches_paddle(name, tmp_path):
    source, inputs = example(name)
    program, expected = xpir.load(source).optimised(), oracle.run(source, inputs, "predictor")
    for opset in OPSETS:
        to_onnx(program.module, opset).save(path := tmp_path / "m.onnx")
        onnx.checker.check_model(path, full_check=True)
        assert [(item.domain, item.version) for item in onnx.load(path).opset_import] == [("", opset)]
        assert_outputs_close(run(path, **inputs), expected)
    assert_outputs_close(program.compile("onnxruntime")(inputs), expected)


def test_dimensions_are_named_by_their_formulas():
    with Builder() as builder:
        x, y = builder.input("x", [None, None]), builder.input("y", [None, 3])
        builder.output("twice", op.concat([x @ y] * 2, 0))
    graph = exported(builder).graph
    (rows, inner), (shared, _) = map(dims, graph.input)
    assert (rows, shared) == ("x_0", inner)
    assert dims(graph.output[0]) == ["2*x_0", 3]


def test_outputs_keep_their_names_and_order_whatever_they_are():
    with Builder() as builder:
        x, _ = builder.input("x", [2]), builder.input("unused", [1], "int64")
        exp = op.exp(x)
        for name, value in {"z": exp, "Exp": x, "constant": scalar(7, "int32"), "again": exp, "x": x}.items():
            builder.output(name, value)
    x = floats(2)
    expected = {"z": np.exp(x), "Exp": x, "constant": np.int32(7), "again": np.exp(x), "x": x}
    assert_outputs_close(run(exported(builder), x=x, unused=np.int64([0])), expected)


def test_one_name_for_two_values_is_refused():
    with Builder() as builder:
        builder.output("x", op.exp(builder.input("x", [2])))
    with pytest.raises(UnsupportedError, match="--rename"):
        exported(builder)


def test_nodes_are_named_after_their_layers(tmp_path):
    xpir.load(EXAMPLES / "convnet").export(path := tmp_path / "m.onnx")
    names = [node.name for node in onnx.load(path).graph.node]
    assert "/Conv2D_1/Conv" in names
    assert len(set(names)) == len(names)


def test_dead_repeated_and_constant_work_is_dropped():
    weight, nearly = floats(40, 50), floats(40, 50)
    nearly[3, 1] += 1
    with Builder() as builder:
        x = builder.input("x", [None, 50])
        op.tanh(x)
        a, b, c = (
            op.exp(builder.parameter("w", each)).transpose([1, 0]) for each in (weight, weight, nearly)
        )
        builder.output("y", x @ a + x @ b + x @ c)
    model, x = exported(builder), floats(3, 50)
    assert (op_types(model), len(model.graph.initializer)) == (["MatMul", "Add", "MatMul", "Add"], 2)
    assert_outputs_close(run(model, x=x), {"y": x @ (2 * np.exp(weight) + np.exp(nearly)).T})


def test_folding_does_not_inflate_the_file():
    with Builder() as builder:
        builder.output("y", builder.parameter("w", floats(100)).expand([5000, 100]))
    assert exported(builder).ByteSize() < 1000


def test_shape_arithmetic_leaves_no_nodes():
    with Builder() as builder:
        x = builder.input("x", [None, None, 6])
        sizes = op.shape64(x)
        builder.output("y", op.reshape(x, [sizes[0], sizes[1] * 2, 3]))
    assert op_types(exported(builder)) == ["Reshape"]


@pytest.mark.parametrize("count", [0, 1, 4])
def test_a_loop_may_grow_a_value_and_branch(count):
    with Builder() as builder:
        x, limit = builder.input("x", [None, 2]), builder.input("limit", [1], "int64")

        def body(i, rows, same):
            (row,) = cond(op.equal(i % 2, 0), lambda: [x], lambda: [x[:1] * 2])
            return [i + 1 < limit, i + 1, op.concat([rows, row], 0), same]

        _, rows, same = while_loop(limit > 0, [scalar(0, "int64"), x, x], body)
        builder.output("rows", rows.reshape([rows.size]))
        builder.output("same", same)
    x = floats(3, 2)
    rows = np.concatenate([x, *[x[:1] * 2 if i % 2 else x for i in range(count)]])
    assert_outputs_close(
        run(exported(builder), x=x, limit=np.int64([count])), {"rows": rows.ravel(), "same": x}
    )


def test_all_refusals_come_at_once_and_nothing_is_written(tmp_path, capsys):
    (source := tmp_path / "m.mlir").write_text("""
        %x = pd_op.data "x" : tensor<2xf32>
        %a = "custom_op.first"(%x) : (tensor<2xf32>) -> tensor<2xf32>
        %b = pd_op.exp(%a) : tensor<2xf32>
        %c = "custom_op.second"(%b) : (tensor<2xf32>) -> tensor<2xf32>
        %d = "custom_op.first"(%c) : (tensor<2xf32>) -> tensor<2xf32>
        %y = pd_op.fetch(%d) {name = "y", col = 0} : tensor<2xf32>
    """)
    (path := tmp_path / "m.onnx").write_text("old")
    assert execute(["export", str(source), "-o", str(path)]) == 1
    error = capsys.readouterr().err
    assert all(part in error for part in ("3 ops", "custom_op.first", "and 1 more", "custom_op.second"))
    assert (path.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)


def test_weights_past_the_limit_go_to_a_second_file(tmp_path, monkeypatch):
    source, inputs = example("transformer")
    monkeypatch.setattr(writing, "MAX_MESSAGE", 1000)
    program, expected = xpir.load(source), oracle.run(source, inputs)
    program.export(path := tmp_path / "m.onnx")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["m.onnx", "m.onnx.data"]
    assert any(x.external_data for x in onnx.load(path, load_external_data=False).graph.initializer)
    onnx.checker.check_model(path, full_check=True)
    assert_outputs_close(run(path, **inputs), expected)
    assert_outputs_close(program.compile("onnxruntime")(inputs), expected)


def test_a_failure_in_the_runtime_is_a_short_message():
    with Builder() as builder:
        builder.output("y", op.index_select(builder.input("x", [2]), builder.input("i", [1], "int64"), 0))
    with pytest.raises(XpirError, match=r"ONNX Runtime stopped: .*bounds"):
        xpir.Program(builder.module).compile("onnxruntime")(x=floats(2), i=[5])


def test_verify_reports_a_wrong_file(tmp_path, capsys, monkeypatch):
    command = ["export", str(EXAMPLES / "convnet"), "-o", str(tmp_path / "m.onnx"), "--verify"]
    assert execute(command) == 0
    assert "matches" in capsys.readouterr().out
    write = writing._Writer._write_node

    def miswrite(self, node, *rest):
        node.op_type = node.op_type.replace("Softmax", "LogSoftmax")
        write(self, node, *rest)

    monkeypatch.setattr(writing._Writer, "_write_node", miswrite)
    assert execute([*command, "-i", str(EXAMPLES / "convnet/input.npz")]) == 1
    assert "differs" in capsys.readouterr().out


def test_verify_finds_sizes_that_the_model_accepts(tmp_path):
    with Builder() as builder:
        x, y = builder.input("x", [None, None]), builder.input("y", [None, None])
        builder.output("z", op.reshape(op.topk(x @ y, 100)[0], [-1, 7]))
    xpir.Program(builder.module).save(source := tmp_path / "m.json")
    assert execute(["export", str(source), "-o", str(tmp_path / "m.onnx"), "--verify"]) == 0


@pytest.mark.parametrize(
    "options", ["-o m.onnx --opset 9", "-o m.mlir --opset 17", "-o m.mlir --verify", "-o m.onnx -i in.npz"]
)
def test_wrong_calls(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert execute(["export", str(EXAMPLES / "mlp"), *options.split()]) == 2
    assert not list(tmp_path.iterdir())


def test_xdsl_opt_exports_without_importing_all_of_onnx(tmp_path):
    (source, inputs), path = example("mlp"), tmp_path / "m.onnx"
    script = """if True:
        import sys
        from xdsl.xdsl_opt_main import xDSLOptMain
        xDSLOptMain().run()
        assert "onnx" not in sys.modules
        import onnx
        assert onnx.load("m.onnx").opset_import[0].version == 17
    """
    target = 'onnx{path="m.onnx" opset=17}'
    subprocess.run([sys.executable, "-c", script, source, "-t", target], cwd=tmp_path, check=True)
    assert_outputs_close(run(path, **inputs), oracle.run(source, inputs))


def test_the_table_of_dtypes_claims_only_what_the_standard_allows():
    from xpir.export.onnx.operators import _ACCEPTED

    for op_type in _ACCEPTED:
        for opset in filter(lambda opset: onnx.defs.has(op_type, opset), OPSETS):
            schema = onnx.defs.get_schema(op_type, opset)
            allowed = schema.inputs[typed_inputs(op_type, 1)[0]].types
            for dtype in ELEMENT_TYPES:
                try:
                    working = working_dtype(op_type, dtype, False)
                except NoKernelError:
                    continue
                name = onnx.TensorProto.DataType.Name(ELEMENT_TYPES[working]).lower()
                assert f"tensor({name})" in allowed, (op_type, opset, dtype)


# Corners in which ONNX Runtime's own operators are not exact


def test_extremes_pass_on_a_nan():
    x = np.float32([[1, np.nan, 3], [np.inf, -np.inf, 0], [1, 2, np.nan]])
    with Builder() as builder:
        given = builder.input("x", [None, None])
        builder.output("max", op.max(given, [1]))
        builder.output("min", op.min(given, [0]))
    assert_outputs_close(run(exported(builder), x=x), run_in_paddle(xpir.Program(builder.module), {"x": x}))


def test_a_logarithm_sees_the_tail_of_a_sigmoid():
    with Builder() as builder:
        x = builder.input("x", [None])
        builder.output("log", op.log(op.sigmoid(x)))
        builder.output("activation", op.silu(-x))
        builder.output("probability", op.sigmoid(x * 0.5))
    model, x = exported(builder), np.float32([-60, -20, -15, 0, 5])
    np.testing.assert_allclose(run(model, x=x)["log"], -np.logaddexp(0, -x), rtol=1e-4)
    np.testing.assert_allclose(run(model, x=x)["probability"], 1 / (1 + np.exp(-x / 2)), rtol=1e-5)
    assert op_types(model).count("Sigmoid") == 1


FLOAT32_ONLY = ("tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "erf")


@pytest.mark.parametrize("name", [*FLOAT32_ONLY, "log1p", "expm1"])
def test_float64_keeps_its_precision(name):
    from scipy.special import erf

    sizes = np.concatenate([np.geomspace(1e-300, 1e300, 121), np.linspace(0, 7, 141), [1 - 1e-12, 1 + 1e-12]])
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]])
    with Builder() as builder:
        builder.output("y", op[f"pd_op.{name}"](builder.input("x", [None], "float64")))
    with np.errstate(all="ignore"):
        expected = erf(x) if name == "erf" else getattr(np, name)(x)
    np.testing.assert_allclose(run(exported(builder), x=x)["y"], expected, rtol=1e-12)


@settings(max_examples=20)
@given(st.sampled_from(["int8", "int32", "int64", "float32", "float64"]), st.data())
def test_division_rounds_down(dtype, data):
    numbers = st.integers(-100, 100) if "int" in dtype else st.floats(-64, 64, width=16) | st.just(np.inf)
    pairs = data.draw(
        st.lists(st.tuples(numbers, numbers.filter(lambda n: n or "float" in dtype)), min_size=1)
    )
    x, y = np.array(pairs, dtype).T.copy()
    with Builder() as builder:
        a, b = builder.input("x", [None], dtype), builder.input("y", [None], dtype)
        builder.output("quotient", a // b)
        builder.output("rest", a % b)
    with np.errstate(all="ignore"):
        assert_outputs_close(run(exported(builder), x=x, y=y), {"quotient": x // y, "rest": x % y}, 1e-6)


@pytest.mark.parametrize(("normalized", "most"), [(True, 20), (False, 150), (True, -1)])
def test_suppression_is_paddles_on_any_boxes(normalized, most):
    """Some boxes are inside out or flat, scores tie, and the survivors are spread over several blocks."""
    with Builder() as builder:
        boxes, scores = builder.input("boxes", [None, None, 4]), builder.input("scores", [None, 3, None])
        results = op.multiclass_nms3(boxes, scores, None, 0.1, 200, most, 0.1, normalized, 1.0, -1)
        for name, result in zip(("rows", "numbers", "counts"), results, strict=True):
            builder.output(name, result)
    model = exported(builder)
    for count in (1, 300):
        corners = floats(2, count, 2, low=0, high=4)
        inputs = {
            "boxes": np.concatenate([corners, corners + floats(2, count, 2, low=-0.6, high=6).round()], -1),
            "scores": floats(2, 3, count, low=0, high=1).round(2),
        }
        assert_outputs_close(run(model, **inputs), run_in_paddle(xpir.Program(builder.module), inputs))


@pytest.mark.parametrize("opset", [13, 14])
def test_sizes_that_depend_on_data_may_be_zero(opset):
    with Builder() as builder:
        found = op.nonzero(builder.input("x", [None, None]))
        square = found[:, None] + found
        builder.output("flat", found.reshape([found.size]))
        builder.output("square", square.reshape([2, square.shape[0], square.shape[0]]))
    model = onnx.load_from_string(to_onnx(builder.module, opset).to_bytes())
    for x in np.zeros((2, 3), "float32"), np.eye(3, dtype="float32"):
        found = np.argwhere(x)
        square = (found[:, None] + found).reshape(2, len(found), len(found))
        assert_outputs_close(run(model, x=x), {"flat": found.ravel(), "square": square})


def test_a_weight_without_values_is_an_error(tmp_path):
    (source := tmp_path / "m.json").write_bytes(example("mlp")[0].read_bytes())
    with pytest.raises(WeightsError, match="has no values"):
        xpir.load(source).export(tmp_path / "m.onnx")
    assert not (tmp_path / "m.onnx").exists()
