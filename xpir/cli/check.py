"""`xpir check`."""

from argparse import ArgumentParser, Namespace

from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Attribute, Operation

from xpir.cli.arguments import add_model, counted, notice_missing_weights, open_model
from xpir.cli.terminal import notice, paint, printable
from xpir.dialects.aliasing import all_ops
from xpir.dialects.attributes import OpaqueAttr
from xpir.dialects.base import PERSISTABLE, STOP_GRADIENT
from xpir.dialects.create import counted_ops, describe, is_unknown, op_name, signature_of
from xpir.errors import UnsupportedError
from xpir.formats.stored_weights import UsedWeights
from xpir.ops.analysis import Shapes, infer_shapes
from xpir.ops.interface import inputs_of, outputs_of
from xpir.transforms.infer_shapes import ANNOTATION

EXAMPLES = """
xpir check inference.json
xpir check models/convnet
"""

_MOST_NOTICES = 10
_CANNOT_VOUCH = "xpir can load and save this program, but cannot vouch for it"
# What Paddle may save on any op, and what `infer-shapes` may add. None changes what the op computes.
_MARKS = frozenset((STOP_GRADIENT, PERSISTABLE, "op_dist_attr", "op_role", "chunk_id", ANNOTATION))


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)


def run(args: Namespace) -> int:
    program = open_model(args.model)
    _require_known(program.module)
    _report_undeclared(
        program.module, is_saved=program.source is not None and program.source.suffix == ".json"
    )
    for by_name in inputs_of, outputs_of:  # Each refuses a name that is given twice.
        by_name(program.module)
    _report_false_types(infer_shapes(program.module))
    weights = UsedWeights(program.module)
    weights.verify()
    notice_missing_weights(program)
    ops = len(counted_ops(program.module))
    parameters = counted(len(weights) + len(weights.missing), "parameter")
    print(f"{printable(args.model)}: {paint('ok', 'green')} ({counted(ops, 'op')}, {parameters})")
    return 0


def _report_false_types(shapes: Shapes) -> None:
    """Paddle saves such types and runs them, so they are no error."""
    false = list(shapes.false_types())
    for value in false[:_MOST_NOTICES]:
        owner = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
        inferred = shapes[value].like(shapes.shape(value))
        notice(f"{owner and describe(owner)}: the stored type {value.type} is false; it is {inferred}")
    if len(false) > _MOST_NOTICES:
        notice(
            f"{counted(len(false) - _MOST_NOTICES, 'more false type')}; `xpir opt -p infer-shapes` mends all"
        )


def _report_undeclared(module: ModuleOp, is_saved: bool) -> None:
    """Paddle prints its passes' notes on ops, but saves only what an op declares."""
    found = {}
    for op in all_ops(module):
        if op.name.startswith("pd_op.") and (signature := signature_of(op)):
            for name in sorted(op.attributes.keys() - _MARKS - {each.name for each in signature.attributes}):
                found.setdefault(name, op)
    for name, op in list(found.items())[:_MOST_NOTICES]:
        if is_saved:
            raise UnsupportedError(f"unknown attribute {name!r}; {_CANNOT_VOUCH}", place=describe(op))
        notice(f"{describe(op)}: the op has no attribute {name!r}, so it is ignored")


def _is_opaque(attribute: Attribute) -> bool:
    return type(attribute) is OpaqueAttr or (type(attribute) is ArrayAttr and any(map(_is_opaque, attribute)))


def _require_known(module: ModuleOp) -> None:
    unknown = {}
    for op in all_ops(module):
        if is_unknown(op):
            unknown.setdefault(f"op {op_name(op)}", op)
        for name, attribute in op.attributes.items():
            if _is_opaque(attribute):
                unknown.setdefault(f"kind of attribute '{name}'", op)
    if unknown:
        raise UnsupportedError(
            f"unknown {', '.join(unknown)}; {_CANNOT_VOUCH}",
            place=describe(next(iter(unknown.values()))),
        )
