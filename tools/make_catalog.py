"""Write xpir/dialects/catalog.tsv from the installed Paddle wheel: `python -m tools.make_catalog`."""

import json
import re
import struct
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from tools.paddle_op_info import AttributeInfo, Input, OpInfo, Output, Parameter, read_ops

CATALOG = Path(__file__).parent.parent / "xpir/dialects/catalog.tsv"

# Paddle's one trait misses many ops that talk to other ranks, touch files or set global state.
# Inputs count too: dropping an unused one would change how the program is called.
EFFECTS = """
    data feed all_gather all_reduce all_to_all barrier broadcast c_allreduce_sum c_concat c_scatter
    c_softmax_with_*entropy comm_init_all global_gather global_scatter mp_allreduce_sum partial_allgather
    partial_recv partial_send recv_v2 reduce reduce_scatter sync_batch_norm sync_batch_norm_sp
    sync_batch_norm_grad sync_batch_norm_grad_sp sync_calc_stream sync_comm_stream dgc
    distributed_fused_lamb_init load_combine save_combine read_file accuracy_check check_numerics
    *_check_model_nan_inf write_to_array
"""
# Every forward op with a seed is random; these draw from the global generator.
RANDOM = """
    bernoulli binomial dirichlet exponential fractional_max_pool?d graph_khop_sampler graph_sample_neighbors
    gumbel_softmax memory_efficient_attention multinomial poisson randint random randperm rrelu standard_gamma
    weighted_sample_neighbors fused_dot_product_attention fused_multi_transformer fused_multi_transformer_int8
"""
# Their kernels return the first operand's memory, though Paddle's op info does not say so.
VIEWS = """
    as_strided depend index_select_strided shadow_feed share_data share_data_sr
    view_dtype view_shape view_slice
"""
# The CPU wheel is built without CINN, so these rows follow paddle/cinn/hlir/dialect/operator/ir.
REDUCE = "x: tensor; axis: i64[]; keepdim: bool"
CINN_ARGUMENTS = {
    "concat": "x: tensor...; axis: i32",
    "reduce_max": REDUCE,
    "reduce_min": REDUCE,
    "reduce_prod": f"{REDUCE}; reduce_all: bool",
    "reduce_sum": f"{REDUCE}; dtype: DataType = null",
    "reshape": "x: tensor; shape: i32[]",
    "slice": "x: tensor; axes: i64[]; starts: i64[]; ends: i64[]; infer_flags: i64[]; decrease_axis: i64[]",
}
# No `Build` overload takes this mutable attribute as a constant, and it is not the usual int64.
ELEMENTS = {("pd_op.split_grad", "axis"): "int32"}

KINDS = {
    "DenseTensorType": "tensor", "SelectedRowsType": "rows", "SparseCooTensorType": "coo",
    "SparseCsrTensorType": "csr", "DenseTensorArrayType": "array",
    "BoolAttribute": "bool", "Int32Attribute": "i32", "Int64Attribute": "i64", "FloatAttribute": "f32",
    "DoubleAttribute": "f64", "StrAttribute": "str", "ScalarAttribute": "Scalar",
    "IntArrayAttribute": "IntArray", "DataTypeAttribute": "DataType", "PlaceAttribute": "Place",
}  # fmt: skip
DTYPES = {"bool": "bool", "int": "int32", "int64_t": "int64", "float": "float32", "double": "float64"}
CONSTANTS = {
    "true": True, "false": False, "INT64_MAX": 2**63 - 1, "(2 << 12) - 1": (2 << 12) - 1,
    "phi::DataType::UNDEFINED": None, "phi::CPUPlace()": [1, 0, ""],
}  # fmt: skip


def is_among(op: OpInfo, patterns: str) -> bool:
    """Whether the op, or the op of which it is the in-place form, is listed."""
    name = op.name.removeprefix("pd_op.").removesuffix("_")
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


def kind_of(cpp_type: str) -> str:
    *outer, inner = re.findall(r"::(\w+)(?![\w:])", cpp_type)
    return KINDS[inner] + "[]" * len(outer)


