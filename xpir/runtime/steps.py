"""What a plan is made of. Steps read and write the numbered slots of a frame, which belongs to one run."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import TypeAlias

from xdsl.ir import Operation

from xpir.dialects.attributes import to_python
from xpir.dialects.create import place_text
from xpir.dialects.pd_kernel import KernelOp
from xpir.errors import InputError, XpirError
from xpir.ops.replay import locate
from xpir.ops.tensor import Value


@dataclass
class Timing:
    calls: int = 0
    seconds: float = 0.0
    by_op: Counter[int] = field(default_factory=Counter)  # by op number; a chain's ops share its time


# Time by op name. Ops that ran as one chain share an entry, such as "add+relu".
Profile: TypeAlias = dict[str, Timing]


class Frame(list[Value]):
    profile: Profile | None = None


@dataclass
class Step:
    ops: Sequence[Operation]
    function: Callable[[Frame, list[Value]], Sequence[Value]]
    operands: list[int]
    results: list[int]
    captured: list[int] = field(default_factory=list)  # slots that its regions read
    dead: list[int] = field(default_factory=list)  # slots that nothing reads afterwards


@dataclass
class Plan:
    """The steps of one block."""

    arguments: list[int]
    steps: list[Step]
    yielded: list[int]
    dead: list[int]

    def run(self, frame: Frame, arguments: Sequence[Value] = ()) -> list[Value]:
        for slot, value in zip(self.arguments, arguments, strict=True):
            frame[slot] = value
        for step in self.steps:
            if frame.profile is None or step.ops[0].regions:
                _run_step(step, frame)
            else:
                start = perf_counter()
                _run_step(step, frame)
                _record(frame.profile, step, perf_counter() - start)
        yielded = [frame[slot] for slot in self.yielded]
        for slot in self.dead:
            frame[slot] = None
        return yielded


def _record(profile: Profile, step: Step, seconds: float) -> None:
    timing = profile.setdefault(_label(step), Timing())
    timing.seconds += seconds
    timing.calls += 1
    numbers = [to_python(op.attributes["origin_id"]) for op in step.ops if "origin_id" in op.attributes]
    timing.by_op.update({number: seconds / len(numbers) for number in numbers})


def _run_step(step: Step, frame: Frame) -> None:
    operands = [frame[slot] for slot in step.operands]
    try:
        results = step.function(frame, operands)
    except XpirError as error:
        locate(error, place_of(step.ops[0]), operands)
        raise
    except (IndexError, ValueError, ZeroDivisionError, OverflowError) as error:
        # How NumPy refuses data, such as an index out of range.
        raise InputError(str(error).strip(), place=place_of(step.ops[0])) from error
    if len(step.results) == 1:
        (frame[step.results[0]],) = results
    else:
        for slot, value in zip(step.results, results, strict=True):
            frame[slot] = value
    for slot in step.dead:
        frame[slot] = None


def source_name(op: Operation) -> str:
    """The name that the op had before lowering."""
    return op.op_name.data.replace("onednn_op.", "pd_op.") if isinstance(op, KernelOp) else op.name


def place_of(op: Operation, number: int | None = None) -> str:
    """The op's place in the program that was lowered, for messages."""
    if "origin_id" in op.attributes:
        number = to_python(op.attributes["origin_id"])
    return place_text(source_name(op), op.location, number)


def _label(step: Step) -> str:
    return "+".join(source_name(op).removeprefix("pd_op.") for op in step.ops)
