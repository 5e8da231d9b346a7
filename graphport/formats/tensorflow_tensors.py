"""TensorFlow's dtypes, shapes, tensors and attribute values, as NumPy and Python values."""

from __future__ import annotations

from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from graphport.errors import GraphportError, UnsupportedError
from graphport.formats.wire import Payloads, read_varint
from graphport.ir import STRING, Array, DType

RESOURCE, VARIANT = 20, 21
FIRST_PRODUCER_WITH_SCALAR_SHAPES = 22  # before it, an empty shape on a placeholder or variable is an open rank
_LONGEST_TAIL = 1 << 18  # elements
_REFERENCE = 100  # added to a dtype's number on the edges of TensorFlow 1's variables
_NAMES = {
    1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 7: "object", 8: "complex64",
    9: "int64", 10: "bool", 14: "bfloat16", 17: "uint16", 18: "complex128", 19: "float16", 22: "uint32",
    23: "uint64", 24: "float8_e5m2", 25: "float8_e4m3fn", 26: "float8_e4m3fnuz", 27: "float8_e4m3b11fnuz",
    28: "float8_e5m2fnuz", 29: "int4", 30: "uint4", 31: "int2", 32: "uint2",
}  # fmt: skip
_QUANTIZED = {11: "int8", 12: "uint8", 13: "int32", 15: "int16", 16: "uint16"}  # plain integers, with no scale
DTYPES: dict[int, DType] = {n: np.dtype(getattr(ml_dtypes, name, name)) for n, name in (_QUANTIZED | _NAMES).items()}
DTYPE_NUMBERS = {DTYPES[number]: number for number in _NAMES}
_VALUE_LISTS = {
    "float32": "float_val", "float64": "double_val", "int64": "int64_val", "uint32": "uint32_val",
    "uint64": "uint64_val", "bool": "bool_val", "complex64": "scomplex_val", "complex128": "dcomplex_val",
    "float16": "half_val", "bfloat16": "half_val", "object": "string_val",
}  # fmt: skip


class Function(NamedTuple):
    """An attribute that names a library function."""

    name: str
    attributes: Any


class LongTail(UnsupportedError):
    """A tensor that lists a few values and repeats the last so often that an array of it would be huge."""

    def __init__(self, listed: Array, shape: list[int]) -> None:
        super().__init__(f"a tensor of shape {shape} lists only {len(listed)} values")
        self.listed, self.shape = listed, shape


def decode_dtype(number: int) -> DType:
    if number % _REFERENCE not in DTYPES:
        kind = {RESOURCE: "resource", VARIANT: "variant"}.get(number % _REFERENCE, f"number {number}")
        raise UnsupportedError(f"a tensor cannot have the dtype {kind} here")
    return DTYPES[number % _REFERENCE]


def decode_shape(shape: Any) -> tuple[int | None, ...] | None:
    return None if shape.unknown_rank else tuple([dim.size if dim.size >= 0 else None for dim in shape.dim])


def decode_tensor(tensor: Any, payloads: Payloads) -> Array:
    """A view on the file where that is possible. One repeated value takes up one element."""
    dtype, shape = decode_dtype(tensor.dtype), [dim.size for dim in tensor.tensor_shape.dim]
    size = prod(shape)
    try:
        if min(shape, default=0) < 0:
            raise ValueError("a size is negative")
        if content := payloads.resolve(tensor.tensor_content):
            return (_split_strings(content, size) if dtype == STRING else np.frombuffer(content, dtype)).reshape(shape)
        values = _listed_values(tensor, dtype)[:size]
        if len(values) == size:
            return values.reshape(shape)
        if len(values) > 1:
            if size - len(values) > _LONGEST_TAIL:
                raise LongTail(values, shape)
            return np.pad(values, (0, size - len(values)), "edge").reshape(shape)
        return np.broadcast_to(
            values if len(values) else np.array(b"" if dtype == STRING else 0, dtype), shape or 1
        ).reshape(shape)
    except (ValueError, IndexError, OverflowError) as error:
        raise GraphportError(f"a tensor's data does not fit its shape {shape}: {error}") from error


def _listed_values(tensor: Any, dtype: DType) -> Array:
    if dtype.name.startswith("float8"):
        return np.frombuffer(tensor.float8_val, dtype)
    field = _VALUE_LISTS.get(dtype.name, "int_val")
    values = list(getattr(tensor, field))
    if field == "half_val":
        return np.array(values, np.int64).astype(np.uint16).view(dtype)
    if dtype.kind == "c":
        return np.array(values, np.finfo(dtype).dtype).view(dtype)
    return np.array(values, np.int64).astype(dtype) if field == "int_val" else np.array(values, dtype)


def _split_strings(content: bytes | memoryview, count: int) -> Array:
    lengths, position = [], 0
    for _ in range(count):
        length, position = read_varint(content, position)
        lengths.append(length)
    starts = list(accumulate(lengths, initial=position))
    if starts[-1] != len(content):
        raise ValueError("the strings' lengths do not add up")
    return np.array([bytes(content[start:end]) for start, end in zip(starts, starts[1:])], STRING)


def decode_attribute(attribute: Any, payloads: Payloads) -> Any:
    """Lists become tuples and text `str`. The types resource and variant stay numbers."""
    kind = attribute.WhichOneof("value")
    if kind != "list":
        return _decode_item(kind, getattr(attribute, kind), payloads) if kind else ()
    return tuple([_decode_item(f.name, item, payloads) for f, items in attribute.list.ListFields() for item in items])


def _decode_item(kind: str, item: Any, payloads: Payloads) -> Any:
    match kind:
        case "s":
            return item.decode(errors="surrogateescape")
        case "type":
            return DTYPES.get(item % _REFERENCE, item)
        case "shape":
            return decode_shape(item)
        case "tensor":
            return decode_tensor(item, payloads)
        case "func":
            return Function(item.name, item.attr)
    return item
