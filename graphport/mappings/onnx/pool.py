"""Pooling."""

from __future__ import annotations

from math import prod

from graphport import ops
from graphport.ir import Value, lowest
from graphport.mappings import emit, emit_all, result_types, target
from graphport.mappings.onnx import writes
from graphport.mappings.onnx.conv import pads_natively, window_attributes
from graphport.ops.pool import ArgMaxPool, AveragePool, MaxPool, Pool
from graphport.ops.window import pad_for, sizes_of

_MOST_SPATIAL_AXES = 3  # in ONNX Runtime


def _pads_natively(op: Pool) -> bool:
    """Runtimes and opsets disagree on `ceil_mode`, and ONNX Runtime wants less padding than the kernel's size."""
    return pads_natively(op, op.kernel) and not op.ceil_mode and all(p < k for p, k in zip(op.pads, op.kernel * 2))


@writes(MaxPool, "MaxPool")
def write_max_pool(op: MaxPool, x: Value) -> Value | None:
    if len(op.kernel) > _MOST_SPATIAL_AXES:
        return None
    if not _pads_natively(op):
        return op.padded_as([])(pad_for(x, op.sweeps_of(x), lowest(x.dtype)))
    return emit("MaxPool", x, **window_attributes(op, op.kernel))


@writes(ArgMaxPool, "MaxPool")
def write_arg_max_pool(op: ArgMaxPool, x: Value) -> Value | None:
    if len(op.kernel) > _MOST_SPATIAL_AXES or not _pads_natively(op):
        return None
    (type,) = result_types()
    _, index = emit_all("MaxPool", x, out=[type._replace(dtype=x.dtype), type], **window_attributes(op, op.kernel))
    batch, channels, *sizes = sizes_of(x)
    starts = ops.reshape(ops.arange(batch * channels) * prod(sizes), [batch, channels, *[1] * len(sizes)])
    return index - starts


@writes(AveragePool, "AveragePool")
def write_average_pool(op: AveragePool, x: Value) -> Value | None:
    if len(op.kernel) > _MOST_SPATIAL_AXES or (max(op.dilations) > 1 and target().opset < 19):
        return None
    if not _pads_natively(op):
        sweeps = op.sweeps_of(x)
        plain = op.padded_as([]).replace(count_include_pad=True)
        return plain(pad_for(x, sweeps)) * (prod(op.kernel) / op.counts(sweeps, x.dtype))
    return emit("AveragePool", x, count_include_pad=op.count_include_pad or None, **window_attributes(op, op.kernel))
