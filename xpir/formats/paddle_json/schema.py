"""The objects of Paddle's program file, and its short names.

Types and attributes stay raw JSON here: a program repeats a few of them many times, so each is decoded once.
"""

from msgspec import Raw, Struct, field

MAGIC = "pir"
PARAMETER_TAG = "p"
LAYER_PATH = "struct_name"
# A parameter's flags are lists of 0 and 1, in these orders.
PARAMETER_FLAGS = ("is_distributed", "is_parameter", "need_clip")
PARAMETER_RESULT_FLAGS = ("persistable", "stop_gradient", "trainable")

_DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf", "3": "custom_op"}
_PREFIXES = {dialect: prefix for prefix, dialect in _DIALECTS.items()}


def name_of_tag(tag: str) -> str:
    """Paddle's full name for an op, from the name in its file."""
    prefix, dot, rest = tag.partition(".")
    return "builtin.parameter" if tag == PARAMETER_TAG else _DIALECTS.get(prefix, prefix) + dot + rest


def tag_of_name(name: str) -> str:
    dialect, dot, rest = name.partition(".")
    return _PREFIXES.get(dialect, dialect) + dot + rest


class Tagged(Struct, gc=False):
    """A type or an attribute."""

    tag: str = field(name="#")
    data: Raw = field(name="D", default=Raw(b"null"))
    non_finite: str | None = field(name="VD", default=None)


class Named(Struct, gc=False):
    name: str = field(name="N")
    value: Raw = field(name="AT")


class Operand(Struct, gc=False):
    id: int = field(name="%")


class Result(Struct, gc=False):
    id: int = field(name="%")
    type: Raw = field(name="TT")


class Argument(Struct, gc=False):
    id: int = field(name="#")
    type: Raw = field(name="TT")
    key: str = ""


class Op(Struct, gc=False, forbid_unknown_fields=True):
    tag: str = field(name="#")
    attributes: list[Raw] = field(name="A")
    results: list[Result] | Result = field(name="O")
    operands: tuple[Operand, ...] = field(name="I", default=())
    result_attributes: Raw = field(name="OA", default=Raw(b"[]"))
    dist_attributes: tuple[Raw, ...] = field(name="DA", default=())
    layer_attributes: tuple[Raw, ...] = field(name="QA", default=())
    regions: "tuple[Region, ...]" = ()


class Block(Struct, gc=False, forbid_unknown_fields=True):
    ops: list[Op]
    args: tuple[Argument, ...] = ()
    kwargs: tuple[Argument, ...] = ()
    label: str = field(name="#", default="")


class Region(Struct, gc=False):
    blocks: list[Block]


class Program(Struct, gc=False):
    regions: list[Region]


class Header(Struct, gc=False):
    magic: str
    version: int
    trainable: bool = True


class File(Struct, gc=False):
    base_code: Header
    program: Raw
