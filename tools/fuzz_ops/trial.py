"""One seed's program, and the comparisons that it goes through."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from tests.ops.sample import Fixed, Sample
from tests.sharding.plans import Plans
from tools.fuzz_ops import in_paddle
from tools.fuzz_ops.appeals import APPEALS, misreads_a_size_of_1
from tools.fuzz_ops.compare import (
    Arrays,
    Inputs,
    difference,
    is_unstable,
    magnifies_errors,
    run_in_numpy,
    type_of,
)
from tools.fuzz_ops.draw import Draw, Variation
from tools.fuzz_ops.exclusions import has_open_shape, has_slopes, is_excluded, is_right_to_refuse
from xpir import Builder, Program, XpirError, op
from xpir.dialects import catalog
from xpir.errors import UnsupportedError
from xpir.ops.analysis import infer_shapes
from xpir.ops.interface import inputs_of, outputs_of
from xpir.ops.tensor import tensors_in
from xpir.symbolic import evaluate, symbols_of

FURTHER = ("grad", "shard", "mlir")  # slower checks, made on request
ENGINE_NAMES = {"onnxruntime": "ONNX Runtime", "mlir": "MLIR"}
ATTEMPTS = 4  # at a call that both sides accept
MAX_SIZE = 20_000


class Finding(Exception):
    """A disagreement, with the calls that show it."""

    def __init__(self, what: str, calls: list[Sample]) -> None:
        super().__init__("\n    ".join([what, *map(_described, calls)]))
        self.calls = calls


class Trial:
    """`run` raises a Finding, or adds to `counts` what was compared and what was passed over."""

    def __init__(self, seed: int, names: list[str], counts: Counter[str], also: Collection[str] = ()) -> None:
        self.draw, self.counts, self.also = Draw(seed, names), counts, also
        self.steps: list[tuple[Sample, Arrays]] = []  # each call, with Paddle's results

    def run(self) -> None:
        for _ in range(self.draw.random.choice([1, 1, 2, 3, 4, 5])):
            results = [x for _, arrays in self.steps for x in arrays]
            earlier = results + [x for call, _ in self.steps for x in call.tensor_inputs.values()]
            name = self.draw.name(not results)
            for _ in range(ATTEMPTS):
                call = self.draw.call(name, results[-1] if results else None, earlier)
                with _blaming([call]):
                    expected = self.check_call(call)
                if expected:
                    self.steps.append((call, expected))
                    break
            if self.steps and self.steps[-1][0].signless:
                break
        if self.steps:
            with _blaming([call for call, _ in self.steps]):
                self._check_program()

    def _pass_over(self, why: str) -> None:
        self.counts[f"passed over: {why}"] += 1

    def check_call(self, call: Variation) -> Arrays | None:
        """Paddle's results, if ours agree."""
        try:
            program = call.program(dynamic=False)
        except UnsupportedError:
            return self._pass_over("xpir refuses by name")
        except XpirError as error:
            return self._check_refusal(call, error)
        if is_excluded(call):
            return self._pass_over("listed in exclusions.py")
        expected = in_paddle.run(program, call.inputs)
        if expected is None:
            return self._pass_over("Paddle fails")
        if not _is_comparable(expected):
            return self._pass_over("unset, huge or not finite")
        try:
            actual = run_in_numpy(program, call.inputs)
        except UnsupportedError:
            return self._pass_over("xpir refuses by name")
        except XpirError as error:
            return self._check_refusal(call, error)
        if found := difference(actual, expected, [call]):
            for why, holds in APPEALS.items():
                if holds(call, actual, expected):
                    return self._pass_over(why)
            if is_unstable(program, call.inputs, [call]):
                return self._pass_over("rounding decides")
            raise Finding(f"the NumPy engine: {found}", [call])
        self.counts["calls"] += 1
        if "grad" in self.also and has_slopes(call, expected):
            self._check_gradient(call)
        return expected

    def _check_gradient(self, call: Sample) -> None:
        from tests.ops import test_gradients  # importing it runs every sample

        with suppress(UnsupportedError):
            if test_gradients.has_gradient(call):
                test_gradients.test_finite_differences(call)
                self.counts["gradients"] += 1

    def _check_refusal(self, call: Variation, error: XpirError) -> None:
        program = in_paddle.unchecked(call)
        results = in_paddle.run(program, call.inputs)
        if results is None:
            self.counts["refusals"] += 1
        elif not _is_comparable(results):
            self._pass_over("unset, huge or not finite")
        elif (again := in_paddle.run(program, call.inputs, True)) is None or difference(
            again, results, [call]
        ):
            self._pass_over("Paddle gives two answers")
        elif misreads_a_size_of_1(call, results):
            self._pass_over("Paddle neither checks nor broadcasts a size of 1")
        elif is_right_to_refuse(call, error):
            self._pass_over("listed in exclusions.py")
        else:
            raise Finding(f"Paddle gives {type_of(results[0])}, but xpir raises {error!r}", [call]) from error

    def _check_program(self) -> None:
        calls = [call for call, _ in self.steps]
        try:
            built = self._program()
        except UnsupportedError:
            return self._pass_over("xpir refuses by name")
        if built is None:
            return self._pass_over("listed in exclusions.py")
        program, inputs, expected = built
        _check_shapes(program, inputs, expected, calls)
        for engine, run in self._engines(program):
            actual = run(inputs)
            if found := "it fails" if actual is None else difference(actual, expected, calls):
                if engine.startswith("Paddle"):  # its executor works in place, and not always safely
                    plain = in_paddle.run(program, inputs, afresh=True)
                    if plain is None or difference(plain, expected, calls):
                        self._pass_over("Paddle's program differs from its calls one by one")
                        continue
                computed = [x for _, arrays in self.steps for x in arrays]
                if is_unstable(program, inputs, calls) or any(
                    magnifies_errors(x, computed) for x in calls[1:]
                ):
                    return self._pass_over("rounding decides")
                raise Finding(f"{engine}: {found}", calls)
            self.counts[engine] += 1
        self.counts["programs of several calls"] += len(calls) > 1

    def _engines(self, program: Program) -> Iterator[tuple[str, Callable[[Inputs], Any]]]:
        yield "NumPy", lambda inputs: run_in_numpy(program, inputs)
        yield "NumPy, optimised", lambda inputs: [*program.compile()(inputs).values()]
        optimised = program.optimised("paddle")
        yield "Paddle, optimised", partial(in_paddle.run_patiently, optimised)
        for engine in "onnxruntime", *{"mlir"}.intersection(self.also):
            with suppress(UnsupportedError):
                exported = program.compile(engine)
                yield ENGINE_NAMES[engine], lambda inputs, run=exported: [*run(inputs).values()]
        if "shard" in self.also:
            choose = self.draw.random.choice
            yield "two ranks", lambda x: [*Plans(program.module.clone(), "ranks=2", x).run(choose).values()]

    def _program(self) -> tuple[Program, Inputs, Arrays] | None:
        """All the calls, on inputs with dynamic sizes and on weights; and its inputs and outputs."""
        inputs, expected, tensors, chance = {}, [], {}, self.draw.chance

        def bind(value: Any, is_attribute: bool) -> Any:
            if isinstance(value, list):
                return [bind(item, is_attribute) for item in value]
            if not isinstance(value, np.ndarray):
                return value
            if id(value) not in tensors:
                if inputs and not is_attribute and value.size and chance(0.5):
                    tensors[id(value)] = builder.parameter("w", np.asarray(value))
                else:
                    is_fixed = is_attribute or isinstance(value, Fixed)
                    shape = [None if size and not is_fixed and chance(0.6) else size for size in value.shape]
                    inputs[name := f"x{len(inputs)}"] = np.asarray(value)
                    tensors[id(value)] = builder.input(name, shape, value.dtype.name)
            return tensors[id(value)]

        with Builder() as builder:
            for call, arrays in self.steps:
                varied = {key.rstrip("0123456789") for key in call.tensor_inputs} | {*call.tensor_inputs}
                arguments = {key: bind(x, key not in varied) for key, x in call.arguments.items()}
                if has_open_shape(call, arguments):
                    return None
                is_in_place = self._may_overwrite(call, arrays, expected) and chance(0.3)
                self.counts["calls in place"] += is_in_place
                returned = op[call.name + "_" * is_in_place](**arguments)
                results = returned if isinstance(returned, tuple) else (returned,)
                chosen = results if call.results is None else [results[i] for i in call.results]
                for array, tensor in zip(arrays, tensors_in(chosen), strict=True):
                    tensors[id(array)] = tensor
                    if arrays is self.steps[-1][1] or chance(0.15):
                        builder.output(f"out{len(expected)}", tensor)
                        expected.append(array)
        return Program(builder.module), inputs, expected

    def _may_overwrite(self, call: Sample, results: Arrays, outputs: Arrays) -> bool:
        """Whether the op has an in-place form, and its first operand is a result that nothing else reads."""
        signature = catalog.signature(f"{call.name}_")
        if signature is None or signature.inplace != {0: 0} or len(signature.results) > 1:
            return False
        x = call.arguments.get(signature.operands[0].name)
        makers = [each.name for each, arrays in self.steps if any(x is y for y in arrays)]
        readers = [y for each, _ in self.steps for y in [*each.inputs.values(), *outputs] if x is y]
        is_spare = len(makers) == len(readers) == 1 and makers[0] not in (
            "pd_op.share_data",
            "pd_op.shadow_feed",
        )
        return is_spare and type_of(x) == type_of(results[0])


