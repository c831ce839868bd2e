import itertools
import json

import numpy as np
import pytest

import xpir
from xpir import op
from xpir.cli import execute
from xpir.dialects import catalog
from xpir.errors import UnsupportedError, VerifyError, XpirError
from xpir.ops import Tensor, definition, unknown_size

NUMBERS = itertools.count()
X = np.array([[1, -2], [3, 4]], "float32")


@pytest.fixture
def name():
    """Ops stay registered, so each test takes a new name, and removes it for the tests that list every op."""
    chosen = f"times{next(NUMBERS)}"
    yield chosen
    catalog._signatures.pop(f"custom_op.{chosen}", None)
    definition._DEFINITIONS.pop(f"custom_op.{chosen}", None)


def saved_by_paddle(name, path):
    """The JSON that Paddle writes for a custom op: no signature, and attributes in any order."""
    type = {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, [-1, 2], "NCHW", [], 0]}

    def item(op_name, number, **attributes):
        named = [{"N": key, "AT": {"#": tag, "D": value}} for key, (tag, value) in attributes.items()]
        return {
            "#": op_name,
            "A": named,
            "I": [{"%": number - 1}] * (number > 1),
            "O": [{"%": number, "TT": type}],
            "OA": [],
        }

    declaration = {
        "shape": ("1.a_intarray", [-1, 2]),
        "dtype": ("1.a_dtype", "float32"),
        "place": ("1.a_place", [0, 0, ""]),
    }
    axes = ("0.a_array", [{"#": "0.a_i64", "D": 1}])
    ops = [
        item("1.data", 1, name=("0.a_str", "x"), **declaration),
        item(f"3.{name}", 2, mode=("0.a_str", "a"), axes=axes, n=("0.a_i32", 3), k=("0.a_f32", 2.0)),
        item("1.fetch", 3, name=("0.a_str", "y"), col=("0.a_i32", 0)),
    ]
    program = {"regions": [{"#": "region_0", "blocks": [{"#": "block_0", "args": [], "ops": ops}]}]}
    path.write_text(
        json.dumps({"base_code": {"magic": "pir", "trainable": True, "version": 4}, "program": program})
    )
    return str(path)


@pytest.mark.parametrize(
    "meaning",
    [
        "definition=lambda x, k, n, mode, axes: xpir.op.flip(x * k + n, axes)",
        "kernel=lambda x, k, n, mode, axes: np.flip(x * k + n, axes), infer=lambda x, *_: x",
    ],
)
def test_a_saved_model_checks_and_runs_with_its_plugin(name, meaning, tmp_path, capsys):
    model, plugin = saved_by_paddle(name, tmp_path / "m.json"), tmp_path / "plugin.py"
    attributes = {"k": "float", "n": "int", "mode": "std::string", "axes": "std::vector<int64_t>"}
    signature = f"{name!r}, inputs=['X'], outputs=['Out'], attributes={attributes}"
    plugin.write_text(f"import numpy as np, xpir\nxpir.register_op({signature}, {meaning})")
    np.save(tmp_path / "x.npy", X)
    run = ["run", model, "-i", f"x={tmp_path / 'x.npy'}", "-o", str(tmp_path / "out.npz")]
    assert execute(run) == 1
    assert f"no kernel for custom_op.{name}; a plug-in can register" in capsys.readouterr().err
    assert execute([*run, "--plugin", str(plugin)]) == 0
    assert np.load(tmp_path / "out.npz")["y"].tolist() == [[-1, 5], [11, 9]]
    assert execute(["check", model]) == 0


def built(function, dtype="float32"):
    with xpir.Builder() as builder:
        results = function(builder.input("x", [None, 2], dtype))
        for number, result in enumerate(results if isinstance(results, tuple) else [results]):
            builder.output(f"out{number}", result)
    return xpir.Program(builder.module)


def test_lists_absent_inputs_and_sizes_that_depend_on_data(name):
    def kernel(xs, bias, out):
        joined = np.concatenate(xs).ravel() + (out if bias is None else bias)
        return joined[joined > 0], np.array(len(xs))

    def infer(xs, bias, out):
        return xs[0].like([unknown_size("positive")]), Tensor((), "int64")

    signature = {"inputs": ["Xs[]", "Bias?"], "outputs": ["Out", "Count"], "attributes": {"out": "float"}}
    positives = xpir.register_op(name, **signature, kernel=kernel, infer=infer, dtypes=["float32"])
    for dtype in ("float32", "float16"):  # the second is cast for the float32 kernel
        run = built(lambda x: positives([x, -x], None, -1.5), dtype).compile()
        for _ in range(3):
            out, count = run(x=X.astype(dtype)).values()
            assert (out.tolist(), out.dtype, count.tolist()) == ([1.5, 2.5, 0.5], dtype, 2)
    with pytest.raises(UnsupportedError, match=f"no kernel for custom_op.{name} on float64"):
        built(lambda x: positives([x], None, 0.0), "float64").compile()


def test_an_array_that_a_kernel_keeps_is_not_reused(name):
    kept = X.copy()
    table = xpir.register_op(name, inputs=["X"], outputs=["Out"], kernel=lambda x: kept, infer=lambda x: x)
    assert built(lambda x: op.relu(table(x))).compile()(x=X)["out0"].min() == 0
    assert kept.tolist() == X.tolist() and kept.flags.writeable


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda x: x.ravel(), r"returned \[float32\[4\]\], but its shape rule says \[float32\[2, 2\]\]"),
        (lambda x: x.astype("float64"), r"returned \[float64"),
        (lambda x: x.fill(0), "its kernel raised ValueError: .*read-only"),
        (lambda x: None, r"returned \[\]"),
    ],
)
def test_a_faulty_kernel_is_named(name, kernel, message):
    faulty = xpir.register_op(name, inputs=["X"], outputs=["Out"], kernel=kernel, infer=lambda x: x)
    with pytest.raises(XpirError, match=rf"op 1 \(custom_op.{name}\): .*{message}"):
        built(faulty).compile()(x=X)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"attributes": {"k": "double"}}, UnsupportedError, "attribute 'k' cannot have the type double"),
        ({"attributes": {"k": "vector<bool>"}}, UnsupportedError, "type vector<bool>"),
        ({"attributes": {"X": "int"}}, VerifyError, "the same name"),
        ({"inputs": ["a b"]}, VerifyError, "'a b' cannot be the name"),
        ({"inputs": "X"}, VerifyError, "lists of names"),
        ({"definition": None, "kernel": abs}, VerifyError, "shape rule"),
    ],
)
def test_a_bad_registration_is_refused(name, options, error, message):
    with pytest.raises(error, match=message):
        xpir.register_op(name, **{"inputs": ["X"], "outputs": ["Out"], "definition": abs} | options)
    assert catalog.signature(f"custom_op.{name}") is None


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "No such file"), ("\n1 / 0", "line 2: ZeroDivisionError"), ("\n\ndef", "line 3: SyntaxError")],
)
def test_a_faulty_plugin_gets_a_short_message(text, message, tmp_path, capsys):
    if text is not None:
        (tmp_path / "plugin.py").write_text(text)
    assert execute(["check", "model.json", "--plugin", str(tmp_path / "plugin.py")]) == 1
    assert f"plugin.py: {message}" in capsys.readouterr().err
