"""The two ways to give an op its meaning: a primitive is a class of rules, a composite is one function."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property
from importlib import import_module
from os import listdir
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from xpir.dialects import catalog
from xpir.errors import UnsupportedError
from xpir.ops.context import current
from xpir.ops.dtypes import HALVES, is_inexact
from xpir.ops.tensor import Tensor, Value, map_tensors, tensors_in

if TYPE_CHECKING:
    from xpir.ops.factors import Factors
    from xpir.ops.graph import Graph
    from xpir.ops.loops import Loops
    from xpir.symbolic import Dim

Arguments: TypeAlias = dict[str, Any]
Form: TypeAlias = Literal["kernel", "gradient", "factors", "linalg", "onnx", "for_paddle"]
Widen: TypeAlias = bool | Literal["first"]
F = TypeVar("F", bound=Callable[..., Any])
P = TypeVar("P", bound="type[Primitive]")

# Arguments that never change a result.
HINTS = frozenset({"place", "infer_flags", "use_cudnn"})
_DEFINITIONS: dict[str, Definition] = {}


class Primitive:
    """One call of a primitive. A subclass declares the arguments that it takes as annotations.

    A rule that is left out, or that returns NotImplemented, makes its step refuse the op by name.
    """

    name: str  # without its dialect

    def __init__(self, name: str, arguments: Arguments) -> None:
        self.__dict__.update(arguments)
        self.name = name

    @cached_property
    def out(self) -> Any:
        """The result, or a tuple of them."""
        return self.infer()

    def decompose(self) -> Any:
        """An unusual call in terms of other ops, so that the rules below see only the usual; else None."""
        return None

    def for_paddle(self) -> Arguments:
        """Arguments to change when the op is emitted, where Paddle's kernel accepts less than ours."""
        return {}

    def infer(self) -> Any:
        """The results' shapes and dtypes."""
        raise NotImplementedError

    def flops(self) -> Dim:
        """Arithmetic operations; a multiply and an add are two."""
        return 0

    def kernel(self) -> Any:
        """The results as arrays, from the operands' `data`, which it must not change."""
        return NotImplemented

    def symbolic(self) -> Any:
        """As `kernel`, where some of the data is an object array of Dims."""
        return NotImplemented

    def gradient(self, g: Any) -> Sequence[Value]:
        """The operands' gradients in order, given `g`, the gradient of `out`. None means zero."""
        return NotImplemented

    def factors(self) -> Factors:
        return NotImplemented

    def linalg(self, b: Loops) -> Any:
        return NotImplemented

    def onnx(self, g: Graph) -> Any:
        return NotImplemented


class Definition:
    """What tracers ask of an op's meaning."""

    def __init__(self, ignores: Collection[str]) -> None:
        self._ignores = ignores
        self._unread: dict[str, list[tuple[str, Any]]] = {}

    @property
    def takes(self) -> Collection[str]:
        """The names of the arguments that it reads."""
        raise NotImplementedError

    def expand(self, name: str, arguments: Arguments) -> Any:
        """The results in terms of other ops, or None if this call is primitive."""
        raise NotImplementedError

    def form(self, form: Form, name: str, arguments: Arguments, *target: Any, out: Any = None) -> Any:
        """The answer of one rule, or NotImplemented."""
        raise NotImplementedError

    def has(self, form: Form) -> bool:
        """Whether it has a rule of its own, which may still decline a call."""
        raise NotImplementedError

    def refuse_unread(self, signature: catalog.Signature, arguments: Arguments) -> None:
        """An argument that the definition does not read must be at its default: none is ever ignored."""
        unread = self._unread.get(signature.name)
        if unread is None:
            known = {*self.takes, *self._ignores, *HINTS}
            defaults = {item.name: item.default for item in signature.attributes}
            defaults |= {item.name: item.default if item.mutable else None for item in signature.operands}
            unread = self._unread[signature.name] = [
                item for item in defaults.items() if item[0] not in known
            ]
        for name, default in unread:
            if not _is_default(arguments[name], default):
                raise UnsupportedError(f"{signature.name} with {name}={arguments[name]!r} is not implemented")


def _is_default(value: Any, default: Any) -> bool:
    if isinstance(value, float) and isinstance(default, int | float):
        return abs(value - default) <= 1e-7 * abs(default)  # a file holds it rounded to float32
    return value == default or (value is None and default is catalog.REQUIRED)


class Rules(Definition):
    """The definition that a Primitive class gives."""

    def __init__(self, rules: type[Primitive], ignores: Collection[str]) -> None:
        super().__init__(ignores)
        self.rules = rules

    @cached_property
    def takes(self) -> Collection[str]:
        return {name for base in self.rules.__mro__ for name in getattr(base, "__annotations__", ())}

    def call(self, name: str, arguments: Arguments) -> Primitive:
        return self.rules(name.partition(".")[2].removesuffix("_"), arguments)

    def expand(self, name: str, arguments: Arguments) -> Any:
        return None if self.rules.decompose is Primitive.decompose else self.call(name, arguments).decompose()

    def form(self, form: Form, name: str, arguments: Arguments, *target: Any, out: Any = None) -> Any:
        call = self.call(name, arguments)
        if out is not None:
            call.out = out
        return getattr(call, form)(*target)

    def has(self, form: Form) -> bool:
        return getattr(self.rules, form) is not getattr(Primitive, form)


