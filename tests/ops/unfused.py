"""References for ops that Paddle's CPU build cannot run: the same work, done by its plain ops."""

import numpy as np

from tests import oracle


def in_paddle(function):
    """A sample's reference, from `function(paddle, **inputs)` in eager mode. 16-bit floats are widened."""

    def run(inputs):
        import paddle

        returned = function(paddle, **{name: paddle.to_tensor(x) for name, x in inputs.items()})
        return tuple(x.numpy() for x in (returned if isinstance(returned, tuple | list) else [returned]))

    def widened(x):
        return x.astype("float32") if x.dtype.name.endswith("float16") else np.asarray(x)

    return lambda **inputs: oracle.call(run, {name: widened(x) for name, x in inputs.items()})


def unfused(sample, function):
    """The sample with a reference: a function of paddle, paddle.nn.functional and the inputs."""
    return sample.but(reference=in_paddle(lambda p, **x: function(p, p.nn.functional, *x.values())))
