"""Spellings, logs, limits and messages of the reader of Paddle's printed text."""

import io
from pathlib import Path

import numpy as np
import pytest

import xpir
from xpir.dialects.attributes import from_python, to_python
from xpir.errors import FormatError, LimitError, UnsupportedError
from xpir.formats.files import format_program, parse_program
from xpir.formats.text.reader import read_text
from xpir.formats.text.writer import write_text
from xpir.limits import MAX_NESTING

PROGRAMS = {path.stem: path.read_text() for path in sorted(Path(__file__).with_name("programs").iterdir())}
PROGRAM = PROGRAMS["control_flow"]
GLOG = "I0102 09:14:32.123456  4242 pir_interpreter.cc:1512] "
DATA = '(%0) = "pd_op.data" () {dtype:bool,name:"x",place:Place(cpu),shape:[]} : () -> tensor<b>'


def last_op(*lines):
    return read_text("\n".join(["{", *lines, "}"])).body.block.last_op


def attribute(text):
    return last_op(f'() = "custom_op.any" () {{a:{text}}} : () -> ').attributes["a"]


def prefixed(prefix):
    return "".join(prefix + line for line in PROGRAM.splitlines(keepends=True))


@pytest.mark.parametrize("name", PROGRAMS)
def test_prints_back_also_through_mlir_syntax(name):
    module = parse_program(PROGRAMS[name].encode())
    assert write_text(module) == PROGRAMS[name]
    assert write_text(parse_program(format_program(module, ".mlir").encode())) == PROGRAMS[name]


PASTED = {
    "bom": "\ufeff" + PROGRAM,
    "crlf": PROGRAM.replace("\n", "\r\n"),
    "mixed line ends": PROGRAM.replace("\n", "\r\n", 9),
    "tabs": PROGRAM.replace("    ", "\t"),
    "stripped": "\n".join(line.strip() for line in PROGRAM.splitlines()),
    "blank lines": PROGRAM.replace("\n", "\n\n"),
    "wrapped": PROGRAM.replace(" : (", "\n  : (").replace(",stop_", ",\n  stop_"),
    "no braces": PROGRAM[2:-2],
    "glog on the first line": f"{GLOG}IR after lowering = {PROGRAM}{GLOG}done\n",
    "glog on each line": prefixed(GLOG),
    "stamps": prefixed("2025-01-02T03:04:05.6Z [rank0]: "),
    "quoted": prefixed("> "),
    "another thread": PROGRAM.replace("    (%1)", f'{GLOG}took 3 ms (97%) for "x" {{0}}\n    (%1)'),
    "text around": f'config = {{\n  "a": 1\n}}\nIt fails on this:\n```\n{PROGRAM}```\nWhy {{\n?',
    "open brace before": f"run {{\nprogram: {PROGRAM}",
}


@pytest.mark.parametrize("way", PASTED)
def test_pasted_text_reads_as_the_clean_one(way):
    assert write_text(parse_program(PASTED[way].encode())) == PROGRAM


@pytest.mark.parametrize("name", ["m.pir", "m.txt", "m.log"])
def test_saved_and_loaded_by_name(name, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PROGRAM.encode())))
    xpir.load("-").save(tmp_path / name)
    assert (tmp_path / name).read_text() == write_text(xpir.load(tmp_path / name).module) == PROGRAM


@pytest.mark.parametrize(
    ("text", "value", "kind"),
    [
        ("(Int32)1", 1, "i32"),
        ("(Int64)1", 1, "i64"),
        ("(Index)1", 1, "index"),
        ("(Float)-inf", -np.inf, "f32"),
        ("(Double)1", 1.0, "f64"),
        ("1", 1, "i32"),
        ("4294967296", 2**32, "i64"),
        ("[1,2.5]", [1.0, 2.5], "f32[]"),
        ("1e+200", 1e200, "f64"),
        ("1e-40", 1e-40, "f64"),
        ("(Array)[(Int64)4]", [4], "i64[]"),
        ("(pd_op.IntArray)[4,-1]", [4, -1], "IntArray"),
        ("IntArray[]", [], "IntArray"),
        ("(pd_op.DataType)psting", "pstring", "DataType"),
        ("(pd_op.DataType)uint64", "uint64", "DataType"),
        ("float8_e5m2", "float8_e5m2", "DataType"),
        ("Undefined", None, "DataType"),
        ("(pd_op.DataLayout)Undefined(AnyLayout)", "Undefined(AnyLayout)", "DataLayout"),
        ("PSTRING_UNION", "PSTRING_UNION", "DataLayout"),
        ("(pd_op.Place)Place(gpu:1)", (2, 1, ""), "Place"),
        ("Place(undefined)", (0, 0, ""), "Place"),
        ("Place(xpu_pinned)", (5, 0, ""), "Place"),
        ("Place(ipu:0)", (7, 0, ""), "Place"),
        ("Place(:0)", (9, 0, ""), "Place"),
        ("Place(npu:2)", (9, 2, "npu"), "Place"),
    ],
)
def test_spelling(text, value, kind):
    assert attribute(text) == from_python(value, kind)


