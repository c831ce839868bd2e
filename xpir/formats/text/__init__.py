"""Paddle's printed text: what `str(program)` gives, and what its logs hold."""
