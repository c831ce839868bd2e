"""Sparse ops, in programs with dense inputs and outputs, held to paddle.sparse in eager mode.

Paddle's CPU build has no sparse products, so those are held to its dense ones.
"""

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_close
from tests.ops.sample import array, bools, floats
from tests.ops.unfused import in_paddle
from xpir.builder import Builder
from xpir.dialects import catalog
from xpir.errors import InputError, ShapeError, UnsupportedError
from xpir.ops import op, while_loop
from xpir.ops.analysis import infer_shapes
from xpir.ops.definition import definitions
from xpir.ops.interface import outputs_of


def holey(*shape, seed=0):
    return floats(*shape, low=-0.9, high=0.9, seed=seed) * bools(*shape, seed=seed) + np.float32(0)


X, Y, W = holey(2, 3, 4), holey(2, 3, 4, seed=1), holey(2, 4, 5)
UNARY = "abs asin asinh atan atanh expm1 isnan log1p relu relu6 sin sinh sqrt square tan tanh"
BINARY = "add", "subtract", "multiply", "divide"
# By op, with * for the layout: its arguments. The signature says which arrays become sparse.
CALLS = {
    **{f"{name}_*": [X] for name in UNARY.split()},
    **{f"{name}_*_*": [X, Y] for name in BINARY},
    "scale_*": [X, 2.0, 0.5, False],
    "divide_scalar_*": [X, 4.0],
    "pow_*": [X, 3.0],
    "leaky_relu_*": [X, 0.25],
    "full_like_*": [X, 2.5, "float64"],
    "cast_*": [X, "int32", "float64"],
    "mask_as_*": [floats(2, 3, 4), Y],
    "softmax_*": [X, -1],
    "transpose_*": [X, [0, 2, 1]],
    "reshape_*": [X, [4, -1]],
}
PRODUCTS = {
    **dict.fromkeys(["matmul_*_dense", "matmul_*_*"], ([X, W], lambda x, y: x @ y)),
    **dict.fromkeys(
        ["addmm_*_dense", "addmm_*_*"],
        ([holey(3, 5), X[0], W[0], 0.5, 2.0], lambda z, x, y: z * 0.5 + x @ y * 2),
    ),
    "mv_*": ([X[0], floats(4)], lambda x, v: x @ v),
    "masked_matmul": ([X, W, holey(2, 3, 5)], lambda x, y, mask: x @ y * (mask != 0).astype("float32")),
}


def each_layout(table):
    names = {f"pd_op.{key.replace('*', layout)}_sp": key for key in table for layout in ("coo", "csr")}
    return {name: table[key] for name, key in names.items()}


def converted(x, layout):
    return {
        "tensor": lambda: x,
        "coo": lambda: op.dense_to_coo_sp(x, x.ndim),
        "csr": lambda: op.dense_to_csr_sp(x),
    }[layout]()


def program_of(name, arguments):
    """Its outputs are the dense result and, of a sparse one, the indices and values."""
    signature = catalog.signature(name)
    inputs = {f"x{i}": x for i, x in enumerate(arguments) if isinstance(x, np.ndarray)}
    with Builder() as builder:
        dense = [builder.input(key, [None] * x.ndim, "float32") for key, x in inputs.items()]
        operands = [
            converted(x, operand.container) for x, operand in zip(dense, signature.operands, strict=False)
        ]
        out, layout = op[name](*operands, *arguments[len(inputs) :]), signature.results[0].container
        builder.output("dense", out if layout == "tensor" else op[f"pd_op.{layout}_to_dense_sp"](out))
        if layout != "tensor":
            builder.output(
                "indices", op.indices_sp(out if layout == "coo" else op.csr_to_coo_sp(out, out.ndim))
            )
            builder.output("values", op[f"pd_op.values_{layout}_sp"](out))
    return xpir.Program(builder.module), inputs


@pytest.fixture(scope="module")
def paddles_answers():
    def answers(calls):
        import paddle

        def answer(name, layouts, arguments):
            convert = {
                "tensor": lambda x: x,
                "coo": lambda x: x.to_sparse_coo(x.ndim),
                "csr": lambda x: x.to_sparse_csr(),
            }
            operands = [
                convert[layout](paddle.to_tensor(x)) for layout, x in zip(layouts, arguments, strict=False)
            ]
            others = [getattr(paddle, x) if isinstance(x, str) else x for x in arguments[len(layouts) :]]
            stem = name.removeprefix("pd_op.").partition("_coo")[0].partition("_csr")[0]
            out = getattr(paddle._C_ops, f"sparse_{stem}")(*operands, *others)
            coo = out if out.is_sparse_coo() else out.to_sparse_coo(out.ndim)
            return {
                "dense": out.to_dense().numpy(),
                "indices": coo.indices().numpy(),
                "values": out.values().numpy(),
            }

        return {name: answer(name, *call) for name, call in calls.items()}

    calls = {
        name: ([x.container for x in catalog.signature(name).operands if not x.mutable], arguments)
        for name, arguments in each_layout(CALLS).items()
    }
    return oracle.call(answers, calls)


