"""Small random networks, made of the pieces that the rules look for and of pieces that nearly are."""

import math

import numpy as np

import xpir
from xpir.builder import Builder
from xpir.ops import cond, op, while_loop


class Net:
    """Each piece takes a tensor and gives one. `tap` sometimes makes an inner value an output too."""

    def __init__(self, seed, dtype="float64", taps=0.15):
        self.random, self.dtype, self.taps = np.random.default_rng(seed), dtype, taps
        self.builder, self.outputs, self.filters = Builder(), [], {}

    def build(self, shape, *pieces):
        with self.builder:
            x = self.builder.input("x", shape, self.dtype)
            for piece in pieces:
                x = getattr(self, piece)(x) if isinstance(piece, str) else piece(self, x)
            for i, value in enumerate(dict.fromkeys([x, *self.outputs])):
                self.builder.output(f"out{i}", value)
        return xpir.Program(self.builder.module)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def tap(self, x):
        if self.random.random() < self.taps:
            self.outputs.append(x)
        return x

    def weight(self, *shape, scale=1.0):
        return self.stored(self.random.standard_normal(shape) * scale)

    def stored(self, array):
        return self.builder.parameter("w", np.asarray(array, self.dtype))

    def filter(self, *shape):
        """Layers often share one."""
        if shape not in self.filters or self.pick(False, True):
            self.filters[shape] = self.weight(*shape, scale=math.prod(shape[1:]) ** -0.5)
        return self.filters[shape]

    def gains(self, *shape):
        values = self.random.standard_normal(shape)
        values.flat[0] *= self.pick(1, 1, 1, 0)
        return self.stored(values)

    def plain(self, x, outputs, window=(1, 1), pads=None):
        pads = pads or [amount for size in window for amount in (size // 2, (size - 1) // 2)]
        return self.tap(op.conv2d(x, self.filter(outputs, x.shape[1], *window), [1, 1], pads))

    def enlarged(self, x, factor=2):
        scale = [float(factor)] * 2
        return self.tap(
            op.nearest_interp(x, None, None, None, "NCHW", -1, -1, -1, scale, "nearest", False, 0)
        )

    def window(self):
        return self.pick((3, 3), (3, 3), (5, 5), (2, 4), (3, 5), (1, 3), (4, 3))

    # Pieces for images

    def affine(self, x):
        count = x.shape[1 if x.ndim == 4 else -1]
        channels = (count, 1, 1) if x.ndim == 4 else (count,)
        for _ in range(self.pick(1, 2, 3)):
            c = self.gains(*self.pick((1,), channels, channels, (1, *channels)))
            steps = [
                lambda x, c: x + c,
                lambda x, c: c * x,
                lambda x, c: c - x,
                lambda x, c: x - c,
                lambda x, c: x / (abs(c) + 1),
                lambda x, c: op.scale(x, 0.5, 2.0, self.pick(False, True)),
                lambda x, c: op.dropout(
                    x, None, 0.25, True, self.pick("upscale_in_train", "downgrade_in_infer")
                )[0],
                lambda x, c: self.batch_norm(x),
            ]
            x = self.tap(self.pick(*steps)(x, c))
        return x

    def batch_norm(self, x):
        count, layout = (x.shape[1], "NCHW") if x.ndim == 4 else (x.shape[-1], "NHWC")
        statistics = self.weight(count), self.stored(self.random.random(count) + 0.5)
        return op.batch_norm(
            x, *statistics, self.gains(count), self.weight(count), True, 0.9, 1e-5, layout, False, False
        )[0]

    def conv(self, x):
        groups = self.pick(1, 1, math.gcd(x.shape[1], 2), x.shape[1])
        window, algorithm = self.pick(
            ((1, 1), "VALID"), ((1, 1), "EXPLICIT"), ((3, 2), "SAME"), ((3, 3), "EXPLICIT"), ((2, 1), "VALID")
        )
        filters = self.filter(groups * self.pick(1, 2, 3), x.shape[1] // groups, *window)
        strides, pads = self.pick([1, 1], [1, 1], [2, 2], [2, 1]), self.pick([0, 0], [1, 1], [0, 2, 1, 1])
        layout = self.pick("NCHW", "NCHW", "NHWC")
        if layout == "NCHW":
            return self.tap(
                op.conv2d(x, filters, strides, pads, algorithm, self.pick([1, 1], [1, 1], [1, 2]), groups)
            )
        y = op.conv2d(
            x.moveaxis(1, -1) * self.gains(x.shape[1]) + 1.5,
            filters,
            strides,
            pads,
            algorithm,
            [1, 1],
            groups,
            layout,
        )
        return (y * self.gains(y.shape[-1])).moveaxis(-1, 1)

    def pointwise(self, x):
        return self.plain(x, self.pick(1, 2, 8))

    def transposed(self, x):
        stride, size, pad = self.pick(
            (2, 2, 0), (2, 2, 0), (2, 4, 1), (2, 4, 0), (2, 3, 1), (3, 3, 0), (1, 3, 1)
        )
        groups = self.pick(1, 1, 1, x.shape[1])
        filters = self.filter(x.shape[1], self.pick(1, 2), size, size)
        extra = self.pick([], [], [], [stride - 1, 0])
        return self.tap(
            op.conv2d_transpose(x, filters, [stride] * 2, [pad] * 2, extra, [], "EXPLICIT", groups)
        )

    def activation(self, x):
        return self.tap(self.pick(op.relu, op.hardswish, op.tanh, op.sigmoid)(x))

    def branches(self, x):
        count = self.pick(1, 3)
        return self.affine(self.plain(x, count, self.window())) + self.plain(
            x, count, self.pick((1, 1), self.window())
        )

    def siblings(self, x):
        window = self.pick((1, 1), (3, 3))
        return op.concat([op.relu(self.affine(self.plain(x, count, window))) for count in (1, 2, 1)], 1)

    def gate(self, x):
        mean = self.pick(
            lambda: op.mean(x, [2, 3], True),
            lambda: op.pool2d(x, [1, 1], [1, 1], [0, 0], False, True, "NCHW", "avg", False, True, "EXPLICIT"),
        )()
        gated = x * op.sigmoid(self.plain(mean, x.shape[1]))
        return self.pick(lambda: gated, lambda: x + gated)()

    def upsampled(self, x):
        wide = op.relu(self.plain(x, 48))
        return self.plain(
            self.enlarged(wide, self.pick(2, 2, 3, 4)), 2, self.pick((1, 1), self.window(), self.window())
        )

    def concatenated(self, x):
        low, high = op.relu(self.plain(x, 40)), self.plain(self.enlarged(x), self.pick(2, 16))
        parts = self.pick(
            [self.enlarged(low), op.tanh(high)], [op.tanh(high), self.enlarged(low), self.enlarged(x)]
        )
        return self.plain(op.concat(parts, 1), 3, self.window())

    def pyramid(self, x):
        """It takes even sizes, and a size of 1, which the sum broadcasts."""
        top = op.relu(op.conv2d(x, self.filter(128, x.shape[1], 1, 1), [2, 2]))
        lateral = self.plain(op.tanh(x), 128)
        return self.plain(self.pick(self.gate, lambda y: y)(lateral) + self.enlarged(top), 2, self.window())

    def heavy(self, x):
        window = self.pick((3, 3), (2, 5), (4, 3), (5, 3), (7, 3), (9, 2), (10, 3))
        wide = self.plain(
            op.relu(self.plain(x, 128)), 128, window, self.pick(None, [window[0], 1, 0, window[1]])
        )
        return self.plain(op.relu(self.affine(wide)), 2)

    # Pieces for sequences

    def linear(self, x, outputs=None):
        shape, turned = (x.shape[-1], outputs or self.pick(2, 4, 8)), self.pick(False, True)
        return self.tap(op.matmul(x, self.filter(*(shape[::-1] if turned else shape)), False, turned))

    def classifier(self, x):
        return self.linear(op.tanh(self.linear(self.linear(op.relu(x), 2), 64) + self.weight(64)))

    def summed(self, x):
        return self.affine(self.linear(x, 4)) + self.linear(x, 4)

    def attention(self, x):
        q, k, v = (self.affine(self.linear(x, 4)) for _ in range(3))
        scores = self.tap(q @ k.transpose([0, 2, 1])) * 0.5
        return op.softmax(self.pick(lambda: scores, lambda: scores + op.sum(x, [-1])[:, None])(), -1) @ v

    def spelled_out(self, x):
        off = self.pick(0, 0, 0, 0.01)

        def cubic():
            return x + (0.044715 + off) * self.pick(lambda: op.pow(x, 3.0), lambda: x**3, lambda: x * x * x)()

        return self.pick(
            lambda: 0.5 * x * (1 + off + op.erf(x / math.sqrt(2))),
            lambda: x * (op.erf(x * (math.sqrt(0.5) + off)) + 1) * 0.5,
            lambda: x * op.scale(op.tanh(math.sqrt(2 / math.pi) * cubic()), 0.5, 0.5),
            lambda: x * op.relu6(x + (3 + off)) / 6,
            lambda: op.clip(x + 3, 0.0, 6.0 + off) / 3 * x + 1,
            lambda: x * op.hardsigmoid(x, 1 / 6 + off, 0.5),
            lambda: op.sigmoid(x * (1 + off)) * x,
        )()

    def layer_norm(self, x):
        axes = self.pick([-1], [-1], [1, 2], [1])
        centred = self.tap(x - op.mean(x, axes, True))
        square = self.pick(
            lambda: centred * centred, lambda: op.pow(centred, 2.0), lambda: op.square(centred), lambda: x * x
        )()
        variance = op.mean(square, self.pick(axes, axes, [-1]), True) + 2.0**-10
        return self.affine(
            self.pick(lambda: centred / op.sqrt(variance), lambda: op.rsqrt(variance) * centred)()
        )

    def layouts(self, x):
        n, t, c = x.shape
        return self.pick(
            lambda: self.tap(x.transpose([2, 0, 1])).transpose([1, 2, 0]),
            lambda: x.transpose([1, 0, 2]).transpose([0, 2, 1]).transpose([2, 0, 1]),
            lambda: self.tap(op.flatten(x, 0, 1)).reshape([n, t, c]),
            lambda: op.unsqueeze(x, [1]).reshape([t, n, c]),
            lambda: op.assign(op.cast(op.scale(x, 1.0), x.dtype)) * 1 + 0,
            lambda: op.concat([x.along(1, 0, 2**31 - 1)], 0),
        )()

    def broadcast(self, x):
        """A constant that may enlarge `x` at run time is no bias."""
        return op.sum(x, [1], None, True) * self.gains(3, 1) + self.weight(3, 1)

    def constants(self, x):
        table = op.exp(self.weight(x.shape[-1], 3).transpose([1, 0]) * 0.1)
        return x + self.tap(op.sum(table, [0])) * op.shape64(x)[-1].astype(x.dtype)

    def control(self, x):
        filters, taps, self.taps = self.weight(x.shape[-1], x.shape[-1]), self.taps, 0
        flag = self.pick(lambda: op.sum(filters) > 0, lambda: op.sum(x) > 0.1)()
        (y,) = cond(flag, lambda: [self.affine(x)], lambda: [op.assign(x)])

        def body(i, y):
            return i + 1 < turns, i + 1, op.tanh(y + self.affine(x @ filters))

        turns = self.pick(
            lambda: op.full([], 2.0, "int64"), lambda: op.shape64(x)[1] - 1, lambda: op.full([], 0.0, "int64")
        )()
        start = op.full([], 0.0, "int64")
        y = while_loop(start < turns, [start, y], body)[1]
        self.taps = taps
        return y


IMAGE_PIECES = (
    *("affine", "affine", "conv", "conv", "pointwise", "transposed", "activation"),
    *("branches", "siblings", "gate", "upsampled", "concatenated", "pyramid"),
)
SEQUENCE_PIECES = (
    *("affine", "affine", "linear", "linear", "activation", "classifier", "summed", "attention"),
    *("spelled_out", "layer_norm", "layouts", "broadcast", "constants", "control"),
)
