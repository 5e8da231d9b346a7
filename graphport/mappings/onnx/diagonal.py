"""Triangles and identity matrices."""

from __future__ import annotations

from onnx.helper import tensor_dtype_to_np_dtype

from graphport import ops
from graphport.formats.onnx_tensors import element_type
from graphport.ir import FLOAT32, FLOAT64, INT32, INT64, TensorType, Value, constant
from graphport.mappings import SourceNode, emit, target
from graphport.mappings.onnx import reads, writes
from graphport.ops.diagonal import Eye, Triangle, eye


@reads("Trilu", op=Triangle)
def read_trilu(node: SourceNode, x: Value, k: Value | None = None) -> Value:
    return Triangle(upper=bool(node["upper"]))(x, constant(0) if k is None else ops.reshape(k, []))


@writes(Triangle, "Trilu")
def write_triangle(op: Triangle, x: Value, diagonal: Value) -> Value | None:
    if target().opset < 14:
        return None
    return emit("Trilu", x, None if diagonal.content == (0,) else diagonal, upper=op.upper)


@reads("EyeLike", op=Eye)
def read_eye_like(node: SourceNode, x: Value) -> Value:
    dtype = x.dtype if node.get("dtype") is None else tensor_dtype_to_np_dtype(node["dtype"])
    rows, columns = ops.dim(x, 0), ops.dim(x, 1)
    if node["k"] == 0:
        return eye(rows, columns, dtype=dtype)
    return ops.cast(ops.Equal()(ops.arange(rows)[:, None] + node["k"], ops.arange(columns)), dtype)


@writes(Eye, "EyeLike")
def write_eye(op: Eye, *sizes: Value) -> Value:
    shape = op.shape(*sizes)
    dtype = op.dtype if op.dtype in (FLOAT64, INT32, INT64) else FLOAT32
    blank = emit("ConstantOfShape", shape[-2:], out=TensorType(FLOAT32, ops.sizes_in(shape[-2:])))
    matrix = emit("EyeLike", blank, out=TensorType(dtype, blank.shape), dtype=element_type(dtype))
    return ops.BroadcastTo()(ops.cast(matrix, op.dtype), shape)
