"""Fast NumPy routines on plain arrays, for the op definitions to call. They know no IR."""
