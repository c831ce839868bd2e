"""Rewrites in-place ops as their plain forms, keeping Paddle's meaning.

In Paddle, an in-place op changes its operand for every later reader. Views, lists, branches, loops and
outputs all share their operands' memory, so each of them sees the write too.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType, TupleType
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue
from xdsl.passes import ModulePass

from xpir.dialects.aliasing import all_ops, inplace_writes, sources, written_values
from xpir.dialects.attributes import to_python
from xpir.dialects.base import STOP_GRADIENT, flag_of
from xpir.dialects.create import describe, make_op, signature_of
from xpir.dialects.pir import ParameterOp
from xpir.dialects.pir_cf import IfOp, PyLayerOp, WhileOp, YieldOp
from xpir.dialects.pir_vec import CombineOp, SliceOp, SplitOp, member_types
from xpir.dialects.types import TensorArrayType, dtype_of, shape_of, tensor_type, with_shape
from xpir.errors import UnsupportedError
from xpir.transforms.memory import Cell, Memory, Place, State
from xpir.transforms.plain_forms import is_inplace, make_plain, plain_name, spell_out
from xpir.transforms.rewriting import add_operand, add_result, erase, replace_uses

_OUTPUTS = ("pd_op.fetch", "pir.shadow_output", "pir.set_parameter")
STRIDED_VIEWS = ("as_strided", "index_select_strided", "view_dtype", "view_shape", "view_slice")
_RESHAPES = ("flatten_", "legacy_reshape_", "reshape_", "squeeze_", "unsqueeze_")
_UNDECIDED = "only a run can tell whether it also changes another value that is read later"


@dataclass(frozen=True)
class RemoveInplace(ModulePass):
    """Makes every tensor a plain value. A written parameter ends in `pir.set_parameter`.

    Tensor arrays, like stacks, are containers with state, and their ops stay as they are.
    """

    name = "remove-inplace"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inplace = [inner for inner in all_ops(op) if is_inplace(inner)]
        if all(map(plain_name, inplace)) and not any(map(inplace_writes, inplace)):
            for inner in inplace:
                make_plain(inner)
            return
        # A refusal can come halfway, so the work is done on a copy.
        copy = op.clone()
        originals = dict(zip(all_ops(copy), all_ops(op), strict=True))
        try:
            if stubborn := spell_out(copy):
                raise _RefusalError(stubborn[0], "it has no plain form")
            _Remover(copy, originals).run()
        except _RefusalError as error:
            raise error.about(originals.get(error.op, error.op)) from None
        op.body.erase_block(op.body.block, safe_erase=False)
        copy.body.move_blocks(op.body)


class _RefusalError(Exception):
    def __init__(self, op: Operation, reason: str) -> None:
        self.op, self.reason = op, reason

    def about(self, op: Operation) -> UnsupportedError:
        return UnsupportedError(f"remove-inplace cannot keep its meaning: {self.reason}", place=describe(op))


def _may_be_same(a: Attribute, b: Attribute) -> bool:
    """One type may know a size that the other leaves dynamic."""
    if not (isinstance(a, TensorType) and isinstance(b, TensorType)) or a.get_num_dims() != b.get_num_dims():
        return a == b
    sizes = zip(shape_of(a), shape_of(b), strict=True)
    return dtype_of(a) == dtype_of(b) and all(m == n or -1 in (m, n) for m, n in sizes)


class _Remover:
    def __init__(self, module: ModuleOp, originals: dict[Operation, Operation]) -> None:
        self.originals = originals
        self.block = module.body.block
        self.tracked = {v for v in written_values(module) if not isinstance(v.type, TensorArrayType)}
        self.memory = Memory()
        self.places: dict[SSAValue, Place] = {}
        self.members: dict[SSAValue, Sequence[SSAValue]] = {}
        self.views: dict[Place, tuple[SSAValue, SSAValue]] = {}  # the last contents seen, and their view
        self.parameters: dict[str, Cell] = {}
        self.late_readers: list[tuple[Operation, int, SSAValue, int]] = []
        self.helpers: list[Operation] = []
        self.loop_inputs: list[tuple[WhileOp, int]] = []

    def run(self) -> None:
        end = make_op(YieldOp.name, (), {}, ())  # Something to insert before, even at the very end.
        self.block.add_op(end)
        self.rewrite_block(self.block)
        self._update_outputs(end)
        for name, cell in self.parameters.items():
            if cell.current is not cell.first or cell.spoiled_by:
                stored = make_op(
                    "pir.set_parameter", [self.read(cell.first, end)], {"parameter_name": name}, ()
                )
                self.block.insert_op_before(stored, end)
        erase(end)
        for helper in reversed(self.helpers):
            if not any(result.uses for result in helper.results):
                erase(helper)
        # Paddle's executor may free a loop's input although a later op reads it, so each gets a copy.
        for loop, slot in self.loop_inputs:
            if (value := loop.operands[slot]).has_more_than_one_use():
                loop.operands[slot] = self.emit("pd_op.assign", [value], [value.type], loop).results[0]

    def _update_outputs(self, end: Operation) -> None:
        """Outputs show a value as it is when the program ends."""
        stale = False
        for op, index, value, seen in self.late_readers:
            if self.count_writes(value) != seen:
                if op.parent is not self.block or op.name not in _OUTPUTS:
                    raise _RefusalError(op, "it keeps a value that is overwritten later")
                op.operands[index], stale = self.read(value, end), True
        for op in [op for op in self.block.ops if stale and op.name in _OUTPUTS]:
            if any(result.uses for result in op.results):
                raise _RefusalError(op, "it must move to the end of the program, but its result is used")
            self.block.insert_op_before(self.block.detach_op(op), end)

    def count_writes(self, value: SSAValue) -> int:
        if value in self.members:
            return sum(map(self.count_writes, self.members[value]))
        return self.places[value].cell.writes if value in self.places else 0

    def emit(
        self, name: str, operands: Sequence[SSAValue], types: Sequence[Attribute], at: Operation
    ) -> Operation:
        assert at.parent is not None
        op = make_op(name, operands, {}, types, at.location)
        at.parent.insert_op_before(op, at)
        self.helpers.append(op)
        return op

    def reshaped(self, value: SSAValue, like: SSAValue, at: Operation) -> SSAValue:
        shape = self.emit("pd_op.shape64", [like], [tensor_type([len(shape_of(like.type))], "int64")], at)
        return self.emit("pd_op.reshape", [value, shape.results[0]], [like.type], at).results[0]

    def read(self, value: SSAValue, at: Operation) -> SSAValue:
        """What `value` holds just before the op `at`."""
        if value in self.members:
            members = [self.read(member, at) for member in self.members[value]]
            return self.emit(CombineOp.name, members, [value.type], at).results[0]
        if (place := self.places.get(value)) is None:
            return value
        cell = place.cell
        if cell.spoiled_by is not None:
            raise _RefusalError(cell.spoiled_by, _UNDECIDED)
        self.memory.note_read(cell)
        if place.shaped_like is None:
            return cell.current
        contents, view = self.views[place]
        if contents is not cell.current or view.owner.parent is not at.parent:
            view = self.reshaped(cell.current, place.shaped_like, at)
            self.views[place] = (cell.current, view)
        return view

    def rewrite_block(self, block: Block) -> None:
        for op in list(block.ops):
            if op.regions and any(r in self.tracked and isinstance(r.type, TupleType) for r in op.results):
                raise _RefusalError(op, "it gives a list whose members are overwritten")
            if isinstance(op, WhileOp):
                self.rewrite_loop(op)
            elif op.regions:
                self.rewrite_branches(op)
            elif not isinstance(op, YieldOp):
                self.rewrite_op(op)

    def read_operands(self, op: Operation) -> list[SSAValue]:
        """Makes the op read current contents, and returns the operands that it had."""
        operands = list(op.operands)
        if any(value in self.places or value in self.members for value in operands):
            op.operands = [self.read(value, op) for value in operands]
        return operands

    def rewrite_op(self, op: Operation) -> None:
        if isinstance(op, (CombineOp, SplitOp, SliceOp)) and self.rewrite_list_op(op):
            return
        operands = self.read_operands(op)
        if op.name in (*_OUTPUTS, "pir_cf.tuple_push"):
            self.late_readers += [
                (op, i, value, self.count_writes(value)) for i, value in enumerate(operands)
            ]
        signature, writes, name = signature_of(op), inplace_writes(op), op.name.removeprefix("pd_op.")
        shared = {**signature.inplace, **signature.views} if signature else {}
        are_tracked = [result in self.tracked for result in op.results]
        if is_inplace(op):
            original, op = self.originals.get(op, op), make_plain(op)
            self.originals[op] = original
        for result in op.results:
            if not are_tracked[result.index]:
                continue
            self.tracked.add(result)
            if result.index not in shared:
                self.define(result)
                continue
            if (place := self.places.get(operands[shared[result.index]])) is None:
                continue  # It only shared a list with memory that is overwritten.
            if result.index in writes:
                self.write(place, result)
            elif name in STRIDED_VIEWS:
                raise _RefusalError(op, "it is a strided view of memory that is overwritten")
            else:
                place.cell.has_views = True
                if name in _RESHAPES:
                    place = Place(place.cell, result)
                    self.views[place] = (place.cell.current, result)
            self.places[result] = place

    def rewrite_list_op(self, op: CombineOp | SplitOp | SliceOp) -> bool:
        if isinstance(op, CombineOp):
            if op.result not in self.tracked:
                return False
            self.members[op.result] = self.read_operands(op)
        elif (members := self.members.get(op.input)) is None:
            return False
        else:
            start = to_python(op.index) if isinstance(op, SliceOp) else 0
            for result, member in zip(op.results, members[start:], strict=False):
                replace_uses(result, member)
        self.helpers.append(op)
        return True

    def define(self, value: OpResult, origins: Sequence[Hashable] = ()) -> None:
        op = value.op
        if isinstance(value.type, TupleType):
            assert op.parent is not None
            split = make_op(SplitOp.name, [value], {}, member_types(value), op.location)
            op.parent.insert_op_after(split, op)
            self.helpers.append(split)
            self.members[value] = split.results
            self.tracked.update(split.results)
            for member in split.results:
                self.define(member)
        elif isinstance(op, ParameterOp):
            if op.parent is not self.block:
                raise _RefusalError(op, "it is overwritten, and is not at the top level")
            name = op.parameter_name.data
            self.parameters[name] = self.parameters.get(name) or self.memory.new_cell(value)
            self.places[value] = Place(self.parameters[name])
        else:
            self.places[value] = Place(self.memory.new_cell(value, origins))

    def write(self, place: Place, value: OpResult) -> None:
        cell, writer = place.cell, value.op
        if cell.has_views and not _may_be_same(value.type, (place.shaped_like or cell.current).type):
            raise _RefusalError(writer, "it changes the type of memory that has views")
        contents: SSAValue = value
        if place.shaped_like is not None:
            assert writer.next_op is not None
            contents = self.reshaped(value, cell.current, writer.next_op)
            self.views[place] = (contents, value)
        self.memory.write(cell, contents, writer)

    def rewrite_region(self, block: Block) -> list[Place | None]:
        """Rewrites the body of a branch or a loop, and returns the places of the values that it yields."""
        if not isinstance(block.last_op, YieldOp):
            block.add_op(make_op(YieldOp.name, (), {}, ()))
        self.rewrite_block(block)
        return [self.places.get(value) for value in self.read_operands(_end(block))]

    def rewrite_branches(self, op: Operation) -> None:
        if not isinstance(op, (IfOp, PyLayerOp)):
            raise _RefusalError(op, "it has regions, and is unknown")
        self.read_operands(op)
        for region in op.regions:
            if region.first_block is None:
                region.add_block(Block())
        mark = self.memory.mark()
        blocks = [region.block for region in op.regions]
        branches = [(self.rewrite_region(block), self.memory.undo(mark)) for block in blocks]
        count = len(op.results)
        for cell in dict.fromkeys(cell for _, reached in branches for cell in reached):
            states = [reached.get(cell, State(cell.current, cell.spoiled_by)) for _, reached in branches]
            current = cell.current
            if any(state.current is not current for state in states):
                if isinstance(op, PyLayerOp):
                    raise _RefusalError(op, "its body overwrites an outer value")
                self.memory.note_read(cell)
                for block, state in zip(blocks, states, strict=True):
                    add_operand(_end(block), state.current)
                current = _add_result(op, [state.current for state in states])
            self.memory.set(cell, State(current, next((s.spoiled_by for s in states if s.spoiled_by), None)))
        for result in op.results[:count]:
            places = [yielded[result.index] for yielded, _ in branches]
            if places[0] and len(places) == 2 and places[0] == places[1]:
                self.places[result] = places[0]
            elif result in self.tracked:
                self.define(result, [origin for place in places if place for origin in place.cell.origins])

    def rewrite_loop(self, op: WhileOp) -> None:
        body, count = op.body.block, len(op.inputs)
        slots = [slot for slot, argument in enumerate(body.args) if argument in self.tracked]
        # A loop value that each pass hands on unchanged, or overwritten, is the memory that came in.
        threaded = {
            slot: self.places[op.inputs[slot]]
            for slot in slots
            if op.inputs[slot] in self.places and _root(_end(body).operands[slot + 1]) is body.args[slot]
        }
        origins = {slot: list(self.origins(body.args[slot], op)) for slot in slots if slot not in threaded}
        self.read_operands(op)
        mark = self.memory.mark()
        for slot in slots:
            argument = body.args[slot]
            self.places[argument] = threaded.get(slot) or Place(self.memory.new_cell(argument, origins[slot]))
        self.rewrite_region(body)
        read = self.memory.read_since(mark)
        carriers = {place.cell: slot for slot, place in threaded.items() if place.shaped_like is None}
        for cell, state in self.memory.undo(mark).items():
            if state.spoiled_by is not None and cell in read:
                raise _RefusalError(state.spoiled_by, _UNDECIDED)
            if state.current is not cell.current:
                if (slot := carriers.get(cell)) is None:
                    slot = len(body.args)
                    add_operand(op, cell.current)
                    add_operand(_end(body), state.current)
                    body.insert_arg(_add_result(op, [cell.current, state.current]).type, slot)
                for use in list(cell.current.uses):
                    if use.operation is not op and op.is_ancestor(use.operation):
                        use.operation.operands[use.index] = body.args[slot]
                state = State(op.results[slot], state.spoiled_by)
            self.memory.set(cell, state)
        self.loop_inputs += [(op, slot + 1) for slot in (*slots, *range(count, len(body.args)))]
        for slot in slots:
            if slot in threaded:
                self.places[op.results[slot]] = threaded[slot]
            else:
                self.define(op.results[slot], origins[slot])

    def origins(self, argument: SSAValue, loop: WhileOp) -> Iterator[Hashable]:
        """The buffers that a loop value may be: outer ones, or those made in an earlier pass."""
        pending, seen = [argument], {argument}
        while pending:
            value = pending.pop()
            if value in self.places:
                yield from self.places[value].cell.origins
                continue
            yield (loop, value)
            pending += (fresh := [source for source in sources(value) if source not in seen])
            seen.update(fresh)


def _root(value: SSAValue) -> SSAValue:
    """The earliest value that surely is the same memory, in the same shape."""
    while isinstance(value, OpResult):
        op, shared = value.op, sources(value)
        if isinstance(op, WhileOp) and _root(_end(op.body.block).operands[value.index + 1]) is shared[0]:
            value = op.inputs[value.index]
        elif isinstance(op, IfOp) and len(roots := set(map(_root, shared))) == 1:
            return roots.pop()
        elif value.index in inplace_writes(op):
            value = shared[0]
        else:
            break
    return value


def _end(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def _add_result(op: Operation, candidates: Sequence[SSAValue]) -> OpResult:
    """A further result of the op, which is one of these values."""
    type = candidates[0].type
    for other in (value.type for value in candidates if value.type != type):
        if not isinstance(type, TensorType) or dtype_of(type) != dtype_of(other):
            raise _RefusalError(op, "it may change the element type of an outer value")
        if len(shape_of(type)) != len(shape_of(other)):
            raise _RefusalError(op, "it may change the rank of an outer value")
        type = with_shape(
            type, [a if a == b else -1 for a, b in zip(shape_of(type), shape_of(other), strict=True)]
        )
    return add_result(op, type, all(flag_of(value, STOP_GRADIENT) for value in candidates))
