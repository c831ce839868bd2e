"""The optimiser: one pass a file, each a set of rules, and `pipeline.py`, which runs them all."""
