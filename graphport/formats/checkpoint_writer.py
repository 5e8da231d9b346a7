"""Writing a TensorFlow checkpoint: one file of tensors, and a sorted table that says where each lies."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from graphport import progress
from graphport.formats.crc import masked_crc, masked_crc_of_blocks
from graphport.formats.tensorflow_encoding import dtype_number, encode_shape, raw_blocks
from graphport.formats.tensorflow_schema import message
from graphport.formats.wire import varint
from graphport.ir import STRING, Value

_MAGIC = bytes.fromhex("57fb808b247547db")
_HANDLES_SIZE = 40  # bytes of the footer before the magic number
_UNCOMPRESSED = b"\0"
_ALIGNMENT = 64  # so that a reader which maps the file can compute on it in place


def write_checkpoint(prefix: Path, tensors: Mapping[str, Value]) -> None:
    """The constants are read block by block, so that no derived weight is ever whole in memory."""
    entries = {b"": message("BundleHeaderProto")(num_shards=1, version={"producer": 1}).SerializeToString()}
    total = sum((value.size or 0) * value.dtype.itemsize for value in tensors.values())
    with open(f"{prefix}.data-00000-of-00001", "wb") as file:
        for key, value in tensors.items():
            file.write(bytes(-file.tell() % _ALIGNMENT))
            entries[key.encode()] = _write_tensor(value, file, total)
    write_index(Path(f"{prefix}.index"), entries)


def write_index(path: Path, entries: Mapping[bytes, bytes]) -> None:
    with open(path, "wb") as file:
        data = _write_block(entries, file)
        handles = _write_block({}, file) + _write_block({max(entries): data}, file)
        file.write(handles.ljust(_HANDLES_SIZE, b"\0") + _MAGIC)


def _write_tensor(value: Value, file: BinaryIO, total: int) -> bytes:
    """Returns its entry in the table."""

    def write(block: Any) -> Any:
        file.write(block)
        progress.report("Writing", min(file.tell(), total), total)
        return block

    start = file.tell()
    if value.dtype == STRING:  # the checksums cover the lengths as uint32, though they are stored as varints
        lengths = [len(text) for text in value.constant.flat]
        hashed = struct.pack(f"<{len(lengths)}I", *lengths)
        rest = b"".join([struct.pack("<I", masked_crc(hashed)), *value.constant.flat])
        write(b"".join([*map(varint, lengths), rest]))
        checksum = masked_crc(hashed + rest)
    else:
        checksum = masked_crc_of_blocks(map(write, raw_blocks(value)))
    entry = message("BundleEntryProto")(
        dtype=dtype_number(value.dtype), offset=start, size=file.tell() - start, crc32c=checksum
    )
    encode_shape(value.shape, entry.shape)
    return entry.SerializeToString()


def _write_block(entries: Mapping[bytes, bytes], file: BinaryIO) -> bytes:
    """No key shares a prefix with the one before, so a search can start at any. Returns the block's handle."""
    block, starts = bytearray(), []
    for key, entry in sorted(entries.items()):
        starts.append(len(block))
        block += varint(0) + varint(len(key)) + varint(len(entry)) + key + entry
    starts = starts or [0]
    block += struct.pack(f"<{len(starts) + 1}I", *starts, len(starts))
    handle, stored = varint(file.tell()) + varint(len(block)), bytes(block) + _UNCOMPRESSED
    file.write(stored + struct.pack("<I", masked_crc(stored)))
    return handle
