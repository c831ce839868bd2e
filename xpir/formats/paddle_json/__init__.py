"""Paddle's program file, versions 1 to 4."""
