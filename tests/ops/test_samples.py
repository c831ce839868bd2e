"""Each op's sample calls, held to Paddle: values, shapes, decomposition and refusals."""

import pytest

from tests.ops.sample import run_in_paddle
from tests.ops.samples import each_sample, labelled
from xpir.dialects import catalog
from xpir.errors import ShapeError
from xpir.ops.analysis import infer_shapes
from xpir.ops.definition import Composite, definition_of, definitions
from xpir.ops.interface import inputs_of, outputs_of
from xpir.ops.primitives.collectives import Collective
from xpir.symbolic import evaluate, symbols_of


def test_every_definition_has_sample_calls():
    # A sample call cannot hold a tensor array: tests/runtime/test_tensor_arrays.py has whole programs.
    signatures = [catalog.signature(name) for name in definitions()]
    dense = {x.name for x in signatures if all(y.container != "array" for y in (*x.operands, *x.results))}
    dense = {name for name in dense if not name.endswith("_sp")}  # or a sparse tensor: see test_sparse.py
    dense.remove("pd_op.assert")  # it has no result to compare: see test_fused.py
    # Nor can it hold other ranks: tests/sharding runs the collectives.
    dense -= {
        name for name, x in definitions().items() if issubclass(getattr(x, "rules", object), Collective)
    }
    assert not dense - {sample.name for sample in labelled().values()}


@each_sample("run")
def test_value(sample):
    sample.assert_matches(sample.evaluate())


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@each_sample("shape")
def test_shape(sample, dynamic):
    module = sample.program(dynamic).module
    shapes = infer_shapes(module)
    assert not shapes.unresolved
    sizes = {}
    for name, value in inputs_of(module).items():
        tensor, given = shapes[value], sample.inputs[name]
        sizes |= zip(map(str, tensor.shape), given.shape, strict=True)
        if tensor.data is not None:
            sizes |= zip(map(str, tensor.data.flat), given.ravel().tolist(), strict=True)
    assert shapes.constraints.violated(sizes) is None
    for value, expected in zip(outputs_of(module).values(), sample.expected.values(), strict=True):
        assert shapes[value].dtype in {expected.dtype.name, *sample.halves}
        for formula, size in zip(shapes.shape(value), expected.shape, strict=True):
            if symbols_of(formula) <= sizes.keys():
                assert evaluate(formula, sizes) == size
            else:
                assert sample.depends_on_data, f"{formula} has a symbol of its own"


@each_sample("decompose", lambda x: isinstance(definition_of(x.name), Composite) and not x.halves)
def test_paddle_runs_the_decomposition(sample):
    sample.assert_matches(run_in_paddle(sample.program().apply("decompose"), sample.inputs))


@each_sample("refuse", listing="INVALID")
def test_invalid_call_is_refused(sample):
    with pytest.raises(ShapeError, match=sample.name):
        sample.program(dynamic=False)
