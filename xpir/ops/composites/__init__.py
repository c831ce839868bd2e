"""Ops that are written in terms of other ops, a family to a file."""
