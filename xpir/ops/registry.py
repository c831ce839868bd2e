"""The kernel registry: which kernels the op definitions give, and which one serves a call."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from xpir.dialects.catalog import Signature
from xpir.ops.definition import Composite, Rules, definition_of
from xpir.ops.dtypes import HALVES

# How Paddle calls its kernels; nothing in a definition tells. A mixed kernel may hand a call to the CPU's.
_LEGACY = frozenset({"c_allreduce_sum", "send_v2", "recv_v2", "lrn"})
_ONEDNN_MIXED = frozenset({"cast", "max", "mean", "min", "pad3d", "pool2d", "sum"})
_ONEDNN = _ONEDNN_MIXED | {
    *("abs", "add", "add_n", "batch_norm", "bilinear_interp", "clip", "concat", "conv2d", "conv2d_transpose"),
    *("conv3d", "depthwise_conv2d", "divide", "elu", "exp", "expand", "flatten", "gelu", "hardswish"),
    *("layer_norm", "leaky_relu", "log_softmax", "lrn", "matmul", "mish", "multiply", "nearest_interp"),
    *("prelu", "relu", "relu6", "reshape", "round", "scale", "sigmoid", "slice", "softmax", "softplus"),
    *("sqrt", "squeeze", "stack", "subtract", "swish", "tanh", "transpose"),
}
_ONEDNN_DTYPES = ("float32", "bfloat16")


class Kernel(NamedTuple):
    form: Literal["phi", "phi_mixed", "legacy", "custom"]
    backend: Literal["CPU", "ONEDNN"]
    dtype: str | None  # None for a call that has no tensor


class Registry:
    """Every definition is a CPU kernel. `supplied` names further ops, whose kernels the caller brings."""

    def __init__(self, supplied: Collection[str] = (), onednn: bool = False) -> None:
        self.supplied = supplied
        self.onednn = onednn

    def select(self, signature: Signature, dtype: str | None, plain: bool = False) -> Kernel | None:
        """oneDNN's kernel, unless `plain`; else the CPU's; else, for 16-bit floats, the CPU's for float32."""
        dialect, _, name = signature.name.partition(".")
        name = name.removesuffix("_")
        form = "custom" if dialect == "custom_op" else "legacy" if name in _LEGACY else "phi"
        if self._has(signature, dtype):
            has_onednn = dialect == "pd_op" and name in _ONEDNN and dtype in _ONEDNN_DTYPES
            if self.onednn and has_onednn and not plain:
                return Kernel("phi_mixed" if name in _ONEDNN_MIXED else form, "ONEDNN", dtype)
            return Kernel(form, "CPU", dtype)
        if dtype in HALVES and self._has(signature, "float32"):
            return Kernel(form, "CPU", "float32")
        return None

    def _has(self, signature: Signature, dtype: str | None) -> bool:
        if signature.name in self.supplied:
            return True
        definition = definition_of(signature.name)
        if isinstance(definition, Composite):
            # A cast would hide an in-place op's write, so such an op widens its operands by itself.
            return not (definition.widen and dtype in HALVES) or bool(signature.inplace)
        if isinstance(definition, Rules):
            dtypes = getattr(definition.rules, "KERNEL_DTYPES", None)
            return dtypes is None or dtype in dtypes
        return definition is not None
