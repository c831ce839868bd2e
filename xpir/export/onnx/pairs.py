"""Complex numbers inside a graph. ONNX has no arithmetic on them, so each is a pair of real tensors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation

from xpir.dialects.catalog import Signature
from xpir.errors import UnsupportedError
from xpir.export.onnx.lowering import OnnxLowering
from xpir.export.onnx.operators import element_type
from xpir.ops import Tensor, broadcast_shapes, filled, op
from xpir.ops.context import current
from xpir.ops.definition import Arguments, as_results, checked_definition
from xpir.ops.dtypes import REAL_PART, is_complex, promote
from xpir.ops.tensor import Value, map_tensors, tensors_in
from xpir.ops.tracer import Body, Branch, LoopFacts

# These treat each part alike.
_LINEAR = {
    *("add", "assign", "concat", "cumsum", "expand", "flip", "index_add", "index_select", "reshape"),
    *("set_value_with_tensor", "slice", "strided_slice", "subtract", "sum", "transpose", "where"),
}


class Pair(NamedTuple):
    real: Tensor
    imag: Tensor


def _paired(real: Tensor, imag: Tensor) -> Tensor:
    shape = broadcast_shapes(real.shape, imag.shape)
    return Tensor(shape, promote(real.dtype, "complex64"), Pair(real.expand(shape), imag.expand(shape)))


def _parts(x: Tensor) -> Pair:
    if isinstance(x.value, Pair):
        return x.value
    element_type(x.dtype)  # refuses what stands in for a complex input
    return Pair(x, filled(x.shape, 0, x.dtype))


def _product(multiply: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
    (a, b), (c, d) = _parts(x), _parts(y)
    return _paired(multiply(a, c) - multiply(b, d), multiply(a, d) + multiply(b, c))


def _magnitude(x: Tensor) -> Tensor:
    """Scaled, so that the squares do not overflow."""
    a, b = map(abs, _parts(x))
    large, small = op.maximum(a, b), op.minimum(a, b)
    return large * op.sqrt(op.square(op.where(op.equal(large, small), 1, small / large)) + 1)


def _divide(x: Tensor, y: Tensor) -> Tensor:
    size, (c, d) = _magnitude(y), _parts(y)
    return _paired(*[part / size for part in _parts(x * _paired(c / size, -d / size))])


def _polar(size: Tensor, angle: Tensor) -> Tensor:
    return _paired(size * op.cos(angle), size * op.sin(angle))


def _cast(x: Tensor, dtype: str) -> Tensor:
    if dtype == "bool":
        return op.not_equal(x, 0)
    if not is_complex(dtype):
        return op.real(x).astype(dtype)
    return _paired(*[part.astype(REAL_PART[dtype]) for part in _parts(x)])


def _pad(name: str) -> Callable[..., Tensor]:
    def padded(x: Tensor, pad_value: Any, **others: Any) -> Tensor:
        values = zip(_parts(x), (pad_value, 0), strict=True)
        return _paired(*[op[name](part, pad_value=value, **others) for part, value in values])

    return padded


_RULES: dict[str, Callable[..., Tensor]] = {
    "complex": lambda real, imag: _paired(real, imag),
    "real": lambda x: _parts(x).real,
    "imag": lambda x: _parts(x).imag,
    "cast": _cast,
    "shape64": lambda input: op.shape64(op.real(input)),
    "full": lambda shape, value, dtype, **_: _paired(
        *[filled(shape, x, REAL_PART[dtype]) for x in (value.real, value.imag)]
    ),
    "pad": _pad("pd_op.pad"),
    "pad3d": _pad("pd_op.pad3d"),
    "multiply": lambda x, y: _product(op.multiply, x, y),
    "matmul": lambda x, y, **flags: _product(lambda a, b: op.matmul(a, b, **flags), x, y),
    "divide": _divide,
    "abs": _magnitude,
    "exp": lambda x: _polar(op.exp(op.real(x)), op.imag(x)),
    "prod": lambda x, axis, keepdim, **_: _polar(
        op.prod(abs(x), axis, keepdim, False), op.sum(op.angle(x), axis, None, keepdim)
    ),
    "log": lambda x: _paired(op.log(abs(x)), op.angle(x)),
    "sqrt": lambda x: _polar(op.sqrt(abs(x)), op.angle(x) / 2),
    "equal": lambda x, y: op.equal(op.real(x), op.real(y)) & op.equal(op.imag(x), op.imag(y)),
    "not_equal": lambda x, y: ~op.equal(x, y),
}


def _involves_complex(signature: Signature, arguments: Arguments) -> bool:
    dtypes = [x.dtype for x in tensors_in(list(arguments.values()))]
    return signature.name == "pd_op.complex" or any(map(is_complex, [*dtypes, str(arguments.get("dtype"))]))


def _call_on_pairs(signature: Signature, arguments: Arguments) -> list[Value]:
    definition, name = checked_definition(signature, arguments), signature.name.removeprefix("pd_op.")
    if (returned := definition.expand(signature.name, arguments)) is not None:
        return as_results(signature, returned)
    if name in _RULES:
        return [_RULES[name](**arguments)]
    if name == "assign_value":
        return [current().constant(definition.form("kernel", signature.name, arguments))]
    if name not in _LINEAR:
        raise UnsupportedError(f"{signature.name} has no onnx form for complex numbers")

    def on_part(part: int) -> Tensor:
        given = {
            key: map_tensors(lambda x: _parts(x)[part] if is_complex(x.dtype) else x, x)
            for key, x in arguments.items()
        }
        return current().call(signature, given | ({"dtype": None} if "dtype" in given else {}))[0]

    return [_paired(on_part(0), on_part(1))]


def _holds_complex(value: Value) -> bool:
    return isinstance(value, Tensor) and is_complex(value.dtype)


def _stacked(values: Sequence[Value]) -> list[Value]:
    """To pass in or out of a region, the parts lie along a last axis."""
    return [op.as_real(x) if _holds_complex(x) else x for x in values]


def _unstacked(values: Sequence[Value], like: Sequence[Value]) -> list[Value]:
    return [op.as_complex(x) if _holds_complex(model) else x for x, model in zip(values, like, strict=True)]


class PairedLowering(OnnxLowering):
    """A complex tensor's `value` is a Pair. The graph's own inputs and outputs must be real."""

    def constant(self, array: np.ndarray, name: str = "") -> Tensor:
        if array.dtype.kind == "c":
            return _paired(self.constant(np.real(array), name), self.constant(np.imag(array), name))
        return super().constant(array, name)

    def sink(self, operation: Operation, value: Value) -> None:
        if _holds_complex(value):
            element_type(value.dtype)  # which refuses it
        super().sink(operation, value)

    def call(self, signature: Signature, arguments: Arguments) -> list[Value]:
        if _involves_complex(signature, arguments):
            return _call_on_pairs(signature, arguments)
        return super().call(signature, arguments)

    def _settle(self, signature: Signature, arguments: Arguments, results: list[Value]) -> list[Value]:
        super()._settle(signature, arguments, [None if _holds_complex(x) else x for x in results])
        return results

    def cond(self, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
        yielded: list[Value] = []

        def stacking(branch: Branch) -> list[Value]:
            yielded[:] = branch()
            return _stacked(yielded)

        return _unstacked(
            super().cond(condition, lambda: stacking(if_true), lambda: stacking(if_false)), yielded
        )

    def while_loop(
        self, condition: Tensor, values: Sequence[Value], body: Body, facts: LoopFacts | None = None
    ) -> list[Value]:
        results = super().while_loop(
            condition, _stacked(values), lambda *state: _stacked(body(*_unstacked(state, values))), facts
        )
        return _unstacked(results, values)
