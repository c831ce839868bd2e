"""The catalog is current, and agrees with what Paddle's Python side builds, accepts and computes."""

import ast
import contextlib
import importlib.util
from pathlib import Path

import numpy as np
import pytest

import xpir
from tests import oracle
from tools.make_catalog import CATALOG, catalog_text
from xpir.dialects import catalog
from xpir.dialects.catalog import REQUIRED, Operand, Result, Signature
from xpir.dialects.create import paddle_name, signature_of
from xpir.errors import VerifyError

SIGNATURES = [catalog.signature(name) for name in catalog.names() if name.startswith("pd_op.")]


def arguments_of(signature):
    by_name = {argument.name: argument for argument in (*signature.operands, *signature.attributes)}
    return [by_name[name] for name in signature.arguments]


def kind_of(argument):
    """None for a plain tensor operand."""
    return argument.mutable if isinstance(argument, Operand) else argument.kind


def test_the_file_is_current():
    is_current = oracle.call(catalog_text) == CATALOG.read_text(encoding="utf-8")
    assert is_current, "run: python -m tools.make_catalog"


def test_every_row_parses_to_paddles_op_info():
    def read():
        from tools.paddle_op_info import read_ops

        return list(read_ops())

    infos = oracle.call(read)
    assert len(infos) == len(SIGNATURES)
    for info in infos:
        ours = catalog.signature(info.name)
        theirs = [(x.name, x.optional, x.is_mutable) for x in info.inputs]
        assert [(x.name, x.optional, bool(x.mutable)) for x in ours.operands] == theirs
        assert [x.name for x in ours.attributes] == [x.name for x in info.attributes]
        assert [x.name for x in ours.results] == [x.name for x in info.outputs]
        aliases = {
            ours.results[r].name: ours.operands[x].name for r, x in (ours.views | ours.inplace).items()
        }
        assert aliases.items() >= (info.views | info.inplace).items()


def test_argument_order_and_defaults_match_paddles_python_stub():
    """The stub comes from Paddle's YAML by another road than the headers do."""
    root = Path(importlib.util.find_spec("paddle").origin).parent
    stub = ast.parse((root / "_typing/libs/libpaddle/pir/ops.pyi").read_text())
    functions = {}
    for node in stub.body:
        # Quoted annotations mark a user-facing function of the same name, and later ones are sparse ops.
        if isinstance(node, ast.FunctionDef) and "paddle.Tensor" in ast.unparse(node.returns or node.args):
            functions.setdefault(f"pd_op.{node.name}", node.args)
    compared = 0
    for signature in SIGNATURES:
        if (found := functions.get(signature.name)) is None or not found.args:
            continue
        if found.kwonlyargs:  # `out=`: a user-facing function again
            continue
        ours = [x for x in arguments_of(signature) if kind_of(x) != "f64[]"]  # the stub leaves those out
        assert [x.arg.rstrip("_") for x in found.args] == [x.name.rstrip("_") for x in ours], signature.name
        for argument, default in zip(ours[::-1], found.defaults[::-1], strict=False):
            value = eval(ast.unparse(default))
            # The stub keeps some defaults as C++ text.
            if value != {} and isinstance(value, str) == (kind_of(argument) == "str"):
                assert np.array(argument.default).tolist() == pytest.approx(value), (signature.name, argument)
                compared += 1
    assert compared > 700


def constants_for_mutable_attributes(signatures):
    """For each op, the dtypes of the constants that Paddle makes when it is given plain numbers."""
    import paddle

    paddle.enable_static()
    plain = {"bool": False, "str": "", "IntArray": [1], "f32": 1.0, "f64": 1.0}
    plain |= {"DataType": paddle.base.core.DataType.FLOAT32, "Place": paddle.CPUPlace()}

    def value(argument):
        if (kind := kind_of(argument)) is None:
            tensor = paddle.static.data(argument.name, [2, 2])
            return [tensor] if argument.is_list else tensor
        return [plain.get(kind[:-2], 1)] if kind.endswith("[]") else plain.get(kind, 1)

    found = {}
    for signature in signatures:
        if function := getattr(paddle._pir_ops, signature.name.removeprefix("pd_op."), None):
            program = paddle.static.Program()
            # The constants come before the op, so it does no harm when Paddle then refuses these shapes.
            with paddle.static.program_guard(program), contextlib.suppress(Exception):
                function(*map(value, arguments_of(signature)))
            made = [
                op for op in program.global_block().ops if op.name() in ("pd_op.full", "pd_op.full_int_array")
            ]
            found[signature.name] = [op.result(0).dtype.name.lower() for op in made]
    return found


