"""Work on constants and on known sizes, done once."""

from xdsl.ir import Operation

from xpir.ops.scope import MAX_DATA
from xpir.transforms.optimiser.constants import parameter_name
from xpir.transforms.optimiser.editor import PARAMETER, Editor
from xpir.transforms.optimiser.rules import Call, Optimisation, Replacement, array, editor, rule

_LITERALS = frozenset({"full", "full_int_array", "assign_value"})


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
        if values is None or not values.size or (values.size > MAX_DATA and not program.stores_weights):
            return None
        names = [name for value in operation.operands if (name := parameter_name(value))]
        if names and call.name == "assign":  # an output needs this copy
            return None
        return program.constant(values, *names[:1])


def _only_feeds_constants(operation: Operation, program: Editor) -> bool:
    users = [use.operation for use in operation.results[0].uses]
    known = program.constants.arrays
    return all(len(user.results) == 1 and user.results[0] in known for user in users)