@contextmanager
def _blaming(calls: list[Sample]) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except Finding:
        raise
    except Exception as error:
        raise Finding(f"{type(error).__name__}: {' '.join(str(error).split())[:400]}", calls) from error


def _is_comparable(results: Arrays) -> bool:
    return all(x is not None and x.size < MAX_SIZE and np.isfinite(x).all() for x in results)


def _check_shapes(program: Program, inputs: Inputs, expected: Arrays, calls: list[Sample]) -> None:
    shapes, sizes = infer_shapes(program.module), {}
    for name, value in inputs_of(program.module).items():
        tensor = shapes[value]
        sizes |= zip(map(str, tensor.shape), inputs[name].shape, strict=True)
        if tensor.data is not None:
            sizes |= zip(map(str, tensor.data.flat), inputs[name].ravel().tolist(), strict=True)
    for value, array in zip(outputs_of(program.module).values(), expected, strict=True):
        for formula, size in zip(shapes.shape(value), array.shape, strict=True):
            if symbols_of(formula) <= sizes.keys() and evaluate(formula, sizes) != size:
                raise Finding(f"the size {formula} is really {size}, given {sizes}", calls)


def _described(call: Sample) -> str:
    def show(value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(show, value))}]"
        if isinstance(value, np.ndarray):
            is_short = value.dtype.kind == "i" and 0 < value.size < 7
            return type_of(value) + (f"={value.tolist()}" if is_short else "")
        return repr(value)

    return f"{call.name}({', '.join(f'{key}={show(value)}' for key, value in call.arguments.items())})"
