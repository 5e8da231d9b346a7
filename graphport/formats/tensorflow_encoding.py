"""Types, tensors and attribute values as TensorFlow's messages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphport.errors import UnsupportedError
from graphport.formats.tensorflow_tensors import DTYPE_NUMBERS, RESOURCE, VARIANT
from graphport.formats.wire import LARGE, Stream
from graphport.ir import STRING, Array, DType, Shape, TensorType, Type, Value, constant
from graphport.ir.folding import refuse_huge_repeat
from graphport.ir.types import checked_size
from graphport.passes.blocks import blocks_of

# The `out` of a node that makes a handle, such as that of a table. Sequences and optionals are variants.
RESOURCE_HANDLE = TensorType(np.dtype([("resource", np.uint64)]), ())
_FIELDS = {"int": "i", "float": "f", "bool": "b", "string": "s", "type": "type"}


def dtype_number(dtype: DType) -> int:
    if dtype == RESOURCE_HANDLE.dtype:
        return RESOURCE
    if dtype not in DTYPE_NUMBERS:
        raise UnsupportedError(f"TensorFlow has no type {dtype}")
    return DTYPE_NUMBERS[dtype]


def type_number(type: Type) -> int:
    return dtype_number(type.dtype) if isinstance(type, TensorType) else VARIANT


def shape_of_type(type: Type) -> Shape | None:
    return type.shape if isinstance(type, TensorType) else ()


def encode_shape(shape: Shape | None, proto: Any) -> None:
    proto.SetInParent()
    proto.unknown_rank = shape is None
    for size in shape or ():
        proto.dim.add(size=checked_size(size) if isinstance(size, int) and size >= 0 else -1)


def raw_blocks(value: Value) -> Iterator[Array]:
    return (block.view(np.uint8) for block in blocks_of(value))


def encode_tensor(value: Value, proto: Any, stream: Stream | None) -> None:
    """Fill a TensorProto from a constant. Large data is left for `stream` to write."""
    refuse_huge_repeat(value)
    proto.dtype = dtype_number(value.dtype)
    encode_shape(value.shape, proto.tensor_shape)
    size = (value.size or 0) * value.dtype.itemsize
    if value.dtype == STRING:
        proto.string_val.extend(value.constant.flat)
    elif stream is None or size < LARGE:
        proto.tensor_content = value.constant.tobytes()
    else:
        proto.tensor_content = stream.defer(size, lambda: raw_blocks(value))


def encode_attribute(kind: str, setting: Any, proto: Any) -> None:
    """Fill an AttrValue. `kind` is the type that the op's definition gives it, such as "list(int)"."""
    if kind == "shape":
        encode_shape(setting, proto.shape)
    elif kind == "list(shape)":
        proto.list.SetInParent()
        for shape in setting:
            encode_shape(shape, proto.list.shape.add())
    elif kind == "tensor":
        encode_tensor(constant(setting), proto.tensor, None)
    elif kind == "func":
        proto.func.name = setting
    elif kind in _FIELDS:
        setattr(proto, _FIELDS[kind], _item(kind, setting))
    else:
        kind = kind.removeprefix("list(").removesuffix(")")
        proto.list.SetInParent()
        getattr(proto.list, _FIELDS[kind]).extend([_item(kind, item) for item in setting])


def _item(kind: str, setting: Any) -> Any:
    if kind == "string":
        return setting.encode(errors="surrogateescape") if isinstance(setting, str) else setting
    if kind == "type":
        return setting if isinstance(setting, int) else dtype_number(np.dtype(setting))
    return {"int": int, "float": float, "bool": bool}[kind](setting)
