"""Write the models in examples/models with Paddle: `python -m tools.make_examples`.

They are tiny and untrained. Their weights are seeded, so that their outputs are worth comparing.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional

MODELS = Path(__file__).parent.parent / "examples/models"


class Mlp(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(16, 32), nn.Linear(32, 8)

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        return functional.softmax(self.output(functional.relu(self.hidden(x))))


class ConvBlock(nn.Layer):
    def __init__(self, inputs: int, outputs: int, stride: int = 1, groups: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2D(inputs, outputs, 3, stride, padding=1, groups=groups, bias_attr=False)
        self.norm = nn.BatchNorm2D(outputs)

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        return functional.relu(self.norm(self.conv(x)))


class ConvNet(nn.Layer):
    """Classifies images of any size."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.depthwise = ConvBlock(3, 8, stride=2), ConvBlock(8, 8, groups=8)
        self.pool, self.widen = nn.MaxPool2D(2), nn.Conv2D(8, 16, 1)
        self.mix, self.average = nn.Conv2D(16, 16, 3, padding=1), nn.AdaptiveAvgPool2D(1)
        self.classifier = nn.Linear(16, 10)

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        x = self.stem(x)
        x = self.pool(x + self.depthwise(x))
        x = functional.hardswish(self.mix(functional.relu(self.widen(x))))
        return functional.softmax(self.classifier(self.average(x).flatten(1)))


class Transformer(nn.Layer):
    """An encoder whose output has its input's shape, so that benchmarks can stack copies of it."""

    def __init__(self) -> None:
        super().__init__()
        layers = [nn.TransformerEncoderLayer(16, 4, 32, dropout=0, activation="gelu") for _ in range(2)]
        self.layers = nn.Sequential(*layers)

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        return self.layers(x)


class Loop(nn.Layer):
    """Applies one layer `steps` times, then branches on the result."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.Linear(8, 8)

    def forward(self, x: paddle.Tensor, steps: paddle.Tensor) -> paddle.Tensor:
        _, state = paddle.static.nn.while_loop(
            lambda step, _: step < steps,
            lambda step, state: [step + 1, paddle.tanh(self.cell(state))],
            [paddle.zeros([], "int64"), x],
        )
        return paddle.static.nn.cond(state.sum() > 0, lambda: state * 2, lambda: state - x)


def seed(layer: nn.Layer, random: np.random.Generator) -> None:
    for name, weight in layer.state_dict().items():
        if len(weight.shape) > 1:
            inputs = weight.shape[0] if len(weight.shape) == 2 else np.prod(weight.shape[1:])
            values = random.normal(0, 1.2 / np.sqrt(inputs), weight.shape)
        elif name.endswith(("weight", "variance")):
            values = random.uniform(0.8, 1.2, weight.shape)
        else:
            values = random.normal(0, 0.1, weight.shape)
        weight.set_value(values.astype("float32"))


def write(name: str, kind: type[nn.Layer], declared: list[int], sample: list[int], **scalars: int) -> None:
    random = np.random.default_rng(0)
    with paddle.utils.unique_name.guard():
        layer = kind()
    seed(layer, random)
    layer.eval()
    specs = [paddle.static.InputSpec(declared, "float32", "x")]
    specs += [paddle.static.InputSpec([], "int64", scalar) for scalar in scalars]
    (MODELS / name).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        paddle.jit.save(paddle.jit.to_static(layer, specs, full_graph=True), f"{scratch}/inference")
        for file in ("inference.json", "inference.pdiparams"):
            shutil.copyfile(Path(scratch, file), MODELS / name / file)
    np.savez(MODELS / name / "input.npz", x=random.normal(size=sample).astype("float32"), **scalars)


if __name__ == "__main__":
    write("mlp", Mlp, [-1, 16], [4, 16])
    write("convnet", ConvNet, [-1, 3, -1, -1], [2, 3, 16, 24])
    write("transformer", Transformer, [-1, -1, 16], [2, 6, 16])
    write("loop", Loop, [-1, 8], [2, 8], steps=3)
