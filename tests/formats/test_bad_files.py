"""Each wrong file gets a short message that says what it is, and each limit holds."""

import gzip
import io
import json
import pickle
import resource
import struct
import subprocess
import sys
import tarfile

import numpy as np
import pytest

import xpir
from tests.formats.programs import (
    EXAMPLES,
    copy_example,
    data,
    op,
    parameter,
    program,
    region,
    tagged,
    tensor,
    write,
)
from xpir.cli import execute
from xpir.errors import FormatError, LimitError
from xpir.formats.paddle_json import reader

MALFORMED = {
    "empty": ["empty"],
    "truncated": ["ends early", "byte 1,024", "incomplete download"],
    "lfs_pointer": ["Git LFS", "git lfs pull"],
    "html_page": ["HTML", "failed download"],
    "legacy_protobuf": [".pdmodel", "Paddle 3", "export"],
    "future_version": ["99", "1 to 4"],
    "undefined_value": ["pd_op.matmul", "operand 1", "42"],
    "duplicate_value_id": ["value 3", "pd_op.matmul", "pd_op.softmax"],
    "wrong_operand_count": ["pd_op.matmul", "2 operands expected (x, y), 1 found"],
    "wrong_attribute_type": ["pd_op.softmax", "'axis'", "i32 expected, string found"],
    "missing_attribute": ["pd_op.matmul", "transpose_y"],
    "unknown_type_tag": ["pd_op.softmax", "0.t_f4e2m1"],
    "unknown_op": ["pd_op.softmax_v9"],
}


def refusal(capsys, path):
    assert execute(["check", str(path)]) == 1
    output = capsys.readouterr()
    assert output.out == ""
    assert len(output.err.splitlines()) == 1
    return output.err


@pytest.mark.parametrize("name", MALFORMED)
def test_malformed_samples(shared, name, capsys):
    path = shared / f"samples/malformed/{name}.json"
    head, _, message = refusal(capsys, path).partition(f"{path}: ")
    assert head == "error: "
    assert [part for part in MALFORMED[name] if part not in message] == []


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


def tar():
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        archive.add(EXAMPLES / "mlp", "mlp")
    return stream.getvalue()


def safetensors():
    from safetensors.numpy import save

    return save({"w": np.zeros(2)})


def onnx_model():
    from onnx import helper

    return helper.make_model(helper.make_graph([], "g", [], []), producer_name="p").SerializeToString()


IMPOSTORS = {
    "training checkpoint": lambda: pickle.dumps({"w": Trap()}, protocol=4),
    "git lfs pull": lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "empty": bytes,
    "HTML": lambda: b"\n<!DOCTYPE html><title>404</title>",
    "zip archive": (EXAMPLES / "mlp/input.npz").read_bytes,
    "gzip archive": lambda: gzip.compress(b"{}"),
    "tar or": tar,
    "safetensors": safetensors,
    "ONNX": onnx_model,
}


@pytest.mark.parametrize(
    "file", ["inference.json", "inference.pdiparams", "model.mlir", "model.pir", "model"]
)
@pytest.mark.parametrize("words", IMPOSTORS)
def test_a_file_of_another_kind_is_named(words, file, tmp_path, capsys):
    model = copy_example("mlp", tmp_path)
    (path := model.with_name(file)).write_bytes(IMPOSTORS[words]())
    assert words in refusal(capsys, model if path.suffix == ".pdiparams" else path).partition(f"{path}: ")[2]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"hidden_size": 8}', "JSON, but not a Paddle program"),
        (b'{"base_code": {\n  "magic": pir}}', "line 2, column 12: this is not valid JSON"),
        (b'{"base_code": "\xff"}', "byte 15: this is not text"),
        ((EXAMPLES / "mlp/inference.pdiparams").read_bytes(), "this is a weights file"),
        (
            json.dumps(program(op("3.f", k=tagged("0.a_i32", 2**31)))).encode(),
            "'k': 2147483648 is not a valid i32",
        ),
        (json.dumps(program(op("3.f", k=tagged("0.a_i32", "1")))).encode(), "'k': malformed 0.a_i32"),
        (json.dumps(program(op("3.f", [], {1: tensor([1], layout="NCWH")}))).encode(), "layout 'NCWH'"),
        (json.dumps(program(version=0)).encode(), "version is 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_mistakes(content, words, tmp_path, capsys):
    (path := tmp_path / "m.json").write_bytes(content)
    assert words in refusal(capsys, path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("module attributes {pir.version = 9} {}", "pir.version must be 1 to 4"),
        ('module attributes {pir.trainable = "no"} {}', "pir.trainable true or false"),
        ("module {\n^a:\n^b:\n}", "one block, not 2"),
        (f'%0 = "custom_op.f"() : () -> tensor<{2**63}xf32>', "does not fit in 64 bits"),
    ],
)
def test_mlir_that_no_paddle_file_could_hold(text, words, tmp_path, capsys):
    (path := tmp_path / "m.mlir").write_text(text)
    assert words in refusal(capsys, path)


