"""Quantized tensors, and products of them."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.formats.onnx_tensors import decode_dtype
from graphport.ir import FLOAT32, FLOAT64, INT32, Value, is_float
from graphport.mappings import SourceNode, emit, target
from graphport.mappings.onnx import reads, writes
from graphport.mappings.onnx.conv import read_conv
from graphport.mappings.onnx.matmul import matmul
from graphport.ops.conv import Conv
from graphport.ops.quantization import Dequantize, LinearQuantization, Quantize, widened

_UINT8 = np.dtype(np.uint8)


def _apply(op: LinearQuantization, node: SourceNode, x: Value, scale: Value, zero: Value | None) -> Value:
    op = op.replace(axis=node.get("axis", 1), block_size=node.get("block_size", 0))
    if node.get("output_dtype"):
        op = op.replace(dtype=decode_dtype(node["output_dtype"]))
    return op(x, scale) if zero is None else op(x, scale, zero)


@reads("QuantizeLinear", op=Quantize)
def read_quantize(node: SourceNode, x: Value, scale: Value, zero: Value | None = None) -> Value:
    if node.get("precision"):
        scale = ops.cast(scale, decode_dtype(node["precision"]))
    elif not is_float(scale.dtype) or scale.dtype.itemsize == 1:
        scale = ops.cast(scale, FLOAT32)
    op = Quantize(dtype=_UINT8 if zero is None else zero.dtype, saturate=bool(node.get("saturate", 1)))
    return _apply(op, node, x, scale, zero)


@reads("DequantizeLinear", op=Dequantize)
def read_dequantize(node: SourceNode, x: Value, scale: Value, zero: Value | None = None) -> Value:
    return _apply(Dequantize(dtype=scale.dtype), node, x, scale, zero)


@writes(Quantize, "QuantizeLinear")
@writes(Dequantize, "DequantizeLinear")
def write_quantization(op: LinearQuantization, x: Value, scale: Value, zero: Value | None = None) -> Value | None:
    is_quantizing = isinstance(op, Quantize)
    real, small = (x.dtype, op.dtype) if is_quantizing else (op.dtype, x.dtype)
    if real != scale.dtype or (op.block_size and target().opset < 21) or op.settings.get("saturate") is False:
        return None
    if zero is None and is_quantizing:
        zero = ops.full(ops.shape_of(scale), 0, small)
    return emit(f"{type(op).__name__}Linear", x, scale, zero, axis=op.axis, block_size=op.block_size or None)


@reads("DynamicQuantizeLinear", op=Quantize)
def read_dynamic_quantize(node: SourceNode, x: Value) -> list[Value]:
    low, high = ops.Minimum()(ops.Min()(x), 0), ops.Maximum()(ops.Max()(x), 0)
    scale = ops.Where()(high > low, (high - low) / 255, 1)
    zero = Quantize(dtype=_UINT8)(-low, scale)
    return [Quantize(dtype=_UINT8)(x, scale, zero), scale, zero]


def _for_rows(parameter: Value) -> Value:
    """A vector holds an element for each row of a matrix."""
    if parameter.size == 1:
        return ops.reshape(parameter, [])
    return ops.expand_dims(parameter, 1) if parameter.rank == 1 else parameter


def _centred(x: Value, zero: Value | None) -> Value:
    return widened(x) if zero is None else widened(x) - widened(zero)


@reads("MatMulInteger", op=ops.MatMul)
def read_matmul_integer(
    node: SourceNode, a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    return matmul(_centred(a, None if a_zero is None else _for_rows(a_zero)), _centred(b, b_zero))


def _requantized(total: Value, first: Value, second: Value, scale: Value, zero: Value) -> Value:
    """A sum of products of numbers with the scales `first` and `second`, brought to `scale` and `zero`."""
    first, second, scale = (ops.cast(value, FLOAT32) for value in (first, second, scale))
    return Quantize(dtype=zero.dtype)(ops.cast(total, FLOAT32) * (first * second / scale), 1.0, zero)


@reads("QLinearMatMul", op=ops.MatMul)
def read_qlinear_matmul(node: SourceNode, *inputs: Value) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    return _requantized(read_matmul_integer(node, a, b, a_zero, b_zero), _for_rows(a_scale), b_scale, scale, zero)


def _for_channels(parameter: Value, later_axes: int) -> Value:
    return ops.reshape(parameter, [-1] + [1] * later_axes)


@reads("ConvInteger", op=Conv)
def read_conv_integer(
    node: SourceNode, x: Value, w: Value, x_zero: Value | None = None, w_zero: Value | None = None
) -> Value:
    """In float64, which holds every sum exactly, and for which there are fast kernels."""
    w = _centred(w, None if w_zero is None else _for_channels(w_zero, w.rank - 1))
    return ops.cast(read_conv(node, ops.cast(_centred(x, x_zero), FLOAT64), ops.cast(w, FLOAT64)), INT32)


@reads("QLinearConv", op=Conv)
def read_qlinear_conv(node: SourceNode, *inputs: Value) -> Value:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *bias = inputs
    total = read_conv_integer(node, x, w, x_zero, w_zero)
    if bias and bias[0] is not None:
        total += _for_channels(bias[0], w.rank - 2)
    return _requantized(total, x_scale, _for_channels(w_scale, w.rank - 2), scale, zero)
