"""MLIR syntax loses nothing, and bad text gets its line and column."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects.builtin import ModuleOp

import xpir
from xpir.dialects import catalog
from xpir.dialects.attributes import DTYPES, LAYOUTS, PLACE_KINDS, from_python, layer_location, layer_path
from xpir.dialects.create import make_op, op_class
from xpir.dialects.syntax import parse_module, value_names
from xpir.dialects.types import tensor_type
from xpir.dialects.verify import verify
from xpir.errors import FormatError, LimitError
from xpir.formats.mlir_syntax import write_mlir

TENSOR = tensor_type([2], "float32")
LONGS = st.integers(-(2**63), 2**63 - 1)
VALUES = {
    "bool": st.booleans(),
    "i32": st.integers(-(2**31), 2**31 - 1),
    "i64": LONGS,
    "f32": st.floats(width=32),
    "f64": st.floats(),
    "str": st.text(),
    "IntArray": st.lists(LONGS, max_size=3),
    "Scalar": st.booleans() | LONGS | st.floats() | st.complex_numbers(),
    "DataType": st.sampled_from(sorted(DTYPES)),
    "DataLayout": st.sampled_from(sorted(LAYOUTS)),
    "Place": st.tuples(st.sampled_from(list(PLACE_KINDS)), st.integers(0, 7), st.sampled_from(["", "npu"])),
}


def values_of(kind):
    return st.lists(VALUES[kind[:-2]], max_size=3) if kind.endswith("[]") else VALUES[kind]


def contents(module):
    return [(op.name, op.attributes, op.result_types, layer_path(op.location)) for op in module.ops]


@settings(max_examples=100)
@given(st.sampled_from(catalog.names()), st.data())
def test_any_op_with_any_attributes_comes_back(name, data):
    source = make_op("pd_op.data", [], {"name": data.draw(st.text())}, [TENSOR])
    attributes = {key: data.draw(values_of(kind)) for key, kind in op_class(name).KINDS.items()}
    attributes[data.draw(st.text()) + "!"] = from_python(data.draw(st.floats(width=32)), "f32")
    op = make_op(name, source.results, attributes, [TENSOR, TENSOR], layer_location(data.draw(st.text())))
    if (flags := data.draw(st.none() | st.lists(st.booleans(), max_size=3))) is None:
        del op.attributes["stop_gradient"]
    else:
        op.attributes["stop_gradient"] = from_python(flags, "bool[]")
    module = ModuleOp([source, op, op.clone()])
    for generic in (False, True):
        assert contents(parse_module(write_mlir(module, generic=generic))) == contents(module)


def test_equal_types_and_attributes_are_one_object():
    x, y, z = parse_module("""
        %x = pd_op.data "x" : tensor<2xf32>
        %y = pd_op.softmax(%x) {axis = 0} : tensor<2xf32 >
        %z = "pd_op.softmax"(%x) {axis = 0 : i32} : (tensor<2xf32>) -> tensor<2xf32>
    """).ops
    assert x.results[0].type is y.results[0].type is z.results[0].type is TENSOR
    assert y.attributes["axis"] is z.attributes["axis"] is from_python(0, "i32")


def test_value_names_are_distinct_and_follow_paddles_numbering():
    ops = [make_op("pd_op.data", [], {"name": name}, [TENSOR]) for name in ("a b", "a-b", "7", "relu_4")]
    ops += [make_op("pd_op.relu", ops[0].results, {}, [TENSOR]) for _ in range(2)]
    names = value_names(ModuleOp(ops))
    assert list(names.values()) == ["a_b", "a_b_1", "v7", "relu_4", "relu_4_1", "relu_5"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%y = pd_op.relu(%z) : tensor<f32>", "column 17: %z is not defined"),
        ("%y = pd_op.softmax(%x) {axis = 1.5} : tensor<f32>", "column 32: 1.5 is not a valid i32"),
        ("%y = pd_op.softmax(%x) {axis = 4294967296} : tensor<f32>", "4294967296 is not a valid i32"),
        ("%y = pd_op.softmax(%x) {axis = 0, axis = 1} : tensor<f32>", "'axis' is given twice"),
        ('%y = pd_op.data "y" {place = moon} : tensor<f32>', "'moon' is not a place"),
        ('%y = pd_op.data "y" {dtype = #pd_op.dtype<"f">} : tensor<f32>', "unknown dtype"),
        ('%y = pd_op.data "y : tensor<f32> // this string is never closed, however long', "closing string"),
        ("%y = pd_op.rleu(%x) : tensor<f32>", "no op pd_op.rleu"),
    ],
)
def test_bad_text_is_located(line, message):
    with pytest.raises(FormatError, match=f"m.mlir: line 2, .*{message}"):
        parse_module(f'%x = pd_op.data "x" : tensor<f32>\n{line}', "m.mlir")


def nested(depth):
    return (
        '%c = pd_op.data "c" : tensor<i1>\n'
        + "pir_cf.if(%c) then {" * depth
        + "pir_cf.yield } else {}\n" * depth
    )


def test_nesting_is_limited():
    module = parse_module(nested(64))
    verify(module)
    assert write_mlir(parse_module(write_mlir(module.clone(), generic=True))) == write_mlir(module)
    for depth in (65, 5000):
        with pytest.raises(LimitError, match="more than 64 deep"):
            verify(parse_module(nested(depth)))


@pytest.mark.upstream
def test_upstream_mlir_reads_and_prints_the_generic_form(shared):
    module = xpir.load(shared / "models/SLANet").module
    command = ["mlir-opt-22", "--allow-unregistered-dialect", "--mlir-print-debuginfo"]
    printed = subprocess.run(command, input=write_mlir(module, generic=True), capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    assert contents(parse_module(printed.stdout)) == contents(module)


def test_an_attribute_may_share_its_name_with_a_flag_of_parameters():
    (op,) = parse_module("%y = pd_op.lookup_table {is_distributed = true} : tensor<f32>").ops
    assert op.attributes["is_distributed"] is from_python(True, "bool")
