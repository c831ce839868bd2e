"""Types, attributes and ops of PIR, as xDSL dialects."""
