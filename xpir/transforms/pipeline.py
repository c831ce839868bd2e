"""Reads a pipeline of passes, and runs it."""

import time
from collections.abc import Iterable
from typing import IO

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from xpir.dialects.create import counted_ops, make_context
from xpir.errors import PipelineError
from xpir.transforms import PASSES, pass_class


def parse_passes(pipeline: str) -> list[ModulePass]:
    try:
        specs = list(parse_pipeline(pipeline))
    except ArgSpecParseError as error:
        hint = 'put no space between passes, and quote a name with dots or signs, as in grad{wrt="fc.w_0"}'
        raise PipelineError(f"{str(error).rstrip()}; {hint}") from None
    passes = []
    for spec in specs:
        if spec.name not in PASSES:
            raise PipelineError(f"there is no pass {spec.name!r}; the passes are {', '.join(sorted(PASSES))}")
        cls = pass_class(spec.name)
        try:
            passes.append(cls.from_spec(spec))
        except ValueError as error:
            raise PipelineError(str(error), place=f"pass {spec.name}") from None
    return passes


def run_passes(
    module: ModuleOp,
    passes: Iterable[ModulePass],
    *,
    print_after_all: IO[str] | None = None,
    timing: IO[str] | None = None,
) -> None:
    context = make_context()
    for step in passes:
        start = time.perf_counter()
        step.apply(context, module)
        seconds = time.perf_counter() - start
        if timing is not None:
            count = len(counted_ops(module))
            timing.write(f"{seconds * 1000:10.2f} ms {count:9,} ops after {step.name}\n")
        if print_after_all is not None:
            from xpir.dialects.syntax import print_module

            print_after_all.write(f"// IR after {step.name}\n")
            print_module(module, print_after_all)
