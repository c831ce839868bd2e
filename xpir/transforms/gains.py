"""Gains that follow a convolution, moved into its filter before the program is differentiated.

`conv(x, w) * gain` is `conv(x, w * gain)`. The gain's gradient then comes from the filter's, so that no image
is kept, scaled or summed for it. Unlike `fold-affine`, this leaves every parameter in the program.
"""

from collections.abc import Container

from xdsl.ir import Operation, SSAValue

from xpir.builder import Emitter
from xpir.ops import Tensor, known_same, op
from xpir.ops.composites.normalization import stored_affine, uses_stored_statistics
from xpir.ops.definition import Arguments

_CONVOLUTIONS = ("pd_op.conv2d", "pd_op.depthwise_conv2d", "pd_op.conv3d")
_STEPS = ("pd_op.add", "pd_op.multiply", "pd_op.batch_norm")


def move_gains(emitter: Emitter, trained: Container[Tensor]) -> None:
    """Only for filters in `trained`: any other would need a gradient that nobody asked for."""
    shapes = emitter.shapes
    for each in [x for x in shapes.module.ops if x.name in _CONVOLUTIONS and x not in shapes.unresolved]:
        with emitter.before(each):
            call = emitter.arguments(each)
            is_plain = call["data_format"].startswith("NC") and call["filter"].dtype in ("float32", "float64")
            steps = _steps_after(emitter, each.results[0]) if is_plain and call["filter"] in trained else []
        if any(step.name != "pd_op.add" for step in steps):
            _move(emitter, each, call, steps)


def _steps_after(emitter: Emitter, value: SSAValue) -> list[Operation]:
    """The ops in a row that scale or shift whole channels, with nothing else reading in between."""
    steps, image = [], emitter.shapes[value]
    while value.first_use is not None and value.has_one_use():
        step, index = value.first_use.operation, value.first_use.index
        if (
            step.name not in _STEPS
            or step in emitter.shapes.unresolved
            or step.parent_op() is not emitter.shapes.module
        ):
            break
        call = emitter.arguments(step)
        if step.name == "pd_op.batch_norm":
            flags = call["is_test"], call["use_global_stats"], call["trainable_statistics"]
            fits = index == 0 and uses_stored_statistics(*flags) and call["data_format"].startswith("NC")
            fits = fits and not any(result.first_use for result in step.results[1:])
        else:
            fits = _is_per_channel(emitter.shapes[step.operands[1 - index]], image)
        if not fits or any(isinstance(x, Tensor) and x.dtype != image.dtype for x in call.values()):
            break
        steps.append(step)
        value = step.results[0]
    return steps


def _is_per_channel(x: Tensor, image: Tensor) -> bool:
    batch, channels, *space = (1,) * (image.ndim - x.ndim) + x.shape
    is_flat = x.ndim <= image.ndim and all(size == 1 for size in (batch, *space))
    return is_flat and (channels == 1 or known_same([channels], image.shape[1:2]))


def _move(emitter: Emitter, convolution: Operation, call: Arguments, steps: list[Operation]) -> None:
    value, gain, shift = convolution.results[0], None, None
    with emitter.before(steps[-1]):
        for step in steps:
            if step.name == "pd_op.batch_norm":
                given = emitter.arguments(step)
                factor, term = stored_affine(
                    given["mean"], given["variance"], given["scale"], given["bias"], given["epsilon"]
                )
            else:
                other = emitter.shapes[step.operands[step.operands[0] is value]]
                vector = other.flatten()
                factor, term = (None, vector) if step.name == "pd_op.add" else (vector, None)
            if factor is not None:
                gain = factor if gain is None else gain * factor
                shift = None if shift is None else shift * factor
            if term is not None:
                shift = term if shift is None else shift + term
            value = step.results[0]
        assert gain is not None
        w = call["filter"]
        with emitter.caused_by(convolution):
            image = op[convolution.name](**call | {"filter": w * _leading(gain, w.ndim)})
        image = image if shift is None else image + _leading(shift, w.ndim - 1)
        # The other old ops stay until dead code goes, as later sizes may be read from their results.
        emitter.replace(steps[-1], [image, *[None] * (len(steps[-1].results) - 1)])


def _leading(vector: Tensor, rank: int) -> Tensor:
    return vector.reshape(() if vector.size == 1 else (vector.size, *[1] * (rank - 1)))
