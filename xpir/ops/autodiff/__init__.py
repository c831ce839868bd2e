"""Reverse-mode differentiation of anything that is written in ops, on any tracer."""
