"""The weights file: its values, whose it is, and that saving never leaves a broken pair."""

import os
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import xpir
from tests import oracle
from tests.formats.programs import EXAMPLES, copy_example, data, op, parameter, program, tagged, tensor, write
from xpir.dialects.types import numpy_dtype
from xpir.dialects.weights import attach_weights
from xpir.errors import WeightsError, XpirError
from xpir.formats.pdiparams import WeightsFile, write_array

ELEMENTS = {
    "bool": "bool", "int8": "i8", "uint8": "ui8", "int16": "i16", "int32": "i32", "int64": "i64",
    "float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64", "complex64": "c64",
    "complex128": "c128", "float8_e4m3fn": "f8e4m3fn", "float8_e5m2": "f8e5m2",
}  # fmt: skip


def with_values(loaded, values):
    attach_weights(loaded.module, loaded.weights.updated(values))
    return loaded


def test_every_dtype_reads_and_writes_as_in_paddle(tmp_path):
    values = np.arange(6, dtype="float32").reshape(2, 3)

    def save_with_paddle():
        import paddle

        tensors = [paddle.to_tensor(values).astype(dtype) for dtype in sorted(ELEMENTS)]
        tensors[0].get_tensor().set_lod([[0, 1, 2]])
        for name, start in (("m", 0), ("no_lod", 1)):
            held = [value.get_tensor() for value in tensors[start:]]
            path = str(tmp_path / f"{name}.pdiparams")
            paddle.base.core.save_combine_func(held, sorted(ELEMENTS)[start:], path, True, False, False)

    oracle.call(save_with_paddle)
    parameters = [
        parameter(n, dtype, tensor([2, 3], tag)) for n, (dtype, tag) in enumerate(ELEMENTS.items(), 1)
    ]
    loaded = xpir.load(write(tmp_path / "m.json", program(*parameters)))
    for dtype in ELEMENTS:
        np.testing.assert_array_equal(loaded.weights[dtype], values.astype(numpy_dtype(dtype)), strict=True)
    loaded.save(tmp_path / "copied.json")
    assert (tmp_path / "copied.pdiparams").read_bytes() == (tmp_path / "m.pdiparams").read_bytes()
    with_values(loaded, {dtype: values.astype(numpy_dtype(dtype)) for dtype in ELEMENTS}).save(
        tmp_path / "new.json"
    )
    assert (tmp_path / "new.pdiparams").read_bytes().endswith((tmp_path / "no_lod.pdiparams").read_bytes())


@settings(max_examples=40)
@given(
    st.lists(
        arrays(st.sampled_from(["?", "i1", ">i4", "<f8"]), array_shapes(min_dims=0, min_side=0)), min_size=1
    )
)
def test_any_arrays_come_back(tmp_path_factory, originals):
    with open(path := tmp_path_factory.getbasetemp() / "any.pdiparams", "wb") as out:
        for original in originals:
            write_array(original.T, out)
    file = WeightsFile(path)
    for record, original in zip(file.records, originals, strict=True):
        found = file.array(record)
        np.testing.assert_array_equal(found, original.T)
        assert (found.shape, found.dtype.name) == (original.T.shape, original.dtype.name)
        assert found.flags.aligned
        assert not found.flags.writeable


def test_a_dropped_parameter_leaves_the_file_and_paddle_takes_the_pair(tmp_path):
    parameters = [
        parameter(number, name, tensor([1])) for number, name in enumerate(["w_2", "w_11", "w_10"], 1)
    ]
    fetch = op("1.fetch", [4], {5: tensor([1])}, name=tagged("0.a_str", "y"), col=tagged("0.a_i32", 0))
    source = write(
        tmp_path / "in.json", program(*parameters, op("1.subtract", [1, 3], {4: tensor([1])}), fetch)
    )
    values = {name: np.float32([name[2:]]) for name in ("w_2", "w_11", "w_10")}
    with_values(xpir.load(source), values).save(source)
    xpir.load(source).apply("dce").save(tmp_path / "out.json")
    assert sorted(xpir.load(tmp_path / "out.json").weights) == ["w_10", "w_2"]
    assert oracle.run(tmp_path / "out.json")["y"] == [-8]


def test_persistable_inputs_keep_their_values(tmp_path):
    rate = data(2, "rate", [1])
    rate["OA"] = [{"AT": tagged("0.a_array", [tagged("0.a_bool", True)]), "N": "persistable"}]
    source = write(tmp_path / "in.json", program(parameter(1, "w", tensor([1])), rate))
    with_values(xpir.load(source), {"w": np.float32([1]), "rate": np.float32([2])}).save(source)
    xpir.load(source).save(tmp_path / "out.json")
    assert dict(xpir.load(tmp_path / "out.json").weights) == {"w": [1], "rate": [2]}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda _: (EXAMPLES / "loop/inference.pdiparams").read_bytes(),
            "2 tensors, but the program has 4.*another",
        ),
        (
            lambda _: (EXAMPLES / "loop/inference.pdiparams").read_bytes() * 2,
            r"'linear_0.b_0' is float32 \[32\].*\[8\]",
        ),
        (lambda content: content[:-1], "tensor 3, at byte .*incomplete download"),
        (lambda content: content + b"junk" * 9, "tensor 4, at byte 3,332"),
    ],
)
def test_wrong_weights_fail_only_where_they_are_needed(change, words, tmp_path):
    weights = (source := copy_example("mlp", tmp_path)).with_suffix(".pdiparams")
    weights.write_bytes(change(weights.read_bytes()))
    loaded = xpir.load(source).apply("cse,dce")
    with pytest.raises(WeightsError, match=f"inference.pdiparams: .*{words}"):
        loaded.save(tmp_path / "out.json")
    assert os.listdir(tmp_path) == ["mlp"]


