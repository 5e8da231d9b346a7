"""Types and tensors as ONNX messages."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from graphport.errors import UnsupportedError
from graphport.formats.wire import LARGE, Stream
from graphport.ir import STRING, Dim, DType, OptionalType, SequenceType, Type, Value

ELEMENT_DTYPES: dict[int, DType] = {
    n: onnx.helper.tensor_dtype_to_np_dtype(n) for n in onnx.helper.get_all_tensor_dtypes()
}
_ELEMENT_TYPES = {dtype: number for number, dtype in ELEMENT_DTYPES.items()}


def element_type(dtype: DType) -> int:
    if dtype not in _ELEMENT_TYPES:
        raise UnsupportedError(f"ONNX has no type {dtype}")
    return _ELEMENT_TYPES[dtype]


def encode_type(type: Type, proto: Any, labels: Mapping[Dim, str]) -> None:
    """Fill a TypeProto. An open dimension is named by `labels`, else by its own label, else not at all."""
    if isinstance(type, SequenceType | OptionalType):
        inner = proto.sequence_type if isinstance(type, SequenceType) else proto.optional_type
        return encode_type(type.element, inner.elem_type, labels)
    proto.tensor_type.elem_type = element_type(type.dtype)
    if type.shape is not None:
        proto.tensor_type.shape.SetInParent()
        for size in type.shape:
            if isinstance(size, int):
                proto.tensor_type.shape.dim.add(dim_value=size)
            else:
                proto.tensor_type.shape.dim.add(dim_param=labels.get(size, size and size.label))


def encode_tensor(value: Value, proto: Any, stream: Stream) -> None:
    """Fill a TensorProto from a constant. Large data is left for `stream` to write."""
    dtype = value.dtype
    if dtype == STRING:
        proto.string_data.extend(value.constant.flat)
    elif dtype.kind == "V" and dtype.itemsize == 1:  # several of these may be packed into one byte
        proto.raw_data = onnx.numpy_helper.from_array(np.ascontiguousarray(value.constant)).raw_data
    elif (size := (value.size or 0) * dtype.itemsize) < LARGE:
        proto.raw_data = value.constant.tobytes()
    else:
        proto.raw_data = stream.defer(size, lambda: np.ascontiguousarray(value.constant).reshape(-1).view(np.uint8))
    proto.data_type = element_type(dtype)
    proto.dims.extend(value.shape)