def test_the_signature_decides_widths():
    op = last_op(DATA, '(%1) = "pd_op.leaky_relu" (%0) {negative_slope:1} : (tensor<b>) -> tensor<b>')
    assert op.attributes["negative_slope"] == from_python(1.0, "f64")
    op = last_op(DATA, '(%1) = "pd_op.leaky_relu" (%0) {negative_slope:(Float)0.1} -> tensor<b>')
    assert op.attributes["negative_slope"] == from_python(float(np.float32(0.1)), "f64")
    op = last_op('(%0) = "pd_op.full" () {dtype:int64,shape:[],value:9007199254740993} : () -> tensor<i64>')
    assert to_python(op.attributes["value"]) == 2**53 + 1


def test_old_control_flow_and_dist_spellings():
    module = parse_program(
        f"""{{
         {DATA}
         (%1) = pd_op.if (%0) -> builtin.tensor<b>{{
          () = "cf.yield" (%0) {{}} : (builtin.tensor<b>) ->
         }} else {{
          () = "cf.yield" (%0) {{}} : (builtin.tensor<b>) ->
         }}
         (%2) = "pd_op.while"(%0) [%1] {{
          ^%arg0
          () = "cf.yield" (%arg0, %arg0) {{}} : (builtin.tensor<b>, builtin.tensor<b>) ->
         }}
         (%3) = "cinn_op.reduce_sum" (%2) {{dim:[],keep_dim:false}} : (builtin.tensor<b>) -> builtin.tensor<b>
         (%4) = "custom_op.place" (<<NULL VALUE>>)
           {{op_dist_attr:{{mesh:{{shape:[2]}},operand(0):{{null}},result(0):{{dims_maping:[0]}}}}}}
           : (<<NULL TYPE>>) -> pd_dist.tensor<4xf32, mesh_shape:[2],dims_mappings:[0]>
        }}""".encode()
    )
    text, dist = (
        write_text(module),
        "mesh_shape:[2],process_ids:[0,1],dims_mappings:[0], placements:[Shard(dim=0)]",
    )
    assert '(%1) = "pd_op.if" (%0) {} -> tensor<b> {' in text
    assert '(%2) = "pd_op.while" (cond=%0, inputs=%1) { \n    ^%arg_0 {}\n' in text
    assert "{axis:[],dtype:Undefined,keepdim:false}" in text
    assert f"operand(0):{{<#AttrNull>}},result(0):{{{dist}}},chunk_id:-1}}" in text
    assert f"pd_dist.tensor<4xf32, {dist}>" in text


FLATTEN = '(%1, %2) = "pd_op.flatten" (%0) {} : (tensor<b>) -> tensor<1xb>, tensor<0xb>'