def test_values_that_do_not_fit_their_parameter_are_not_saved(tmp_path):
    loaded = with_values(xpir.load(EXAMPLES / "loop"), {"linear_0.b_0": np.zeros(8)})
    with pytest.raises(WeightsError, match=r"is float32 \[8\] in the program, but its values are float64"):
        loaded.save(tmp_path / "out.json")


def test_a_program_without_weights_saves_alone_but_never_with_some(tmp_path):
    loaded = xpir.load(shutil.copy(EXAMPLES / "loop/inference.json", tmp_path))
    loaded.save(tmp_path / "out.json")
    assert sorted(os.listdir(tmp_path)) == ["inference.json", "out.json"]
    with pytest.raises(WeightsError, match=r"'linear_0.w_0' has no values.*no weights file"):
        with_values(loaded, {"linear_0.b_0": np.zeros(8, "float32")}).save(tmp_path / "out.json")


def test_a_program_without_parameters_leaves_no_stale_weights(tmp_path):
    target = copy_example("mlp", tmp_path)
    xpir.load(write(tmp_path / "in.json", program(data(1, "x", [1])))).save(target)
    assert sorted(os.listdir(target.parent)) == ["inference.json", "input.npz"]


def test_saving_over_the_input_keeps_its_values_readable(tmp_path):
    source, before = copy_example("mlp", tmp_path), xpir.load(EXAMPLES / "mlp").weights
    mapped, untouched = xpir.load(source), xpir.load(source)
    held = mapped.weights["linear_0.b_0"]
    with_values(mapped, {"linear_0.b_0": held + 1}).save(source)
    np.testing.assert_array_equal(held, before["linear_0.b_0"])
    np.testing.assert_equal(dict(untouched.weights), dict(before))
    np.testing.assert_equal(dict(xpir.load(source).weights), {**before, "linear_0.b_0": held + 1})


def test_saving_beside_a_paddle_model_never_changes_its_weights(tmp_path):
    loaded = xpir.load(source := copy_example("mlp", tmp_path))
    loaded.save(source.with_suffix(".mlir"))
    with pytest.raises(WeightsError, match=r"would change inference.pdiparams, which inference.json needs"):
        with_values(loaded, {"linear_1.b_0": np.zeros(8, "float32")}).save(source.with_suffix(".mlir"))
    assert pair(source) == pair(EXAMPLES / "mlp/inference.json")


def pair(path):
    return path.read_bytes(), path.with_suffix(".pdiparams").read_bytes()


@pytest.mark.parametrize("room", [1000, 15_000, 16_000])
def test_a_full_disk_leaves_the_old_pair(room, tmp_path):
    target = copy_example("mlp", tmp_path)
    source = write(tmp_path / "in.json", program(parameter(1, "w" * 15_000, tensor([5000]))))
    with_values(xpir.load(source), {"w" * 15_000: np.ones(5000, "float32")}).save(source)
    done = subprocess.run(
        [sys.executable, "-B", "-m", "xpir", "opt", source, "-o", target],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 1
    assert "cannot write: File too large" in done.stderr
    assert pair(target) == pair(EXAMPLES / "mlp/inference.json")
    assert len(os.listdir(target.parent)) == 3


KILLED_AT_STEP = """
import os, signal, sys, xpir
source, target, steps = xpir.load(sys.argv[1]), sys.argv[2], iter(range(int(sys.argv[3])))
def count(event, arguments):
    if event in ("os.rename", "os.remove", "os.chmod") and next(steps, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
source.save(target)
"""


def test_a_kill_at_any_step_leaves_the_old_pair_or_the_new(tmp_path):
    old, new = (pair(EXAMPLES / name / "inference.json") for name in ("mlp", "loop"))
    outcomes = []
    for step in range(30):
        target = copy_example("mlp", tmp_path / str(step))
        done = subprocess.run(
            [sys.executable, "-B", "-c", KILLED_AT_STEP, EXAMPLES / "loop", target, str(step)]
        )
        assert not target.exists() or pair(target) in (old, new)  # what Paddle would find
        xpir.load(target.parent)
        outcomes.append([old, new].index(pair(target)))
        if done.returncode != -signal.SIGKILL:
            break
    assert (done.returncode, outcomes[0], outcomes[-1]) == (0, 0, 1)
    assert outcomes == sorted(outcomes)


def test_an_unwritable_target_is_named(tmp_path):
    (tmp_path / "out.pdiparams").mkdir()
    with pytest.raises(XpirError, match=r"out.pdiparams: cannot write: it is a folder"):
        xpir.load(EXAMPLES / "mlp").save(tmp_path / "out.json")
    assert os.listdir(tmp_path) == ["out.pdiparams"]