def value_of(literal: str, kind: str) -> Any:
    """A C++ default argument as a JSON value."""
    if literal in CONSTANTS:
        return CONSTANTS[literal]
    if kind == "Place" and literal == "{}":
        return [0, 0, ""]
    if kind == "DataType":
        return literal.removeprefix("phi::DataType::").lower()
    if kind == "str":
        return json.loads(literal)
    if kind == "IntArray" or kind.endswith("[]"):
        item_kind = "i64" if kind == "IntArray" else kind.removesuffix("[]")
        return [value_of(item.strip(), item_kind) for item in literal.strip("{}").split(",") if item]
    numerator, _, denominator = literal.partition("/")
    number = float(numerator.rstrip("fL")) / float(denominator or 1)
    if kind in ("f64", "float64") and "f" in literal:
        return struct.unpack("f", struct.pack("f", number))[0]
    return number if kind.startswith("f") else bool(number) if kind == "bool" else int(number)


def api_parameters(op: OpInfo) -> dict[str, Parameter | None]:
    """The arguments in the API's order, from the `Build` overload that takes most of them as constants."""
    names = [argument.name for argument in (*op.inputs, *op.attributes)]
    for builder in sorted(op.builders, key=lambda builder: sum(p.type == "pir::Value" for p in builder)):
        found = {p.name if p.name in names else p.name.removesuffix("_"): p for p in builder}
        if sorted(found) == sorted(names):
            return dict(found)
    return dict.fromkeys(names)


def argument_text(op: OpInfo, argument: Input | AttributeInfo, parameter: Parameter | None) -> str:
    kind = kind_of(argument.type)
    if isinstance(argument, Input) and not argument.is_mutable:
        return f"{argument.name}: {kind}{'?' * argument.optional}"
    element = None
    if isinstance(argument, Input):
        element = DTYPES.get(parameter.type, "int64") if parameter else "int64"
    elif kind == "Scalar":
        element = DTYPES[argument.data_type]
    element = ELEMENTS.get((op.name, argument.name), element)
    text = f"{argument.name}: {'$' * isinstance(argument, Input)}{kind}" + (f"({element})" if element else "")
    if parameter and parameter.default:
        default = value_of(parameter.default, element if element and kind == "Scalar" else kind)
        text += f" = {json.dumps(default)}"
    return text


def result_text(op: OpInfo, output: Output) -> str:
    # A grad op leaves out each gradient that nothing asks for.
    optional = output.optional or bool(re.search(r"_grad(_|$)", op.name) and "grad" in output.name)
    text = f"{output.name}: {kind_of(output.type)}{'?' * optional}{' intermediate' * output.is_intermediate}"
    overwritten, shared = op.inplace.get(output.name), op.views.get(output.name)
    if shared and not overwritten:
        # Paddle calls the running statistics of `batch_norm_` and its kin views, but training writes to them.
        overwritten, shared = shared, None
    if is_among(op, VIEWS):
        shared = op.inputs[0].name
    if overwritten or shared:
        text += f" {'=' * bool(overwritten)}{'~' * bool(shared)} {overwritten or shared}"
    return text


def row(op: OpInfo) -> str:
    by_name = {argument.name: argument for argument in (*op.inputs, *op.attributes)}
    arguments = [
        argument_text(op, by_name[name], parameter) for name, parameter in api_parameters(op).items()
    ]
    results = [result_text(op, output) for output in op.outputs]
    has_seed = any("seed" in name for name in by_name) and "_grad" not in op.name
    traits = {
        "effects": op.has_side_effect_trait or is_among(op, EFFECTS),
        "random": has_seed or is_among(op, RANDOM),
    }
    held = " ".join(trait for trait, holds in traits.items() if holds)
    return "\t".join(
        column or "-" for column in (op.name, "; ".join(arguments), "; ".join(results), op.kernel, held)
    )


def catalog_text() -> str:
    rows = [row(op) for op in read_ops()]
    rows += [f"cinn_op.{name}\t{arguments}\tout: tensor\t-\t-" for name, arguments in CINN_ARGUMENTS.items()]
    return "\n".join(["name\targuments\tresults\tkernel\ttraits", *sorted(rows)]) + "\n"


if __name__ == "__main__":
    CATALOG.write_text(catalog_text(), encoding="utf-8")
