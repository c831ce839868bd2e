"""What the Paddle wheel knows of its ops.

The wheel has no op YAML, but each op class in its headers exports a static `GetOpInfo()`. This calls those
functions and reads the structs of `op_yaml_info_util.h` from memory, so it needs the Linux x86-64 wheel.
The headers add what the structs lack: traits, the order of the arguments, and their defaults.
"""

import ctypes
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HEADERS = ("pd_op.h", "manual_op.h", "control_flow_op.h")
STRING, VECTOR = 32, 24  # sizeof(std::string), sizeof(std::vector)


class Input(NamedTuple):
    name: str
    type: str
    optional: bool
    no_need_buffer: bool
    is_mutable: bool


class Output(NamedTuple):
    name: str
    type: str
    optional: bool
    is_intermediate: bool


class AttributeInfo(NamedTuple):
    name: str
    type: str
    data_type: str


class Parameter(NamedTuple):
    """One parameter of a C++ function."""

    type: str
    name: str
    default: str | None


class OpInfo(NamedTuple):
    name: str
    inputs: list[Input]
    attributes: list[AttributeInfo]
    outputs: list[Output]
    kernel: str
    inplace: dict[str, str]  # output: input
    views: dict[str, str]
    has_side_effect_trait: bool
    builders: list[list[Parameter]]


def read_ops() -> Iterator[OpInfo]:
    """Every op that has a fixed signature. Region ops such as `if` have none."""
    import paddle

    root = Path(paddle.__file__).parent
    library = ctypes.CDLL(str(root / "base/libpaddle.so"))
    folder = root / "include/paddle/fluid/pir/dialect/operator/ir"
    text = "\n".join((folder / header).read_text() for header in HEADERS)
    classes = re.findall(
        r"^class\s+(?:\w+\s+)?(\w+)\s*:\s*public pir::Op<(.*?)>\s*\{(.*?)^\};", text, re.S | re.M
    )
    for cls, traits, body in classes:
        if "GetOpInfo" not in body:
            continue
        (name,) = re.findall(r'name\(\)\s*\{\s*return "(.*?)"', body)
        builders = [parameters_of(found)[2:] for found in re.findall(r"void Build\((.*?)\);", body, re.S)]
        # A large return value is written to an address that the caller passes as a hidden first argument.
        memory = ctypes.create_string_buffer(1024)
        library[f"_ZN6paddle7dialect{len(cls)}{cls}9GetOpInfoB5cxx11Ev"](memory)
        yield _decode(name, ctypes.addressof(memory), "SideEffectTrait" in traits, builders)


def _decode(name: str, start: int, has_side_effect_trait: bool, builders: list[list[Parameter]]) -> OpInfo:
    # std::tuple lays its members out last to first: a name, OpRunTimeInfo, outputs, attributes, inputs.
    run_time = start + STRING
    kernel = run_time + STRING + VECTOR
    inplace = kernel + STRING + 3 * VECTOR
    outputs = run_time + 344  # sizeof(OpRunTimeInfo)
    return OpInfo(
        name,
        [Input(*fields) for fields in _structs(outputs + 2 * VECTOR, strings=2, flags=3)],
        [AttributeInfo(*fields) for fields in _structs(outputs + VECTOR, strings=3)],
        [Output(*fields) for fields in _structs(outputs, strings=2, flags=2)],
        _string(kernel),
        dict(_structs(inplace, strings=2)),
        dict(_structs(inplace + VECTOR, strings=2)),
        has_side_effect_trait,
        builders,
    )


def _structs(vector: int, strings: int, flags: int = 0) -> Iterator[list]:
    """The items of a std::vector of structs that hold some strings, then some bools."""
    size = strings * STRING + (8 if flags else 0)
    for item in range(_word(vector), _word(vector + 8), size):
        texts = [_string(item + index * STRING) for index in range(strings)]
        yield [*texts, *map(bool, ctypes.string_at(item + strings * STRING, flags))]


def _word(address: int) -> int:
    return ctypes.c_uint64.from_address(address).value


def _string(address: int) -> str:
    return ctypes.string_at(_word(address), _word(address + 8)).decode()


def parameters_of(text: str) -> list[Parameter]:
    text = " ".join(re.sub(r"//.*", "", text).split())
    parameters = []
    for part in re.findall(r'(?:\{.*?\}|".*?"|[^,])+', text):
        declaration, _, default = part.partition("=")
        ((kind, name),) = re.findall(r"^\s*(?:const )?(.*?)[\s&]+(\w+)\s*$", declaration)
        parameters.append(Parameter(kind, name, default.strip() or None))
    return parameters
