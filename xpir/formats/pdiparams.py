"""The layout of Paddle's weights file: one record for each tensor, with no names and no index."""

from __future__ import annotations

import math
import mmap
import os
import struct
import weakref
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from xpir.dialects.types import numpy_dtype
from xpir.errors import LimitError, WeightsError
from xpir.formats.identify import HEAD_BYTES, why_not_weights
from xpir.limits import MAX_RANK

if TYPE_CHECKING:
    import numpy as np

# Paddle's code for a dtype: its name and its size in bytes.
_DTYPES = {
    0: ("bool", 1),
    1: ("int16", 2),
    2: ("int32", 4),
    3: ("int64", 8),
    4: ("float16", 2),
    5: ("float32", 4),
    6: ("float64", 8),
    20: ("uint8", 1),
    21: ("int8", 1),
    22: ("bfloat16", 2),
    23: ("complex64", 8),
    24: ("complex128", 16),
    32: ("float8_e4m3fn", 1),
    33: ("float8_e5m2", 1),
}
_CODES = {name: code for code, (name, _) in _DTYPES.items()}
_DTYPE_FIELD, _DIM_FIELD = 0x08, 0x10
_MAX_DESCRIPTOR_BYTES = 1024
_COPY_BYTES = 2**20


class Record(NamedTuple):
    """One tensor: its header begins at `start`, and its elements lie from `data` to `end`."""

    dtype: str
    shape: tuple[int, ...]
    start: int
    data: int
    end: int


class WeightsFile:
    """An open weights file. It stays readable when its path is replaced, and reads nothing until asked."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._stream = open(path, "rb", buffering=0)  # noqa: SIM115 - closed with this object
        except OSError as error:
            raise WeightsError(f"cannot read: {error.strerror}", file=str(path)) from error
        weakref.finalize(self, self._stream.close)
        self._status = os.fstat(self._stream.fileno())

    def is_at(self, path: Path) -> bool:
        return path.exists() and os.path.samestat(self._status, path.stat())

    @cached_property
    def records(self) -> list[Record]:
        """Every record, from the headers alone."""
        records: list[Record] = []
        position = 0
        try:
            while position < self._status.st_size or not records:
                records.append(self._record_at(position))
                position = records[-1].end
        except (WeightsError, LimitError) as error:
            self._stream.seek(0)
            if not records and (cause := why_not_weights(self._stream.read(HEAD_BYTES))):
                raise WeightsError(cause, file=str(self.path)) from None
            error.file, error.place = str(self.path), f"tensor {len(records)}, at byte {position:,}"
            raise
        return records

    def _require(self, end: int) -> None:
        if end > self._status.st_size:
            raise WeightsError(
                f"it needs the file to have {end:,} bytes, but there are {self._status.st_size:,}; "
                "probably an incomplete download"
            )

    def _read(self, position: int, size: int) -> bytes:
        self._require(position + size)
        self._stream.seek(position)
        data = self._stream.read(size)
        if len(data) < size:
            raise WeightsError("the file shrank while it was open", file=str(self.path))
        return data

    def _record_at(self, start: int) -> Record:
        version, lod_levels = struct.unpack("<IQ", self._read(start, 12))
        if version != 0 or lod_levels > MAX_RANK:
            raise WeightsError("these bytes are not the header of a Paddle tensor")
        position = start + 12
        for _ in range(lod_levels):
            position += 8 + int.from_bytes(self._read(position, 8), "little")
        version, size = struct.unpack("<II", self._read(position, 8))
        if version != 0 or size > _MAX_DESCRIPTOR_BYTES:
            raise WeightsError("these bytes are not the header of a Paddle tensor")
        code, shape = _parse_descriptor(self._read(position + 8, size))
        dtype, item_size = _DTYPES[code]
        data = position + 8 + size
        end = data + item_size * math.prod(shape)
        self._require(end)
        return Record(dtype, shape, start, data, end)

    @cached_property
    def _mapping(self) -> mmap.mmap:
        return mmap.mmap(self._stream.fileno(), self._status.st_size, access=mmap.ACCESS_READ)

    def array(self, record: Record) -> np.ndarray:
        """A record's values, read-only."""
        import numpy as np

        mapped = np.ndarray(record.shape, numpy_dtype(record.dtype), self._mapping, record.data)
        # Headers are not padded, and NumPy leaves its fast loops for unaligned data.
        array = np.require(mapped, requirements="A")
        array.flags.writeable = False
        return array

    def copy(self, record: Record, out: BinaryIO) -> None:
        """Write a record as it is, in constant memory."""
        for position in range(record.start, record.end, _COPY_BYTES):
            out.write(self._read(position, min(_COPY_BYTES, record.end - position)))


def _varints(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield number
            number = shift = 0


def _varint(number: int) -> bytes:
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + _varint(high) if high else bytes([low])


def _parse_descriptor(descriptor: bytes) -> tuple[int, tuple[int, ...]]:
    """The dtype code and the shape, from protobuf's pairs of field and value."""
    numbers = list(_varints(descriptor))
    fields, values = numbers[::2], numbers[1::2]
    if fields != [_DTYPE_FIELD] + [_DIM_FIELD] * (len(values) - 1) or not values or descriptor[-1] >= 0x80:
        raise WeightsError("its dtype and shape are damaged")
    code, *shape = values
    if code not in _DTYPES:
        raise WeightsError(f"unknown dtype code {code}")
    if len(shape) > MAX_RANK:
        raise LimitError(f"its rank is {len(shape)}; the limit is {MAX_RANK}")
    if math.prod(size or 1 for size in shape) >= 2**59:
        raise WeightsError(f"it claims an impossible shape, {shape}")
    return code, tuple(shape)


def write_array(array: np.ndarray, out: BinaryIO) -> None:
    """Write `array` as one record."""
    if array.dtype.name not in _CODES:
        raise WeightsError(f"Paddle's weights file cannot hold {array.dtype.name}")
    numbers = [
        _DTYPE_FIELD,
        _CODES[array.dtype.name],
        *(n for size in array.shape for n in (_DIM_FIELD, size)),
    ]
    descriptor = b"".join(map(_varint, numbers))
    out.write(struct.pack("<IQII", 0, 0, 0, len(descriptor)) + descriptor)
    out.write(array.astype(numpy_dtype(array.dtype.name), copy=False).ravel().view("u1").data)
