"""Each module here lists SAMPLES, calls that work, and may list INVALID, calls whose operands cannot fit."""

from collections import Counter
from importlib import import_module
from pkgutil import iter_modules

import pytest

MODULES = {module.name: import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)}


def labelled(listing="SAMPLES"):
    """Every sample by an id such as `shapes-squeeze-3`, which `pytest -k` can select."""
    counts, found = Counter(), {}
    for family, module in MODULES.items():
        for sample in getattr(module, listing, ()):
            stem = f"{family}-{sample.name.removeprefix('pd_op.')}"
            found[f"{stem}-{counts[stem]}"] = sample
            counts[stem] += 1
    return found


def each_sample(behaviour, where=lambda sample: True, listing="SAMPLES"):
    """Parametrize a test over the samples. One that lacks `behaviour` must fail it."""

    def marks(sample):
        reason = sample.lacks.get(behaviour)
        return [pytest.mark.xfail(reason=reason, strict=True)] if reason else []

    cases = [pytest.param(x, id=label, marks=marks(x)) for label, x in labelled(listing).items() if where(x)]
    return pytest.mark.parametrize("sample", cases)
