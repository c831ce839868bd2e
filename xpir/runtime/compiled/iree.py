"""Runs an exported module on the CPU with IREE."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from xdsl.dialects.builtin import TensorType

from xpir.dialects.types import numpy_dtype
from xpir.errors import UnsupportedError, XpirError
from xpir.export.linalg.convert import to_linalg
from xpir.extras import require_extra
from xpir.runtime.compiled.cache import compiled, run_tool

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from xpir.export.linalg.module import LinalgModule

FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-type=none",
    "--iree-input-demote-f64-to-f32=false",
    "--iree-vm-target-extension-f64",
    # IREE's own handling of scf.while on tensors often crashes.
    "--iree-preprocessing-pass-pipeline=builtin.module(util.func(iree-top-level-scf-to-cfg))",
)


def load(exported: LinalgModule) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    runtime = require_extra("iree.runtime", "iree")

    def build(source: Path) -> Path:
        tool = require_extra("iree.compiler.tools.binaries", "iree").find_tool("iree-compile")
        command = [tool, *FLAGS, source.name, "-o", "model.vmfb"]
        try:
            run_tool(command, source.parent)
        except UnsupportedError as error:
            if "undefined symbol" not in error.cause:
                raise
            # IREE's own math library lacks double precision; the system's linker brings libm.
            run_tool([*command, "--iree-llvmcpu-link-embedded=false"], source.parent)
        return source.with_name("model.vmfb")

    require_extra("iree.compiler.version", "iree")
    with compiled(exported.write, f"{version('iree-base-compiler')} {FLAGS}", build) as path:
        config = runtime.Config("local-sync")
        module = runtime.VmModule.copy_buffer(config.vm_instance, path.read_bytes())
    context = runtime.VmContext(config.vm_instance, [*config.default_vm_modules, module])
    device, main = config.device, module.lookup_function("main")

    def send(array: np.ndarray) -> object:
        element = getattr(runtime.HalElementType, _ELEMENTS[array.dtype.name.removeprefix("u")])
        bits = array.view(f"i{array.itemsize}") if array.dtype.kind == "V" else array
        return device.allocator.allocate_buffer_copy(
            runtime.MemoryType.DEVICE_LOCAL, runtime.BufferUsage.DEFAULT, device, bits, element
        )

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        arguments, results = runtime.VmVariantList(len(arrays)), runtime.VmVariantList(len(exported.outputs))
        for array in arrays:
            arguments.push_ref(send(np.asarray(array, order="C")))
        try:
            context.invoke(main, arguments, results)
        except (RuntimeError, ValueError, IndexError) as error:
            raise XpirError(f"IREE stopped: {str(error).splitlines()[0][:400]}") from error
        outputs = []
        for position, tensor in enumerate(exported.outputs.values()):
            view = results.get_as_object(position, runtime.HalBufferView)
            output = np.empty(view.shape, numpy_dtype(tensor.dtype))
            if output.size:
                output.reshape(-1).view(np.uint8)[:] = view.map().asarray([output.nbytes], np.dtype(np.uint8))
            outputs.append(output)
        return outputs

    return run


def compile_program(module: ModuleOp) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    exported = to_linalg(module)
    _refuse_loop_nests(exported)
    return load(exported)


def _refuse_loop_nests(exported: LinalgModule) -> None:
    """IREE 3.14 has given wrong values where two nests of loops on dynamic tensors share a function."""
    loops = [op for op in exported.function.walk() if op.name == "scf.while"]
    nests = [
        loop
        for loop in loops
        if any(isinstance(type, TensorType) and not type.has_static_shape() for type in loop.result_types)
        and any(other is not loop and loop.is_ancestor(other) for other in loops)
    ]
    if len(nests) > 1:
        raise UnsupportedError(
            "IREE can give wrong values for several nests of loops on dynamic sizes, as in two svd calls; "
            "fix the sizes with --shape, or use another engine"
        )


_ELEMENTS = {
    "bool": "BOOL_8",
    **{f"int{bits}": f"INT_{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"FLOAT_{bits}" for bits in (16, 32, 64)},
    **{f"complex{bits}": f"COMPLEX_{bits}" for bits in (64, 128)},
    "bfloat16": "BFLOAT_16",
}
