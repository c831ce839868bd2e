"""Paddle as the source of expected values: `from tests import oracle`, then `oracle.run(path, inputs)`.

Paddle lives in a child process that starts on first use, so a crash on bad input is only a `PaddleError`.
`path` is a program's JSON file; its weights are the `.pdiparams` file beside it. When XPIR_TEST_CACHE names
a folder, answers about programs are kept there, by content.
"""

from pathlib import Path

from tests.oracle import tasks
from tests.oracle.cache import remembered
from tests.oracle.client import PaddleCrash, PaddleError, request

__all__ = [
    "PaddleCrash", "PaddleError", "call", "export", "gradients", "passes", "run", "shapes", "text", "values",
]  # fmt: skip


def run(path, inputs=None, engine="executor"):
    """The outputs by name, in order.

    "executor" runs the ops as they are. "predictor" is Paddle's deployment path, which also verifies, fuses
    and folds; "onednn" is the predictor with oneDNN.
    """
    if engine == "executor":
        return _ask(tasks.execute, path, dict(inputs or {}))
    return _ask(tasks.predict, path, dict(inputs or {}), {"predictor": False, "onednn": True}[engine])


def gradients(path, inputs, cotangents):
    """The gradient of each floating input and parameter, by name; None where Paddle finds no path to it.

    `cotangents` maps some output names to arrays. The file's `stop_gradient` marks are ignored.
    """
    return _ask(tasks.differentiate, path, dict(inputs), dict(cotangents))


def shapes(path, inputs):
    """For each top-level op, in order: (its name, the shape of each result at run time).

    None stands for a result that is no dense tensor, or an unused one after the first, which may be unset.
    """
    return _ask(tasks.trace_shapes, path, dict(inputs))


def values(path, inputs):
    """As `shapes`, with each result's array as it was just after its op."""
    return _ask(tasks.trace_values, path, dict(inputs))


def text(path):
    """The program as Paddle prints it."""
    return _ask(tasks.print_program, path)


def passes(path, names=("common_subexpression_elimination_pass", "dead_code_elimination_pass")):
    """How many ops, those in regions included, are left after these passes of Paddle's."""
    return _ask(tasks.count_after_passes, path, tuple(names))


def call(function, *args, **kwargs):
    """`function(*args, **kwargs)` in a fresh copy of the Paddle process, in dynamic mode. Never cached.

    Import Paddle inside the function. Lambdas and closures work; return plain data and NumPy arrays.
    """
    return request(function, args, kwargs, is_isolated=True)


def export(build, inputs, path):
    """Have Paddle build and save a program, and return its path.

    `inputs` maps names to arrays or to (shape, dtype) pairs, with -1 for a dynamic size.
    `build(paddle, *values)` runs in static mode and returns one value or several. It may make layers, whose
    weights are seeded and saved too. Outputs are named fetch_name_0, fetch_name_1 and so on.
    """
    specs = {name: (x.shape, x.dtype.name) if hasattr(x, "dtype") else x for name, x in inputs.items()}
    request(tasks.export, (build, specs, Path(path).resolve()), {})
    return Path(path)


def _ask(task, path, *args):
    path = Path(path).resolve()
    files = [Path(tasks.__file__), path, path.with_suffix(".pdiparams")]
    return remembered((task.__name__, args), files, lambda: request(task, (path, *args), {}))
