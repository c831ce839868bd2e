"""What every PIR op class shares: cheap creation, and the flags that Paddle keeps for each result."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar, Self, TypeVar, cast

from xdsl.dialects.builtin import ArrayAttr, LocationAttr, UnknownLoc
from xdsl.ir import Attribute, Operation, OpResult, Region, SSAValue, SSAValues, Use
from xdsl.irdl import IRDLOperation
from xdsl.utils.exceptions import VerifyException

from xpir.dialects.attributes import from_python, has_kind, kind_of, to_python
from xpir.dialects.catalog import Signature

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

STOP_GRADIENT = "stop_gradient"
PERSISTABLE = "persistable"
NO_LOCATION = UnknownLoc()

OpT = TypeVar("OpT", bound=Operation)


class PirOp(IRDLOperation):
    """The base of all ops in PIR's dialects."""

    SIGNATURE: ClassVar[Signature | None] = None
    PADDLE_NAME: ClassVar[str | None] = None
    """Paddle's name for the op, where it differs from ours."""
    KINDS: ClassVar[dict[str, str]] = {}
    """The kind of each attribute that the op declares."""
    DEFAULTS: ClassVar[dict[str, Attribute]] = {}

    FLAGS: ClassVar[frozenset[str]] = frozenset((STOP_GRADIENT, PERSISTABLE))
    """The attributes that hold one bool for each result."""
    LABEL: ClassVar[str | None] = None
    """The string attribute that the custom syntax shows bare, and that names the result."""
    REGION_KEYWORDS: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def implied_attributes(
        cls, operands: Sequence[SSAValue], result_types: Sequence[Attribute]
    ) -> dict[str, Attribute]:
        """The attributes that need no mention, in a new dictionary."""
        implied = cls.DEFAULTS.copy()
        if result_types and STOP_GRADIENT not in implied:
            implied[STOP_GRADIENT] = usual_stop_gradient(operands, len(result_types))
        return implied

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cast(Self, _assembly().parse_op(cls, parser))

    def print(self, printer: Printer) -> None:
        _assembly().print_op(self, printer)

    def verify(self, verify_nested_ops: bool = True) -> None:
        from xpir.dialects.pd_dist import as_xdsl_error, verify_distribution  # its ops derive from this class

        try:
            self.check_attributes()
            with as_xdsl_error():
                verify_distribution(self)
        except VerifyException as error:
            self.emit_error(f"Operation does not verify: {error}", error)
        super().verify(verify_nested_ops)

    def check_attributes(self) -> None:
        check_kinds(self, self.KINDS)


def check_kinds(op: Operation, kinds: dict[str, str]) -> None:
    for name, attribute in op.attributes.items():
        kind = "bool[]" if name in (STOP_GRADIENT, PERSISTABLE) else kinds.get(name)
        if kind is not None and not has_kind(attribute, kind):
            raise VerifyException(f"attribute '{name}': {kind} expected, {_kind_text(attribute)} found")


@cache
def _assembly() -> ModuleType:
    return import_module("xpir.dialects.assembly")


def _kind_text(attribute: Attribute) -> str:
    if isinstance(attribute, ArrayAttr) and attribute.data:
        return " and ".join(dict.fromkeys(f"{kind_of(member)}[]" for member in attribute.data))
    return "string" if kind_of(attribute) == "str" else kind_of(attribute)


def new_op(
    cls: type[OpT],
    operands: Sequence[SSAValue],
    attributes: dict[str, Attribute],
    result_types: Sequence[Attribute],
    location: LocationAttr | None = None,
    regions: Sequence[Region] = (),
) -> OpT:
    """`cls.create`, in a fraction of the time. The op takes `attributes` as its own dictionary."""
    op = object.__new__(cls)
    uses = []
    for index, operand in enumerate(operands):
        following = operand.first_use
        use = operand.first_use = Use(op, index, None, following)
        if following is not None:
            following._prev_use = use
        uses.append(use)
    op._operands = SSAValues(operands)
    op._operand_uses = tuple(uses)
    if len(result_types) == 1:
        op.results = SSAValues((OpResult(result_types[0], op, 0),))
    else:
        op.results = SSAValues([OpResult(type, op, index) for index, type in enumerate(result_types)])
    op.properties = {}
    op.attributes = attributes
    op.location = NO_LOCATION if location is None else location
    for region in regions:
        op.add_region(region)
    return op


def flag_of(value: SSAValue, name: str) -> bool | None:
    """A value's `stop_gradient` or `persistable` flag; None if it has none."""
    if type(value) is not OpResult or (flags := value.op.attributes.get(name)) is None:
        return None
    flags = to_python(flags)
    return flags[value.index] if type(flags) is tuple and value.index < len(flags) else None


@cache
def same_flags(flag: bool, count: int) -> Attribute:
    return from_python((flag,) * count, "bool[]")


def usual_stop_gradient(operands: Sequence[SSAValue], result_count: int) -> Attribute:
    """The flags that Paddle gives a new op: gradients flow if they flow to any operand."""
    for operand in operands:
        if flag_of(operand, STOP_GRADIENT) is False:
            return same_flags(False, result_count)
    return same_flags(True, result_count)