def test_mutable_attributes_get_the_dtype_that_paddle_gives_them():
    mutable = [s for s in SIGNATURES if any(x.mutable == "Scalar" for x in s.operands)]
    # These two are bound with the arguments of `paddle.argmax`, not of the op.
    mutable = [s for s in mutable if s.name not in ("pd_op.argmax", "pd_op.argmin")]
    found = {
        name: made for name, made in oracle.call(constants_for_mutable_attributes, mutable).items() if made
    }
    assert len(found) > 50
    for name, made in found.items():
        elements = [x.element for x in catalog.signature(name).operands if x.mutable]
        assert made[: len(elements)] == elements, name


def training_step(paddle, image, words):
    nn = paddle.nn
    image.stop_gradient = False
    layers = (
        nn.Conv2D(3, 4, 3),
        nn.BatchNorm2D(4),
        nn.PReLU(),
        nn.MaxPool2D(2),
        nn.GroupNorm(2, 4),
        nn.Dropout(),
    )
    features = nn.functional.interpolate(nn.Sequential(*layers)(image), size=[2, 4], mode="bilinear").flatten(
        2
    )
    tokens = paddle.concat([features, nn.Embedding(10, 8)(words)], 1)
    hidden, _ = nn.LSTM(8, 8)(nn.TransformerEncoderLayer(8, 2, 16)(tokens))
    first, _ = hidden.split(2, axis=1)
    loss = nn.functional.cross_entropy(first.cumsum(1).topk(4)[0], words)
    paddle.optimizer.AdamW().minimize(loss)
    return loss


def test_a_training_step_that_paddle_builds_fits_the_signatures(tmp_path):
    inputs = {"image": ((2, 3, 8, 8), "float32"), "words": ((2, 4), "int64")}
    module = xpir.load(oracle.export(training_step, inputs, tmp_path / "step.json")).module
    ops = [op for op in module.walk() if paddle_name(op).startswith("pd_op.")]
    assert {"pd_op.rnn_grad", "pd_op.batch_norm_grad", "pd_op.adamw_"} <= {op.name for op in ops}
    for op in ops:
        signature = signature_of(op)
        for slot, value in zip(
            (*signature.operands, *signature.results), (*op.operands, *op.results), strict=True
        ):
            assert slot.optional or str(value.type) != "none", (op.name, slot.name)


def ops_whose_answer_varies(names):
    """Of the ops that take just tensors, those that answer two equal calls differently."""
    import paddle

    answered, varying = [], []
    for name, arguments in names.items():
        with contextlib.suppress(Exception):
            tensors = [paddle.full([8, 8], 0.5) if x is REQUIRED else x for x in arguments]
            first, second = (getattr(paddle._C_ops, name.removeprefix("pd_op."))(*tensors) for _ in range(2))
            first, second = (np.array(x[0] if isinstance(x, tuple | list) else x) for x in (first, second))
            answered.append(name)
            varying += [name] * (not np.array_equal(first, second, equal_nan=True))
    return answered, varying


def test_ops_that_answer_at_random_are_marked():
    calls = {
        s.name: [x.default for x in arguments_of(s)]
        for s in SIGNATURES
        if len(s.operands) == 1
        and not (s.operands[0].mutable or s.operands[0].is_list or s.has_effects or s.inplace)
        and "_grad" not in s.name
        and s.operands[0].container == "tensor"
        and all(x.default is not REQUIRED and x.kind not in ("DataType", "Place") for x in s.attributes)
    }
    answered, varying = oracle.call(ops_whose_answer_varies, calls)
    assert len(answered) > 100
    assert len(varying) >= 5
    assert [name for name in varying if not catalog.signature(name).is_random] == []


def test_a_custom_op_has_one_signature(monkeypatch):
    monkeypatch.setattr(catalog, "_signatures", {})
    twice = Signature("custom_op.twice", (Operand("x"),), (), (Result("out"),), ("x",))
    assert catalog.signature(twice.name) is None
    catalog.register(twice)
    catalog.register(twice)
    assert catalog.signature(twice.name) == twice and twice.name in catalog.names()
    for clash in (twice._replace(results=()), twice._replace(name="pd_op.relu")):
        with pytest.raises(VerifyError, match="another signature"):
            catalog.register(clash)
