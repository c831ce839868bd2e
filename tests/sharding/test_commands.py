"""`xpir shard`, and `xpir run` on its folder: in one process, and under mpiexec over shared memory."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import xpir
from tests import oracle
from tests.compare import assert_outputs_close
from tests.ops.sample import floats
from tests.shared import get_model
from xpir import Builder, DistBuilder, Mesh, Program, Replicate, Shard, op
from xpir.cli import execute
from xpir.sharding import MANIFEST

ROOT = Path(__file__).parents[2]
MLP, TRANSFORMER = (ROOT / "examples/models" / name for name in ("mlp", "transformer"))
MEGATRON = ["--mesh=mp=2", "--split=linear_0.w_0=-,mp", "--split=linear_1.w_0=mp,-"]


def command(capsys, *arguments):
    status = execute([str(argument) for argument in arguments])
    return status, *capsys.readouterr()


def mpiexec(processes, *arguments):
    """gforker and these variables keep every rank on this machine, with no socket open to others."""
    launcher = shutil.which(
        "mpiexec.gforker", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    assert launcher, "pip install mpich"
    environment = os.environ | {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,sm", "OMP_NUM_THREADS": "1"}
    line = [launcher, "-n", processes, sys.executable, "-m", "xpir", "run", *arguments]
    return subprocess.run(
        [*map(str, line)], env=environment, cwd=ROOT, capture_output=True, text=True, timeout=240
    )


def under_mpi(sharded, inputs, folder):
    """The outputs, after checking that each process sent what the report says."""
    sharded.save(folder / "ranks")
    np.savez(folder / "in.npz", **inputs)
    report = sharded.report()
    done = mpiexec(report["ranks"], folder / "ranks", "-i", folder / "in.npz", "-o", folder / "out.npz")
    assert done.returncode == 0, done.stderr
    counted = [
        line.split()[-1].replace(",", "") for line in done.stdout.splitlines() if line.startswith("rank ")
    ]
    assert [*map(int, counted)] == report["bytes_by_rank"]
    return dict(np.load(folder / "out.npz"))


def test_shard_then_run(tmp_path, capsys):
    status, out, _ = command(
        capsys, "shard", MLP, *MEGATRON, "--shape=x=5,16", "--json", "-o", tmp_path / "ranks"
    )
    report = json.loads(out)
    assert (status, report["bytes_per_rank"], report["nominal_sizes"]) == (0, 5 * 8 * 4, {"x_0": 5})
    assert [(item["op"], item["axis"]) for item in report["collectives"]] == [("all_reduce", "mp")]
    rank = xpir.load(tmp_path / "ranks/rank1.json")
    np.testing.assert_array_equal(rank.weights["linear_1.w_0"], xpir.load(MLP).weights["linear_1.w_0"][16:])

    np.savez(tmp_path / "in.npz", **(inputs := {"x": floats(5, 16)}))
    status, out, _ = command(
        capsys, "run", tmp_path / "ranks", "-i", tmp_path / "in.npz", "-o", tmp_path / "y.npz"
    )
    assert (status, out.split()[-3:]) == (0, ["rank", "1", "160"])
    assert_outputs_close(dict(np.load(tmp_path / "y.npz")), oracle.run(MLP / "inference.json", inputs))


def test_the_report_names_bytes_and_causes(capsys):
    status, out, _ = command(capsys, "shard", MLP, *MEGATRON)
    assert status == 0
    for words in ("all_reduce", "2,048", "matmul in /Linear_1/ to add", "are weights", "FLOPs", "x_0 = 64"):
        assert words in out


def test_a_new_sharding_replaces_the_old_one(tmp_path, capsys):
    for ranks in (4, 2):
        command(capsys, "shard", MLP, f"--mesh=dp={ranks}", "--split=x=dp,-", "-o", tmp_path)
    files = {f"rank{rank}.{suffix}" for rank in (0, 1) for suffix in ("json", "pdiparams")}
    assert {file.name for file in tmp_path.iterdir()} == {*files, MANIFEST}


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("", 1, "nothing in the program is placed on a mesh"),
        ("--mesh=dp", 2, "such as dp=2,mp=4"),
        ("--mesh=dp=0", 2, "such as dp=2,mp=4"),
        ("--mesh=dp=2,dp=2", 2, "distinct axes"),
        ("--mesh=dp=100000", 1, "the limit is 4,096"),
        ("--split=x=dp,-", 2, "--split needs --mesh"),
        ("--mesh=dp=2 --split=x=mp,-", 2, "for each dimension, dp or -"),
        ("--mesh=dp=2 --split=x=dp,dp", 2, "can split only one dimension"),
        ("--mesh=dp=2 --split=x=dp", 1, "an item for each dimension"),
        ("--mesh=dp=2 --split=z=dp", 1, "no input, parameter or output is called 'z'"),
        ("--mesh=dp=2 --shape=x=4,17", 1, "has shape [x_0, 16], not [4, 17]"),
        ("--mesh=dp=2 --memory=1GB", 2, "--memory needs --auto"),
        ("--mesh=dp=2 --auto --memory=lots", 2, "such as 500MB"),
        ("--mesh=dp=2 --auto --memory=1kB", 1, "fits in 1,000 bytes"),
    ],
)
def test_mistakes(arguments, status, words, tmp_path, capsys):
    found, _, err = command(capsys, "shard", MLP, *arguments.split(), "-o", tmp_path / "ranks")
    assert (found, words in err) == (status, True), err
    assert not list(tmp_path.iterdir())


@pytest.fixture
def lookup(tmp_path):
    """Arguments of `xpir run` on which only the second rank fails, while the first waits in a collective."""
    with Builder() as builder:
        rows = op.index_select(
            builder.parameter("table", floats(4, 64)), builder.input("index", [200], "int64"), 0
        )
        builder.output("y", op.sum(rows))
    Program(builder.module).shard("dp=2", ["index=dp"]).save(tmp_path / "ranks")
    np.savez(tmp_path / "in.npz", index=np.array([0] * 199 + [99]))
    return tmp_path / "ranks", "-i", tmp_path / "in.npz"


def test_failures_in_one_process(lookup, capsys):
    def complaint(*arguments):
        status, _, err = command(capsys, "run", *arguments)
        assert status == 1
        return err

    folder = lookup[0]
    assert "rank 1: " in complaint(*lookup)
    assert "input 'index' is missing" in complaint(folder)
    assert "needs the other ranks" in complaint(folder / "rank0.json", "-i", half(lookup[2]))
    (folder / "rank1.pdiparams").unlink()
    assert "rank 1: " in complaint(*lookup)
    (folder / MANIFEST).write_text('{"rings": []}')
    assert "not what `xpir shard` writes" in complaint(*lookup)


def test_ranks_of_different_shardings_are_refused(tmp_path, capsys):
    command(capsys, "shard", MLP, *MEGATRON, "-o", tmp_path / "a")
    command(capsys, "shard", MLP, "--mesh=mp=2", "-o", tmp_path / "b")
    for file in (tmp_path / "b").glob("rank1.*"):
        shutil.copy(file, tmp_path / "a")
    arguments = tmp_path / "a", "-i", MLP / "input.npz"
    assert "ranks 0 and 1 do not belong together" in command(capsys, "run", *arguments)[2]
    assert "ranks 0 and 1 do not belong together" in mpiexec(2, *arguments).stderr


def half(path):
    np.savez(halved := path.with_name("half.npz"), index=np.load(path)["index"][:100])
    return halved


def test_failures_under_mpiexec_end_the_job(lookup):
    wrong = mpiexec(3, *lookup)
    assert (wrong.returncode, wrong.stderr.count("it has 2 ranks, but mpiexec started 3")) == (1, 1)
    failed = mpiexec(2, *lookup)
    assert failed.returncode != 0
    assert "rank 1: " in failed.stderr
    assert "Traceback" not in failed.stderr


def test_tensor_parallel_transformer_under_mpiexec(tmp_path):
    inputs = {"x": floats(3, 7, 16)}
    splits = [
        "linear_[0124678].w_0=-,mp",
        "linear_10.w_0=-,mp",
        "linear_[359].w_0=mp,-",
        "linear_11.w_0=mp,-",
    ]
    sharded = xpir.load(TRANSFORMER).shard("mp=2", splits, auto=True, shapes={"x": (3, 7, 16)})
    assert_outputs_close(
        under_mpi(sharded, inputs, tmp_path), oracle.run(TRANSFORMER / "inference.json", inputs)
    )


def test_data_parallel_training_step_under_mpiexec(tmp_path):
    model = ROOT / "examples/models/convnet"
    program = xpir.load(model).apply("grad")
    ((name, x),) = np.load(model / "input.npz").items()
    inputs = {name: floats(33, *x.shape[1:])}
    expected = oracle.run(model / "inference.json", inputs)
    seeds = {output: floats(*y.shape) for output, y in expected.items()}
    gradients = oracle.gradients(model / "inference.json", inputs, seeds)
    inputs |= {f"{output}@GRAD": seed for output, seed in seeds.items()}
    shapes = {name: x.shape for name, x in inputs.items()}
    sharded = program.shard("dp=2", [f"{name}=dp,-,-,-", "fetch_name_0=dp,-"], shapes=shapes)
    assert {item["op"] for item in sharded.report()["collectives"]} == {"all_reduce"}
    outputs = under_mpi(sharded, inputs, tmp_path)
    expected |= {f"{name}@GRAD": g for name, g in gradients.items() if g is not None}
    assert_outputs_close({name: outputs[name] for name in expected}, expected)


def test_two_stage_pipeline_under_mpiexec(tmp_path):
    first, second = Mesh.of(mp=2), Mesh.of(dp=2, first_rank=2)
    x, w0, w1 = floats(5, 8), floats(8, 16), floats(16, 4)
    with DistBuilder() as builder:
        hidden = builder.shard_tensor(builder.input("x", [None, 8]), first, [Replicate()])
        hidden = op.relu(hidden @ builder.shard_tensor(builder.parameter("w0", w0), first, [Shard(1)]))
        builder.output("y", builder.reshard(hidden, second, [Shard(0)]) @ builder.parameter("w1", w1))
    outputs = under_mpi(Program(builder.module).shard(shapes={"x": x.shape}), {"x": x}, tmp_path)
    assert_outputs_close(outputs, {"y": np.maximum(x @ w0, 0) @ w1})
    stored = [list(xpir.load(tmp_path / f"ranks/rank{rank}.json").weights) for rank in range(4)]
    assert stored == [["w0"], ["w0"], ["w1"], ["w1"]]


def test_batch_split_text_recognition_under_mpiexec(tmp_path):
    model = get_model("PP-OCRv5_mobile_rec")
    inputs = model.inputs(x=(3, 3, 48, 160))
    sharded = xpir.load(model.path).shard("dp=2", ["x=dp,-,-,-", "fetch_name_0=dp,-,-"])
    assert sharded.report()["collectives"] == []
    model.check(under_mpi(sharded, inputs, tmp_path), inputs)
