"""Building a new program from Python."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue

from xpir.builder.emitter import Emitter
from xpir.dialects.catalog import Signature
from xpir.errors import InputError, XpirError
from xpir.ops.analysis import infer_shapes
from xpir.ops.definition import Arguments
from xpir.ops.replay import locate
from xpir.ops.tensor import Tensor, Value


class Builder(Emitter):
    """Inside `with Builder() as builder:`, `op` and the tensor operators add ops to `builder.module`."""

    def __init__(self) -> None:
        self.module = ModuleOp([])
        super().__init__(infer_shapes(self.module))
        self._inputs: set[str] = set()
        self._outputs: set[str] = set()

    def input(self, name: str, shape: Sequence[int | None], dtype: str = "float32") -> Tensor:
        """A size of None or -1 is dynamic."""
        self._declare(name, self._inputs)
        sizes = tuple(-1 if size is None else size for size in shape)
        return self.new_input(name, Tensor(sizes, dtype))

    def output(self, name: str, value: Tensor) -> None:
        self._declare(name, self._outputs)
        self.new_output(name, value, len(self._outputs) - 1)

    def _declare(self, name: str, taken: set[str]) -> None:
        if name in taken:
            raise InputError(f"the name {name!r} is already taken")
        if self.point.block is not self.module.body.block:
            raise InputError(f"{name!r} must be declared outside cond and while_loop")
        taken.add(name)

    def value_of(self, value: Value) -> SSAValue:
        found = super().value_of(value)
        if found not in self.shapes.values:
            raise InputError(f"{value} belongs to another program")
        block = found.owner if isinstance(found.owner, Block) else found.owner.parent
        if block is not self.module.body.block and block is not None and block.parent is not None:
            raise InputError(
                f"{value} was made in a branch or a loop body that has ended; return it from there"
            )
        return found

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        try:
            return super().call(signature, arguments)
        except XpirError as error:
            locate(error, signature.name, list(arguments.values()))
            raise
