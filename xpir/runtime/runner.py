"""A program made ready to run, on any engine."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from xpir.dialects.aliasing import all_ops, written_values
from xpir.dialects.create import op_numbers
from xpir.errors import UnsupportedError
from xpir.ops.analysis import Shapes, infer_shapes
from xpir.ops.definition import definition_of
from xpir.ops.interface import outputs_of
from xpir.ops.registry import Registry
from xpir.runtime.calls import Kernels
from xpir.runtime.engines import ENGINES, NUMPY, OTHER_ENGINES
from xpir.runtime.executor import Executor
from xpir.runtime.inputs import Inputs
from xpir.runtime.steps import Profile
from xpir.transforms import run_pipeline
from xpir.transforms.erase_placements import erase_placements
from xpir.transforms.inplace import donate_buffers
from xpir.transforms.kernel_to_pd_op import lift_kernels
from xpir.transforms.pd_op_to_kernel import lower_to_kernels
from xpir.transforms.surgery import set_shapes


class Runner:
    """Call it with the inputs, by name or in one mapping, for the outputs by name and in order."""

    def __init__(
        self, module: ModuleOp, engine: str = NUMPY, kernels: Kernels | None = None, optimise: bool = False
    ) -> None:
        if engine not in ENGINES:
            raise UnsupportedError(f"there is no engine {engine!r}; the engines are {', '.join(ENGINES)}")
        if kernels and engine != NUMPY:
            raise UnsupportedError(f"only the {NUMPY} engine takes kernels written in Python")
        module = module.clone()
        lift_kernels(module)
        erase_placements(module)
        shapes, numbers = infer_shapes(module), op_numbers(module)
        self.engine = engine
        self._inputs = Inputs(shapes, numbers)
        self.input_names = self._inputs.names
        self.output_names = list(outputs_of(module))
        if optimise:
            _drop_broadcasts(shapes)
        self._run: Callable[..., Any]
        # Rewrites and exports take a dynamic size to be 1 or more, so an empty input needs the original.
        relies_on_sizes = (optimise or engine != NUMPY) and self._inputs.dynamic_axes
        self._original, self._kernels = module.clone() if relies_on_sizes else None, kernels
        if engine == NUMPY:
            # The optimiser goes by the ops' definitions, which a supplied kernel may override.
            if optimise and not any(map(definition_of, kernels or ())):
                run_pipeline(module, "optimize{target=numpy}")
                shapes = infer_shapes(module)
            lower_to_kernels(shapes, Registry(kernels or ()), numbers)
            donate_buffers(module.body.block)
            self._run = Executor(module, kernels)
        else:
            target = "onnx" if engine == "onnxruntime" else "mlir"
            run_pipeline(module, "remove-inplace," + (f"optimize{{target={target}}}" if optimise else "dce"))
            path, _, function = OTHER_ENGINES[engine].rpartition(".")
            self._run = getattr(import_module(f"xpir.{path}"), function)(module)

    def __call__(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, np.ndarray]:
        arrays = self.checked(inputs, named)
        given = dict(zip(self.input_names, arrays, strict=True))
        if self._original is not None and any(
            given[name].shape[axis] == 0 for name, axis in self._inputs.dynamic_axes
        ):
            fixed = self._original.clone()
            set_shapes(fixed, {name: array.shape for name, array in given.items()})
            return Runner(fixed, NUMPY, self._kernels)(given)
        return dict(zip(self.output_names, self._run(arrays), strict=True))

    def profile(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Profile:
        """Run once, and give the time by op, the slowest first."""
        if self.engine != NUMPY:
            raise UnsupportedError(f"only the {NUMPY} engine gives time by op")
        profile: Profile = {}
        self._run(self.checked(inputs, named), profile)
        return dict(sorted(profile.items(), key=lambda item: -item[1].seconds))

    def checked(self, inputs: Any, named: Mapping[str, Any]) -> list[np.ndarray]:
        """The arrays in the inputs' order."""
        if inputs is not None and not isinstance(inputs, Mapping):
            raise TypeError(f"give the inputs by name: {', '.join(self.input_names)}")
        return self._inputs.checked({**(inputs or {}), **named})


def _drop_broadcasts(shapes: Shapes) -> None:
    """Paddle's `where` needs operands of one shape. Every engine here is quicker with a number."""
    written = written_values(shapes.module)
    for each in all_ops(shapes.module):
        if each.name != "pd_op.where" or each in shapes.unresolved:
            continue
        for index, value in enumerate(each.operands):
            maker = value.owner
            if not index or not isinstance(maker, Operation) or maker.name != "pd_op.expand":
                continue
            if shapes[each.operands[0]].shape == shapes[value].shape:
                source = maker.operands[0]
                if not written & {source, value}:
                    each.operands[index] = source
