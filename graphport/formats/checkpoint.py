"""Reading TensorFlow's checkpoints. Tensors stay views on the mapped files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from graphport.errors import GraphportError, UnsupportedError
from graphport.formats.crc import masked_crc
from graphport.formats.files import map_file
from graphport.formats.tensorflow_schema import message
from graphport.formats.tensorflow_tensors import decode_dtype, decode_tensor
from graphport.formats.wire import Payloads, read_varint
from graphport.ir import STRING, Array

TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
_FOOTER_SIZE = 48
_LONGEST_KEY = 1 << 14
_WHOLE_AXIS = -1

Box = tuple[tuple[int, int], ...]  # start and stop on each axis


class Checkpoint:
    """`prefix` names an index with its data files, or the single file of the first format."""

    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        index = Path(f"{prefix}.index")
        self._is_bundle = index.exists() or not prefix.is_file()
        self._shards: dict[int, memoryview] = {}
        with self._reporting_damage():
            self._entries = dict(table_entries(map_file(index if self._is_bundle else prefix)))
            if self._is_bundle:
                self._header = message("BundleHeaderProto").FromString(self._entries[b""])
                if self._header.endianness != self._header.LITTLE:
                    raise UnsupportedError(f"The checkpoint {prefix} was written on a big-endian machine.")
            else:
                tensors = message("SavedTensorSlices").FromString(self._entries[b""]).meta.tensor
                self._old_entries = {tensor.name.encode(): tensor for tensor in tensors}

    def __contains__(self, key: bytes) -> bool:
        return key in (self._entries if self._is_bundle else self._old_entries)

    def read(self, key: bytes, part: bytes = b"") -> Array:
        """`part` is TensorFlow's text for a slice: the whole shape, then `start,length` or `-` for each axis."""
        if key not in self:
            raise GraphportError(
                f"The checkpoint {self._prefix} has no tensor {key.decode(errors='replace')!r}. "
                "Use the checkpoint that was saved with this graph."
            )
        with self._reporting_damage():
            if self._is_bundle:
                entry = message("BundleEntryProto").FromString(self._entries[key])
                slices = entry.slices
            else:
                entry = self._old_entries[key]
                slices = entry.slice
            shape = [dim.size for dim in entry.shape.dim]
            wanted = _box(_parse_part(part) if part else [(0, _WHOLE_AXIS)] * len(shape), shape)
            if not slices:
                return self._tensor(key)[_within(wanted, [(0, size) for size in shape])]
            extents = [[(e.start, e.length if e.HasField("length") else _WHOLE_AXIS) for e in s.extent] for s in slices]
            return self._assemble(wanted, {_box(extent, shape): (key, extent) for extent in extents})

    def _assemble(self, wanted: Box, stored: dict[Box, tuple[bytes, Any]]) -> Array:
        pieces = {}
        for box, (key, extents) in stored.items():
            shared = tuple((max(a[0], b[0]), min(a[1], b[1])) for a, b in zip(box, wanted))
            if box == wanted or all(start < stop for start, stop in shared):
                pieces[shared] = self._slice(key, extents, _sizes(box))[_within(shared, box)]
        if not pieces or sum(piece.size for piece in pieces.values()) != prod(_sizes(wanted)):
            raise ValueError("the slices of a tensor do not cover it")
        if wanted in pieces:
            return pieces[wanted]
        whole = np.zeros(_sizes(wanted), next(iter(pieces.values())).dtype)
        for box, piece in pieces.items():
            whole[_within(box, wanted)] = piece
        return whole

    def _slice(self, name: bytes, extents: Sequence[tuple[int, int]], shape: list[int]) -> Array:
        key = _slice_key(name, extents)
        if self._is_bundle:
            return self._tensor(key).reshape(shape)
        tensor = message("SavedTensorSlices").FromString(self._entries[key]).data.data
        tensor.dtype = self._old_entries[name].type
        tensor.tensor_shape.CopyFrom(message("TensorShapeProto")(dim=[{"size": size} for size in shape]))
        return decode_tensor(tensor, Payloads())

    def _tensor(self, key: bytes) -> Array:
        entry = message("BundleEntryProto").FromString(self._entries[key])
        dtype, shape = decode_dtype(entry.dtype), [dim.size for dim in entry.shape.dim]
        if entry.shard_id not in self._shards:
            path = Path(f"{self._prefix}.data-{entry.shard_id:05}-of-{self._header.num_shards:05}")
            if not path.exists():
                raise GraphportError(f"The checkpoint's data file {path} is missing. Copy or download it too.")
            self._shards[entry.shard_id] = map_file(path)
        data = self._shards[entry.shard_id][entry.offset : entry.offset + entry.size]
        if len(data) != entry.size:
            raise ValueError("its data file is too short")
        strings, checked = _strings(data, prod(shape)) if dtype == STRING else (None, data)
        if masked_crc(checked) != entry.crc32c:
            raise ValueError(f"the checksum of {key.decode(errors='replace')!r} is wrong")
        return (np.frombuffer(data, dtype) if strings is None else strings).reshape(shape)

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, OverflowError, DecodeError) as error:
            cause = error if type(error) is ValueError else "its index cannot be read"
            raise GraphportError(
                f"The checkpoint {self._prefix} is damaged: {cause}. Copy or download it again."
            ) from error


