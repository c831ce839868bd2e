"""The engines that can run a program, each imported on first use."""

NUMPY = "numpy"

# Each other engine's function within the xpir package. It takes a module, which it may change, and returns
# a function from a list of the inputs to the outputs, both in order.
OTHER_ENGINES: dict[str, str] = {}

ENGINES = (NUMPY, *OTHER_ENGINES)
