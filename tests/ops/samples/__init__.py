"""Each module here lists SAMPLES, calls that work, and may list INVALID, calls whose operands cannot fit."""

from collections import Counter
from importlib import import_module
from pkgutil import iter_modules

import numpy as np
import pytest

from xpir.dialects import catalog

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


def in_place_samples():
    """For each in-place op, a sample of its plain op whose first result has room in the operand."""
    found = {}
    for sample in labelled().values():
        variant = catalog.signature(f"{sample.name}_")
        if variant is None or variant.name in found or sample.lacks or sample.draws or sample.halves:
            continue
        if variant.arguments == catalog.signature(sample.name).arguments and list(variant.inplace) == [0]:
            target, result = (
                sample.arguments[variant.operands[variant.inplace[0]].name],
                sample.evaluate()["out0"],
            )
            if isinstance(target, np.ndarray) and (target.size, target.dtype) == (result.size, result.dtype):
                found[variant.name] = sample
    return found
