"""The signature of every Paddle op: its operands, attributes, results and traits.

`catalog.tsv` holds one row an op, written by `tools/make_catalog.py`. A row is parsed on first use.
Its columns are the name, the arguments in the order of Paddle's API, the results, the kernel and the traits:

    pd_op.clip_ | x: tensor; min: $Scalar(float32); max: $Scalar(float32) | out: tensor = x | clip | -

`?` marks what may be absent, `[]` a list, `...` any number of operands, and `$` a mutable attribute (one that
programs pass as an operand). A result `= x` overwrites operand x, `~ x` shares its memory, and `=~ x` is an
in-place view, such as that of `reshape_`.
"""

import json
import os
import re
import struct
from collections.abc import Mapping
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

from xpir.errors import VerifyError


class _Required(Enum):
    REQUIRED = "REQUIRED"

    def __repr__(self) -> str:
        return self.value


REQUIRED = _Required.REQUIRED
"""The default of an argument that has none."""

CONTAINERS = ("tensor", "rows", "coo", "csr", "array")
"""What a value can be: a dense tensor, selected rows, a sparse COO or CSR tensor, or a tensor array."""


class Operand(NamedTuple):
    name: str
    optional: bool = False
    is_list: bool = False
    mutable: str | None = None  # "IntArray" or "Scalar"
    element: str | None = None  # the dtype of the constant that Paddle makes for a mutable attribute
    default: Any = REQUIRED  # None for an optional operand
    container: str = "tensor"
    is_variadic: bool = False  # any number of operands, not one list; always the last


class Attribute(NamedTuple):
    name: str
    kind: str  # bool i32 i64 f32 f64 str Scalar, those with "[]", IntArray, DataType, Place or DataLayout
    default: Any = REQUIRED
    element: str | None = None  # the dtype in which Paddle writes a Scalar; it reads any


class Result(NamedTuple):
    name: str
    is_list: bool = False
    optional: bool = False
    container: str = "tensor"
    is_intermediate: bool = False  # kept for the gradient: Paddle's API does not return it


class Signature(NamedTuple):
    name: str
    operands: tuple[Operand, ...]
    attributes: tuple[Attribute, ...]
    results: tuple[Result, ...]
    arguments: tuple[str, ...]  # operand and attribute names, in the order of Paddle's API
    inplace: Mapping[int, int] = {}  # result index: the operand that it overwrites
    views: Mapping[int, int] = {}  # result index: the operand whose memory it shares
    has_effects: bool = False  # it matters even when its results are unused
    is_random: bool = False  # it may draw random numbers, so two equal calls can differ
    kernel: str = ""


_signatures: dict[str, Signature] = {}


def signature(name: str) -> Signature | None:
    """The signature of an op by its full name, such as "pd_op.softmax"; None for an unknown op."""
    known = _signatures.get(name)
    if known is None and name in _rows():
        known = _signatures[name] = parse_row(name, _rows()[name])
    return known


def names() -> list[str]:
    """The full name of every op with a signature, sorted."""
    return sorted(_rows().keys() | _signatures.keys())


def register(new: Signature) -> None:
    """Add a custom op. Registering the same signature again does nothing."""
    if signature(new.name) not in (None, new):
        raise VerifyError("this op already has another signature", place=new.name)
    _signatures[new.name] = new


@cache
def _rows() -> dict[str, str]:
    with open(os.path.join(os.path.dirname(__file__), "catalog.tsv"), encoding="utf-8") as file:
        return dict(line.split("\t", 1) for line in file.read().splitlines()[1:])


_ARGUMENT = r"(\w+): (\$?)(\w+)(\[\]|\.\.\.)?(\??)(?:\((\w+)\))?(?: = (.*))?"
_RESULT = r"(\w+): (\w+)(\[\])?(\??)( intermediate)?(?: (=?~?) (\w+))?"


def parse_row(name: str, row: str) -> Signature:
    """The signature that a catalog row states; `row` is the text after the name."""
    argument_column, result_column, kernel, traits = row.split("\t")
    arguments = [_parse_argument(*fields) for fields in _items(_ARGUMENT, argument_column)]
    # Mutable attributes come after the tensors, wherever the API takes them.
    operands = sorted((a for a in arguments if isinstance(a, Operand)), key=lambda a: a.mutable is not None)
    position = {operand.name: index for index, operand in enumerate(operands)}
    results, inplace, views = [], {}, {}
    for index, fields in enumerate(_items(_RESULT, result_column)):
        result, container, is_list, optional, intermediate, alias, operand = fields
        results.append(Result(result, bool(is_list), bool(optional), container, bool(intermediate)))
        if "=" in alias:
            inplace[index] = position[operand]
        if "~" in alias:
            views[index] = position[operand]
    return Signature(
        name,
        tuple(operands),
        tuple(a for a in arguments if isinstance(a, Attribute)),
        tuple(results),
        tuple(a.name for a in arguments),
        inplace,
        views,
        has_effects="effects" in traits,
        is_random="random" in traits,
        kernel="" if kernel == "-" else kernel,
    )


def _items(pattern: str, column: str) -> list[tuple[str, ...]]:
    return re.findall(f"^{pattern}$", column.replace("; ", "\n"), re.MULTILINE)


def _parse_argument(
    name: str, mutable: str, kind: str, many: str, optional: str, element: str, text: str
) -> Operand | Attribute:
    if kind in CONTAINERS:
        default = None if optional else REQUIRED
        return Operand(name, bool(optional), many == "[]", None, None, default, kind, many == "...")
    default = _frozen(json.loads(text), kind == "f32" or element == "float32") if text else REQUIRED
    if mutable:
        return Operand(name, mutable=kind, element=element, default=default)
    return Attribute(name, kind + many, default, element or None)


def _frozen(value: Any, is_single: bool) -> Any:
    """A default as a program would hold it: lists are tuples, and an f32 has an f32's precision."""
    if isinstance(value, list):
        return tuple(_frozen(item, is_single) for item in value)
    return struct.unpack("f", struct.pack("f", value))[0] if is_single else value
