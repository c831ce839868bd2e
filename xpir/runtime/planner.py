"""Turns a kernel program into steps: constants are computed, chains are fused, and lifetimes are found."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Block, Operation, SSAValue

from xpir.dialects.aliasing import all_ops
from xpir.dialects.attributes import to_python
from xpir.dialects.pd_kernel import KernelOp
from xpir.dialects.types import shape_of
from xpir.dialects.weights import weights_of
from xpir.errors import UnsupportedError, XpirError
from xpir.ops.interface import INPUTS, OUTPUTS, WEIGHTS
from xpir.ops.tensor import Opaque, Tensor, Value, tensors_in
from xpir.runtime.appending import Append, is_append
from xpir.runtime.calls import Call, Kernels, assign, borrowed, freeze
from xpir.runtime.chains import Chain
from xpir.runtime.formulas import Formula, formula_of
from xpir.runtime.steps import Frame, Plan, Step, place_of, source_name
from xpir.runtime.structure import structure_function
from xpir.runtime.sums import Summation, sum_from
from xpir.transforms.inplace import DONATED, kernel_aliases

# A constant that is larger than its operands by more elements than this is computed in each run instead.
MAX_GROWTH = 2**20


class _Link(NamedTuple):
    """An elementwise op, which may join its neighbours in a chain."""

    call: Call
    formula: Formula


class Planner:
    """Use it inside an Eager tracer."""

    def __init__(self, module: ModuleOp, kernels: Kernels) -> None:
        self.inputs: dict[str, int] = {}
        self.outputs: list[tuple[int | None, str, int]] = []  # column, name and slot
        self._weights, self._kernels = weights_of(module), kernels
        self._slots: dict[SSAValue | Operation | str, int] = {}
        self._constants: dict[SSAValue, Value] = {}
        self._variables: dict[str, Tensor] = {}
        ops = all_ops(module)
        self._has_writes = any(isinstance(op, KernelOp) and kernel_aliases(op) for op in ops)
        self._changing_weights = {
            str(to_python(op.attributes[WEIGHTS.get(op.name, "parameter_name")]))
            for op in ops
            if op.name == "pir.set_parameter" or (op.name in WEIGHTS and self._may_change(op.results[0]))
        }
        self.plan = self._plan(module.body.block)[0]
        self.variables = {self._slot(name): tensor for name, tensor in self._variables.items()}
        self.frame: list[Value] = [self._constants.get(key) for key in self._slots]  # pyright: ignore

    def _slot(self, key: SSAValue | Operation | str) -> int:
        """Each value, output or growing buffer (by its op), and weight that changes (by name) has one."""
        return self._slots.setdefault(key, len(self._slots))

    def _may_change(self, value: SSAValue) -> bool:
        """Lists, regions and outputs hand on the variable itself, so a write anywhere might reach it."""
        return self._has_writes and any(
            not isinstance(use.operation, KernelOp)
            or source_name(use.operation) in OUTPUTS
            or use.index in kernel_aliases(use.operation).values()
            for use in value.uses
        )

    def _plan(self, block: Block | None) -> tuple[Plan, set[int]]:
        """With the slots that it reads from outside."""
        if block is None:
            return Plan([], [], [], []), set()
        items: dict[Operation, Step | _Link] = {}
        yielded = []
        for op in block.ops:
            try:
                if op.name == "pir_cf.yield":
                    yielded = [self._slot(value) for value in op.operands]
                elif (item := self._item(op)) is not None:
                    items[op] = item
            except XpirError as error:
                if op.name not in WEIGHTS:  # those errors name the weight
                    error.place = error.place or place_of(op)
                raise
        steps = list(self._fused(list(self._with_sums(items))))[::-1]

        arguments = [self._slot(value) for value in block.args]
        local = {*arguments, *(slot for step in steps for slot in step.results)}
        if isinstance(block.parent_op(), ModuleOp):
            local |= set(self.inputs.values())
        local -= {slot for _, _, slot in self.outputs}
        needed = set(yielded)
        for step in reversed(steps):
            touched = {*step.operands, *step.captured, *step.results}
            step.dead = sorted((touched & local) - needed)
            needed |= touched
        return Plan(arguments, steps, yielded, sorted(local & {*yielded, *arguments})), needed - local

    def _item(self, op: Operation) -> Step | _Link | None:
        name = source_name(op)
        if name in INPUTS:
            self.inputs[_text(op, INPUTS[name])] = self._slot(op.results[0])
            return None
        if name in OUTPUTS:
            column = to_python(op.attributes["col"]) if "col" in op.attributes else None
            needs_step = not isinstance(op.parent_op(), ModuleOp) or any(x.first_use for x in op.results)
            slot = self._slot(op if needs_step else op.operands[0])
            self.outputs.append((column, _text(op, OUTPUTS[name]), slot))
            if not needs_step:
                return None
            results = [self._slot(key) for key in (op, *op.results)]
            return Step([op], lambda _, xs: xs * len(results), self._operands(op), results)
        if name in WEIGHTS:
            return self._weight(op, _text(op, WEIGHTS[name]))
        if name == "pir.set_parameter":
            return self._assignment(op, _text(op, "parameter_name"))
        if isinstance(op, KernelOp):
            call = Call(op, self._constants, self._kernels)
            if self._fold_call(call):
                return None
            if is_append(call, self._constants):
                return Step([op], Append(call, self._slot(op)), self._operands(op), self._results(op))
            formula = formula_of(call, self._constants)
            return self._call_step(call) if formula is None else _Link(call, formula)
        regions = [self._plan(region.first_block) for region in op.regions]
        function = structure_function(op, [plan for plan, _ in regions])
        is_plumbing = name == "pir.null" or name.startswith("pir_vec.")
        if is_plumbing and self._can_fold(op):
            results = function(Frame(), [self._constants[value] for value in op.operands])
            self._constants.update(zip(op.results, results, strict=True))
            return None
        captured = sorted({slot for _, slots in regions for slot in slots})
        return Step([op], function, self._operands(op), self._results(op), captured)

    def _operands(self, op: Operation) -> list[int]:
        return [self._slot(value) for value in op.operands]

    def _results(self, op: Operation) -> list[int]:
        return [self._slot(value) for value in op.results]

    def _call_step(self, call: Call) -> Step:
        return Step(
            [call.op], lambda _, operands: call(operands), self._operands(call.op), self._results(call.op)
        )

    # Weights and constants

    def _weight(self, op: Operation, name: str) -> Step | None:
        if op.results[0].first_use is None:
            return None
        if op.name == "pir.constant" and name not in self._weights:
            raise UnsupportedError(f"constant {name!r} has no values")
        if name not in self._changing_weights:
            self._constants[op.results[0]] = borrowed(self._weights[name])
            return None
        self._variables.setdefault(name, borrowed(self._weights[name]))
        return Step([op], lambda _, operands: operands, [self._slot(name)], self._results(op))

    def _assignment(self, op: Operation, name: str) -> Step:
        """It lasts for the rest of the run: the stored weights never change."""
        self._variables.setdefault(
            name, borrowed(self._weights[name] if self._weights.has_values(name) else 0)
        )

        def set_parameter(_: Frame, operands: list[Value]) -> list[Value]:
            freeze(operands[0])
            assign(operands[1], operands[0])
            return []

        return Step([op], set_parameter, [*self._operands(op), self._slot(name)], [])

    def _can_fold(self, op: Operation) -> bool:
        return all(value in self._constants for value in op.operands) and not (
            op.name != "pir.null" and any(map(self._may_change, op.results))
        )

    def _fold_call(self, call: Call) -> bool:
        op, signature = call.op, call.signature
        if (
            signature.has_effects
            or signature.is_random
            or call.supplied
            or call.views
            or not self._can_fold(op)
        ):
            return False
        operands = [self._constants[value] for value in op.operands]
        allowance = MAX_GROWTH + sum(tensor.data.size for tensor in tensors_in(operands))
        if any(
            math.prod(shape_of(type)) > allowance for type in op.result_types if isinstance(type, TensorType)
        ):
            return False
        try:
            results = call(operands)
        except (XpirError, IndexError, ValueError, ArithmeticError):
            return False  # it may lie in a branch that is never taken
        if any(isinstance(tensor, Opaque) for tensor in tensors_in(results)):
            return False
        freeze(results)
        self._constants.update(zip(op.results, results, strict=True))
        return True

    # Fusion

    def _with_sums(self, items: dict[Operation, Step | _Link]) -> Iterator[Step | _Link]:
        """A fused sum runs in the place of its first op, whose operands may be overwritten later."""
        for op in list(items):
            if op not in items:
                continue
            ops = sum_from(op, self._constants) if isinstance(op, KernelOp) and not self._kernels else []
            if not ops:
                yield items[op]
                continue
            for each in ops:
                del items[each]
            calls = [Call(each, self._constants, {}) for each in ops]
            operands = self._operands(op)[: 2 if source_name(op) == "pd_op.multiply" else 1]
            yield Step(ops, Summation(calls), operands, self._results(ops[-1]))

    def _fused(self, items: Sequence[Step | _Link]) -> Iterator[Step]:
        """Last step first. An op joins the chain just after it if nothing else reads its result."""
        links: list[_Link] = []
        members: set[Operation] = set()
        for item in reversed(items):
            if links and not (
                isinstance(item, _Link) and _feeds_only(item.call.op, members, links[0].call.op)
            ):
                yield self._chain_step(links[::-1])
                links, members = [], set()
            if isinstance(item, _Link):
                links.append(item)
                members.add(item.call.op)
            else:
                yield item
        if links:
            yield self._chain_step(links[::-1])

    def _chain_step(self, links: Sequence[_Link]) -> Step:
        calls = [link.call for link in links]
        ops = [call.op for call in calls]
        chain = Chain([(link.call.op.results[0], link.formula) for link in links])
        given = {
            op.operands[i]
            for op in ops
            if DONATED in op.attributes
            for i in to_python(op.attributes[DONATED])
        }
        donated = [index for index, value in enumerate(chain.inputs) if value in given]
        inner = {op.results[0] for op in ops}
        outer = [value for op in ops for value in op.operands if value not in inner]
        sources = list(dict.fromkeys([*chain.inputs, *outer]))

        def run_chain(_: Frame, operands: list[Value]) -> list[Value]:
            if (result := chain(operands[: len(chain.inputs)], donated)) is not None:
                return [result]
            values = dict(zip(sources, operands, strict=True))
            for call in calls:
                values[call.op.results[0]] = call([values[value] for value in call.op.operands])[0]
            return [values[ops[-1].results[0]]]

        return Step(
            ops, run_chain, [self._slot(value) for value in sources], [self._slot(ops[-1].results[0])]
        )


def _feeds_only(op: Operation, members: set[Operation], last: Operation) -> bool:
    """A result of another shape is left out: the chain would compute it at the size of its own."""
    result = op.results[0]
    is_private = result.first_use is not None and all(use.operation in members for use in result.uses)
    return is_private and shape_of(result.type) == shape_of(last.results[0].type)


def _text(op: Operation, attribute: str) -> str:
    return str(to_python(op.attributes[attribute]))
