"""Sharding: planning a deep transformer, and two ranks against one.

The ranks run under `mpiexec` with one BLAS thread each, and the times are those of whole processes.
"""

import os
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

import xpir
from benchmarks.harness import XPIR, Row, scratch, time_process
from xpir import Builder, op
from xpir.builder import Tensor

MEGATRON = ("x=dp,-,-", "y=dp,-,-", "*.qkv=-,mp", "*.up=-,mp", "*.proj=mp,-", "*.down=mp,-")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
SHARED_MEMORY = {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,sm"}


def transformer(layers: int, batch: int, length: int, width: int, heads: int, *, with_values: bool) -> Path:
    """Pre-norm layers, each with one fused QKV weight."""
    random = np.random.default_rng(0)

    def weight(name: str, *shape: int) -> Tensor:
        if with_values:
            return builder.parameter(name, random.standard_normal(shape, np.float32) / shape[0] ** 0.5)
        return builder.emit("pir.parameter", [], {"parameter_name": name}, [Tensor(shape, "float32")])[0]

    def norm(x: Tensor, name: str) -> Tensor:
        return op.layer_norm(x, weight(f"{name}.scale", width), weight(f"{name}.bias", width), 1e-5, 2)[0]

    with Builder() as builder:
        x = builder.input("x", [batch, length, width])
        for i in range(layers):
            qkv = norm(x, f"{i}.norm1") @ weight(f"{i}.qkv", width, 3 * width)
            by_head = (batch, length, heads, width // heads)
            q, k, v = (part.reshape(by_head).transpose([0, 2, 1, 3]) for part in op.split_with_num(qkv, 3, 2))
            attention = op.softmax(op.scale(op.matmul(q, k, False, True), by_head[3] ** -0.5), -1)
            x += (attention @ v).transpose([0, 2, 1, 3]).reshape(x.shape) @ weight(f"{i}.proj", width, width)
            hidden = op.gelu(norm(x, f"{i}.norm2") @ weight(f"{i}.up", width, 4 * width))
            x += hidden @ weight(f"{i}.down", 4 * width, width)
        builder.output("y", x)
    xpir.Program(builder.module).save(path := scratch(f"sharding-{layers}x{width}.json"))
    return path


def shard(model: Path, mesh: str, splits: tuple[str, ...]) -> list[str | Path]:
    return [*XPIR, "shard", model, "--mesh", mesh, *(f"--split={split}" for split in splits), "--auto"]


def _two_ranks(layers: int, batch: int, length: int, width: int) -> list[Row]:
    model, inputs = (
        transformer(layers, batch, length, width, 16, with_values=True),
        scratch("sharding-in.npz"),
    )
    np.savez(inputs, x=np.random.default_rng(1).standard_normal((batch, length, width), np.float32))
    mpiexec = shutil.which(
        "mpiexec.gforker", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    name, rows = f"{layers}-layer transformer, {batch}x{length}x{width}", []
    with patch.dict(os.environ, ONE_THREAD | SHARED_MEMORY):
        alone = time_process([*XPIR, "run", model, "-i", inputs], 2)
        for kind, mesh in (("data", "dp=2,mp=1"), ("tensor", "dp=1,mp=2")):
            time_process([*shard(model, mesh, MEGATRON), "-o", (ranks := scratch(f"{kind}{width}"))], 1)
            both = time_process([mpiexec or "mpiexec", "-n", "2", *XPIR, "run", ranks, "-i", inputs], 2)
            rows.append(Row(f"run on 2 ranks, {kind} parallel", name, both, "1 rank", alone))
    return rows


def measure() -> list[Row]:
    command = shard(transformer(32, 32, 2048, 4096, 32, with_values=False), "dp=4,mp=8", MEGATRON)
    deep = "32-layer transformer, mesh 4x8"
    rows = [
        Row("plan", deep, time_process(command, 2)),
        Row("plan and write 32 programs", deep, time_process([*command, "-o", scratch("deep")], 1)),
    ]
    # The first is nearly all matrix products; the second also fills large attention maps.
    return rows + _two_ranks(2, 32, 128, 2048) + _two_ranks(4, 16, 512, 1024)
