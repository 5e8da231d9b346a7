"""Types and tensors as ONNX messages."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from math import prod
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from graphport.errors import GraphportError, UnsupportedError
from graphport.formats.wire import LARGE, Stream
from graphport.ir import (
    STRING,
    Array,
    Dim,
    DType,
    OptionalType,
    SequenceType,
    Symbol,
    TensorType,
    Type,
    Value,
    is_float,
)
from graphport.ir.folding import refuse_huge_repeat
from graphport.ir.types import checked_size
from graphport.ops.opaque import UNTYPED, is_untyped
from graphport.passes.blocks import blocks_of

ELEMENT_DTYPES: dict[int, DType] = {
    n: onnx.helper.tensor_dtype_to_np_dtype(n) for n in onnx.helper.get_all_tensor_dtypes()
}
_ELEMENT_TYPES = {dtype: number for number, dtype in ELEMENT_DTYPES.items()}


def element_type(dtype: DType) -> int:
    if dtype not in _ELEMENT_TYPES:
        raise UnsupportedError(f"ONNX has no type {dtype}")
    return _ELEMENT_TYPES[dtype]


def decode_dtype(number: int) -> DType:
    if number not in ELEMENT_DTYPES:
        raise GraphportError(f"{number} is not one of ONNX's element types")
    return ELEMENT_DTYPES[number]


def decode_type(proto: Any) -> Any:
    """A TypeProto's type. Each named dimension gets a symbol of its own, since nothing holds a model to its names."""
    kind = proto.WhichOneof("value")
    if kind == "sequence_type":
        element = decode_type(proto.sequence_type.elem_type)
        if not isinstance(element, TensorType) or is_untyped(element):
            return UNTYPED
        # A symbol would say that all elements have the same size.
        shape = element.shape and tuple([size if isinstance(size, int) else None for size in element.shape])
        return SequenceType(element._replace(shape=shape))
    if kind == "optional_type":
        return OptionalType(decode_type(proto.optional_type.elem_type))
    tensor = proto.tensor_type
    if not tensor.elem_type:  # also a map, or a sparse or opaque type
        return UNTYPED
    sizes = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else Symbol(_label(dim))
        for dim in tensor.shape.dim
    ]
    return TensorType(decode_dtype(tensor.elem_type), tuple(sizes) if tensor.HasField("shape") else None)


def _label(dim: Any) -> str | None:
    return dim.dim_param if dim.dim_param and isinstance(dim.dim_param, str) else None


def decode_tensor(proto: Any, find_bytes: Callable[[Any], bytes | memoryview]) -> Array:
    """A TensorProto's data, where it lies if that can be. `find_bytes` gives a tensor's raw or external bytes."""
    dtype, shape = decode_dtype(proto.data_type), tuple(proto.dims)
    is_raw = proto.HasField("raw_data") or proto.data_location == onnx.TensorProto.EXTERNAL
    try:
        if min(shape, default=0) < 0:
            raise ValueError("a size is negative")
        if dtype == STRING:
            return np.array(list(proto.string_data), STRING).reshape(shape)
        if not is_raw:
            if prod(shape) > 4 * proto.ByteSize():
                raise ValueError("there is too little data")
            return onnx.numpy_helper.to_array(proto)
        data = find_bytes(proto)
        if not _is_packed(dtype):
            return np.frombuffer(data, dtype).reshape(shape)
        if prod(shape) > 4 * len(data):
            raise ValueError("there is too little data")
        return onnx.numpy_helper.to_array(onnx.TensorProto(data_type=proto.data_type, dims=shape, raw_data=bytes(data)))
    except (ValueError, TypeError, OverflowError) as error:
        described = TensorType(dtype, shape)
        raise GraphportError(f"the data of tensor {proto.name!r} does not fit {described}: {error}") from error


@cache
def _bits(dtype: DType) -> int:
    if dtype.kind != "V":
        return 8 * dtype.itemsize
    return ml_dtypes.finfo(dtype).bits if is_float(dtype) else ml_dtypes.iinfo(dtype).bits


def _is_packed(dtype: DType) -> bool:
    """Whether several elements share a byte in a file."""
    return _bits(dtype) < 8


def stored_bytes(element: int, count: int) -> int:
    """How much raw data `count` elements of this element type take."""
    return -(-count * _bits(decode_dtype(element)) // 8)


def encode_type(type: Type, proto: Any, labels: Mapping[Dim, str]) -> None:
    """Fill a TypeProto. An open dimension is named by `labels`, else by its own label, else not at all."""
    if is_untyped(type):
        return
    if isinstance(type, SequenceType | OptionalType):
        inner = proto.sequence_type if isinstance(type, SequenceType) else proto.optional_type
        if isinstance(type, SequenceType) and type.has_gaps:  # what stands for a gap has another shape
            type = SequenceType(type.element._replace(shape=None))
        return encode_type(type.element, inner.elem_type, labels)
    proto.tensor_type.elem_type = element_type(type.dtype)
    if type.shape is not None:
        proto.tensor_type.shape.SetInParent()
        for size in type.shape:
            if isinstance(size, int):
                proto.tensor_type.shape.dim.add(dim_value=checked_size(size))
            else:
                proto.tensor_type.shape.dim.add(dim_param=labels.get(size, size and size.label))


def encode_tensor(value: Value, proto: Any, stream: Stream) -> None:
    """Fill a TensorProto from a constant. Large data is left for `stream` to write."""
    refuse_huge_repeat(value)
    dtype = value.dtype
    if dtype == STRING:
        proto.string_data.extend(value.constant.flat)
    elif (size := stored_bytes(element_type(dtype), value.size or 0)) < LARGE:
        proto.raw_data = bytes(_raw_data(value.constant))
    else:
        proto.raw_data = stream.defer(size, lambda: map(_raw_data, _whole_bytes(value)))
    proto.data_type = element_type(dtype)
    proto.dims.extend(value.shape)


def _whole_bytes(value: Value) -> Iterable[Array]:
    """A block of a packed dtype could end in the middle of a byte."""
    return [value.constant] if _is_packed(value.dtype) else blocks_of(value)


def _raw_data(data: Array) -> Any:
    flat = np.ascontiguousarray(data).reshape(-1)
    return onnx.numpy_helper.from_array(flat).raw_data if _is_packed(data.dtype) else flat.view(np.uint8)
