"""The dtypes of ONNX's operators: what each gives, and what both the standard and ONNX Runtime accept."""

from collections.abc import Sequence

from xpir.errors import UnsupportedError

ELEMENT_TYPES = {
    **{"float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7, "bool": 9},
    **{"float16": 10, "float64": 11, "uint32": 12, "uint64": 13, "bfloat16": 16},
}

_SINGLE = ("float16", "float32")  # ONNX Runtime widens float16 by itself, on devices that need it
_FLOATS = (*_SINGLE, "float64")
_NUMBERS = (*_FLOATS, "int32", "int64")
_BYTES = ("int8", "uint8")

# An operator that is not listed takes every dtype.
_ACCEPTED = {
    name: frozenset(dtypes)
    for dtypes, names in (
        (_SINGLE, "Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cosh Det Elu Erf"),
        (_SINGLE, "Gelu GlobalAveragePool GlobalMaxPool GridSample HardSigmoid HardSwish Hardmax LRN LpPool"),
        (
            _SINGLE,
            "InstanceNormalization LayerNormalization LeakyRelu Mish PRelu Selu Sinh Softplus Softsign",
        ),
        (_SINGLE, "Col2Im MaxUnpool Tan ThresholdedRelu"),
        (_FLOATS, "BatchNormalization Ceil Cos DeformConv Exp Floor Gemm GRU IsNaN Log LogSoftmax LSTM"),
        (_FLOATS, "Reciprocal Relu RoiAlign Round Sigmoid Sin Softmax Sqrt Sum Tanh"),
        (_NUMBERS, "Abs Add ArgMax ArgMin Clip Div Einsum Greater GreaterOrEqual Less LessOrEqual"),
        (_NUMBERS, "MatMul Max Min Mod Mul Neg Pow ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean"),
        (_NUMBERS, "ReduceMin ReduceProd ReduceSum ReduceSumSquare Sign Sub TopK Trilu"),
        ((*_NUMBERS, "uint8"), "Where"),
        ((*_NUMBERS, "bool"), "Equal"),
        ((*_NUMBERS, *_BYTES, "bool"), "Pad Tile"),
        ((*_NUMBERS, *_BYTES, "bool", "int16"), "Expand"),
        ((*_FLOATS, "uint8"), "DepthToSpace"),
        (_FLOATS, "SpaceToDepth"),
        ((*_FLOATS, *_BYTES), "MaxPool"),
        ((*_SINGLE, *_BYTES, "int32"), "Resize"),
        (("float32",), "Celu"),
        (("float32", "float64"), "IsInf"),
        (("float32", "float64", "int32", "int64"), "CumSum Range"),
        (("float32", "float64", "int64"), "Unique"),
        (("float32", "int32", "int64", "uint8", "bool"), "NonZero"),
    )
    for name in names.split()
}
_REDUCING_SCATTER = frozenset(("float32", "float64", "int32", "int64"))

# The dtypes that hold every value of another, the cheapest first.
_WIDER = {
    "bool": ("uint8", "int32", "int64", "float32"),
    **dict.fromkeys(("int8", "uint8", "int16", "uint16"), ("int32", "int64", "float32")),
    **dict.fromkeys(("int32", "uint32"), ("int64", "float64")),
    **dict.fromkeys(("float16", "bfloat16"), ("float32",)),
}

# Results that do not have the operator's own dtype, which None stands for.
_RESULTS: dict[str, Sequence[str | None]] = {
    "QuantizeLinear": ("int8",),
    "DequantizeLinear": ("float32",),
    **dict.fromkeys(
        ("Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual"), ("bool",)
    ),
    **dict.fromkeys(
        ("ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "SequenceLength", "Shape", "Size"), ("int64",)
    ),
    **dict.fromkeys(("MaxPool", "TopK", "Unique"), (None, "int64", "int64", "int64")),
}

# The inputs that share the operator's own dtype, where that is not all of them.
_TYPED_INPUTS = {
    **dict.fromkeys(
        (
            "Compress",
            "CumSum",
            "Expand",
            "Gather",
            "GatherElements",
            "GatherND",
            "Reshape",
            "Resize",
            "Slice",
        ),
        (0,),
    ),
    **dict.fromkeys(("Col2Im", "Split", "Squeeze", "Tile", "TopK", "Trilu", "Unsqueeze", "MaxUnpool"), (0,)),
    **dict.fromkeys(("Pad", "ScatterElements", "ScatterND"), (0, 2)),
    "Where": (1, 2),
}

SEQUENCE_MAKERS = frozenset({"SequenceEmpty", "SequenceErase", "SequenceInsert"})


class NoKernelError(UnsupportedError):
    """No dtype that the operator takes holds these values."""


def element_type(dtype: str) -> int:
    if dtype not in ELEMENT_TYPES:
        raise UnsupportedError(f"ONNX has no arithmetic on {dtype}")
    return ELEMENT_TYPES[dtype]


def typed_inputs(op_type: str, count: int) -> Sequence[int]:
    return _TYPED_INPUTS.get(op_type, range(count))


def working_dtype(op_type: str, dtype: str, is_reducing: bool) -> str:
    """The dtype in which the operator computes on `dtype` exactly."""
    accepted = _REDUCING_SCATTER if is_reducing else _ACCEPTED.get(op_type)
    if accepted is None or dtype in accepted:
        return dtype
    for wider in _WIDER.get(dtype, ()):
        if wider in accepted:
            return wider
    raise NoKernelError(f"ONNX Runtime has no {op_type} for {dtype}")


def result_dtype(op_type: str, position: int) -> str | None:
    """None if it is the operator's own."""
    return _RESULTS[op_type][position] if op_type in _RESULTS else None
