"""A sample call of one op, from which every behaviour's test is made."""

import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests import oracle
from xpir import Program
from xpir.builder import Builder
from xpir.dialects import catalog
from xpir.dialects.types import numpy_dtype
from xpir.ops import Tensor, op
from xpir.ops.dtypes import HALVES
from xpir.ops.eager import Eager

TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-5, "complex64": 2e-5}
PADDLES_GRADIENT_IS_WRONG = {"paddle's gradient": "it disagrees with finite differences of Paddle's own op"}


def _generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def floats(*shape, low=-2.0, high=2.0, dtype="float32", seed=0):
    """The same arguments give the same array: vary `seed` for a second one."""
    values = _generator(shape, low, high, seed).uniform(low, high, (2, *shape))
    return np.asarray(values[0] + 1j * values[1] if "complex" in dtype else values[0]).astype(
        numpy_dtype(dtype)
    )


def ints(*shape, low=-5, high=6, dtype="int64", seed=0):
    """From `low` up to, but not including, `high`."""
    return np.asarray(_generator(shape, low, high, seed).integers(low, high, shape)).astype(dtype)


def bools(*shape, seed=0):
    return ints(*shape, low=0, high=2, dtype="bool", seed=seed)


def array(values, dtype="float32"):
    return np.array(values, numpy_dtype(dtype))


class Fixed(np.ndarray):
    """An input whose shape stays static, as a weight's does."""


def fixed(values):
    return values.view(Fixed)


