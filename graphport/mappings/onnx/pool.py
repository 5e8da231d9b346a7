"""Pooling."""

from __future__ import annotations

from math import prod
from typing import Any

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import Results, Value
from graphport.mappings import SourceNode, emit, emit_all, result_types, target
from graphport.mappings.onnx import reads, writes
from graphport.mappings.onnx.conv import pads_natively, window_attributes, window_properties
from graphport.ops.conv import ConvTranspose
from graphport.ops.norm import lp_norm, widened
from graphport.ops.pool import ArgMaxPool, AveragePool, MaxPool, Pool
from graphport.ops.window import pad_for, sizes_of

_MOST_SPATIAL_AXES = 3  # in ONNX Runtime


def _properties(node: SourceNode) -> dict[str, Any]:
    return {"kernel": node["kernel_shape"], "ceil_mode": bool(node.get("ceil_mode")), **window_properties(node)}


def _channel_starts(x: Value) -> Value:
    """The flat position at which each channel of each image begins."""
    batch, channels, *sizes = sizes_of(x)
    return ops.reshape(ops.arange(batch * channels) * prod(sizes), [batch, channels, *[1] * len(sizes)])


@reads("MaxPool", op=MaxPool)
def read_max_pool(node: SourceNode, x: Value) -> Results:
    op, is_column_major = MaxPool(**_properties(node)), node.get("storage_order")
    if node.output_count < 2:
        return op(x)
    index = op.winners(x)
    if is_column_major:
        sizes = sizes_of(x)[2:]
        terms = [index // prod(sizes[axis + 1 :]) % size * prod(sizes[:axis]) for axis, size in enumerate(sizes)]
        index = ops.add_all(*terms)
    return op(x), index + _channel_starts(x)


@reads("AveragePool", op=AveragePool)
def read_average_pool(node: SourceNode, x: Value) -> Value:
    op = AveragePool(count_include_pad=bool(node.get("count_include_pad")), **_properties(node))
    y = op(x)
    is_in_dispute = op.ceil_mode and op.count_include_pad and max(op.dilations, default=1) > 1
    if is_in_dispute and y.shape != op.replace(ceil_mode=False)(x).shape:
        raise UnsupportedError("the standard and ONNX Runtime disagree on how to count a dilated window's overhang")
    return y


@reads("LpPool", op=AveragePool)
def read_lp_pool(node: SourceNode, x: Value) -> Value:
    power, op = node["p"], AveragePool(count_include_pad=True, **_properties(node)).completed(x.rank - 2)
    means = op.padded_as([])(pad_for(abs(widened(x)) ** power, op.sweeps_of(x)))
    return ops.cast((means * prod(op.kernel)) ** (1 / power), x.dtype)


@reads("GlobalAveragePool", op=ops.Mean)
def read_global_average_pool(node: SourceNode, x: Value) -> Value:
    return ops.Mean(axes=tuple(range(2, x.rank)), keep_dims=True)(x)


@reads("GlobalMaxPool", op=ops.Max)
def read_global_max_pool(node: SourceNode, x: Value) -> Value:
    return ops.Max(axes=tuple(range(2, x.rank)), keep_dims=True)(x)


@reads("GlobalLpPool", op=ops.Sum)
def read_global_lp_pool(node: SourceNode, x: Value) -> Value:
    return ops.cast(lp_norm(widened(x), range(2, x.rank), node["p"]), x.dtype)


@reads("MaxUnpool", op=ops.ScatterNd)
def read_max_unpool(node: SourceNode, x: Value, index: Value, shape: Value | None = None) -> Value:
    kernel, properties = node["kernel_shape"], window_properties(node)
    if shape is None:
        batch, channels, *counts = sizes_of(x)
        op = ConvTranspose(output_padding=(0,) * len(kernel), **properties).completed(len(kernel))
        shape = ops.vector([batch, channels, *[s.size for s in op.output_sweeps(counts, kernel)]])
    zeros = ops.full([ops.Prod()(shape)], 0, x.dtype)
    return ops.reshape(ops.ScatterNd()(zeros, ops.reshape(index, [-1, 1]), ops.reshape(x, [-1])), shape)


def _pads_natively(op: Pool) -> bool:
    """Runtimes and opsets disagree on `ceil_mode`, and ONNX Runtime wants less padding than the kernel's size."""
    return pads_natively(op, op.kernel) and not op.ceil_mode and all(p < k for p, k in zip(op.pads, op.kernel * 2))


@writes(MaxPool, "MaxPool")
def write_max_pool(op: MaxPool, x: Value) -> Value | None:
    if len(op.kernel) > _MOST_SPATIAL_AXES:
        return None
    if not _pads_natively(op):
        return op.after_padding(x)
    return emit("MaxPool", x, **window_attributes(op, op.kernel))


@writes(ArgMaxPool, "MaxPool")
def write_arg_max_pool(op: ArgMaxPool, x: Value) -> Value | None:
    if len(op.kernel) > _MOST_SPATIAL_AXES or not _pads_natively(op):
        return None
    (type,) = result_types()
    _, index = emit_all("MaxPool", x, out=[type._replace(dtype=x.dtype), type], **window_attributes(op, op.kernel))
    return index - _channel_starts(x)


@writes(AveragePool, "AveragePool")
def write_average_pool(op: AveragePool, x: Value) -> Value | None:
    if len(op.kernel) > _MOST_SPATIAL_AXES or (max(op.dilations) > 1 and target().opset < 19):
        return None
    if not _pads_natively(op):
        return op.after_padding(x)
    return emit("AveragePool", x, count_include_pad=op.count_include_pad or None, **window_attributes(op, op.kernel))
