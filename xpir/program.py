"""A program with its weights: load it, transform it, save it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TextIO

from xdsl.dialects.builtin import ModuleOp

from xpir.dialects.verify import verify
from xpir.dialects.weights import Weights, weights_of
from xpir.formats.files import STANDARD_INPUT, find_program, format_program, load_model, save_model
from xpir.formats.versions import targeting
from xpir.garbage import without_collection

if TYPE_CHECKING:
    from xpir.runtime.calls import Kernels
    from xpir.runtime.runner import Runner
    from xpir.transforms.shard import Sharded


class Program:
    """An xDSL module of PIR ops. `source` is the file that it came from, if any."""

    def __init__(self, module: ModuleOp, source: Path | None = None) -> None:
        self.module = module
        self.source = source

    @property
    def weights(self) -> Weights:
        """The parameters' values by name, read on use."""
        return weights_of(self.module)

    @without_collection()
    def apply(
        self, passes: str, *, print_after_all: TextIO | None = None, timing: TextIO | None = None
    ) -> Self:
        """Run a pipeline such as "cse,dce" on this program, in place, and return it."""
        from xpir.transforms import run_pipeline

        run_pipeline(self.module, passes, print_after_all=print_after_all, timing=timing)
        return self

    def save(self, path: str | os.PathLike[str], *, paddle: str | None = None, generic: bool = False) -> None:
        """Write the program in the format that `path`'s extension names, with its weights beside it.

        `paddle`, such as "3.0", is the release that must be able to load it. Without that, the program keeps
        the format version that it came in. `generic` asks for MLIR's generic form.
        """
        verify(self.module)
        with targeting(self.module, paddle):
            save_model(self.module, Path(path), generic=generic, source=self.source)

    def info(self) -> dict[str, Any]:
        """What `xpir info --json` prints: shapes as formulas, constraints, counts and possible targets."""
        from xpir.summary import summarise

        return summarise(self.module)

    def set_shapes(self, shapes: Mapping[str, Sequence[int | None]]) -> Self:
        """Fix inputs' sizes, or free them with None. Sizes that the model cannot take are refused."""
        return self._operate("set_shapes", shapes)

    def set_outputs(self, values: Sequence[str]) -> Self:
        """Make these values, such as "%7" or "%conv2d_9", the outputs, and drop what they do not need."""
        return self._operate("set_outputs", _listed(values))

    def cut_before(self, op: str) -> Self:
        """Make the operands of the first op of this name the outputs, and drop the rest."""
        return self._operate("cut_before", op)

    def rename(self, names: Mapping[str, str]) -> Self:
        """Give inputs and outputs new names, by their old ones."""
        return self._operate("rename", names)

    def free_parameters(self, names: Sequence[str]) -> Self:
        """Make these parameters inputs, so that a training loop can change them from call to call."""
        return self._operate("free_parameters", _listed(names))

    def set_weights(self, arrays: Mapping[str, Any]) -> Self:
        """Give parameters new values, of the shapes and dtypes that they have."""
        return self._operate("set_weights", arrays)

    @without_collection()
    def grad(self, of: Sequence[str] = (), wrt: Sequence[str] = (), stop_gradient: bool = False) -> "Program":
        """A copy that also computes gradients: from an input NAME@GRAD for each output in `of`, an output
        NAME@GRAD for each input and parameter in `wrt`. By default, those are all that hold floats.
        """
        from xpir.dialects.create import make_context
        from xpir.transforms.grad import Grad

        module = self.module.clone()
        Grad(_listed(of), _listed(wrt), stop_gradient).apply(make_context(), module)
        return Program(module, self.source)

    def _operate(self, operation: str, argument: Any) -> Self:
        from xpir.transforms import surgery

        self.apply("kernel-to-pd-op")
        getattr(surgery, operation)(self.module, argument)
        return self

    @without_collection()
    def optimised(self, target: str = "onnx") -> "Program":
        """A copy, made ready for an export: to "onnx" or to "mlir"."""
        from xpir.transforms.erase_placements import erase_placements

        erase_placements(module := self.module.clone())
        return Program(module, self.source).apply(
            f"kernel-to-pd-op,remove-inplace,optimize{{target={target}}}"
        )

    @without_collection()
    def compile(
        self, engine: str = "numpy", *, kernels: "Kernels | None" = None, optimise: bool = True
    ) -> "Runner":
        """A function from arrays to arrays, both by name. Later changes to this program do not reach it.

        `kernels` gives the NumPy engine Python functions for further ops, by their full names.
        """
        from xpir.runtime.runner import Runner

        return Runner(self.module, engine, kernels, optimise)

    @without_collection()
    def shard(self, mesh: str = "", splits: Iterable[str] = (), **options: Any) -> "Sharded":
        """Spread a copy over a mesh, as `xpir shard` does. The options are `auto`, `memory` and `shapes`."""
        from xpir.transforms.shard import Sharded

        return Sharded(self.module, mesh, _listed(splits), **options)

    @without_collection()
    def export(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Optimise a copy, and write it as ONNX, which takes `opset`, or as upstream MLIR, by extension."""
        from xpir.export import export

        target = "onnx" if Path(path).suffix.lower() == ".onnx" else "mlir"
        export(self.optimised(target).module, Path(path), **options)

    def view(self, path: str | os.PathLike[str], inputs: Mapping[str, Any] | None = None) -> None:
        """Draw it, as .svg or .html. With `inputs`, it is run, and each op shows its time."""
        from xpir.view.files import draw

        title = "program" if self.source is None else f"{self.source.parent.name}/{self.source.name}"
        draw(self.module, Path(path), title, inputs)

    def __deepcopy__(self, _: dict[int, Any]) -> "Program":
        return Program(self.module.clone(), self.source)  # weights never change, so they can be shared

    def __str__(self) -> str:
        return format_program(self.module, ".mlir")


def _listed(names: Iterable[str]) -> tuple[str, ...]:
    """A string is one name, not a sequence of letters."""
    return (names,) if isinstance(names, str) else tuple(names)


def load(path: str | os.PathLike[str]) -> Program:
    """Read and verify a program file, the one model in a folder, or standard input ("-")."""
    file = find_program(Path(path))
    return Program(load_model(file), None if file == STANDARD_INPUT else file.absolute())
