"""Bounds on input, set well above real use. Past them, xpir raises LimitError."""

MAX_NESTING = 64
MAX_OPS = 2_000_000
MAX_RANK = 9
MAX_MESH_RANKS = 4096
MAX_FOLDED_BYTES = 256 * 2**20
MAX_EXPRESSION_SIZE = 2_000
MAX_DRAWN_OPS = 100_000
MAX_CACHE_BYTES = 4 * 2**30  # not on input: past it, the oldest compiled modules are dropped
