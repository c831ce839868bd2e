"""Differential fuzzing of ops: `python -m tools.fuzz_ops --seconds 1200`.

Each seed draws a short program from the sample calls, with other sizes, ranks, dtypes, values and attributes.
Each call is held to Paddle, and so is each refusal of a call as misshapen. Then the whole program, with
dynamic sizes and weights, goes through shape inference, the NumPy engine, the optimiser and ONNX Runtime.
"""
