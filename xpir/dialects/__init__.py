"""Types, attributes and ops of PIR, as xDSL dialects."""

CATALOG_DIALECTS = ("pd_op", "cinn_op", "custom_op")
# Each of these is the DIALECT in this package's module of the same name.
WRITTEN_DIALECTS = ("pir", "pir_cf", "pir_vec", "pd_dist", "pd_kernel")
DIALECT_NAMES = CATALOG_DIALECTS + WRITTEN_DIALECTS
