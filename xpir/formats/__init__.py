"""Programs and weights as files. `files.py` is the way in."""
