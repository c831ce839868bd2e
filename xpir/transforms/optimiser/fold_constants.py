"""Work on constants and on known sizes, done once."""

from dataclasses import dataclass

from xdsl.ir import Operation

from xpir.ops import Tensor
from xpir.ops.scope import MAX_DATA
from xpir.transforms.optimiser.editor import PARAMETER, Editor
from xpir.transforms.optimiser.rules import Call, Optimisation, Replacement, array, editor, is_constant, rule

_LITERALS = frozenset({"full", "full_int_array", "assign_value"})


@dataclass(frozen=True)
class FoldConstants(Optimisation):
    """Replaces what is the same in every run with a literal or a weight."""

    name = "fold-constants"

    @rule()
    def fold(self, call: Call) -> Replacement:
        operation, program = call.operation, editor()
        if len(operation.results) != 1 or operation.results[0] not in program.constants.arrays:
            return None
        if call.name in _LITERALS or call.name == PARAMETER or _only_feeds_constants(operation, program):
            return None
        values = array(call.out)
        if values is None or (values.size > MAX_DATA and not program.stores_weights):
            return None
        sources = [x for x in call.tensors if isinstance(x, Tensor) and is_constant(x)]
        if call.name == "assign" and sources[0].value.owner.name == PARAMETER:
            return None
        names = [x.value.owner.parameter_name.data for x in sources if x.value.owner.name == PARAMETER]
        return program.constant(values, *names[:1])


def _only_feeds_constants(operation: Operation, program: Editor) -> bool:
    users = [use.operation for use in operation.results[0].uses]
    known = program.constants.arrays
    return all(len(user.results) == 1 and user.results[0] in known for user in users)
