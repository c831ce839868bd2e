"""Ops that carry their own rules, a family to a file."""
