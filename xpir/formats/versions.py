"""What differs between the versions of Paddle's format. In memory, ops always have the latest form."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from xpir.dialects.aliasing import all_ops
from xpir.dialects.attributes import from_python, has_kind, to_python
from xpir.dialects.create import describe, is_unknown, op_class, paddle_name
from xpir.dialects.pir import file_header, set_file_header
from xpir.errors import UnsupportedError, VerifyError

VERSION_OF_RELEASE = {"3.0": 1, "3.1": 2, "3.2": 3, "3.3": 4}
RELEASE_OF_VERSION = {version: release for release, version in VERSION_OF_RELEASE.items()}
MISSING_OPS_FILE = Path(__file__).with_name("missing_ops.tsv")

ADDED = "added"
_WIDER = {"i32": "i64", "i32[]": "i64[]", "f32": "f64", "f32[]": "f64[]"}
# The version that made the change, its ops, their attributes, and the kind that those had before.
_STEPS = [
    (2, "pool2d lp_pool2d", "strides paddings", "i32[]"),
    (2, "pool3d", "kernel_size strides paddings", "i32[]"),
    (2, "expand_as", "target_shape", "i32[]"),
    (3, "kthvalue", "k", "i32"),
    (3, "repeat_interleave repeat_interleave_with_tensor_index", "output_size", ADDED),
    (4, "leaky_relu", "negative_slope", "f32"),
    (4, "softplus", "beta threshold", "f32"),
    (4, "onednn_op.fused_softplus", "beta threshold fuse_alpha fuse_beta", "f32"),
    (4, "logit", "eps", "f32"),
    (4, "pad3d", "pad_value", "f32"),
    (4, "group_norm add_group_norm_silu group_norm_silu_xpu", "epsilon", "f32"),
    (4, "nearest_interp linear_interp bilinear_interp bicubic_interp trilinear_interp", "scale", "f32[]"),
    (4, "top_p_sampling", "seed", "i32"),
    (4, "moe_permute", "using_ue8m0_scale return_expert_indices override_buffer_size", ADDED),
    (4, "moe_unpermute", "using_weighted_combine", ADDED),
]
# Paddle's own steps forget these relatives of an op, though their signatures changed with it.
_RELATIVES = ("", "_", "_grad", "_grad_", "_double_grad", "_double_grad_")


class Change(NamedTuple):
    version: int
    attribute: str
    old_kind: str


def _changes_by_op() -> dict[str, list[Change]]:
    changes: dict[str, list[Change]] = {}
    for version, ops, attributes, old_kind in _STEPS:
        for name in (op + suffix for op in ops.split() for suffix in _RELATIVES):
            made = [Change(version, attribute, old_kind) for attribute in attributes.split()]
            changes.setdefault(name if "." in name else f"pd_op.{name}", []).extend(made)
    return changes


CHANGED_OPS = _changes_by_op()


def _defaults(name: str) -> Mapping[str, Attribute]:
    return getattr(op_class(name), "DEFAULTS", {})


def upgrade(name: str, attributes: dict[str, Attribute], version: int) -> None:
    """Bring the attributes of an op from a file of this version to their latest form, in place."""
    for changed_in, key, old_kind in CHANGED_OPS.get(name, ()):
        # Development builds write a version's number before all of its changes are in.
        if changed_in < version:
            continue
        if old_kind == ADDED:
            if key in _defaults(name):
                attributes.setdefault(key, _defaults(name)[key])
        elif key in attributes and has_kind(attributes[key], old_kind):
            attributes[key] = from_python(to_python(attributes[key]), _WIDER[old_kind])


def downgrade(name: str, attributes: Mapping[str, Attribute], version: int) -> dict[str, Attribute]:
    """An op's attributes as this version holds them. Floats are rounded; any other loss is refused."""
    older = dict(attributes)
    for changed_in, key, old_kind in CHANGED_OPS.get(name, ()):
        if changed_in <= version or key not in older:
            continue
        value = older.pop(key)
        if old_kind != ADDED and (narrow := _narrowed(value, old_kind)) is not None:
            older[key] = narrow
        elif old_kind != ADDED or value != _defaults(name).get(key):
            raise UnsupportedError(
                f"Paddle {RELEASE_OF_VERSION[version]} cannot express {key} = {to_python(value)}; "
                f"save for Paddle {RELEASE_OF_VERSION[changed_in]} or later"
            )
    return older


def _narrowed(attribute: Attribute, kind: str) -> Attribute | None:
    """The same numbers in a narrower kind; None if one is out of its range."""

    def infinities(of: Attribute) -> int:
        value = to_python(of)
        return sum(map(math.isinf, value if isinstance(value, tuple) else (value,)))

    if not has_kind(attribute, _WIDER[kind]):
        return attribute
    try:
        narrow = from_python(to_python(attribute), kind)
    except VerifyError:
        return None
    return narrow if infinities(narrow) == infinities(attribute) else None


@cache
def _missing_ops() -> dict[str, list[str]]:
    """For each op, the releases that lack it or give it another signature."""
    rows = (line.split("\t") for line in MISSING_OPS_FILE.read_text(encoding="utf-8").splitlines()[1:])
    return {name: releases.split() for name, releases in rows}


def _require_ops(module: ModuleOp, release: str) -> None:
    is_older = VERSION_OF_RELEASE[release] < file_header(module)[0]
    missing = {}
    for op in all_ops(module):
        name = paddle_name(op)
        is_newer_op = is_older and is_unknown(op) and name.startswith("pd_op.")
        if is_newer_op or release in _missing_ops().get(name, ()):
            missing.setdefault(name, op)
    if missing:
        raise UnsupportedError(
            f"Paddle {release} has no {', '.join(missing)}, or not with this signature",
            place=describe(next(iter(missing.values()))),
        )


@contextmanager
def targeting(module: ModuleOp, release: str | None) -> Iterator[None]:
    """Within the block, the program is written for this Paddle release; None keeps its own version."""
    version, trainable = file_header(module)
    if release is not None:
        if release not in VERSION_OF_RELEASE:
            raise UnsupportedError(f"xpir writes for Paddle {', '.join(VERSION_OF_RELEASE)}, not {release}")
        _require_ops(module, release)
        set_file_header(module, VERSION_OF_RELEASE[release], trainable)
    try:
        yield
    finally:
        set_file_header(module, version, trainable)
