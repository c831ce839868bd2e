"""The engines that compile the linalg export to machine code: IREE, and upstream MLIR."""
