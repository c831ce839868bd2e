"""Small programs for the tests of the formats, as the Python values of their JSON."""

import json
import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples/models"
EXAMPLE_NAMES = ["mlp", "convnet", "transformer", "loop"]


def copy_example(name, folder):
    """A private copy of an example; returns its program file."""
    return Path(shutil.copytree(EXAMPLES / name, folder / name)) / "inference.json"


def tagged(tag, data):
    return {"#": tag, "D": data}


def array(tag, values):
    return tagged("0.a_array", [tagged(tag, value) for value in values])


def tensor(dims, element="f32", layout="NCHW", lod=(), offset=0):
    return tagged("0.t_dtensor", [{"#": f"0.t_{element}"}, list(dims), layout, list(lod), offset])


def op(tag, operands=(), results=None, **attributes):
    """`results` maps value ids to types."""
    return {
        "#": tag,
        "A": [{"AT": value, "N": name} for name, value in attributes.items()],
        "I": [{"%": number} for number in operands],
        "O": [{"%": number, "TT": type} for number, type in (results or {}).items()],
        "OA": [],
    }


def data(number, name, dims, element="f32", dtype="float32"):
    declared = op(
        "1.data",
        results={number: tensor(dims, element)},
        shape=tagged("1.a_intarray", list(dims)),
        dtype=tagged("1.a_dtype", dtype),
        place=tagged("1.a_place", [0, 0, ""]),
    )
    declared["A"].append({"AT": tagged("0.a_str", name), "N": "name"})
    return declared


def parameter(number, name, type):
    return {
        "#": "p",
        "A": [0, 1, 1, name],
        "DA": [],
        "O": {"%": number, "TT": type},
        "OA": [1, 0, 1],
        "QA": [],
    }


def region(ops, number=0):
    return {"#": f"region_{number}", "blocks": [{"#": f"block_{number}", "args": [], "ops": ops}]}


def program(*ops, version=4):
    header = {"magic": "pir", "trainable": True, "version": version}
    return {"base_code": header, "program": {"regions": [region(list(ops))]}}


def write(path, value):
    path.write_text(json.dumps(value))
    return path


def read(path):
    return json.loads(path.read_bytes())


def ops_of(value):
    return value["program"]["regions"][0]["blocks"][0]["ops"]
