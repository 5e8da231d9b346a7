"""Protobuf messages whose large byte fields stay outside the protobuf library.

The library copies every byte that it parses or writes. So on the way in, each large tensor is swapped for a short
token and stays a view on the mapped file; on the way out, tokens are swapped for data as the file is written.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

from google.protobuf.message import DecodeError

from graphport import progress

LARGE = 2048  # bytes
MESSAGE_LIMIT = 2**31 - 1
_DEEPEST = 100  # the protobuf library's own limit
_LENGTH_DELIMITED = 2
_TENSOR_FIELDS = ("tensorflow.TensorProto.tensor_content", "onnx.TensorProto.raw_data")
_MARK = os.urandom(16)  # random, so that no file can hold a token
_TOKEN_SIZE = len(_MARK) + 4


def read_varint(data: Any, position: int) -> tuple[int, int]:
    """The number, and the position after it."""
    number = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
    raise DecodeError("a number is too long")


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _delimited_fields(data: Any, position: int, end: int, shortest: int) -> Iterator[tuple[int, int, int, int]]:
    """For each field of at least `shortest` bytes: its number, where its length starts, and its body's span."""
    while position < end:
        key, after_key = read_varint(data, position)
        if key & 7 in (0, _LENGTH_DELIMITED):
            length, position = read_varint(data, after_key)
            if key & 7 == _LENGTH_DELIMITED:
                position += length
                if position > end:
                    raise DecodeError("the data ends too early")
                if length >= shortest:
                    yield key >> 3, after_key, position - length, position
        elif key & 7 in (1, 5):
            position = after_key + (8 if key & 7 == 1 else 4)
        else:
            raise DecodeError("unknown wire type")


def _token(index: int) -> bytes:
    return _MARK + index.to_bytes(4, "little")


def _token_index(data: bytes) -> int | None:
    is_token = len(data) == _TOKEN_SIZE and data.startswith(_MARK)
    return int.from_bytes(data[len(_MARK) :], "little") if is_token else None


class Payloads:
    """The tensors that `parse` left in their file."""

    def __init__(self) -> None:
        self._views: list[memoryview] = []

    def parse(self, message_class: Any, data: memoryview) -> Any:
        """Raises DecodeError if `data` is no such message."""
        try:
            return message_class.FromString(self._without_tensors(message_class.DESCRIPTOR, data, 0))
        except IndexError:
            raise DecodeError("the data ends too early") from None

    def resolve(self, field: bytes) -> bytes | memoryview:
        """The real content of a tensor's bytes field."""
        index = _token_index(field)
        return field if index is None else self._views[index]

    def _without_tensors(self, descriptor: Any, data: memoryview, depth: int) -> bytes:
        if depth > _DEEPEST:
            raise DecodeError("messages are nested too deeply")
        pieces: list[bytes | memoryview] = []
        copied = 0
        for number, length_start, start, end in _delimited_fields(data, 0, len(data), LARGE):
            field = descriptor.fields_by_number.get(number)
            if field is not None and field.message_type is not None:
                body = self._without_tensors(field.message_type, data[start:end], depth + 1)
            elif field is not None and field.full_name in _TENSOR_FIELDS:
                body = _token(len(self._views))
                self._views.append(data[start:end])
            else:
                continue
            pieces += [data[copied:length_start], varint(len(body)), body]
            copied = end
        return b"".join([*pieces, data[copied:]])


class Deferred(NamedTuple):
    """Bytes that are made only when it is their turn to be written."""

    size: int
    make: Callable[[], Iterable[Any]]  # gives them in blocks


class Stream:
    """Writes a message in which tokens stand for large tensors."""

    def __init__(self) -> None:
        self._deferred: list[Deferred] = []

    def defer(self, size: int, make: Callable[[], Iterable[Any]]) -> bytes:
        """What to put in a bytes field that is to hold the `size` bytes that `make` returns."""
        self._deferred.append(Deferred(size, make))
        return _token(len(self._deferred) - 1)

    def take(self, field: bytes) -> Deferred | None:
        """What a field's token stands for, if it holds one."""
        index = _token_index(field)
        return None if index is None else self._deferred[index]

    def pieces(self, message: Any) -> list[bytes | Deferred]:
        return self._with_tensors(message.SerializeToString(deterministic=True))

    def _with_tensors(self, data: bytes) -> list[bytes | Deferred]:
        if deferred := self.take(data):
            return [deferred]
        pieces: list[bytes | Deferred] = []
        copied, next_mark = 0, data.find(_MARK)
        for _, length_start, start, end in _delimited_fields(data, 0, len(data), _TOKEN_SIZE):
            if next_mark < 0:
                break
            if next_mark < end:
                body = self._with_tensors(data[start:end])
                pieces += [data[copied:length_start] + varint(total_size(body)), *body]
                copied, next_mark = end, data.find(_MARK, end)
        return [*pieces, data[copied:]]


def total_size(pieces: list[bytes | Deferred]) -> int:
    return sum([piece.size if isinstance(piece, Deferred) else len(piece) for piece in pieces])


def write_pieces(pieces: list[bytes | Deferred], file: BinaryIO) -> None:
    done, total = 0, total_size(pieces)
    for piece in pieces:
        for block in piece.make() if isinstance(piece, Deferred) else [piece]:
            done += file.write(block)
            progress.report("Writing", done, total)
