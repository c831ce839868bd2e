"""The verifier's limits, and the weights store. Its messages are in lit_tests/dialects."""

import numpy as np
import pytest

from xpir import limits
from xpir.dialects.syntax import parse_module
from xpir.dialects.verify import verify
from xpir.dialects.weights import add_weight, weights_of
from xpir.errors import LimitError, VerifyError, WeightsError


def test_rank_is_limited():
    verify(parse_module(f'%x = pd_op.data "x" : tensor<{"1x" * 9}f32>'))
    with pytest.raises(LimitError, match=r"op 0 \(pd_op.data\): a tensor has rank 10"):
        verify(parse_module(f'%x = pd_op.data "x" : tensor<{"1x" * 10}f32>'))


def test_op_count_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPS", 3)
    with pytest.raises(LimitError, match="more than 3 ops"):
        verify(parse_module("pd_op.full {shape = [], value = 0.0} : tensor<f32>\n" * 4))


def test_element_types_are_paddles():
    with pytest.raises(VerifyError, match="Paddle has no element type i7"):
        verify(parse_module('%w = pir.parameter "w" : tensor<i7>'))


def test_a_value_stays_inside_its_region():
    module = parse_module("""
        %c = pd_op.data "c" : tensor<i1>
        pir_cf.if(%c) then { %d = pd_op.logical_not(%c) : tensor<i1> pir_cf.yield } else {}
        %e = pd_op.logical_not(%c) : tensor<i1>
    """)
    verify(module)
    _, branch, last = module.ops
    last.operands[0] = branch.then_region.block.first_op.results[0]
    with pytest.raises(VerifyError, match=r"op 4 .* outside its region"):
        verify(module)


def test_weights_follow_a_clone_and_never_change():
    module = parse_module('%w = pir.parameter "w" : tensor<2xf32>')
    text = str(module)
    name = add_weight(module, "w", np.ones(2))
    clone = module.clone()
    later = add_weight(clone, "v", np.zeros(2))
    assert name != "w" and weights_of(clone)[name].tolist() == [1, 1]
    assert later not in weights_of(module) and str(module) == text
    assert not weights_of(clone)[name].flags.writeable
    with pytest.raises(WeightsError, match="'w' has no values"):
        weights_of(clone)["w"]
