"""An export drops the update of running statistics only where no result depends on them."""

import pytest

import xpir
from tests import oracle
from xpir.errors import UnsupportedError


def test_statistics_that_an_output_reads_keep_their_update(tmp_path):
    def build(paddle, x):
        norm = paddle.nn.BatchNorm1D(3)
        return norm(x) * norm._variance

    path = oracle.export(build, {"x": ([2, 3], "float32")}, tmp_path / "m.json")
    text = str(xpir.load(path)).replace("is_test = true", "is_test = false")
    path.with_suffix(".mlir").write_text(text.replace("use_global_stats = true", "use_global_stats = false"))
    program = xpir.load(path.with_suffix(".mlir"))
    assert str(program.optimised("paddle")).count("set_parameter") == 2
    assert str(program.optimised("onnx")).count("set_parameter") == 1
    with pytest.raises(UnsupportedError, match="cannot change its weights"):
        program.export(tmp_path / "m.onnx")
