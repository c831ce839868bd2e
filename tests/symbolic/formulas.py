"""Random formulas as Python source, so that Python's own integers are the oracle."""

import itertools
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from xpir.symbolic import maximum, minimum, symbol

SCALE = int(os.environ.get("XPIR_EXAMPLES_SCALE", "1"))


def examples(count):
    return settings(
        max_examples=count * SCALE,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def make_symbols():
    return {"a": symbol("a"), "b": symbol("b", 0, 9), "c": symbol("c", None, None)}


POINTS = [
    dict(zip("abc", values, strict=True))
    for values in itertools.product(
        [1, 2, 3, 4, 6, 8, 13, 2**31 - 2], [0, 1, 2, 4, 9], [-7, -1, 0, 1, 2, 4, 12]
    )
]


def random_formula(rng, depth, names="aabc"):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(names) if rng.random() < 0.75 else f"({rng.randint(-4, 9)})"
    x, y = random_formula(rng, depth - 1, names), random_formula(rng, rng.randrange(depth), names)
    k = rng.choice([2, 2, 2, 3, 4, 4, 6, 8, -2, -3])
    return rng.choice(
        [
            f"({x}+{y})",
            f"({x}-{y})",
            f"({x}*{y})",
            f"({x}//{y})",
            f"({x}%{y})",
            f"min({x},{y})",
            f"max({x},{y})",
            f"({x}//{k})",
            f"(({x}+{rng.randint(-3, 7)})//{k})",
            f"({x}%{k})",
            f"({x}*{k})",
            f"({k}*({x}//{k}))",
        ]
    )


randoms = st.randoms(use_true_random=True)


def build(source, symbols):
    return eval(source, {"min": minimum, "max": maximum}, symbols)


def values(source, points):
    """The source's value at each point, or None where it divides by zero."""
    code = compile(source, "<formula>", "eval")
    found = []
    for point in points:
        try:
            found.append(eval(code, {}, point))
        except ZeroDivisionError:
            found.append(None)
    return found
