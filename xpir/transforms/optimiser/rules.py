"""What a rule is written with: a view of one op as a call, and questions about the tensors around it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern

from xpir.dialects import catalog
from xpir.dialects.aliasing import all_ops
from xpir.dialects.attributes import to_python
from xpir.dialects.create import signature_of
from xpir.errors import LimitError
from xpir.ops import Tensor, op
from xpir.ops.context import current
from xpir.ops.tensor import Value
from xpir.symbolic import Undecided
from xpir.transforms.dce import remove_dead_ops
from xpir.transforms.optimiser.constants import parameter_name
from xpir.transforms.optimiser.editor import Editor

Target: TypeAlias = Literal["paddle", "onnx", "numpy", "mlir"]
# What stands for the op's first result, or for any tensors from there on; None where the rule does not apply.
Replacement: TypeAlias = Tensor | Mapping[Tensor, Tensor] | None
F = TypeVar("F", bound=Callable[..., Any])
_MOST_USES = 32


def editor() -> Editor:
    return current()  # pyright: ignore[reportReturnType]


class Call:
    """An op, with its arguments as attributes, in the forms that its definition receives."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.name = operation.name.removeprefix("pd_op.")

    def __getattr__(self, name: str) -> Any:
        operation = self.operation
        if name == "out":
            value = editor().shapes[operation.results[0]]
        elif name in (places := _operand_places(operation.name)):
            position, operand = places[name]
            value = _read(operation.operands[position])
            value = editor().attribute(operand, value) if operand.mutable else value
        elif name in operation.attributes:
            value = to_python(operation.attributes[name])
        else:
            raise AttributeError(name)
        setattr(self, name, value)
        return value

    @cached_property
    def tensors(self) -> list[Value]:
        """The operands, in order."""
        return [_read(value) for value in self.operation.operands]

    @property
    def has_one_result(self) -> bool:
        """Whether nothing reads the results after the first."""
        results = self.operation.results
        return len(results) == 1 or all(result.first_use is None for result in results[1:])

    def again(self, name: str | None = None, **changes: Any) -> Any:
        """Call this op, or one that takes the same arguments, anew."""
        name = f"pd_op.{name or self.name}"
        keys = catalog.signature(name).arguments  # pyright: ignore[reportOptionalMemberAccess]
        return op[name](**{key: changes[key] if key in changes else getattr(self, key) for key in keys})


@cache
def _operand_places(name: str) -> dict[str, tuple[int, catalog.Operand]]:
    signature = catalog.signature(name)
    return {each.name: (i, each) for i, each in enumerate(signature.operands)} if signature else {}


def _read(value: SSAValue) -> Value:
    return editor().shapes[value]


def _call(operation: Operation, names: Sequence[str]) -> Call | None:
    if names and operation.name.removeprefix("pd_op.") not in names:
        return None
    return Call(operation) if editor().is_function(operation) else None


def producer(x: Tensor, *names: str) -> Call | None:
    """The op whose first result `x` is, if it has one of these names. A rule never looks out of its block."""
    value = x.value
    if not isinstance(value, OpResult) or value.index or value.op.parent is not editor().point.block:
        return None
    call = _call(value.op, names)
    return call if call and call.has_one_result else None


def private_producer(x: Tensor, *names: str) -> Call | None:
    """The same, where `x` has one use, so that the op goes when that use does."""
    return producer(x, *names) if is_private(x) else None


def is_private(x: Tensor) -> bool:
    return isinstance(x.value, SSAValue) and x.value.has_one_use()


def consumers(x: Tensor, *names: str) -> list[Call | None]:
    """For each use, the op if it has one of these names and is in the same block, and else None.

    To keep the time linear, the uses past a few count as one None.
    """
    block = editor().point.block
    users = [use.operation for use in islice(x.value.uses, _MOST_USES)]
    calls = [_call(user, names) if user.parent is block else None for user in users]
    return calls + [None] * (len(calls) == _MOST_USES)


def sole_consumer(x: Tensor, *names: str) -> Call | None:
    call = consumers(x, *names)[0] if is_private(x) else None
    return call if call and call.has_one_result else None


def array(x: Any) -> np.ndarray | None:
    """A tensor's contents, if they are the same in every run and at hand."""
    return editor().constants.get(x.value) if isinstance(x, Tensor) else None


def is_constant(x: Tensor) -> bool:
    return x.value in editor().constants


def weight(values: np.ndarray, like: Tensor) -> Tensor:
    """A constant of the dtype of `like`, named after it."""
    return editor().constant(np.asarray(values, like.dtype), parameter_name(like.value) or "folded")


def rule(*names: str) -> Callable[[F], F]:
    """Marks a method of an Optimisation as a rule for these ops; with none, for every op."""

    def mark(method: F) -> F:
        method.ops = [name if "." in name else f"pd_op.{name}" for name in names]
        return method

    return mark


@dataclass(frozen=True)
class Optimisation(ModulePass):
    """A pass made of rules, which are tried on each op in the order in which they are written."""

    target: Target = "paddle"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        remove_dead_ops(op)
        self.rewrite(program := Editor(op))
        program.finish()

    def rewrite(self, program: Editor) -> None:
        rules = [getattr(self, name) for name, each in vars(type(self)).items() if hasattr(each, "ops")]
        with np.errstate(all="ignore"):
            _Walker(_Rules(program, rules), apply_recursively=False).rewrite_module(program.module)


class _Walker(PatternRewriteWalker):
    """Visits only the ops that a rule is for."""

    def _populate_worklist(self, op: Any) -> None:
        pattern: Any = self.pattern
        for each in reversed(all_ops(pattern.program.module)):
            if pattern.rules_for(each.name) and each not in pattern.program.frozen:
                self._worklist.push(each)


class _Rules(RewritePattern):
    def __init__(self, program: Editor, rules: Sequence[Any]) -> None:
        self.program = program
        self.rules_for = cache(lambda name: [each for each in rules if name in each.ops or not each.ops])

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        rules, program = self.rules_for(op.name), self.program
        call = Call(op)
        if signature_of(op) is not None and not (program.is_function(op) and call.has_one_result):
            return
        program.on_erase = rewriter.handle_operation_removal
        with program.before(op):
            for each in rules:
                try:
                    new = each(call)
                except (Undecided, LimitError):  # it depends on a size, or on data, or grows too large
                    program.substitute([])
                    continue
                if new is not None:
                    pairs = [(call.out, new)] if isinstance(new, Tensor) else new.items()
                    program.substitute([(old.value, tensor) for old, tensor in pairs])
                    return
