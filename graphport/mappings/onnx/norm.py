"""Normalization."""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.formats.onnx_tensors import decode_dtype
from graphport.ir import FLOAT32, FLOAT64, Results, Value, as_list, constant
from graphport.mappings import SourceNode, emit
from graphport.mappings.onnx import reads, writes
from graphport.ops.norm import (
    BatchNorm,
    GroupNorm,
    LayerNorm,
    LocalResponseNorm,
    RmsNorm,
    TrailingNormalization,
    batch_norm_terms,
    lp_norm,
    moments,
    scale_channels,
    standardize,
    widened,
)


@reads("BatchNormalization", op=BatchNorm)
def read_batch_norm(node: SourceNode, x: Value, scale: Value, bias: Value, mean: Value, variance: Value) -> Results:
    op, momentum = BatchNorm(epsilon=node["epsilon"]), node["momentum"]
    is_training = node.get("training_mode", node.output_count > 1)
    if node.output_count > 3 or (is_training and not node.get("spatial", 1)):
        raise UnsupportedError("training is supported only per channel, and without the saved statistics")
    if not node.get("spatial", 1):
        factor, shift = batch_norm_terms(scale, bias, mean, variance, op.epsilon)
        return x * factor + shift
    if x.has_rank and x.rank == 1:  # one channel
        y, *rest = as_list(read_batch_norm(node, ops.expand_dims(x, 1), scale, bias, mean, variance))
        return [ops.squeeze(y, 1), *rest]
    if not is_training:
        return op(x, scale, bias, mean, variance)
    axes = [0, *range(2, x.rank)]
    fresh = [ops.squeeze(moment, *axes) for moment in moments(widened(x), axes)[::2]]
    running = [old * momentum + ops.cast(new, old.dtype) * (1 - momentum) for old, new in zip((mean, variance), fresh)]
    return [op(x, scale, bias, *fresh), *running][: node.output_count]


@reads("InstanceNormalization", op=GroupNorm)
def read_instance_norm(node: SourceNode, x: Value, scale: Value, bias: Value) -> Value:
    if channels := scale.size:
        return GroupNorm(groups=channels, epsilon=node["epsilon"])(x, scale, bias)
    return scale_channels(standardize(x, range(2, x.rank), node["epsilon"]), scale, bias)


@reads("GroupNormalization", op=GroupNorm)
def read_group_norm(node: SourceNode, x: Value, *parameters: Value) -> Value:
    node.ignore("stash_type")
    groups = node["num_groups"]
    if node.version < 21:  # they are given for each group
        group = ops.arange(ops.dim(x, 1)) // (ops.dim(x, 1) // groups)
        parameters = tuple(ops.Gather()(vector, group) for vector in parameters)
    return GroupNorm(groups=groups, epsilon=node["epsilon"])(x, *parameters)


@reads("LayerNormalization", op=LayerNorm)
def read_layer_norm(node: SourceNode, x: Value, scale: Value, bias: Value | None = None) -> Results:
    op, stash = LayerNorm(axis=node["axis"], epsilon=node["epsilon"]), decode_dtype(node["stash_type"])
    y = op(x, scale, ops.zeros_like(scale) if bias is None else bias)
    if node.output_count == 1:
        return y
    mean, _, variance = moments(widened(x), op.axes(x))
    return [y, ops.cast(mean, stash), ops.cast(ops.Rsqrt()(variance + op.epsilon), stash)][: node.output_count]


@reads("RMSNormalization", op=RmsNorm)
def read_rms_norm(node: SourceNode, x: Value, scale: Value) -> Value:
    node.ignore("stash_type")
    dtype = x.dtype if x.dtype == scale.dtype else np.promote_types(widened(x).dtype, widened(scale).dtype)
    op = RmsNorm(axis=node["axis"], epsilon=node["epsilon"])
    return ops.cast(op(ops.cast(x, dtype), ops.cast(scale, dtype)), scale.dtype)


@reads("LpNormalization", op=ops.Div)
def read_lp_normalization(node: SourceNode, x: Value) -> Value:
    norm = lp_norm(wide := widened(x), [node["axis"]], node["p"])
    is_zero = ops.Equal()(norm, 0)
    return ops.cast(ops.Where()(is_zero, 0, wide / ops.Where()(is_zero, 1, norm)), x.dtype)


@reads("MeanVarianceNormalization", op=ops.Mean)
def read_mean_variance_normalization(node: SourceNode, x: Value) -> Value:
    _, centered, variance = moments(widened(x), node["axes"] or range(x.rank))
    return ops.cast(centered / (ops.Sqrt()(variance) + node.get("epsilon", 1e-9)), x.dtype)


@reads("LRN", op=LocalResponseNorm)
def read_local_response_norm(node: SourceNode, x: Value) -> Value:
    size, settings = node["size"], {"bias": node["bias"], "beta": node["beta"]}
    return LocalResponseNorm(before=(size - 1) // 2, after=size // 2, alpha=node["alpha"] / size, **settings)(x)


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
    standard = ops.reshape_like(standard, x)
    if x.dtype != FLOAT32 or x.rank < 3 or not isinstance(x.shape[1], int):
        return scale_channels(standard, scale, bias)
    zeros = constant(np.zeros(x.shape[1], x.dtype))
    return BatchNorm(epsilon=0.0)(standard, scale, bias, zeros, zeros + 1)  # one pass in place of two


@writes(LocalResponseNorm, "LRN")
def write_local_response_norm(op: LocalResponseNorm, x: Value) -> Value | None:
    if x.rank != 4 or op.before != op.after or min(op.alpha, op.beta) <= 0:  # limits of ONNX Runtime
        return None
    size = 2 * op.before + 1
    return emit("LRN", x, size=size, alpha=op.alpha * size, beta=op.beta, bias=op.bias)
