"""Checks that a program is well formed, and says where and why if it is not."""

from xdsl.dialects.builtin import ModuleOp, StringAttr, TensorType, TupleType
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from xpir import limits
from xpir.dialects.aliasing import defined_values
from xpir.dialects.attributes import LAYOUTS
from xpir.dialects.base import PirOp
from xpir.dialects.create import describe
from xpir.dialects.pd_dist import verify_distribution
from xpir.dialects.pir import LATEST_VERSION, TRAINABLE, VERSION, ParameterOp, file_header
from xpir.dialects.types import TENSOR_WRAPPERS, dtype_of, shape_of, storage_of
from xpir.errors import LimitError, VerifyError, XpirError

_ANY_NAME = {"parameter_name": None}  # Parameters that differ only in name share a form.


def verify(module: ModuleOp) -> None:
    """Raises VerifyError or LimitError at the first fault. Unknown ops pass."""
    version, trainable = file_header(module)
    if type(version) is not int or not 1 <= version <= LATEST_VERSION or type(trainable) is not bool:
        raise VerifyError(f"{VERSION} must be 1 to {LATEST_VERSION}, and {TRAINABLE} true or false")
    if len(module.body.blocks) != 1:
        raise VerifyError(f"a program is one block, not {len(module.body.blocks)}")
    _Verifier().check_region(module.body, 0)


class _Verifier:
    def __init__(self) -> None:
        self.visible: set[int] = set()
        self.count = 0
        # Types and attributes are shared, so most ops repeat a form that has already passed.
        self.good_forms: set[tuple] = set()
        self.good_types: set[int] = set()

    def check_region(self, region: Region, depth: int) -> None:
        visible, good_forms = self.visible, self.good_forms
        for block in region.blocks:
            defined: list[SSAValue] = list(block.args)
            visible.update(map(id, defined))
            op = block.first_op
            while op is not None:
                self.count += 1
                if self.count > limits.MAX_OPS:
                    raise LimitError(f"the program has more than {limits.MAX_OPS:,} ops")
                attributes = op.attributes
                if type(op) is ParameterOp and type(attributes.get("parameter_name")) is StringAttr:
                    attributes = attributes | _ANY_NAME
                form = [type(op), len(op.results), *attributes, *map(id, attributes.values())]
                for operand in op._operands:
                    if id(operand) not in visible:
                        raise _undefined(op, operand)
                    form.append(id(operand._type))
                if op.regions:
                    self._check_regions(op, depth + 1)
                for result in op.results:
                    visible.add(id(result))
                    form.append(id(result._type))
                if depth:
                    defined += op.results
                if (key := tuple(form)) not in good_forms or op.regions or op._successors:
                    self._check_op(op)
                    if op.has_trait(IsTerminator, value_if_unregistered=False):
                        _check_terminator(op, depth)
                    else:
                        good_forms.add(key)
                op = op._next_op
            visible.difference_update(map(id, defined))

    def _check_regions(self, op: Operation, depth: int) -> None:
        if depth > limits.MAX_NESTING:
            raise LimitError(f"regions nest more than {limits.MAX_NESTING} deep", place=op.name)
        for region in op.regions:
            self.check_region(region, depth)

    def _check_op(self, op: Operation) -> None:
        try:
            for value in defined_values(op):
                if id(value.type) not in self.good_types:
                    _check_type(value.type)
                    self.good_types.add(id(value.type))
            if isinstance(op, PirOp):
                op.check_attributes()
            op.verify_()
            verify_distribution(op)
        except VerifyException as error:
            raise VerifyError(" ".join(str(error).split()), place=describe(op)) from None
        except XpirError as error:
            error.place = describe(op)
            raise


def _check_type(type: Attribute) -> None:
    if isinstance(type, TupleType):
        for member in type.types:
            _check_type(member)
    elif isinstance(type, (TensorType, *TENSOR_WRAPPERS)):
        dtype_of(type)
        if (rank := len(shape_of(type))) > limits.MAX_RANK:
            raise LimitError(f"a tensor has rank {rank}; the limit is {limits.MAX_RANK}")
        if max(shape_of(type), default=0) >= 2**63:
            raise LimitError("a tensor's size does not fit in 64 bits")
        if (layout := storage_of(type)[0]) not in LAYOUTS:
            raise VerifyError(f"a tensor has the unknown layout {layout!r}")


def _check_terminator(op: Operation, depth: int) -> None:
    if not depth or op.next_op is not None:
        raise VerifyError("it must be the last op in the region of another op", place=describe(op))


def _undefined(op: Operation, operand: SSAValue) -> VerifyError:
    index = list(op.operands).index(operand)
    return VerifyError(
        f"operand {index} is used before its definition, or outside its region", place=describe(op)
    )
