"""Differential fuzzing of ops: `python -m tools.fuzz_ops --seconds 1200`.

Each seed draws a short program from the sample calls, with other sizes, values and attributes. Paddle's answer
is compared with those of the NumPy engine, of the optimised program, and of ONNX Runtime. A program that xpir or
Paddle refuses is passed over, as is one whose answer is not finite or jumps with the last bits of its inputs.
"""

import argparse
import sys
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np

from tests import oracle
from tests.ops.sample import Sample, run_in_paddle
from tests.ops.samples import labelled
from xpir import Builder, Program, XpirError, op
from xpir.dialects import catalog
from xpir.errors import UnsupportedError
from xpir.ops import Tensor
from xpir.ops.tensor import tensors_in

TOLERANCE = 2e-4
Arrays = dict[str, np.ndarray]


def _samples_by_op() -> dict[str, list[Sample]]:
    found = defaultdict(list)
    for sample in labelled().values():
        signature = catalog.signature(sample.name)
        is_plain = not (signature.inplace or signature.has_effects or "_grad" in sample.name or sample.halves)
        if is_plain and not (sample.reference or sample.draws or "run" in sample.lacks):
            found[sample.name].append(sample)
    return dict(found)


SAMPLES = _samples_by_op()


class Draw:
    """One random program, with inputs for it."""

    def __init__(self, seed: int) -> None:
        self.random, self.numbers = Random(seed), np.random.default_rng(seed)
        self.inputs: Arrays = {}
        self.calls: list[str] = []
        with Builder() as self.builder:
            results = self._call(None)
            for _ in range(self.random.choice([0, 0, 1, 2, 3])):
                if floats := [x for x in results if x.dtype == "float32"]:
                    results = self._call(self.random.choice(floats))
            for i, result in enumerate(results):
                self.builder.output(f"out{i}", op.assign(result))
        self.program = Program(self.builder.module)

    def _call(self, operand: Tensor | None) -> list[Tensor]:
        """`operand` takes the place of the sample's first array of floats."""
        siblings = SAMPLES[self.random.choice(list(SAMPLES))]
        sample, other = self.random.choice(siblings), self.random.choice(siblings)
        sizes = sorted({size for x in sample.tensor_inputs.values() for size in x.shape})
        resized = {size: self.random.randint(1, 7) for size in sizes if self.random.random() < 0.4}
        arguments, mutable = {}, {x.name for x in catalog.signature(sample.name).operands if x.mutable}
        for name, value in sample.arguments.items():
            is_array = isinstance(value, np.ndarray)
            if operand is not None and is_array and value.dtype == np.float32 and name not in mutable:
                arguments[name], operand = operand, None
            elif any(isinstance(x, np.ndarray) for x in (value if isinstance(value, list) else [value])):
                arguments[name] = self._operand(value, {} if name in mutable else resized, name in mutable)
            else:
                arguments[name] = self._attribute(value, other.arguments.get(name, value))
        self.calls.append(
            f"{sample.name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
        )
        returned = op[sample.name](**arguments)
        results = returned if isinstance(returned, tuple) else (returned,)
        # Which of the later results Paddle fills in can depend on the attributes.
        return list(tensors_in(results[(sample.results or [0])[0]]))

    def _operand(self, value: Any, resized: dict[int, int], is_exact: bool) -> Any:
        if isinstance(value, list):
            return [self._operand(item, resized, is_exact) for item in value]
        if not isinstance(value, np.ndarray):
            return value
        is_fixed, array = type(value) is not np.ndarray or is_exact, np.asarray(value)
        shape = [resized.get(size, size) for size in array.shape]
        if array.dtype.kind == "f" and array.size > 4 and np.isfinite(array).all() and not is_exact:
            # Noise about the sample's values keeps what they were chosen for, such as being positive.
            array = (np.resize(array, shape) * self.numbers.uniform(0.8, 1, shape)).astype(array.dtype)
        else:
            array = np.resize(array, shape)
        name = f"x{len(self.inputs)}_{len(self.calls)}"
        if self.inputs and array.dtype.kind == "f" and self.random.random() < 0.5:
            return self.builder.parameter("w", array)
        self.inputs[name] = array
        declared = [None if size and not is_fixed and self.random.random() < 0.6 else size for size in shape]
        return self.builder.input(name, declared, array.dtype.name)

    def _attribute(self, value: Any, alternative: Any) -> Any:
        chance = self.random.random()
        if chance < 0.25 and not any(isinstance(x, np.ndarray) for x in [alternative, *_items(alternative)]):
            return alternative
        if chance > 0.5 or value is None:
            return value
        if isinstance(value, list):
            return [self._attribute(item, item) for item in value]
        if isinstance(value, bool):
            return not value
        if isinstance(value, int):
            return value + self.random.choice([-1, 1]) if 0 < value < 100 else value
        return value * self.random.uniform(0.5, 1) if isinstance(value, float) else value


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def difference(actual: Arrays, expected: Arrays, tolerance: float = TOLERANCE) -> str | None:
    for (name, a), b in zip(actual.items(), expected.values(), strict=True):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return f"{name} is {a.dtype}{list(a.shape)}, not {b.dtype}{list(b.shape)}"
        a, b = a.astype(np.complex128), b.astype(np.complex128)
        if not (error := np.abs(a - b).max(initial=0)) <= tolerance * max(np.abs(b).max(initial=0), 0.01):
            return f"{name} is off by {error:.3g}"
    return None


