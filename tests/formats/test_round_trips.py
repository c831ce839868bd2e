"""Nothing is lost on the way through xpir."""

import codecs
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xpir
from tests import oracle
from tests.formats.programs import (
    EXAMPLE_NAMES,
    EXAMPLES,
    array,
    data,
    op,
    ops_of,
    parameter,
    program,
    read,
    tagged,
    tensor,
    write,
)
from tests.shared import shared_files
from tools.fuzz import comparable
from xpir.errors import UnsupportedError
from xpir.formats.files import format_program, parse_program


def through_mlir(value, generic=False):
    text = format_program(parse_program(json.dumps(value).encode()), ".mlir", generic=generic)
    return json.loads(format_program(parse_program(text.encode()), ".json"))


def assert_survives(value):
    assert comparable(through_mlir(value)) == comparable(value)
    assert comparable(through_mlir(value, generic=True)) == comparable(value)


def test_released_models_come_back_through_mlir_syntax(model, tmp_path):
    xpir.load(model.path).save(tmp_path / "a.mlir")
    xpir.load(tmp_path / "a.mlir").save(tmp_path / "b.json")
    assert comparable(read(tmp_path / "b.json")) == comparable(read(model.path))
    assert (tmp_path / "b.pdiparams").read_bytes() == model.path.with_suffix(".pdiparams").read_bytes()


def test_released_models_are_saved_byte_for_byte(model):
    assert format_program(xpir.load(model.source).module, ".json").encode() == model.source.read_bytes()


def test_paddle_runs_a_cleaned_model_to_the_same_outputs(model, tmp_path):
    xpir.load(model.path).apply("cse,dce").save(saved := tmp_path / "clean.json")
    model.check(oracle.run(saved, model.inputs()), tolerance=1e-6)


@pytest.mark.parametrize("path", shared_files("samples/edge/*.json", "samples/dist/*/*.json"))
def test_samples_come_back_through_mlir_syntax(path):
    assert_survives(read(path))


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_examples_come_back_through_mlir_syntax(name):
    assert_survives(read(EXAMPLES / name / "inference.json"))


def test_rare_types_survive():
    part, element = tensor([5], "i64"), {"#": "0.t_f16"}
    types = [
        tensor([2, -1], "c128", "NHWC", [[0, 1, 2]], 8),
        tagged("0.t_vec", [tensor([]), {"#": "NULL"}, tagged("0.t_vec", [])]),
        tagged("1.t_selected_rows", tensor([4, 2])["D"]),
        tagged("1.t_dense_tensor_array", [element, [-1, 3], "NCHW"]),
        tagged("1.t_sparse_coo_tensor", [element, [4, 4], [5], "NCHW", part, part]),
        tagged("1.t_sparse_csr_tensor", [element, [4, 4], "NCHW", part, part, part]),
        *({"#": tag} for tag in ("2.t_stack", "2.t_inlet", "2.t_outlet", "0.t_index", "NULL")),
    ]
    assert_survives(program(op("3.make", results=dict(enumerate(types, 1)))))


def test_unknown_ops_and_attributes_survive():
    novel = {"#": "0.a_novel", "D": {"sizes": [1, 2.5], "note": "<b>"}}
    first = op("3.times", [1, 0], {2: tensor([2])}, k=novel, ks=tagged("0.a_array", [novel]))
    assert_survives(
        program(
            data(1, "x", [2]), first, op("onednn_op.new", [2]), op("1.relu", [2], {3: tensor([2])}, k=novel)
        )
    )


def test_keyword_arguments_survive():
    value = program(op("1.relu", [-1], {1: tensor([2])}))
    value["program"]["regions"][0]["blocks"][0]["kwargs"] = [{"#": -1, "TT": tensor([2]), "key": "x"}]
    assert_survives(value)


def test_a_scalar_attribute_becomes_the_plain_number_that_paddle_saves():
    scalars = program(
        op("3.f", k=tagged("1.a_scalar", ["float32", 0.5]), n=tagged("1.a_scalar", ["int64", 3]))
    )
    plain = program(op("3.f", k=tagged("0.a_f32", 0.5), n=tagged("0.a_i64", 3)))
    assert comparable(through_mlir(scalars)) == comparable(plain)


def integers(bits):
    return st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def floats(bits):
    return st.floats(width=bits, allow_nan=False, allow_infinity=False)


