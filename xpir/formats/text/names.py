"""How Paddle's printed text names ops and values, where that differs from its files."""

import re

from xdsl.ir import Operation

from xpir.dialects.attributes import to_python
from xpir.dialects.create import from_paddle_name, paddle_name
from xpir.dialects.pd_kernel import KERNEL_OPS, KernelOp, OneDnnKernelOp
from xpir.formats.text.old_forms import current_op_name

NULL_VALUE = "<<NULL VALUE>>"
VALUE = r"%[^\s,(){}\[\]]++"
KWARG_PREFIX = "%kwarg_"
OP_NAME = r'[^"\r\n]++'
ARGUMENT_ATTRIBUTES = "argument_attributes"
"""On a `while` or a `pir.kwarg`: a dictionary for each block argument, which only the text holds."""

_KERNEL_NAMES = {cls.PADDLE_NAME or cls.name: cls.name for cls in KERNEL_OPS}


def read_name(printed: str) -> str:
    """Our name for the op that the text calls `printed`."""
    if kernel := re.search(r"\((phi_kernel|legacy_kernel|custom_kernel)\)\Z", printed):
        return f"pd_kernel.{kernel[1]}"
    return _KERNEL_NAMES.get(printed) or from_paddle_name(current_op_name(printed))


def printed_name(op: Operation) -> str:
    if not isinstance(op, KernelOp) or isinstance(op, OneDnnKernelOp):
        return paddle_name(op)
    is_inplace = "is_inplace" in op.attributes and to_python(op.attributes["is_inplace"])
    return f"{op.kernel_name.data}{'_' if is_inplace else ''}({op.name.partition('.')[2]})"
