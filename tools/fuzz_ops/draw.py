"""Random calls, made by varying the sample calls."""

from collections import defaultdict
from dataclasses import dataclass, fields
from hashlib import blake2b
from math import prod
from random import Random
from typing import Any

import numpy as np

from tests.ops.sample import Fixed, Sample
from tests.ops.samples import labelled
from xpir.dialects import catalog

# Later calls favour the ops that the optimiser merges.
COMMON = [
    *("add", "subtract", "multiply", "divide", "scale", "cast", "pow", "clip", "relu", "sigmoid", "assign"),
    *("reshape", "transpose", "squeeze", "unsqueeze", "flatten", "slice", "concat", "split", "stack"),
    *("expand", "matmul", "conv2d", "batch_norm", "pool2d", "sum", "mean", "softmax"),
]
OTHER_DTYPES = {
    "float32": ["float64"] * 4 + ["int32", "int64", "int64", "bool", "uint8", "complex64"],
    "float64": ["float32"],
    "int64": ["int32"],
    "int32": ["int64"],
}
AXES = {"axis", "axes", "dim", "dims", "axis1", "axis2", "dim1", "dim2", "start_axis", "stop_axis"}


def _samples_by_op() -> dict[str, list[Sample]]:
    """Those that have one right answer, which Paddle's CPU build gives."""
    found = defaultdict(list)
    for sample in labelled().values():
        signature = catalog.signature(sample.name)
        assert signature is not None
        is_pure = not (signature.inplace or signature.has_effects or signature.is_random)
        is_pure = is_pure or sample.name in ("pd_op.rnn", "pd_op.dropout")  # random only in training
        is_plain = is_pure and not ("_grad" in sample.name or sample.halves)
        is_finite = all(np.isfinite(x).all() for x in sample.inputs.values())
        if is_plain and is_finite and not (sample.reference or sample.draws or "run" in sample.lacks):
            found[sample.name.removeprefix("pd_op.")].append(sample)
    return dict(found)


SAMPLES = _samples_by_op()


@dataclass(frozen=True, eq=False, kw_only=True)
class Variation(Sample):
    source: Sample  # the valid call that it was made from
    shrunk: tuple[str, tuple[int, ...]] | None  # an operand with sizes cut to 1, and its full shape

    def broadcast(self) -> Sample | None:
        """With that operand broadcast beforehand."""
        if self.shrunk is None:
            return None
        key, shape = self.shrunk
        return self.with_arrays(lambda name, x: np.broadcast_to(x, shape) if name == key else x)