PLAIN_DATA = {
    "0.a_bool": st.booleans(),
    "0.a_i32": integers(32),
    "0.a_i64": integers(64),
    "0.a_index": integers(64),
    "0.a_f32": floats(32),
    "0.a_f64": floats(64),
    "0.a_c64": st.lists(floats(32), min_size=2, max_size=2),
    "0.a_c128": st.lists(floats(64), min_size=2, max_size=2),
    "0.a_str": st.text(),
    "0.a_tensorname": st.text(),
    "0.a_type": st.builds(tensor, st.lists(st.integers(-1, 9), max_size=3)),
    "1.a_intarray": st.lists(integers(64), max_size=3),
    "1.a_dtype": st.sampled_from(["bfloat16", "uint64", "pstring", "Undefined(ALL_DTYPE)"]),
    "1.a_layout": st.sampled_from(["NHWC", "Undefined(AnyLayout)"]),
    "1.a_place": st.sampled_from([[0, 0, ""], [2, 1, ""], [9, 0, "npu"]]),
}
ATTRIBUTES = st.recursive(
    st.one_of(
        *(st.builds(tagged, st.just(tag), values) for tag, values in PLAIN_DATA.items()),
        st.sampled_from([{"#": "NULL"}, {"#": "0.a_f32", "VD": "-INF"}, {"#": "0.a_f64", "VD": "NaN"}]),
    ),
    lambda members: st.builds(tagged, st.just("0.a_array"), st.lists(members, max_size=3)),
    max_leaves=4,
)


@settings(max_examples=150)
@given(ATTRIBUTES)
def test_any_attribute_survives(attribute):
    assert_survives(
        program(data(1, "x", [1]), op("1.relu", [1], {2: tensor([1])}, k=attribute), op("3.f", k=attribute))
    )


@settings(max_examples=60)
@given(st.text() | st.sampled_from(['a"b\\', "../../up", "<script>&amp;", "卷积/权重", "%0", "\x00\n", "0"]))
def test_any_name_survives(name):
    custom = op("3.f" + name, [1, 2], struct_name=tagged("0.a_str", name))
    custom["A"].append({"AT": array("0.a_str", [name]), "N": "k" + name})
    assert_survives(program(parameter(1, name, tensor([1])), data(2, name, [1]), custom))


def reversed_keys(value):
    if isinstance(value, dict):
        return {key: reversed_keys(value[key]) for key in reversed(value)}
    return [reversed_keys(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("suffix", [".json", ""])
@pytest.mark.parametrize(
    "rewrite",
    [
        lambda value: codecs.BOM_UTF8 + json.dumps(value).encode(),
        lambda value: json.dumps(value, indent="\t").replace("\n", "\r\n").encode() + b"\r\n",
        lambda value: json.dumps(reversed_keys(value), indent=2).encode(),
        lambda value: json.dumps(value).encode("utf-16"),
    ],
    ids=["byte-order mark", "CRLF", "keys reordered", "UTF-16"],
)
def test_ordinary_variants_give_the_same_program(rewrite, suffix):
    path = EXAMPLES / "loop/inference.json"
    assert format_program(parse_program(rewrite(read(path)), suffix), ".json") == format_program(
        xpir.load(path).module, ".json"
    )


def test_mlir_syntax_from_windows_gives_the_same_program():
    text = str(xpir.load(EXAMPLES / "loop"))
    assert format_program(parse_program(text.replace("\n", "\r\n").encode("utf-8-sig")), ".mlir") == text


def test_paddle_reads_the_nan_that_xpir_writes(tmp_path):
    full = op(
        "1.full",
        results={1: tensor([1])},
        shape=tagged("1.a_intarray", [1]),
        value={"#": "0.a_f64", "VD": "NaN"},
        dtype=tagged("1.a_dtype", "float32"),
        place=tagged("1.a_place", [1, 0, ""]),
    )
    xpir.load(write(tmp_path / "in.json", program(full))).save(tmp_path / "out.json")
    assert "value:nan" in oracle.text(tmp_path / "out.json")


def test_negative_sizes_all_mean_unknown():
    assert ops_of(through_mlir(program(op("3.f", results={1: tensor([-2, 3])}))))[0]["O"][0]["TT"] == tensor(
        [-1, 3]
    )


def test_what_json_cannot_hold_is_refused_by_name():
    module = parse_program(b'"custom_op.f"() {k = dense<1> : tensor<2xi32>} : () -> ()')
    with pytest.raises(UnsupportedError, match=r"op 0 \(custom_op.f\).*cannot hold the attribute dense"):
        format_program(module, ".json")
