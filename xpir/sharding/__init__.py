"""Spreading a program over a mesh of ranks: placements, their plan, and each rank's program."""

MANIFEST = "ranks.xpir.json"  # the file that marks a folder of ranks
