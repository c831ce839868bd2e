"""Runs the released models through a compiling engine, at two sizes, and compares them with Paddle.

    XPIR_SHARED=... python -m tools.check_engines [--engine iree|mlir] [MODEL...]

Compiling them all takes too long for the test suite.
"""

import argparse
import os
import sys

import xpir
from tests.shared import MODELS, Model
from xpir.ops.analysis import infer_shapes
from xpir.ops.interface import inputs_of


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def larger_shapes(model: Model, program: xpir.Program) -> dict[str, tuple[int, ...]]:
    """One more item in the batch, and 32 more along each other dynamic axis."""
    shapes = infer_shapes(program.module)
    return {
        name: tuple(
            size if isinstance(formula, int) else size + (32 if axis else 1)
            for axis, (formula, size) in enumerate(zip(shapes.shape(value), model.shapes[name], strict=True))
        )
        for name, value in inputs_of(program.module).items()
    }


def check(model: Model, engine: str) -> None:
    program, start = xpir.load(model.path), cpu_seconds()
    run = program.compile(engine=engine)
    print(f"{model.name}: compiled in {cpu_seconds() - start:.1f} CPU s", flush=True)
    for shapes in (model.shapes, larger_shapes(model, program)):
        inputs, start = model.inputs(**shapes), cpu_seconds()
        outputs = run(inputs)
        print(f"  {list(shapes.values())}: ran in {cpu_seconds() - start:.2f} CPU s", flush=True)
        model.check(outputs, inputs)
    print("  matches Paddle", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=sorted(MODELS, key=lambda name: MODELS[name].op_count))
    parser.add_argument("--engine", choices=("iree", "mlir"), default="iree")
    args, failures = parser.parse_args(), 0
    for name in args.models:
        try:
            check(MODELS[name], args.engine)
        except (AssertionError, xpir.XpirError) as error:
            failures += 1
            print(f"{name} FAILED: {str(error)[:600]}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
