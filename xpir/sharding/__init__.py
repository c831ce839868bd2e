"""Spreading a program over a mesh of ranks: placements, their plan, and each rank's program."""