@dataclass(frozen=True, eq=False)
class Sample:
    """Arrays among the arguments become inputs, with dynamic sizes unless they are `fixed`."""

    name: str
    arguments: dict
    results: tuple | None = None  # which results count, by position; all that are present, if None
    tolerance: float | None = None  # as a share of the expected values' range
    depends_on_data: bool = False  # whether a size of a result does
    lacks: dict = field(default_factory=dict)  # behaviour: why it cannot pass. Passing fails the test.
    reference: object = None  # a function of the inputs, where Paddle's CPU build cannot run the op
    signless: bool = False  # whether results are vectors of arbitrary sign, so that only magnitudes count
    draws: tuple | None = None  # the closed range of random results, which only follow Paddle's distribution

    def but(self, **changes):
        return replace(self, **changes)

    def with_floats(self, change):
        """The same call, with `change(name, array)` in place of each float32 tensor."""

        def make(name, value, is_fixed):
            value = np.asarray(value)
            if name in self.tensor_inputs and value.dtype == np.float32:
                value = np.asarray(change(name, value))
            return fixed(value) if is_fixed else value

        return self.but(arguments=self._bind(make))

    @cached_property
    def inputs(self):
        found = {}
        self._bind(lambda name, value, _: found.setdefault(name, np.asarray(value)))
        return found

    @property
    def tensor_inputs(self):
        """Those that stand for no IntArray or Scalar."""
        mutable = {operand.name for operand in catalog.signature(self.name).operands if operand.mutable}
        mutable.add("scale_tensor")
        return {name: x for name, x in self.inputs.items() if name.rstrip("0123456789") not in mutable}

    def _bind(self, make):
        """The arguments, with `make(name, array, is_fixed)` in place of each array."""
        mutable = {operand.name for operand in catalog.signature(self.name).operands if operand.mutable}

        def convert(name, value, is_fixed):
            if isinstance(value, np.ndarray):
                return make(name, value, is_fixed or isinstance(value, Fixed))
            if isinstance(value, list):
                return [convert(f"{name}{i}", item, is_fixed) for i, item in enumerate(value)]
            return value

        return {name: convert(name, value, name in mutable) for name, value in self.arguments.items()}

    def with_arrays(self, change):
        """With `change(name, array)` in place of each array."""
        return self.but(arguments=self._bind(lambda name, value, _: change(name, value)))

    def outputs_from(self, make):
        returned = op[self.name](**self._bind(make))
        results = returned if isinstance(returned, tuple) else (returned,)
        chosen = results if self.results is None else [results[i] for i in self.results]
        flat = [x for result in chosen for x in (result if isinstance(result, list) else [result])]
        return {f"out{i}": x for i, x in enumerate(x for x in flat if x is not None)}

    def add_to(self, builder, dynamic=True, floats_as=None, prefix=""):
        """Make the call in a builder's program, with `prefix` before the names of inputs and outputs."""

        def declare(name, value, is_fixed):
            shape = [None if dynamic and not is_fixed and size else size for size in value.shape]
            dtype = (floats_as or {}).get(value.dtype.name, value.dtype.name)
            return builder.input(prefix + name, shape, dtype)

        for name, value in self.outputs_from(declare).items():
            builder.output(prefix + name, value)

    def program(self, dynamic=True, floats_as=None):
        """A new program that makes the call. `floats_as` maps float dtypes to those that it takes instead."""
        with Builder() as builder:
            self.add_to(builder, dynamic, floats_as)
        return Program(builder.module)

    def evaluate(self):
        """The outputs, from the definition run on arrays. The inputs are read-only."""

        def protected(name, value, _):
            view = np.asarray(value).view()
            view.flags.writeable = False
            return Tensor.of(view)

        with Eager(), np.errstate(all="ignore"):
            return {name: tensor.data for name, tensor in self.outputs_from(protected).items()}

    @cached_property
    def halves(self):
        return {x.dtype.name for x in self.inputs.values()} & set(HALVES)

    @cached_property
    def expected(self):
        """Paddle's outputs. For 16-bit floats, its float32 answer, which `assert_matches` rounds."""
        if self.reference is not None:
            values = self.reference(**self.inputs)
            return {f"out{i}": x for i, x in enumerate(values if isinstance(values, tuple) else [values])}
        inputs = {
            name: x.astype("float32") if x.dtype.name in HALVES else x for name, x in self.inputs.items()
        }
        return run_in_paddle(self.program(False, dict.fromkeys(HALVES, "float32")), inputs)

    def assert_matches(self, outputs):
        assert list(outputs) == list(self.expected)
        for actual, expected in zip(outputs.values(), self.expected.values(), strict=True):
            if actual.dtype.name in self.halves and expected.dtype == np.float32:
                expected = expected.astype(actual.dtype)
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            if self.signless:
                actual, expected = abs(actual), abs(expected)
            if self.draws:
                assert_same_distribution(actual, expected, *self.draws)
                continue
            if actual.dtype.kind in "iub":
                np.testing.assert_array_equal(actual, expected)
                continue
            dtype = next(iter(self.halves), actual.dtype.name)
            tolerance = self.tolerance or TOLERANCES.get(dtype, 1e-7)
            actual, expected = (
                x.astype(np.result_type(x.dtype.type(0).item(), 0.0)) for x in (actual, expected)
            )
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale + 1e-30)


def assert_same_distribution(actual, expected, low, high):
    """Kolmogorov and Smirnov's test, which equal distributions fail once in a billion times."""
    assert low <= actual.min() and actual.max() <= high
    actual, expected = np.sort(actual, None), np.sort(expected, None)
    points = np.concatenate([actual, expected])
    gap = np.abs(np.searchsorted(actual, points, "right") - np.searchsorted(expected, points, "right")).max()
    assert gap / actual.size < np.sqrt(22 / actual.size) < 0.1


def run_in_paddle(program, inputs):
    with TemporaryDirectory() as folder:
        program.save(path := Path(folder, "model.json"))
        return oracle.run(path, inputs)


def call(name, /, *positional, **named):
    """A sample call, with the arguments of `op.NAME`."""
    name = name if "." in name else f"pd_op.{name}"
    return Sample(name, dict(zip(catalog.signature(name).arguments, positional, strict=False)) | named)
