"""Normalization."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.ir import FLOAT64, Value, constant
from graphport.mappings import emit
from graphport.mappings.onnx import writes
from graphport.ops.norm import (
    BatchNorm,
    GroupNorm,
    LayerNorm,
    LocalResponseNorm,
    RmsNorm,
    TrailingNormalization,
    scale_channels,
)


@writes(BatchNorm, "BatchNormalization")
def write_batch_norm(op: BatchNorm, x: Value, *parameters: Value) -> Value | None:
    if any(vector.dtype != x.dtype for vector in parameters):
        return None
    return emit("BatchNormalization", x, *parameters, epsilon=op.epsilon)


@writes(LayerNorm, "LayerNormalization", since=17)
@writes(RmsNorm, "RMSNormalization", since=23)
def write_trailing_norm(op: TrailingNormalization, x: Value, *parameters: Value) -> Value | None:
    count = len(op.axes(x))
    if x.dtype == FLOAT64 or any(value.rank > count for value in parameters):  # the statistics would be float32
        return None
    shape = [ops.dim(x, axis) for axis in op.axes(x)]
    kind = "LayerNormalization" if isinstance(op, LayerNorm) else "RMSNormalization"
    return emit(kind, x, *[ops.BroadcastTo()(value, shape) for value in parameters], axis=op.axis, epsilon=op.epsilon)


@writes(GroupNorm, "InstanceNormalization")
def write_group_norm(op: GroupNorm, x: Value, scale: Value, bias: Value) -> Value:
    """ONNX Runtime has no kernel for GroupNormalization."""
    if x.shape[1] == op.groups and x.rank > 2:
        return emit("InstanceNormalization", x, scale, bias, epsilon=op.epsilon)
    rows, neutral = op.grouped(x), [constant(np.full(op.groups, fill, x.dtype)) for fill in (1, 0)]
    standard = emit("InstanceNormalization", rows, *neutral, epsilon=op.epsilon, out=rows.type)
    return scale_channels(ops.reshape_like(standard, x), scale, bias)


@writes(LocalResponseNorm, "LRN")
def write_local_response_norm(op: LocalResponseNorm, x: Value) -> Value | None:
    if x.rank != 4 or op.before != op.after or min(op.alpha, op.beta) <= 0:  # limits of ONNX Runtime
        return None
    size = 2 * op.before + 1
    return emit("LRN", x, size=size, alpha=op.alpha * size, beta=op.beta, bias=op.bias)
