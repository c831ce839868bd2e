"""The intermediate values of one run, on any engine."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import SSAValue

from xpir.dialects.aliasing import written_values
from xpir.dialects.create import make_op
from xpir.dialects.syntax import value_names
from xpir.ops.interface import WEIGHTS, input_name, output_name, outputs_of
from xpir.runtime.engines import NUMPY
from xpir.runtime.runner import Runner
from xpir.transforms.kernel_to_pd_op import lift_kernels


class Traced(NamedTuple):
    name: str  # as the printed program shows it, without `%`
    value: SSAValue
    array: np.ndarray


def trace(module: ModuleOp, inputs: Mapping[str, Any], engine: str = NUMPY) -> list[Traced]:
    """Each tensor that an op of the outermost block computes and another reads, in the program's order."""
    names, exposed = value_names(module), module.clone()
    lift_kernels(exposed)
    block, taken, written = exposed.body.block, outputs_of(exposed), written_values(exposed)
    prefix = "%" * (1 + max(map(len, taken), default=0))  # no output has such a name
    values: dict[str, SSAValue] = {}
    for original, op in zip(module.ops, list(block.ops), strict=True):
        if op.name in WEIGHTS or input_name(op) is not None or output_name(op) is not None:
            continue
        for value, result in zip(original.results, op.results, strict=True):
            if isinstance(result.type, TensorType) and result.first_use is not None:
                name = prefix + names[value]
                values[name] = value
                # An output sees later in-place writes, and a copy does not.
                copies = [make_op("pd_op.assign", [result], {}, [result.type])] if result in written else []
                kept = copies[0].results[0] if copies else result
                fetch = make_op("pd_op.fetch", [kept], {"name": name, "col": 0}, [result.type])
                block.insert_ops_after([*copies, fetch], op)
    arrays = Runner(exposed, engine)(inputs)
    return [
        Traced(names[value], value, arrays[name])
        for name, value in values.items()
        if arrays[name] is not None
    ]