class Composite(Definition):
    """The definition that a function gives. Its decorators add a direct form for one target."""

    def __init__(self, body: Callable[..., Any], ignores: Collection[str], widen: Widen) -> None:
        super().__init__(ignores)
        self.body = body
        self.widen = widen
        self.forms: dict[Form, Callable[..., Any]] = {}

    @property
    def takes(self) -> Collection[str]:
        return _parameters(self.body).values()

    def _half(self, arguments: Arguments) -> str | None:
        """The 16-bit dtype from which this call is widened: that of its first floats."""
        if not self.widen:
            return None
        dtype = next((x.dtype for x in tensors_in(list(arguments.values())) if is_inexact(x.dtype)), None)
        return dtype if dtype in HALVES else None

    def expand(self, name: str, arguments: Arguments) -> Any:
        if (half := self._half(arguments)) is None:
            return _call(self.body, (), arguments)
        widened = {key: _recast(value, HALVES, "float32") for key, value in arguments.items()}
        signature = catalog.signature(name)
        assert signature is not None
        # As a call, so that float32's direct forms serve; but a write would reach only the cast.
        if signature.inplace:
            results = as_results(signature, _call(self.body, (), widened))
        else:
            results = current().call(signature, widened)
        count = 1 if self.widen == "first" else len(results)
        return *[_recast(value, ["float32"], half) for value in results[:count]], *results[count:]

    def form(self, form: Form, name: str, arguments: Arguments, *target: Any, out: Any = None) -> Any:
        if form not in self.forms or (form == "kernel" and self._half(arguments)):
            return NotImplemented
        if form == "kernel":
            arguments = {key: map_tensors(_data, value) for key, value in arguments.items()}
        return _call(self.forms[form], target, {"out": out, **arguments})

    def has(self, form: Form) -> bool:
        return form in self.forms

    def kernel(self, function: F) -> F:
        """`function(x, ...)` on arrays."""
        self.forms["kernel"] = function
        return function

    def gradient(self, function: F) -> F:
        """`function(g, out, x, ...)`, as Primitive.gradient."""
        self.forms["gradient"] = function
        return function

    def linalg(self, function: F) -> F:
        self.forms["linalg"] = function
        return function

    def onnx(self, function: F) -> F:
        self.forms["onnx"] = function
        return function

    def for_paddle(self, function: F) -> F:
        self.forms["for_paddle"] = function
        return function


def _recast(value: Value, dtypes: Collection[str], target: str) -> Value:
    return map_tensors(lambda x: x.astype(target) if x.dtype in dtypes else x, value)


def _data(tensor: Tensor) -> Any:
    return tensor.data


@cache
def _parameters(function: Callable[..., Any], skipped: int = 0) -> dict[str, str]:
    """The argument that each parameter names. One that is a Python keyword has a trailing underscore."""
    code = function.__code__
    names = code.co_varnames[skipped : code.co_argcount + code.co_kwonlyargcount]
    return {name: name.removesuffix("_") for name in names}


def _call(function: Callable[..., Any], leading: Sequence[Any], arguments: Mapping[str, Any]) -> Any:
    """A function receives the arguments that it names."""
    names = _parameters(function, len(leading)).items()
    return function(*leading, **{name: arguments[key] for name, key in names if key in arguments})


def define(names: Sequence[str], definition: Definition) -> None:
    for name in names:
        full_name = name if "." in name else f"pd_op.{name}"
        if full_name in _DEFINITIONS:
            raise ValueError(f"{full_name} is already defined")
        _DEFINITIONS[full_name] = definition


def primitive(*names: str, ignores: Collection[str] = ()) -> Callable[[P], P]:
    """Make a Primitive class the meaning of these ops. `ignores` lists arguments that change no result."""

    def register(rules: P) -> P:
        define(names, Rules(rules, ignores))
        return rules

    return register


def composite(
    *names: str, ignores: Collection[str] = (), widen: Widen = False
) -> Callable[[Callable[..., Any]], Composite]:
    """Make a function the meaning of these ops, or of the op that it is named after.

    With `widen`, 16-bit floats are computed in float32, and the results are rounded back. With "first", only
    the first is: the others are statistics, which Paddle keeps in float32.
    """

    def register(body: Callable[..., Any]) -> Composite:
        definition = Composite(body, ignores, widen)
        define(names or [body.__name__], definition)
        return definition

    return register


@cache
def definitions() -> Mapping[str, Definition]:
    """Every definition by op name. A new file in one of these packages is found with no more ado."""
    for package in ("xpir.ops.primitives", "xpir.ops.composites"):
        for file in sorted(listdir(import_module(package).__path__[0])):
            if file.endswith(".py") and not file.startswith("_"):
                import_module(f"{package}.{file.removesuffix('.py')}")
    return _DEFINITIONS


def definition_of(name: str) -> Definition | None:
    """An in-place op means what its plain op does; whoever runs it writes the result back."""
    known = definitions()
    found = known.get(name) or known.get(name.removesuffix("_"))
    if found is None and "_grad" in name:
        found = import_module("xpir.ops.autodiff.grad_ops").derived_definition(name)
    return found


def checked_definition(signature: catalog.Signature, arguments: Arguments) -> Definition:
    """The meaning of this very call, or a refusal."""
    definition = definition_of(signature.name)
    if definition is None:
        raise UnsupportedError(f"{signature.name} has no definition")
    definition.refuse_unread(signature, arguments)
    return definition


def as_results(signature: catalog.Signature, returned: Any) -> list[Value]:
    """What a rule returned, as one value for each result. Results that it left out are absent."""
    results = list(returned) if isinstance(returned, tuple) else [returned]
    return (results + [None] * len(signature.results))[: len(signature.results)]


def as_returned(results: Sequence[Value]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
