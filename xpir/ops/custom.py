"""Ops of the user's own, as Paddle saves them under `custom_op`."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from xpir.dialects import catalog
from xpir.dialects.catalog import REQUIRED, Attribute, Operand, Result, Signature
from xpir.dialects.types import numpy_dtype
from xpir.errors import UnsupportedError, VerifyError, XpirError
from xpir.ops.context import op
from xpir.ops.definition import Arguments, Composite, Primitive, Rules, define, definitions
from xpir.ops.tensor import Tensor, map_tensors, tensors_in

_SCALAR_KINDS = {"int": "i32", "float": "f32", "int64_t": "i64", "std::string": "str"}
# By the C++ type that PD_BUILD_OP states.
_KINDS = {
    "bool": "bool",
    **_SCALAR_KINDS,
    **{f"std::vector<{name}>": f"{kind}[]" for name, kind in _SCALAR_KINDS.items()},
}


def register_op(
    name: str,
    *,
    inputs: Sequence[str],
    outputs: Sequence[str],
    attributes: Mapping[str, str] | None = None,
    definition: Callable[..., Any] | None = None,
    kernel: Callable[..., Any] | None = None,
    infer: Callable[..., Any] | None = None,
    dtypes: Collection[str] | None = None,
) -> Callable[..., Any]:
    """Give `custom_op.NAME` a signature and a meaning, and return its builder function.

    A name in `inputs` or `outputs` ends in `[]` for a list, and then in `?` if it may be absent. `attributes`
    maps names to C++ types. The meaning is a `definition` in terms of other ops, or else a `kernel` on arrays
    (for `dtypes`; by default any) with the shape rule `infer`. All take the inputs, then the attributes.
    """
    name = name.removeprefix("custom_op.")
    full_name = f"custom_op.{name}"
    if not re.fullmatch(r"\w+", name, re.ASCII):
        raise VerifyError(f"{name!r} cannot be the name of an op")
    if (definition is None) == (kernel is None) or (kernel is None) != (infer is None):
        raise VerifyError(
            "give either a definition, or a kernel with its shape rule `infer`", place=full_name
        )
    if dtypes is not None and kernel is None:
        raise VerifyError("only a kernel has dtypes", place=full_name)
    if full_name in definitions():
        raise VerifyError("it is already registered", place=full_name)
    for dtype in dtypes or ():
        numpy_dtype(dtype)
    signature = _signature(full_name, inputs, outputs, attributes or {})
    catalog.register(signature)
    if kernel is not None and infer is not None:
        define([full_name], Rules(_primitive(signature, kernel, infer, dtypes), signature.arguments))
    elif definition is not None:
        define([full_name], _Defined(signature, definition))
    return op[full_name]


def _signature(
    name: str, inputs: Sequence[str], outputs: Sequence[str], types: Mapping[str, str]
) -> Signature:
    def parse(text: str) -> tuple[str, bool, bool]:
        if not (match := re.fullmatch(r"([A-Za-z]\w*)(\[\])?(\?)?", text, re.ASCII)):
            raise VerifyError(f"{text!r} cannot be the name of an input or an output", place=name)
        return match[1], bool(match[2]), bool(match[3])

    if isinstance(inputs, str) or isinstance(outputs, str):
        raise VerifyError("inputs and outputs are lists of names", place=name)
    operands = [
        Operand(key, optional, is_list, default=None if optional else REQUIRED)
        for key, is_list, optional in map(parse, inputs)
    ]
    kinds = {written.replace("std::", ""): kind for written, kind in _KINDS.items()}
    attributes = []
    for key, type in types.items():
        if (kind := kinds.get(str(type).replace("std::", "").replace(" ", ""))) is None:
            cause = f"attribute {key!r} cannot have the type {type}; the types are {', '.join(_KINDS)}"
            raise UnsupportedError(cause, place=name)
        attributes.append(Attribute(key, kind))
    names = tuple(item.name for item in (*operands, *attributes))
    if len(set(names)) < len(names):
        raise VerifyError("two of its inputs and attributes have the same name", place=name)
    results = tuple(Result(*parse(text)) for text in outputs)
    return Signature(name, tuple(operands), tuple(attributes), results, names, kernel=name)


def _call(role: str, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    try:
        return function(*arguments)
    except XpirError:
        raise
    except Exception as error:
        raise XpirError(f"its {role} raised {type(error).__name__}: {error}") from error


def _checked(role: str, returned: Any, signature: Signature) -> Any:
    """What a definition or a shape rule returned, which must be a tensor or a list for each output."""
    results = returned if isinstance(returned, tuple) else (returned,)
    if len(results) != len(signature.results):
        raise VerifyError(f"its {role} returned {len(results)} results for {len(signature.results)} outputs")
    for value, result in zip(results, signature.results, strict=True):
        members = value if isinstance(value, list) else [value]
        fits = isinstance(value, list) == result.is_list and all(isinstance(x, Tensor) for x in members)
        if not fits and not (value is None and result.optional):
            wanted = "a list of tensors" if result.is_list else "a tensor"
            raise VerifyError(
                f"its {role} must return {wanted} for {result.name}, not {type(value).__name__}"
            )
    return returned


class _Defined(Composite):
    def __init__(self, signature: Signature, body: Callable[..., Any]) -> None:
        super().__init__(body, signature.arguments, widen=False)
        self._signature = signature

    @property
    def takes(self) -> Collection[str]:
        return self._signature.arguments

    def expand(self, name: str, arguments: Arguments) -> Any:
        returned = _call("definition", self.body, [arguments[key] for key in self.takes])
        return _checked("definition", returned, self._signature)


def _primitive(
    signature: Signature,
    kernel: Callable[..., Any],
    infer: Callable[..., Any],
    dtypes: Collection[str] | None,
) -> type[Primitive]:
    class Custom(Primitive):
        KERNEL_DTYPES = dtypes

        def __init__(self, name: str, arguments: Arguments) -> None:
            super().__init__(name, {})  # an argument may be called `name` or `out`
            self._arguments = [arguments[key] for key in signature.arguments]

        def infer(self) -> Any:
            returned = _checked("shape rule", _call("shape rule", infer, self._arguments), signature)
            results = returned if isinstance(returned, tuple) else (returned,)
            return tuple(map_tensors(Tensor.like, value) for value in results)

        def kernel(self) -> Any:
            returned = _call("kernel", kernel, [map_tensors(_read_only, x) for x in self._arguments])
            results = returned if isinstance(returned, tuple) else (returned,)
            # Views, so that an array which the kernel keeps is never written into.
            made = tuple(map_tensors(_read_only, _as_tensors(value)) for value in results)
            _require_promised([_as_tensors(value) for value in made], self.out)
            return made

    return Custom


def _read_only(tensor: Tensor) -> np.ndarray:
    view = tensor.data.view()
    view.flags.writeable = False
    return view


def _as_tensors(value: Any) -> Any:
    return (
        None
        if value is None
        else list(map(Tensor.of, value))
        if isinstance(value, list)
        else Tensor.of(value)
    )


def _require_promised(made: Sequence[Any], promised: Sequence[Any]) -> None:
    def fits(actual: Tensor, rule: Tensor) -> bool:
        sizes = zip(actual.shape, rule.shape, strict=False)
        same_kind = (actual.dtype, actual.ndim) == (rule.dtype, rule.ndim)
        return same_kind and all(a == b or not isinstance(b, int) for a, b in sizes)

    actual, rules = list(tensors_in(made)), list(tensors_in(promised))
    if len(actual) != len(rules) or not all(map(fits, actual, rules)):
        raise VerifyError(f"its kernel returned {actual}, but its shape rule says {rules}")
