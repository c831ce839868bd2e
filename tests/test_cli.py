"""The command line's frame, and its commands that only read and convert."""

import io
import json
import os
import pty
import shlex
import signal
import subprocess
import sys
from importlib import import_module

import pytest

import xpir
from tests.formats.programs import EXAMPLES, data, op, program, tensor, write
from xpir.cli import COMMANDS, execute
from xpir.cli.terminal import print_table

XPIR = [sys.executable, "-m", "xpir"]
MLP = str(EXAMPLES / "mlp")


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_every_help_has_an_example(command, capsys):
    assert execute([*command, "--help"]) == 0
    assert " ".join(["xpir", *command]) in capsys.readouterr().out.partition("examples:\n")[2]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_are_valid_calls(name, monkeypatch):
    command = import_module(f"xpir.cli.{name}")
    monkeypatch.setattr(command, "run", lambda args: 0)
    for line in command.EXAMPLES.replace("\\\n", " ").strip().splitlines():
        words = shlex.split(line.partition("|")[0], comments=True)
        if words[:2] == ["xpir", name]:
            assert execute(words[1:]) == 0, line


def test_version(capsys):
    assert execute(["--version"]) == 0
    assert capsys.readouterr().out == f"xpir {xpir.__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 2, "usage"),
        (["chek"], 2, "invalid choice"),
        (["check"], 2, "required: MODEL"),
        (["opt", MLP, "-o", "out.txt"], 2, "must end in .json"),
        (["opt", MLP, "-p", "sce"], 2, "no pass 'sce'"),
        (["opt", MLP, "--paddle", "2.6"], 2, "invalid choice"),
        (["opt", MLP, "--generic", "-o", "out.json"], 2, "needs MLIR"),
        (["check", "absent.json"], 1, "absent.json: cannot read: No such file"),
    ],
)
def test_exit_status(arguments, status, words, capsys):
    assert execute(arguments) == status
    output = capsys.readouterr()
    assert words in output.err
    assert output.out == ""


def test_info_as_json(capsys):
    assert execute(["info", str(EXAMPLES / "loop"), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert [(item["name"], item["dtype"]) for item in facts["inputs"]] == [
        ("x", "float32"),
        ("steps", "int64"),
    ]
    assert [(item["name"], item["shape"][1]) for item in facts["outputs"]] == [("fetch_name_0", 8)]
    assert (facts["ops"]["pd_op.while"], facts["ops"]["cf.yield"], facts["ops"]["builtin.parameter"]) == (
        1,
        3,
        2,
    )


@pytest.mark.parametrize("suffix", [".json", ".mlir", ".pir"])
def test_standard_input_in_any_format_works_without_weights(suffix, tmp_path, monkeypatch, capsys):
    xpir.load(MLP).save(path := tmp_path / f"m{suffix}")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert execute(["opt", "-", "-p", "cse"]) == 0
    output = capsys.readouterr()
    assert output.out.count("pd_op.matmul") == 2
    assert output.err.startswith("notice: 4 parameters without values")


def test_tables_align_wide_characters_and_disarm_escapes(capsys):
    print_table([("图片", 1200), ("\x1b[2J", 5)], header=("name", "count"))
    assert capsys.readouterr().out == "name     count\n图片     1,200\n\\x1b[2J      5\n"


def test_colour_is_for_terminals():
    ours, theirs = pty.openpty()
    subprocess.run([*XPIR, "check", MLP], stdout=theirs, env=os.environ | {"TERM": "xterm", "NO_COLOR": ""})
    assert b"\x1b[32mok\x1b[0m" in os.read(ours, 1000)
    os.close(ours), os.close(theirs)
    assert b": ok (12 ops, 4 parameters)" in subprocess.check_output([*XPIR, "check", MLP])


def test_long_work_shows_progress_on_a_terminal():
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*XPIR, "check", "-"], stdin=subprocess.PIPE, stderr=theirs, env=environment):
        os.close(theirs)
        assert b"loading - ..." in os.read(ours, 1000)
    os.close(ours)


@pytest.mark.parametrize("op_count", [1, 2000])
def test_a_closed_pipe_is_quiet(op_count, tmp_path):
    ops = [op("1.relu", [number], {number + 1: tensor([2])}) for number in range(1, op_count + 1)]
    reader, writer = os.pipe()
    os.close(reader)
    path = write(tmp_path / "m.json", program(data(1, "x", [2]), *ops))
    done = subprocess.run([*XPIR, "opt", path], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_is_quiet():
    with subprocess.Popen(
        [*XPIR, "check", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b" " * 2**20)  # more than a pipe holds, so xpir is reading when this returns
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)


def test_cleaning_up_a_model_imports_no_array_library(tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "xpir",
        "opt",
        MLP,
        "-p",
        "cse,dce",
        "-o",
        tmp_path / "m.json",
    ]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "xpir.formats.files" in imports
    assert not {"numpy", "xpir.ops", "xpir.symbolic"} & set(imports)
