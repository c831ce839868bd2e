"""Recognises the files that people get in place of a model, so that a message can say what to do."""

import re

HEAD_BYTES = 512

_EXPORT = "load it in Paddle 3 and export it with paddle.jit.save, which writes .json and .pdiparams files"
_PROGRAM = rb'(\xef\xbb\xbf)?\s*\{\s*"'
_WEIGHTS = rb"\x00{16}.\x00{3}\x08"

_IMPOSTORS = {
    rb"(\xef\xbb\xbf)?\Z": "the file is empty; download or export it again",
    rb"(\xef\xbb\xbf)?version https://git-lfs": (
        "this is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`"
    ),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml)": (
        "this is an HTML or XML page, probably from a failed download; download the raw file again"
    ),
    rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x00\x10": (
        f"this is a protobuf program in the old .pdmodel format; {_EXPORT}"
    ),
    rb"\x80[\x02-\x05]": (
        "this is a Python pickle, such as a training checkpoint (.pdparams), "
        f"which xpir never opens because it can run code; {_EXPORT}"
    ),
    rb"PK\x03\x04": "this is a zip archive (or a NumPy or PyTorch file); unpack it if it holds a model",
    rb"\x1f\x8b|.{257}ustar[\x00 ]": "this is a tar or gzip archive; unpack it first",
    rb"\x08[\x03-\x0f][\x12\x3a]": "this is an ONNX model; xpir writes ONNX but does not read it",
    rb'.{3}\x00{5}\{"': f"this is a safetensors checkpoint; {_EXPORT}",
    rb"ML\xefR": "this is MLIR bytecode; turn it into text with mlir-opt",
}


def _first_match(head: bytes, causes: dict[bytes, str]) -> str | None:
    return next((cause for pattern, cause in causes.items() if re.match(pattern, head, re.DOTALL)), None)


def why_not_a_program(data: bytes) -> str | None:
    """What a file that failed to load as a program really is, if its first bytes tell."""
    weights = "this is a weights file; name the program (.json) beside it instead"
    return _first_match(data[:HEAD_BYTES], {**_IMPOSTORS, _WEIGHTS: weights})


def why_not_weights(data: bytes) -> str | None:
    """What a file that failed to load as weights really is, if its first bytes tell."""
    return _first_match(data[:HEAD_BYTES], {**_IMPOSTORS, _PROGRAM: "this is JSON text, not Paddle weights"})
