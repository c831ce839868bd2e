"""Models that Paddle's own passes have fused, what the fused ops refuse, and a model's assertions."""

import shutil

import pytest

import xpir
from tests import oracle
from tests.compare import assert_outputs_close
from tests.ops.sample import floats, ints
from tests.ops.samples import labelled
from xpir.errors import InputError, UnsupportedError

INPUTS = {"i": ints(2, 3, low=0, high=5), "j": ints(2, 3, low=0, high=5, seed=1), "mask": floats(2, 2, 3, 3)}
PASSES = {
    "fc": ["matmul_add_act_fuse_pass"],
    "fused_embedding_eltwise_layernorm": ["embedding_eltwise_layernorm_fuse_pass"],
    "multihead_matmul": ["identity_op_clean_pass", "multihead_matmul_fuse_pass"],
    "fused_bias_residual_layernorm": ["add_norm_fuse_pass"],
}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    def build(paddle, i, j, mask):
        nn = paddle.nn
        layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0)
        layer.eval()
        return layer(nn.LayerNorm(8)(nn.Embedding(5, 8)(i) + nn.Embedding(5, 8)(j)), mask)

    return oracle.export(build, INPUTS, tmp_path_factory.mktemp("encoder") / "model.json")


@pytest.mark.parametrize("name", PASSES)
def test_a_model_that_paddle_fused_answers_as_before(name, encoder, tmp_path):
    def fuse(source, passes, target):
        import paddle

        paddle.enable_static()
        program, manager = paddle.static.Program(), paddle.pir.PassManager()
        paddle.base.core.deserialize_pir_program(source, program)
        for each in passes:
            manager.add_pass(each, {})
        manager.run(program)
        paddle.base.core.serialize_pir_program(program, target)

    oracle.call(fuse, str(encoder), PASSES[name], str(tmp_path / "model.json"))
    shutil.copy(encoder.with_suffix(".pdiparams"), tmp_path)
    program = xpir.load(tmp_path / "model.json")
    assert f"pd_op.{name}" in program.info()["ops"]
    for engine in ("numpy", "onnxruntime"):
        assert_outputs_close(program.compile(engine=engine)(INPUTS), oracle.run(encoder, INPUTS))


@pytest.mark.parametrize(
    ("label", "argument", "value"),
    [
        ("attention-flash_attn-0", "return_softmax", True),
        ("attention-fused_attention-0", "ring_id", 0),
        ("attention-variable_length_memory_efficient_attention-0", "pre_cache_length", 2),
        ("attention-fused_dot_product_attention-0", "bias_type_str", "pre_scale_bias"),
        ("fused_layers-fc-0", "activation_type", "mish"),
        ("fused_layers-fused_bias_act-3", "quant_max_bound", 448.0),
        ("fused_layers-fused_elementwise_add-0", "scale_x", 2.0),
        ("packed_weights-weight_only_linear-0", "arch", 100),
        ("quantization-fake_quantize_range_abs_max-0", "is_test", False),
    ],
)
def test_what_is_not_implemented_is_refused(label, argument, value):
    sample = labelled()[label]
    with pytest.raises(UnsupportedError, match=str(value)):
        sample.but(arguments=sample.arguments | {argument: value}).evaluate()


READS_AN_ABSENT_RESULT = """
%x = pd_op.data "x" : tensor<1x2x1x2xf32>
%n = pir.null : none
%out, %softmax, %lse, %seed = pd_op.flash_attn(%x, %x, %x, %n, %n) : tensor<1x2x1x2xf32>, tensor<0xf32>,
    tensor<1x1x128xf32>, tensor<2xi64>
%y = pd_op.exp(%lse) : tensor<1x1x128xf32>
%fetched = pd_op.fetch(%y) {name = "y", col = 0} : tensor<1x1x128xf32>
"""


@pytest.mark.parametrize("engine", ["numpy", "onnxruntime", "iree"])
def test_reading_a_result_that_is_not_computed_is_refused(engine, tmp_path):
    (tmp_path / "model.mlir").write_text(READS_AN_ABSENT_RESULT)
    with pytest.raises(UnsupportedError, match="softmax_lse"):
        xpir.load(tmp_path / "model.mlir").compile(engine=engine)(x=floats(1, 2, 1, 2))


def test_a_false_assertion_stops_the_run(tmp_path):
    def build(paddle, x):
        paddle.static.nn.control_flow.Assert(x.sum() > 0, [x], 2)
        return x * 2

    x = floats(3, low=1)
    path = oracle.export(build, {"x": x}, tmp_path / "model.json")
    for engine in ("numpy", "onnxruntime"):
        assert_outputs_close(xpir.load(path).compile(engine=engine)(x=x), oracle.run(path, {"x": x}))
    with pytest.raises(oracle.PaddleError):
        oracle.run(path, {"x": -x})
    with pytest.raises(InputError, match="assertion is false"):
        xpir.load(path).compile()(x=-x)
