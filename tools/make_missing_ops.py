"""Write xpir/formats/missing_ops.tsv: `python -m tools.make_missing_ops`.

It downloads the first wheel of each older Paddle release, and lists the ops of the installed Paddle that the
older headers lack, or declare differently in a way that xpir's version steps do not undo.
"""

import re
import subprocess
import sys
import tempfile
import zipfile
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from tools.paddle_op_info import HEADERS, parameters_of
from xpir.formats.versions import ADDED, CHANGED_OPS, MISSING_OPS_FILE, VERSION_OF_RELEASE

FOLDER = "paddle/include/paddle/fluid/pir/dialect/operator/ir"
GENERATED_HEADER = "pd_op.h"
CPP_TYPES = {"i32": "int", "f32": "float", "i32[]": "std::vector<int>", "f32[]": "std::vector<float>"}


class Form(NamedTuple):
    """What a saved op must agree on with the Paddle that loads it."""

    operands: int
    attributes: dict[str, str]
    results: int


def form_of(body: str) -> Form:
    builders = [parameters_of(text)[2:] for text in re.findall(r"void Build\((.*?)\);", body, re.DOTALL)]
    builders = [builder for builder in builders if all(p.type != "pir::AttributeMap" for p in builder)]
    # Files hold mutable attributes as operands.
    builder = max(builders, key=lambda builder: sum(p.type == "pir::Value" for p in builder), default=[])
    attributes = {p.name: p.type for p in builder if p.type != "pir::Value"}
    return Form(len(builder) - len(attributes), attributes, body.count("return result("))


def forms(root: Path | zipfile.Path) -> dict[str, Form | None]:
    """Every op in a wheel. Hand-written ops have no regular form to compare."""
    found = {}
    for header in HEADERS:
        for body in (root / FOLDER / header).read_text().split("\nclass ")[1:]:
            if name := re.search(r'name\(\)\s*\{\s*return "(.*?)"', body):
                found[name[1]] = form_of(body) if header == GENERATED_HEADER else None
    return found


def stepped_down(name: str, form: Form, version: int) -> Form:
    attributes = dict(form.attributes)
    for change in CHANGED_OPS.get(name, ()):
        if change.version > version and attributes.pop(change.attribute, None) and change.old_kind != ADDED:
            attributes[change.attribute] = CPP_TYPES[change.old_kind]
    return form._replace(attributes=attributes)


def released_forms(release: str) -> dict[str, Form | None]:
    with tempfile.TemporaryDirectory() as folder:
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder]
        subprocess.run([*download, f"paddlepaddle=={release}.0"], check=True)
        (wheel,) = Path(folder).iterdir()
        return forms(zipfile.Path(wheel))


def main() -> None:
    latest = forms(Path(str(distribution("paddlepaddle").locate_file(""))))
    missing: dict[str, list[str]] = {}
    for release, version in list(VERSION_OF_RELEASE.items())[:-1]:
        older = released_forms(release)
        for name, form in latest.items():
            if name not in older or (
                form and older[name] and stepped_down(name, form, version) != older[name]
            ):
                missing.setdefault(name, []).append(release)
    rows = [f"{name}\t{' '.join(releases)}\n" for name, releases in sorted(missing.items())]
    MISSING_OPS_FILE.write_text("op\treleases\n" + "".join(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
