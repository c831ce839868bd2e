"""The fuzzers' checks on seeded mutations: a clear error or a valid program, never another exception."""

import random

import pytest

from tests.shared import shared_files
from tools import fuzz


def outcomes(target, seeds, mutate, count):
    chance = random.Random(0)
    return {fuzz.check(target, mutate(chance.choice(seeds), chance)) for _ in range(count)}


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_changed_bytes(target):
    assert outcomes(target, fuzz.seeds(target), fuzz.mutate_bytes, 250) == {True, False}


def test_changed_json_values():
    assert outcomes("json", fuzz.seeds("json"), fuzz.mutate_tree, 300) == {True, False}


@pytest.mark.parametrize("path", shared_files("samples/edge/[adw]*.json", "samples/dist/mlp_1d/0_mix.json"))
def test_changed_json_values_in_rare_features(path):
    assert outcomes("json", [path.read_bytes()], fuzz.mutate_tree, 80) == {True, False}
