"""Reads the text in a picture with PaddleOCR's two PP-OCRv5 mobile models, without Paddle.

    pip install pillow pyyaml
    python examples/read_text.py PP-OCRv5_mobile_det PP-OCRv5_mobile_rec page.png

The first model finds the lines, which must be about level, and the second reads each one.
"""

import argparse
import string
import sys
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import xpir

Box = tuple[float, float, float, float]  # left, top, right, bottom
Model = Callable[..., dict[str, np.ndarray]]

LONGEST_SIDE, LINE_HEIGHT, LINE_WIDTH = 960, 48, 320


def as_input(picture: Image.Image, size: tuple[int, int], mean: object, deviation: object) -> np.ndarray:
    """A batch of one, with the channels first and in OpenCV's order, as the models were trained."""
    pixels = np.asarray(picture.resize(size, Image.Resampling.BILINEAR))[..., ::-1] / 255
    return ((pixels - mean) / deviation).transpose(2, 0, 1)[None].astype(np.float32)


def regions(mask: np.ndarray) -> list[list[int]]:
    """The bounding box of each connected region, grown by joining each row's runs to those above."""
    boxes: list[list[int]] = []
    parents: list[int] = []

    def root(label: int) -> int:
        while parents[label] != label:
            parents[label] = parents[parents[label]]
            label = parents[label]
        return label

    above: list[tuple[int, int, int]] = []
    for y, row in enumerate(mask):
        runs = []
        for start, stop in np.flatnonzero(np.diff(row, prepend=False, append=False)).reshape(-1, 2).tolist():
            box, label = [start, y, stop, y + 1], len(boxes)
            parents.append(label)
            for other in {root(other) for left, right, other in above if left <= stop and start <= right}:
                parents[other] = label
                box = [*map(min, box[:2], boxes[other][:2]), *map(max, box[2:], boxes[other][2:])]
            boxes.append(box)
            runs.append((start, stop, label))
        above = runs
    return [box for label, box in enumerate(boxes) if parents[label] == label]


def find_lines(detect: Model, picture: Image.Image) -> Iterator[Box]:
    scale = min(1, LONGEST_SIDE / max(picture.size))
    width, height = (max(round(side * scale / 32), 1) * 32 for side in picture.size)
    x = as_input(picture, (width, height), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    (likelihood,) = detect(x=x).values()
    for left, top, right, bottom in regions(likelihood[0, 0] > 0.3):
        core = likelihood[0, 0, top:bottom, left:right]
        if min(core.shape) >= 3 and core.mean() > 0.6:
            margin = 1.5 * core.size / (2 * sum(core.shape))  # the model marks a shrunken core of each line
            xs = np.clip([left - margin, right + margin], 0, width) * picture.width / width
            ys = np.clip([top - margin, bottom + margin], 0, height) * picture.height / height
            yield xs[0], ys[0], xs[1], ys[1]


def in_reading_order(boxes: Iterator[Box]) -> list[list[Box]]:
    rows: list[list[Box]] = []
    for box in sorted(boxes, key=lambda box: box[1] + box[3]):
        if not rows or (box[1] + box[3]) / 2 > rows[-1][0][3]:
            rows.append([])
        rows[-1].append(box)
    return [sorted(row) for row in rows]


def read_line(recognise: Model, line: Image.Image, alphabet: dict[int, str]) -> str:
    width = max(round(line.width * LINE_HEIGHT / line.height), 1)
    x = as_input(line, (width, LINE_HEIGHT), 0.5, 0.5)
    (scores,) = recognise(x=np.pad(x, [(0, 0)] * 3 + [(0, max(LINE_WIDTH - width, 0))])).values()
    # CTC: a run of one class is one character, and class 0 is the gap between two.
    return "".join(
        alphabet.get(best, "\N{REPLACEMENT CHARACTER}") for best, _ in groupby(scores[0].argmax(1)) if best
    )


def load_alphabet(folder: Path) -> dict[int, str]:
    """The character of each class, from the inference.yml that is released with the model."""
    if (settings := folder / "inference.yml").exists():
        import yaml

        characters = yaml.safe_load(settings.read_bytes())["PostProcess"]["character_dict"]
        return dict(enumerate([*characters, " "], 1))
    print(f"{settings} is missing, so only ASCII can be spelled", file=sys.stderr)
    # PP-OCRv5's list has ASCII in order, but for a few marks that come later.
    late = "{}\\|@^~"
    early = sorted(set(string.digits + string.ascii_letters + string.punctuation) - set(late))
    return dict([*enumerate(early, 16148), *enumerate(late, 16443), (18384, " ")])


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the text in a picture.")
    parser.add_argument("detector", type=Path, help="the folder of PP-OCRv5_mobile_det")
    parser.add_argument("recogniser", type=Path, help="the folder of PP-OCRv5_mobile_rec")
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    try:
        picture = ImageOps.exif_transpose(Image.open(args.picture)).convert("RGBA")
        detect, recognise = xpir.load(args.detector).compile(), xpir.load(args.recogniser).compile()
    except (OSError, xpir.XpirError) as error:
        sys.exit(f"error: {error}")
    picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    alphabet = load_alphabet(args.recogniser)
    for row in in_reading_order(find_lines(detect, picture)):
        print(" ".join(read_line(recognise, picture.crop(box), alphabet).strip() for box in row))


if __name__ == "__main__":
    main()