def _is_stable(draw: Draw) -> bool:
    def nudged(arrays: Any) -> Arrays:
        floats = {name: x for name, x in arrays.items() if x.dtype.kind in "fc"}
        factors = {name: 1 + draw.numbers.uniform(-4e-7, 4e-7, x.shape) for name, x in floats.items()}
        return {name: np.asarray(x * factors[name]).astype(x.dtype) for name, x in floats.items()}

    usual = draw.program.compile(optimise=False)(draw.inputs)
    for _ in range(8):
        program = Program(draw.program.module.clone()).set_weights(nudged(draw.program.weights))
        if difference(
            program.compile(optimise=False)(draw.inputs | nudged(draw.inputs)), usual, TOLERANCE / 4
        ):
            return False
    return True


def _answers(draw: Draw) -> Iterator[tuple[str, Arrays]]:
    program, inputs = draw.program, draw.inputs
    yield "the NumPy engine", program.compile(optimise=False)(inputs)
    yield "the optimised NumPy engine", program.compile()(inputs)
    yield "Paddle, optimised", run_in_paddle(Program(program.module.clone()).apply("optimize"), inputs)
    try:
        run = program.compile("onnxruntime")
    except UnsupportedError:
        return
    yield "ONNX Runtime", run(inputs)


def trial(seed: int) -> tuple[str, str]:
    """ "agreed", "passed over" or "found", and what was found."""
    try:
        draw = Draw(seed)
    except XpirError:
        return "passed over", ""
    try:
        expected = run_in_paddle(draw.program, draw.inputs)
    except oracle.PaddleError:
        return "passed over", ""
    if not all(np.isfinite(x.astype(np.complex128)).all() for x in expected.values()):
        return "passed over", ""
    calls = "".join(f"\n    {call}" for call in draw.calls)
    try:
        for engine, actual in _answers(draw):
            if (found := difference(actual, expected)) is not None:
                return ("found", f"{engine}: {found}{calls}") if _is_stable(draw) else ("passed over", "")
    except (XpirError, oracle.PaddleError) as error:
        return "found", f"{type(error).__name__}: {str(error).strip()[-300:]}{calls}"
    return "agreed", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--seconds", type=float, default=60, help="0 tries only the first seed")
    args = parser.parse_args()
    end, counts, seed = time.monotonic() + args.seconds, Counter(), args.seed
    while not counts or time.monotonic() < end:
        try:
            verdict, finding = trial(seed)
        except Exception:
            verdict, finding = "found", traceback.format_exc(-2)
        if finding:
            print(f"seed {seed}: {finding}", flush=True)
        counts[verdict] += 1
        seed += 1
    print(f"seeds {args.seed} to {seed - 1}: {dict(counts)}")
    return int(counts["found"] > 0)


if __name__ == "__main__":
    sys.exit(main())
