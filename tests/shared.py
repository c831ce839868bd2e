"""Released models and Paddle's sample files, which live in the folder that XPIR_SHARED names."""

import csv
import fcntl
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

from tests import oracle
from tests.compare import assert_outputs_close
from tests.oracle.cache import digest

SHARED = Path(os.environ["XPIR_SHARED"]).resolve() if os.environ.get("XPIR_SHARED") else None
REASON = "needs the released models and samples: set XPIR_SHARED to their folder"


def shared_path(relative=""):
    """A path under the shared folder. Without that folder, the calling test is skipped."""
    if SHARED is None:
        pytest.skip(REASON)
    return SHARED / relative


def shared_files(*patterns):
    """The files that match these globs, for `pytest.mark.parametrize`."""
    if SHARED is None:
        return [pytest.param(None, marks=pytest.mark.skip(reason=REASON))]
    paths = sorted(path for pattern in patterns for path in SHARED.glob(pattern))
    assert paths, f"nothing under {SHARED} matches {patterns}"
    return [pytest.param(path, id=str(path.relative_to(SHARED))) for path in paths]


@dataclass(frozen=True)
class Model:
    """One row of MODELS.tsv."""

    name: str
    version: int
    op_count: int
    gain: str | None  # for seeded weights; None when the trained ones are there
    shapes: dict[str, tuple[int, ...]]  # a size that works, for each input
    fills: dict[str, float]  # the inputs that hold one number throughout

    @property
    def source(self):
        """The published JSON file, which may have no weights beside it."""
        return shared_path(f"models/{self.name}/inference.json")

    @cached_property
    def path(self):
        """The JSON file with weights beside it. Tests share it, so they must not write there."""
        return self.source if self.gain is None else _seeded(self.source, self.gain)

    def inputs(self, seed=0, **shapes):
        """Arrays to run it on, at the listed sizes unless others are given by input name."""
        random = np.random.default_rng(seed)
        arrays = {}
        for name, shape in (self.shapes | shapes).items():
            if name in self.fills:
                arrays[name] = np.full(shape, self.fills[name], np.float32)
            elif self.gain is None:  # trained OCR weights answer noise with a near-constant
                arrays[name] = picture_of_text(shape, seed)
            else:
                arrays[name] = random.standard_normal(shape, np.float32)
        return arrays

    def expected(self, inputs=None):
        """Paddle's outputs."""
        return oracle.run(self.path, inputs or self.inputs())

    def check(self, outputs, inputs=None, tolerance=1e-4):
        """Assert that these outputs are Paddle's. A detector's boxes may come in any order."""
        is_detector = "scale_factor" in self.shapes
        assert_outputs_close(outputs, self.expected(inputs), tolerance, any_row_order=is_detector)


def picture_of_text(shape, seed=0):
    """A batch of NCHW pictures of dark words on white, scaled to [-1, 1]."""
    from PIL import Image, ImageDraw, ImageFont

    batch, channels, height, width = shape
    lines = ["Paddle 2048", "Hello world", "Total 31.50", "Tensor shape", "Quick fox 7"]
    font = ImageFont.load_default(24)
    pictures = []
    for index in range(batch):
        picture = Image.new("L", (width, height), 255)
        for row, top in enumerate(range(8, max(height - 24, 9), 44)):
            ImageDraw.Draw(picture).text((6, top), lines[(seed + index + row) % len(lines)], 0, font)
        pictures.append(np.asarray(picture, np.float32) / 127.5 - 1)
    return np.stack(pictures)[:, None].repeat(channels, axis=1)


def _seeded(source, gain):
    script = shared_path("tools/seed_weights.py")
    root = Path(os.environ.get("XPIR_TEST_CACHE") or Path(__file__).parents[1] / "build", "seeded").resolve()
    folder = root / f"{source.parent.name}-{digest((source, script, gain))[:12]}"
    root.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel test processes seed each model once
        if not folder.exists():
            subprocess.run([sys.executable, script, source, f"{folder}.draft", gain], check=True)
            os.rename(f"{folder}.draft", folder)
    return folder / "inference.json"


def _read_models():
    with open(shared_path("models/MODELS.tsv"), newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            shapes, fills = {}, {}
            for item in row["inputs"].split():
                name, sizes, *fill = item.replace("=", ":").split(":")
                shapes[name] = tuple(map(int, sizes.split(",")))
                if fill:
                    fills[name] = float(fill[0])
            gain = None if row["gain"] == "-" else row["gain"]
            yield Model(row["name"], int(row["format"]), int(row["ops"]), gain, shapes, fills)


MODELS = {model.name: model for model in _read_models()} if SHARED else {}


def get_model(name):
    """One released model. Without the shared folder, the calling test is skipped."""
    shared_path()
    return MODELS[name]
