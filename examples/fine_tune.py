"""Fine-tune the last layers of an image classifier to tell stripes by their direction, without Paddle.

python examples/fine_tune.py PP-LCNet_x0_25_textline_ori tuned/inference.json
"""

import argparse
from pathlib import Path

import numpy as np

import xpir
from xpir.cli.terminal import progress


def stripes(labels: np.ndarray, classes: int, shape: list[int], random: np.random.Generator) -> np.ndarray:
    """A picture for each label, whose stripes lean by an angle of that class's own."""
    angle = np.pi * labels[:, None, None, None] / classes
    rows, columns = np.indices(shape[1:])
    width, phase = (random.uniform(*span, angle.shape) for span in ((1, 2), (0, 6)))
    waves = np.sin((rows * np.cos(angle) + columns * np.sin(angle)) / width + phase)
    return (waves + random.normal(0, 0.1, (len(labels), *shape))).astype("float32")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a classifier whose one output holds probabilities")
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--parameters", type=int, default=2, help="how many to tune, from the last one back")
    args = parser.parse_args()

    program = xpir.load(args.model)
    facts = program.info()
    (picture,), (result,) = facts["inputs"], facts["outputs"]
    shape, classes = (
        [size if isinstance(size, int) else 32 for size in picture["shape"][1:]],
        result["shape"][1],
    )
    used = [x.owner for op in program.module.ops for x in op.operands if x.owner.name == "pir.parameter"]
    tuned = {op.parameter_name.data: None for op in used[-args.parameters :]}
    weights = {name: program.weights[name] for name in tuned}

    trainable = xpir.load(args.model).free_parameters(list(weights))
    forward, backward = trainable.compile(), trainable.grad(wrt=list(weights)).compile()
    random, losses = np.random.default_rng(0), []
    squares = dict.fromkeys(weights, 0.0)
    for step in progress(range(args.steps), "fine-tuning"):
        labels = random.integers(classes, size=16)
        inputs = {picture["name"]: stripes(labels, classes, shape, random), **weights}
        chosen = forward(inputs)[result["name"]][np.arange(16), labels] + 1e-12
        losses.append(-np.log(chosen).mean())
        seed = -np.eye(classes, dtype="float32")[labels] / (16 * chosen[:, None])  # of the cross entropy
        gradients = backward({**inputs, f"{result['name']}@GRAD": seed})
        for name in weights:  # RMSProp
            gradient = gradients[f"{name}@GRAD"]
            squares[name] = 0.9 * squares[name] + 0.1 * gradient**2
            size = np.sqrt(squares[name] / (1 - 0.9 ** (step + 1))) + 1e-8
            weights[name] = weights[name] - np.float32(0.03) * gradient / size.astype("float32")

    args.output.parent.mkdir(parents=True, exist_ok=True)
    program.set_weights(weights).save(args.output)
    print(
        f"loss: {np.mean(losses[:3]):.3f} at first, {np.mean(losses[-3:]):.3f} at last; saved {args.output}"
    )


if __name__ == "__main__":
    main()