class Draw:
    """The calls of one seed. An array of an earlier call may come again, as the same object."""

    def __init__(self, seed: int, names: list[str]) -> None:
        self.random, self.numbers = Random(seed), np.random.default_rng(seed)
        self.names = names

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def name(self, is_first: bool) -> str:
        """By the least hash, so that a new op changes few seeds."""
        names = COMMON if self.chance(0.2 if is_first else 0.7) else self.names
        salt = self.random.random()
        return min(names, key=lambda name: blake2b(f"{salt}{name}".encode()).digest())

    def call(self, name: str, operand: np.ndarray | None, earlier: list[np.ndarray]) -> Variation:
        """`operand` takes the place of the first tensor."""
        sample, other = self.random.choice(SAMPLES[name]), self.random.choice(SAMPLES[name])
        tensors = sample.tensor_inputs
        shapes, dtypes = self._shapes(tensors, operand), self._dtypes(tensors, operand)
        arrays, full = {}, dict(shapes)
        if len(shapes) > 1 and self.chance(0.2):
            key = self.random.choice(list(shapes)[operand is not None :])
            shapes[key] = tuple(1 if self.chance(0.5) else size for size in shapes[key])
        for key, x in tensors.items():
            alike = [y for y in earlier if (y.shape, y.dtype) == (shapes[key], dtypes[key])]
            if operand is not None and not arrays:
                arrays[key] = operand
            elif alike and x.dtype.kind == "f" and x.min(initial=0) < 0 and self.chance(0.4):
                arrays[key] = self.random.choice(alike)
            else:
                arrays[key] = self._values(x, shapes[key], dtypes[key])
        first = next(iter(arrays.values()), np.zeros(()))

        def vary(key: str, value: Any) -> Any:
            if key in arrays:
                is_fixed = isinstance(value, Fixed) and arrays[key] is not operand
                return arrays[key].view(Fixed) if is_fixed else arrays[key]
            if _holds_arrays(value):
                is_list = isinstance(value, list)
                return [vary(f"{key}{i}", item) for i, item in enumerate(value)] if is_list else value
            alternative = other.arguments.get(key, value)
            if self.chance(0.25) and not _holds_arrays(alternative):
                value = alternative
            return self._fitted(name, key, value, first)

        flags = {
            x.name: x.default
            for x in catalog.signature(sample.name).attributes  # pyright: ignore[reportOptionalMemberAccess]
            if isinstance(x.default, bool) and self.chance(0.3)
        }
        kept = {field.name: getattr(sample, field.name) for field in fields(Sample)}
        arguments = {key: vary(key, x) for key, x in (flags | sample.arguments).items()}
        shrunk = next(((key, full[key]) for key in full if shapes[key] != full[key]), None)
        return Variation(**kept | {"arguments": arguments}, source=sample, shrunk=shrunk)

    def _shapes(self, tensors: dict[str, np.ndarray], operand: np.ndarray | None) -> dict[str, Any]:
        """Sizes that were equal stay equal."""
        if not tensors:
            return {}
        first = next(iter(tensors.values())).shape
        sizes = sorted({size for x in tensors.values() for size in x.shape} - {0})
        resized = {size: self.random.randint(1, 7) for size in sizes if size > 1 and self.chance(0.35)}
        if sizes and self.chance(0.06):
            resized[self.random.choice(sizes)] = 0
        if operand is not None:
            lead = operand.shape
            resized |= zip(reversed(first), reversed(lead), strict=False)
            resized.pop(1, None)
        else:
            lead = tuple(resized.get(size, size) for size in first)
            if self.chance(0.15):
                lead = self.random.choice([(), lead[1:], (self.random.randint(1, 3), *lead)])
        return {
            key: lead if x.shape == first else tuple(resized.get(size, size) for size in x.shape)
            for key, x in tensors.items()
        }

    def _dtypes(self, tensors: dict[str, np.ndarray], operand: np.ndarray | None) -> dict[str, str]:
        dtypes = {key: x.dtype.name for key, x in tensors.items()}
        if not dtypes:
            return {}
        old = next(iter(dtypes.values())) if operand is not None else self.random.choice([*dtypes.values()])
        if operand is not None:
            new = operand.dtype.name
        else:
            new = self.random.choice(OTHER_DTYPES.get(old, [old])) if self.chance(0.25) else old
        return {key: new if dtype == old else dtype for key, dtype in dtypes.items()}

    def _values(self, x: np.ndarray, shape: tuple[int, ...], dtype: str) -> np.ndarray:
        """Near the sample's values, which keeps what they were chosen for, such as being positive."""
        values = np.resize(x, shape)
        if x.dtype.kind in "fc" and (x != x.round()).any():
            values = values * self.numbers.uniform(0.8, 1, shape)
            if self.chance(0.15):  # ties and zeros
                values = np.round(values * 2) / 2
            if np.dtype(dtype).kind in "iub":
                values = np.round(values.real * 2).astype(np.int64)
            elif "complex" in dtype and x.dtype.kind == "f":
                values = values * np.exp(1j * self.numbers.uniform(-1, 1, shape))
        return np.array(values if "complex" in dtype else np.real(values)).astype(dtype)

    def _fitted(self, name: str, key: str, value: Any, first: np.ndarray) -> Any:
        rank = max(first.ndim, 1)
        if key == "perm":
            order = self.random.sample(range(first.ndim), first.ndim)
            return [axis - rank * self.chance(0.2) for axis in order]
        if (name, key) == ("reshape", "shape") and first.size and self.chance(0.8):
            cuts = sorted(self.random.choices(range(first.ndim + 1), k=self.random.randint(0, 3)))
            shape = [prod(first.shape[a:b]) for a, b in zip([0, *cuts], [*cuts, rank], strict=True)]
            shape[self.random.randrange(len(shape))] = -1
            return self.random.sample(shape, len(shape)) if self.chance(0.3) else shape
        if key in AXES and value is not None and self.chance(0.4):
            axes = [axis - rank * self.chance(0.5) for axis in self.random.sample(range(rank), rank)]
            if isinstance(value, int):
                return axes[0]
            return axes[: len(value)] if len(value) <= rank else value
        return self._nudged(value) if self.chance(0.25) else value

    def _nudged(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._nudged(item) if self.chance(0.5) else item for item in value]
        if isinstance(value, bool):
            return not value
        if isinstance(value, int) and abs(value) < 100:
            return value + (self.random.choice([-1, 1]) if abs(value) > 1 else value >= 0)
        return float(np.float32(value * self.random.uniform(0.5, 1))) if isinstance(value, float) else value


def _holds_arrays(value: Any) -> bool:
    return any(isinstance(x, np.ndarray) for x in (value if isinstance(value, list) else [value]))


def filled(call: Sample, size: int) -> Sample:
    """With `size` in place of each size of 0."""

    def fill(_: str, x: np.ndarray) -> np.ndarray:
        values = np.random.default_rng(0).random([each or size for each in x.shape])
        return x if x.size else values.astype(x.dtype)

    return call.with_arrays(fill)


def all_arguments(call: Sample) -> dict[str, Any]:
    """With the defaults, and as plain arrays."""
    signature = catalog.signature(call.name)
    assert signature is not None
    defaults = {x.name: x.default for x in signature.attributes}
    defaults |= {x.name: x.default if x.mutable else None for x in signature.operands}
    return defaults | call.with_arrays(lambda _, x: np.asarray(x)).arguments
