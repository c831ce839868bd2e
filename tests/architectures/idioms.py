"""Everyday Python on Paddle's tensors. Only the oracle's process imports this file.

No function ends in `+ constant`: `paddle.jit.save` drops such a last step.
"""

import inspect

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional


def slices(x, ids):
    rows, columns = x.shape
    stepped = x[::-1, 1::2], x[-2::-2], x[: columns - rows : -1], x[ids[0] : ids[0] + 2]
    return *stepped, x[None, -1, ..., None], x[rows // 2 :, : int(columns * 0.5)], x[(rows - columns) // 2]


def index_tensors(x, image, ids):
    picked = x[ids - 4], x[[0, 2], 1:3], image[:, ids, :, ids], image[0, ids[:, None], ids]
    return *picked, x[x > 0], x[x[:, 0] > 0], image[..., x[0] > 0]


def assignments(x, image, ids):
    x[::2, ::-1] *= 2
    x[ids[0]] = x[-1]
    x[x < -1] = 0
    x[x > 1] += 1
    x[:, ids] = 3
    image[:, [0, 3], :, [1, 2]] = 5
    image[0, 1:3] = x
    return x, image


def integer_reciprocals(x, ids):
    """ONNX Runtime rewrites `1 / a * b`. A roll by -1 holds one, in `1 % size`."""
    quotients = paddle.div(paddle.ones([], "int64"), ids + 1, rounding_mode="trunc") * (ids + 5)
    return (
        quotients,
        paddle.ones([1, 1, 1]) / x * x.exp(),
        x.roll(-1, 0),
        x.roll([x.shape[0] // 2, -1], [0, 1]),
    )


def shifted_windows(image):
    batch, channels, height, width = image.shape
    padded = functional.pad(image, [0, -width % 4, 0, -height % 4]).roll([-2, -2], [2, 3])
    rows, columns = padded.shape[2] // 4, padded.shape[3] // 4
    windows = padded.reshape([batch, channels, rows, 4, columns, 4]).transpose([0, 2, 4, 3, 5, 1])
    windows = windows.reshape([-1, 16, channels])
    return functional.softmax(windows @ windows.mT) @ windows


def ranges_and_diagonals(x):
    corner = x[:3, :4].reshape([3, 4])
    inclusive = paddle.range(0, x.shape[0])
    return inclusive, paddle.diagonal_scatter(corner, corner[0, :3], 1), paddle.unique(x[:, :2] // 2, axis=0)


def branches(x):
    parts = [x]
    if x.shape[0] > 7:
        parts.append(x * 2)
    if x.shape[0] % 2 == 1:
        x = functional.pad(x, [0, 1, 0, 0])
    return paddle.concat(parts), x.reshape([-1, 2, x.shape[1]])


def loop_with_exits(x):
    total = paddle.zeros_like(x[0])
    for i, row in enumerate(x):
        if i == 1:
            continue
        if total.sum() > 15:
            break
        total += row.abs()
    return total * 2


def sorting_into_lists(x):
    high, low = [], []
    for i in range(x.shape[0]):
        if x[i, 0] > 0:
            high.append(x[i])
        else:
            low.append(x[i] * 2)
    return paddle.stack(high), paddle.concat(low)


def sliding_list(x):
    recent = []
    for i in range(x.shape[0]):
        recent.append(x[i])
        if len(recent) > 2:
            recent = recent[1:]
    return paddle.stack(recent)


class Derivatives(nn.Layer):
    """As in a physics-informed network. These grad ops receive only a part of their forward calls."""

    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm2D(4)

    def forward(self, x, image, ids):
        x, image = x * 2, image * 2
        x.stop_gradient = image.stop_gradient = False
        shuffled = functional.pixel_shuffle(functional.channel_shuffle(self.norm(image), 2), 2)
        products = paddle.einsum("ij,kj->ik", x, x.sin()).tril()
        table = x[[0, 1, 2, 3]]
        rows = functional.embedding(ids, table), functional.embedding(ids % 2, table, scale_grad_by_freq=True)
        written = paddle.scatter(x, ids, rows[0].cos()), paddle.scatter_nd_add(x, ids[:, None], rows[1])
        terms = (
            shuffled,
            products,
            *written,
            x.exp().rsqrt(),
            x.round() * x,
            paddle.diag(x[0], padding_value=2),
        )
        return paddle.grad(sum(term.sin().sum() for term in terms), [x, image])


class BatchStatistics(nn.Layer):
    """It updates its running statistics even in `eval()`."""

    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm2D(4, use_global_stats=False)

    def forward(self, image):
        return self.norm(self.norm(image).exp())


def save(name, specs, calls, stem):
    """Save an idiom with `paddle.jit.save`, and give its outputs for each call, computed in dynamic mode."""
    idiom = globals()[name]
    if inspect.isclass(idiom):
        (idiom := idiom()).eval()
    names = inspect.signature(getattr(idiom, "forward", idiom)).parameters
    answers = [paddle.utils.flatten(idiom(*[paddle.to_tensor(call[x]) for x in names])) for call in calls]
    inputs = [paddle.static.InputSpec(*specs[x], x) for x in names]
    paddle.jit.save(paddle.jit.to_static(idiom, inputs, full_graph=True), stem)
    return [
        ({x: call[x] for x in names}, list(map(np.array, y))) for call, y in zip(calls, answers, strict=True)
    ]
