import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from xdsl.dialects.builtin import ModuleOp

from tools.fuzz_text import SEEDS, check, mutate
from xpir.dialects.attributes import DTYPES, LAYOUTS, from_python, layer_location, to_python
from xpir.dialects.create import make_op
from xpir.dialects.pd_kernel import allocated
from xpir.dialects.types import tensor_type, tuple_type
from xpir.errors import UnsupportedError
from xpir.formats.files import parse_program
from xpir.formats.text.writer import write_text

SCALAR = tensor_type((), "float32")
NAMES = st.lists(
    st.text(max_size=3) | st.sampled_from(['"', "\\", "\n", "\r\n", "}", ",a:", "%0", "名"])
).map("".join)
TENSORS = st.builds(
    tensor_type,
    st.lists(st.integers(-1, 2**40), max_size=9),
    st.sampled_from(sorted(DTYPES - {"uint16", "uint32", "uint64", "pstring"})),
)
TYPES = st.recursive(
    TENSORS | st.builds(allocated, TENSORS, st.sampled_from(["cpu", "gpu_pinned", "custom", "undefined"])),
    lambda members: st.lists(members, max_size=3).map(tuple_type),
    max_leaves=5,
)


def again(op):
    return parse_program(write_text(ModuleOp([op])).encode()).body.block.first_op


@given(NAMES)
@example('"} : () -> \n}\n{\n(%0) = "')
@example('\\"')
def test_a_name_survives_or_is_refused(name):
    op = make_op("pir.parameter", (), {"parameter_name": name}, [SCALAR], layer_location(name))
    if name.endswith("\\"):
        with pytest.raises(UnsupportedError, match="backslash"):
            again(op)
    else:
        read = again(op)
        assert (read.attributes, read.location) == (op.attributes, op.location)


@given(TYPES, st.sampled_from(sorted(LAYOUTS)), st.lists(st.integers(-(2**63), 2**63 - 1)))
def test_types_layouts_and_integers_survive(type, layout, integers):
    attributes = {"a": from_python(layout, "DataLayout"), "b": from_python(integers, "i64[]"), "c": type}
    read = again(make_op("custom_op.any", (), attributes, [type]))
    assert read.result_types == (type,)
    assert [to_python(read.attributes[key]) for key in "abc"] == [layout, tuple(integers), type]


@given(st.floats() | st.integers(-(2**63), 2**63 - 1), st.sampled_from(sorted(DTYPES - {"undefined"})))
def test_a_scalar_keeps_an_integer_whole_and_a_float_to_six_digits(value, dtype):
    read = again(make_op("pd_op.full", (), {"shape": (), "value": value, "dtype": dtype}, [SCALAR]))
    close = pytest.approx(value, rel=5e-6, abs=0, nan_ok=True)
    assert to_python(read.attributes["value"]) == (value if isinstance(value, int) else close)
    assert to_python(read.attributes["dtype"]) == dtype


def test_damaged_text_is_read_or_refused_with_a_message():
    chance = random.Random(0)
    verdicts = [check(mutate(chance.choice(SEEDS), chance)) for _ in range(3000)]
    assert 100 < sum(verdicts) < 2900