@pytest.mark.parametrize("name", each_layout(CALLS))
def test_a_sparse_op_stores_what_paddles_does(name, paddles_answers):
    program, inputs = program_of(name, each_layout(CALLS)[name])
    run = program.compile()
    for _ in range(2):  # what the engine remembers of full operands must not hold for others
        run({key: x + 2 for key, x in inputs.items()})
    for key, actual in run(inputs).items():
        expected = paddles_answers[name][key]
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize("name", each_layout(PRODUCTS))
def test_a_sparse_product_equals_the_dense_one(name):
    arguments, dense = each_layout(PRODUCTS)[name]
    program, inputs = program_of(name, arguments)
    (expected,) = in_paddle(lambda _, **x: dense(*x.values()))(**inputs)
    assert_close(program.compile()(inputs)["dense"], expected)


def test_every_sparse_definition_is_tested():
    elsewhere = "sparse_coo_tensor coalesce add_coo_dense coo_to_csr csr_to_coo indices"
    elsewhere += " values_* dense_to_* *_to_dense"
    tested = each_layout(CALLS | PRODUCTS | dict.fromkeys(elsewhere.split()))
    assert {name for name in definitions() if name.endswith("_sp")} == tested.keys()


def test_shapes_stay_symbolic():
    module = program_of("pd_op.matmul_csr_csr_sp", [X, W])[0].module
    shapes = infer_shapes(module)
    dense, indices, values = (shapes.shape(x) for x in outputs_of(module).values())
    assert not shapes.unresolved
    assert [str(size) for size in dense[1:]] == ["x0_1", "x1_2"]
    assert indices[0] == 3 and len(values) == 1
    sizes = {f"x{i}_{axis}": size for i, x in enumerate([X, W]) for axis, size in enumerate(x.shape)}
    assert shapes.constraints.violated(sizes) is None
    assert shapes.constraints.violated(sizes | {"x1_1": 7}) is not None


PARTS = {"i": array([[1, 0, 1], [1, 2, 1]], "int64"), "v": floats(3, 2)}  # one index is repeated


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    def build(paddle, i, v):
        x = paddle.sparse.sin(paddle.sparse.sparse_coo_tensor(i, v, [2, 3, 2]))
        merged = paddle.sparse.coalesce(x)
        return x.to_dense(), merged.to_dense(), merged.values(), merged.indices()

    def eager():
        import paddle

        return [x.numpy() for x in build(paddle, *map(paddle.to_tensor, PARTS.values()))]

    return oracle.export(build, PARTS, tmp_path_factory.mktemp("sparse") / "model.json"), oracle.call(eager)


def test_a_model_that_paddle_saved_runs(exported):
    path, expected = exported
    for actual, wanted in zip(xpir.load(path).compile()(PARTS).values(), expected, strict=True):
        assert_close(actual, wanted)


def test_an_index_outside_the_shape_is_refused(exported):
    with pytest.raises(InputError, match=r"sparse_coo_tensor_sp.*outside"):
        xpir.load(exported[0]).compile()(PARTS | {"i": PARTS["i"] + 1})


@pytest.mark.parametrize("suffix", [".onnx", ".mlir"])
def test_exports_refuse_by_name(exported, tmp_path, suffix):
    with pytest.raises(UnsupportedError, match="sparse_coo_tensor_sp"):
        xpir.load(exported[0]).export(tmp_path / f"model{suffix}")


def test_layouts_convert_and_take_a_bias():
    with Builder() as builder:
        x, bias = builder.input("x", X.shape, "float32"), builder.input("bias", [4], "float32")
        builder.output(
            "csr",
            op.values_csr_sp(op.coo_to_csr_sp(op.transpose_coo_sp(op.dense_to_coo_sp(x, 3), [2, 1, 0]))),
        )
        builder.output("biased", op.coo_to_dense_sp(op.add_coo_dense_sp(op.dense_to_coo_sp(x, 2), bias)))
        with pytest.raises(ShapeError, match="must be a csr"):
            op.sin_csr_sp(op.dense_to_coo_sp(x, 3))
    x = X * array([1, 0, 1])[:, None]
    outputs = xpir.Program(builder.module).compile()(x=x, bias=floats(4))
    assert_close(outputs["csr"], x.T[x.T != 0])
    assert_close(outputs["biased"], x + floats(4) * x.any(-1, keepdims=True))


def test_a_loop_carries_a_sparse_tensor():
    with Builder() as builder:
        x = builder.input("x", [None, None], "float32")
        start = [op.full([], 0, "int64"), op.dense_to_csr_sp(x)]
        _, last = while_loop(
            op.full([], 1, "bool"), start, lambda i, y: [i < 2, i + 1, op.scale_csr_sp(y, 2.0, 0.0, True)]
        )
        builder.output("y", op.csr_to_dense_sp(last))
    assert_close(xpir.Program(builder.module).compile()(x=X[0])["y"], X[0] * 8)
