"""Ties the nameless records of a weights file to a program's parameters, for reading and for writing."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import SSAValue

from xpir.dialects.aliasing import all_ops
from xpir.dialects.attributes import to_python
from xpir.dialects.base import PERSISTABLE, flag_of
from xpir.dialects.pir import ParameterOp
from xpir.dialects.types import dtype_of, numpy_dtype, shape_of
from xpir.dialects.weights import Weights, attach_weights, weights_of
from xpir.errors import WeightsError
from xpir.formats.pdiparams import Record, WeightsFile, write_array

if TYPE_CHECKING:
    from numpy import ndarray


def _storable(module: ModuleOp) -> dict[str, SSAValue]:
    """Parameters and persistable inputs (an optimiser's state) by name, in the file's order."""
    values = {}
    for op in all_ops(module):
        if type(op) is ParameterOp:
            values[op.parameter_name.data] = op.results[0]
        elif op.name == "pd_op.data" and flag_of(op.results[0], PERSISTABLE):
            values[to_python(op.attributes["name"])] = op.results[0]
    return {name: values[name] for name in sorted(values)}


def _is_parameter(value: SSAValue) -> bool:
    return type(value.owner) is ParameterOp


def _is_persistable(value: SSAValue) -> bool:
    return flag_of(value, PERSISTABLE) is not False


def _is_scratch(value: SSAValue) -> bool:
    """Whether it is an RNN's dropout state, which Paddle never stores and no result depends on."""
    if _is_persistable(value) or not isinstance(value.type, TensorType) or value.first_use is None:
        return False
    return all(use.operation.name == "pd_op.rnn" and use.index == 4 for use in value.uses)


class _Scratch(NamedTuple):
    shape: tuple[int, ...]
    dtype: str

    def read(self) -> ndarray:
        from numpy import broadcast_to, zeros

        return broadcast_to(zeros((), numpy_dtype(self.dtype)), [max(size, 0) for size in self.shape])


class _Expectation:
    """The dtype and shape that a program gives to one weight."""

    def __init__(self, name: str, value: SSAValue) -> None:
        self.name = name
        self.type = value.type

    def mismatch(self, dtype: str, shape: tuple[int, ...]) -> str | None:
        if not isinstance(self.type, TensorType):
            return f"parameter {self.name!r} is a {self.type}, not a dense tensor"
        wanted = shape_of(self.type)
        fits = len(wanted) == len(shape) and all(a in (-1, b) for a, b in zip(wanted, shape, strict=True))
        if fits and dtype == dtype_of(self.type):
            return None
        return (
            f"parameter {self.name!r} is {dtype_of(self.type)} {list(wanted)} in the program, "
            f"but its values are {dtype} {list(shape)}"
        )


class _Pairing:
    """A weights file and what its program expected of it when they were loaded."""

    def __init__(self, file: WeightsFile, values: dict[str, SSAValue]) -> None:
        self.file = file
        self.expected = [_Expectation(name, value) for name, value in values.items()]

    @cached_property
    def records(self) -> dict[str, Record]:
        records = self.file.records
        if len(records) != len(self.expected):
            self._refuse(
                f"it holds {len(records)} tensors, but the program has {len(self.expected)} parameters"
            )
        for expected, record in zip(self.expected, records, strict=True):
            if cause := expected.mismatch(record.dtype, record.shape):
                self._refuse(cause)
        return {expected.name: record for expected, record in zip(self.expected, records, strict=True)}

    def _refuse(self, cause: str) -> None:
        raise WeightsError(
            f"{cause}; these are probably another model's weights; use the file exported with the program",
            file=str(self.file.path),
        )


class _StoredWeight:
    def __init__(self, pairing: _Pairing, name: str) -> None:
        self.pairing = pairing
        self.name = name

    @property
    def record(self) -> Record:
        return self.pairing.records[self.name]

    @cached_property
    def _array(self) -> ndarray:
        return self.pairing.file.array(self.record)

    def read(self) -> ndarray:
        return self._array


def open_weights(module: ModuleOp, path: Path) -> None:
    """Give a verified program the weights at `path`, if there are any. Their values are read on use."""
    storable = _storable(module)
    values = {name: value for name, value in storable.items() if _is_parameter(value)}
    entries: dict[str, _StoredWeight | _Scratch | None] = {
        name: _Scratch(shape_of(value.type), dtype_of(value.type)) if _is_scratch(value) else None
        for name, value in values.items()
    }
    if storable and path.exists():
        file = WeightsFile(path)
        # Paddle stores what is persistable, and other writers the parameters; they seldom differ.
        persistable = {name: value for name, value in storable.items() if _is_persistable(value)}
        if persistable.keys() != values.keys() and len(file.records) == len(persistable):
            values = persistable
        pairing = _Pairing(file, values)
        entries.update((name, _StoredWeight(pairing, name)) for name in values)
    absence = f"{path} holds only persistable ones" if path.exists() else f"there is no weights file {path}"
    attach_weights(module, Weights(entries, absence))


class UsedWeights:
    """The weights that a program uses now, which are what its weights file must hold."""

    def __init__(self, module: ModuleOp) -> None:
        self._weights = weights_of(module)
        storable = _storable(module)
        self._values = {
            name: value
            for name, value in storable.items()
            if self._weights.has_values(name) and not isinstance(self._weights.entry(name), _Scratch)
        }
        self.missing = [
            name
            for name, value in storable.items()
            if name not in self._values and _is_parameter(value) and _is_persistable(value)
        ]
        """The parameters that have no values."""

    def __len__(self) -> int:
        return len(self._values)

    def verify(self) -> None:
        """Check each weight's dtype and shape against its parameter, without reading stored values."""
        for name, value in self._values.items():
            if isinstance(entry := self._weights.entry(name), _StoredWeight):
                found = entry.record.dtype, entry.record.shape
            else:
                found = self._weights[name].dtype.name, self._weights[name].shape
            if cause := _Expectation(name, value).mismatch(*found):
                raise WeightsError(cause)

    def are_already_at(self, path: Path) -> bool:
        """Whether writing them to `path` would leave that file as it is."""
        entries = [self._weights.entry(name) for name in self._values]
        stored = [e for e in entries if isinstance(e, _StoredWeight) and e.pairing.file.is_at(path)]
        return (
            0 < len(stored) == len(entries) and [e.record for e in stored] == stored[0].pairing.file.records
        )

    def write(self, out: BinaryIO) -> None:
        for name in self._values:
            if isinstance(entry := self._weights.entry(name), _StoredWeight):
                entry.pairing.file.copy(entry.record, out)
            else:
                write_array(self._weights[name], out)
