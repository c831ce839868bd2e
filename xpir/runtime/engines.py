"""The engines that can run a program, each imported on first use."""

NUMPY = "numpy"

# Each other engine's function within the xpir package. It takes a module, which it may change, and returns
# a function from a list of the inputs to the outputs, both in order.
OTHER_ENGINES = {
    "onnxruntime": "runtime.compiled.onnx_runtime.compile_program",
    "iree": "runtime.compiled.iree.compile_program",
    "mlir": "runtime.compiled.upstream.compile_program",
}

ENGINES = (NUMPY, *OTHER_ENGINES)
