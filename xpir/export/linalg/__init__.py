"""Lowering to MLIR's upstream dialects: func, arith, math, complex, tensor, linalg and scf."""
