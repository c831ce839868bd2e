"""Programs as ONNX models."""

OPSETS = range(13, 24)
DEFAULT_OPSET = 20
