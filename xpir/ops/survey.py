"""What a program costs, and which steps can take it, from the primitives that its ops come down to."""

from __future__ import annotations

from typing import Any, NamedTuple

from xpir.dialects.aliasing import all_ops
from xpir.dialects.catalog import Signature
from xpir.dialects.create import paddle_name, signature_of
from xpir.dialects.types import TensorArrayType
from xpir.errors import LimitError
from xpir.ops.analysis import Shapes
from xpir.ops.definition import Arguments, Form, Rules, as_results, checked_definition, definition_of
from xpir.ops.inference import ShapeTracer, call_key, infer
from xpir.ops.replay import arguments_of
from xpir.ops.tensor import Value
from xpir.symbolic import Dim

FORMS: tuple[Form, ...] = ("kernel", "onnx", "linalg")


class Survey(NamedTuple):
    flops: Dim | None  # each region counts once; None if the formula is too long to hold
    lacking: dict[Form, list[str]]  # for each form, the ops that do not have it


class _Surveyor(ShapeTracer):
    def __init__(self, shapes: Shapes) -> None:
        super().__init__(shapes.scope)
        self.costs: list[Dim] = []
        self.lacking: set[Form] = set()

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        definition, before = checked_definition(signature, arguments), set(self.lacking)
        returned = definition.expand(signature.name, arguments)
        if returned is None and isinstance(definition, Rules):
            self.costs.append(definition.call(signature.name, arguments).flops())
            self.lacking |= {form for form in FORMS if not definition.has(form)}
            return infer(self.scope, signature, arguments)
        if not isinstance(definition, Rules):
            self.lacking -= {form for form in FORMS if definition.has(form)} - before
        return as_results(signature, returned)


def survey(shapes: Shapes) -> Survey:
    seen: dict[Any, tuple[list[Dim], set[Form]]] = {}
    costs: dict[Dim, int] = {}
    lacking: dict[Form, dict[str, None]] = {form: {} for form in FORMS}
    missing: set[Form]
    for operation in all_ops(shapes.module):
        signature = signature_of(operation)
        definition = signature and definition_of(signature.name)
        if definition and any(
            isinstance(x.type, TensorArrayType) for x in (*operation.operands, *operation.results)
        ):
            # The linalg export lowers whole arrays, with no form for each op.
            own, missing = [], set() if definition.has("onnx") else set[Form](["onnx"])
        elif operation in shapes.unresolved:  # a definition may still run where it gives no shape
            own, missing = (
                [],
                set(FORMS) - ({"kernel"} if definition or operation.name.startswith("pir_cf.") else set()),
            )
        elif signature is None or definition is None:
            continue
        else:
            surveyor = _Surveyor(shapes)
            arguments = arguments_of(surveyor, operation, [shapes.read(x) for x in operation.operands])
            if (key := call_key(signature, arguments)) not in seen:
                with surveyor, surveyor.region(shapes.constraints_at(operation)):
                    surveyor.call(signature, arguments)
                seen[key] = surveyor.costs, surveyor.lacking
            own, missing = seen[key]
        for cost in own:
            costs[cost] = costs.get(cost, 0) + 1
        for form in missing:
            lacking[form][paddle_name(operation)] = None
    try:
        flops = shapes.constraints.simplify(sum(cost * count for cost, count in costs.items()))
    except LimitError:
        flops = None
    return Survey(flops, {form: list(names) for form, names in lacking.items()})