def test_an_attribute_may_not_be_given_twice(tmp_path, capsys):
    twice = op("3.f", k=tagged("0.a_i32", 1))
    twice["A"] *= 2
    assert "two attributes of one name" in refusal(capsys, write(tmp_path / "m.json", program(twice)))


def test_an_unknown_kind_of_attribute_cannot_be_vouched_for(tmp_path, capsys):
    relu = op("1.relu", [1], {2: tensor([2])}, k=tagged("0.a_novel", 1))
    assert "unknown kind of attribute 'k'" in refusal(
        capsys, write(tmp_path / "m.json", program(data(1, "x", [2]), relu))
    )


def test_a_folder_must_hold_one_model(tmp_path):
    with pytest.raises(FormatError, match="no program"):
        xpir.load(tmp_path)
    (tmp_path / "best.pdparams").write_bytes(pickle.dumps({}))
    with pytest.raises(FormatError, match="training checkpoint"):
        xpir.load(tmp_path)
    write(tmp_path / "config.json", {"labels": 3})
    write(tmp_path / "a.json", program())
    assert xpir.load(tmp_path).source == tmp_path / "a.json"
    write(tmp_path / "b.json", program())
    with pytest.raises(FormatError, match=r"several programs \(a.json, b.json\)"):
        xpir.load(tmp_path)


def nested_regions(depth):
    inner = op("3.leaf")
    for level in range(depth, 0, -1):
        inner = op("3.scope") | {"regions": [region([inner], level)]}
    return program(inner)


def test_regions_nest_up_to_the_limit(tmp_path):
    xpir.load(write(tmp_path / "deep.json", nested_regions(64))).save(tmp_path / "deep.mlir")
    xpir.load(tmp_path / "deep.mlir").apply("cse,dce").save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == nested_regions(64)
    with pytest.raises(LimitError, match="more than 64 deep"):
        xpir.load(write(tmp_path / "deep.json", nested_regions(65)))


def test_the_op_count_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_OPS", 3)
    with pytest.raises(LimitError, match="more than 3 ops"):
        xpir.load(write(tmp_path / "m.json", program(*[op("3.f")] * 4)))


def nested_text(opening, depth):
    return json.dumps(program(op("3.f", k="HOLE"))).replace('"HOLE"', opening * depth + "]}" * depth)


def record(*descriptor, lod=0):
    return struct.pack("<IQII", 0, lod, 0, len(descriptor)) + bytes(descriptor)


ONE_WEIGHT = json.dumps(program(parameter(1, "w", tensor([2**40]))))
PAST_LIMITS = {
    "rank": ("m.json", json.dumps(program(data(1, "x", [1] * 10))), None, "rank 10; the limit is 9"),
    "nesting": ("m.json", nested_text('{"#":"0.a_array","D":[', 100), None, "more than 64 deep"),
    "deep nesting": ("m.json", nested_text('{"#":"0.a_array","D":[', 200_000), None, "more than 64 deep"),
    "open string": ("m.mlir", '%x = pd_op.data "' + "x" * 200, None, "line 1"),
    "huge tensor": ("m.json", ONE_WEIGHT, record(8, 5, 16, *[128] * 5, 32), "4,398,046,511,133 bytes"),
    "huge empty tensor": ("m.json", ONE_WEIGHT, record(8, 5, 16, 0, 16, *[255] * 9, 1), "impossible shape"),
    "huge LoD": ("m.json", ONE_WEIGHT, record(8, 5, lod=2**60), "not the header"),
}


@pytest.mark.parametrize("case", PAST_LIMITS)
def test_input_past_a_limit_is_refused_in_little_time_and_memory(case, tmp_path):
    name, text, weights, words = PAST_LIMITS[case]
    (tmp_path / name).write_text(text)
    if weights:
        (tmp_path / "m.pdiparams").write_bytes(weights)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    command = [sys.executable, "-m", "xpir", "check", tmp_path / name]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert words in done.stderr