def test_a_gradient_op_gets_the_operand_in_place_of_xshape():
    op = last_op(
        DATA, FLATTEN, '(%3) = "pd_op.flatten_grad" (%2, %1) {} : (tensor<0xb>, tensor<1xb>) -> tensor<b>'
    )
    assert [operand.owner.name for operand in op.operands] == ["pd_op.data", "pd_op.flatten"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('() = "a.b" () {a:§float33} : () ->', "'float33' is no dtype, layout, place or type"),
        ('() = "a.b" () {a:(pd_op.DataLayout)§NWHC} : () ->', "'NWHC' is no dtype"),
        ('() = "a.b" () {a:(pd_op.DataLayout)§int8} : () ->', "expected a value of kind DataLayout"),
        ('() = "a.b" () {a:§Place(tpu)} : () ->', "unknown place 'Place(tpu)'"),
        ('() = "a.b" () {a:(pd_op.IntArray)[1,§2.5]} : () ->', "expected a value of kind i64"),
        ('() = "a.b" () {a:(§Int128)1} : () ->', "unknown kind of attribute 'Int128'"),
        ('() = "a.b" () {a:1,§a:2} : () ->', "attribute 'a' is given twice"),
        ('() = "a.b" () {a:§"x\\",b:"y"} : () ->', "end in a backslash"),
        ('() = "a.b" () {a:§"x\\"} : () ->', "ends in a backslash"),
        ('() = "a.b" () {a:§<backend:CUP|layout:NCHW|dtype:int8>} : () ->', 'unknown backend "CUP"'),
        ('(%3) = "pd_op.softmax" (%0) {axis:§"-1"} -> tensor<b>', "expected a value of kind i32"),
        ('(%3) = "pd_op.softmax" (%0) {axis:§4294967296} -> tensor<b>', "is not a valid i32"),
        ('(%3) = "pd_op.hardtanh" (%0) {t_max:§1e+39} -> tensor<b>', "1e+39 is too large for f32"),
        ('(%3) = "a.b" () {} : () -> tensor<2x§f4>', "unknown element type 'f4'"),
        ('(%3) = "a.b" () {} : () -> §matrix<2xf32>', "unknown type 'matrix'"),
        ('(%3) = "a.b" () {} : () -> f32§, f32', "expected the end of the line"),
        ('(%3) = "a.b" () {} : () -> §pd_dist.tensor<b, mesh_shape:[2],dims_mappings:[0]>', "cannot fit"),
        ('(§%0) = "a.b" () {} : () -> f32', "%0 is defined twice"),
        ('() = "a.b" (§%9) {} : (f32) ->', "%9 is not defined here"),
        ('() = "a.b" (§%0) {} : (f32) ->', "%0 has type tensor<b>, but is used as f32"),
        ('() = "a.b" (§%2) {} : (tensor<0xb>) ->', "%2 is an xshape result"),
        ('§"a.b" () {} : () ->', "expected an op or '}'"),
        ("§...", "expected an op or '}'"),
        ('} §() = "a.b" () {} : () ->', "a brace is missing or extra"),
    ],
)
def test_error_points_at_the_fault(line, cause):
    with pytest.raises(FormatError) as raised:
        last_op(DATA, FLATTEN, line.replace("§", ""))
    assert raised.value.place == f"line 4, column {line.index('§') + 1}"
    assert cause in raised.value.cause


def test_text_that_is_not_one_whole_program_is_refused():
    with pytest.raises(FormatError, match="no program found"):
        read_text("hello {\n}\n")
    with pytest.raises(
        FormatError, match="line 26, column 1: a second program follows that of lines 1 to 25"
    ):
        read_text(PROGRAM + PROGRAM)
    for end in range(PROGRAM.index("^kw:") + 4, len(PROGRAM) - 1, 7):
        with pytest.raises(FormatError, match=r"line \d+, column \d+"):
            read_text(PROGRAM[:end])


@pytest.mark.parametrize(
    "nest",
    [
        lambda n: f'() = "a.b" () {{a:{"[" * n}{"]" * n}}} : () -> ',
        lambda n: f'(%0) = "a.b" () {{}} : () -> {"vec[" * n}{"]" * n}',
        lambda n: '() = "a.b" () {} -> {\n' * n + "}\n" * n,
    ],
    ids=["attributes", "types", "regions"],
)
def test_nesting_limit(nest):
    text = write_text(parse_program(f"{{\n{nest(MAX_NESTING)}\n}}".encode()))
    assert write_text(read_text(text)) == text
    for depth in (MAX_NESTING + 1, 10_000):
        with pytest.raises(LimitError, match=r"line \d+, column \d+: nested more than 64"):
            last_op(nest(depth))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('"a.b"() {name = "x\\\\"} : () -> ()', "ends in a backslash"),
        ('"a.b"() {"a b" = 1} : () -> ()', "the name 'a b'"),
        ('"a.b"() {a = dense<1> : tensor<2xi32>} : () -> ()', "the attribute dense"),
        ('%0 = "a.b"() : () -> tensor<2xui16>', "tensors of uint16"),
        ('%0 = "a.b"() : () -> vector<2xf32>', "the type vector"),
    ],
)
def test_writer_refuses_what_could_not_be_read_back(line, cause):
    with pytest.raises(UnsupportedError, match=rf"op 0 \(a.b\): .*{cause}"):
        write_text(parse_program(line.encode(), ".mlir"))