def table_entries(file: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    if len(file) < _FOOTER_SIZE or file[-len(TABLE_MAGIC) :] != TABLE_MAGIC:
        raise ValueError("its index is cut short, or is another kind of file")
    _, index_handle = _span(file, len(file) - _FOOTER_SIZE)
    end = 0
    for _, handle in _block_entries(file, _span(file, index_handle)[0]):
        block, _ = _span(handle, 0)
        if block.start < end:
            raise ValueError("the blocks of its index overlap")
        end = block.stop
        yield from _block_entries(file, block)


def _span(data: memoryview, position: int) -> tuple[range, int]:
    offset, position = read_varint(data, position)
    size, position = read_varint(data, position)
    return range(offset, offset + size), position


def _block_entries(file: memoryview, span: range) -> Iterator[tuple[bytes, memoryview]]:
    """After a block come its compression byte and the checksum of both."""
    if masked_crc(file[span.start : span.stop + 1]) != int.from_bytes(file[span.stop + 1 : span.stop + 5], "little"):
        raise ValueError("a checksum of its index is wrong")
    if file[span.stop]:
        raise UnsupportedError("The checkpoint is compressed. Restore it in TensorFlow and save it again.")
    block = file[span.start : span.stop]
    end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))
    key, position = b"", 0
    while position < end:
        shared, position = read_varint(block, position)
        fresh, position = read_varint(block, position)
        size, position = read_varint(block, position)
        key = key[:shared] + block[position : position + fresh]
        if len(key) > _LONGEST_KEY:
            raise ValueError("a name is too long")
        position += fresh + size
        yield key, block[position - size : position]


def _strings(data: memoryview, count: int) -> tuple[Array, bytes]:
    """The strings, and the bytes that their checksum covers."""
    lengths, position = [], 0
    for _ in range(count):
        length, position = read_varint(data, position)
        lengths.append(length)
    text = bytes(data[position:])
    starts = np.cumsum([4, *lengths]).tolist()  # the lengths have a checksum of their own
    strings = np.array([text[start:stop] for start, stop in zip(starts, starts[1:])], STRING)
    return strings, np.array(lengths, "<u4").tobytes() + text


def _parse_part(part: bytes) -> list[tuple[int, int]]:
    axes = [(b"0,-1" if axis == b"-" else axis).split(b",") for axis in part.split()[-1].split(b":")]
    return [(int(start), int(length)) for start, length in axes]


def _box(extents: Sequence[tuple[int, int]], shape: Sequence[int]) -> Box:
    pairs = zip(extents, shape, strict=True)
    return tuple((0, size) if length == _WHOLE_AXIS else (start, start + length) for (start, length), size in pairs)


def _sizes(box: Box) -> list[int]:
    return [stop - start for start, stop in box]


def _within(inner: Box, outer: Sequence[tuple[int, int]]) -> tuple[Any, ...]:
    return (*[slice(start - base, stop - base) for (start, stop), (base, _) in zip(inner, outer)], ...)


def _slice_key(name: bytes, extents: Sequence[tuple[int, int]]) -> bytes:
    rank = bytes([1, len(extents)]) if extents else b"\0"
    return b"\0" + name + b"\0\1" + rank + b"".join(_ordered(number) for extent in extents for number in extent)


def _ordered(number: int) -> bytes:
    """A code that sorts like the number: a one bit for each of its bytes, a zero bit, then the digits."""
    if number == _WHOLE_AXIS:
        return b"\x7f"
    size = number.bit_length() // 7 + 1
    return ((1 << size) - 1 << 7 * size | number).to_bytes(size, "big")
