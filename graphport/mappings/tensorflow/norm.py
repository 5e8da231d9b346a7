"""Normalization."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT32, Results, Value
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads, writes
from graphport.mappings.tensorflow.window import Layout, emit_channels_last
from graphport.ops.norm import BatchNorm, GroupNorm, LocalResponseNorm, batch_norm_terms, moments, standardize


def _statistics_axes(node: SourceNode) -> tuple[int, ...]:
    return tuple(axis for axis, letter in enumerate(node["data_format"]) if letter != "C")


def _per_channel(node: SourceNode, vector: Value) -> Value:
    return ops.expand_dims(vector, *range(1, len(node["data_format"]) - node["data_format"].index("C")))


@reads("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", op=BatchNorm)
def read_batch_norm(node: SourceNode, x: Value, scale: Value, bias: Value, mean: Value, variance: Value) -> Results:
    axes, factor = _statistics_axes(node), node["exponential_avg_factor"]
    wide = ops.cast(x, scale.dtype)
    running = saved = [mean, variance]
    if node["is_training"]:
        mean, _, variance = moments(wide, axes)
        mean, variance = ops.squeeze(mean, *axes), ops.squeeze(variance, *axes)
        count = ops.cast(ops.Mean(axes=axes).count(x), scale.dtype)
        fresh = [mean, variance * (count / ops.Maximum()(count - 1, 1))]
        running = fresh if factor == 1 else [old * (1 - factor) + new * factor for old, new in zip(running, fresh)]
        saved = [ops.Where()(count > 0, moment, 0) for moment in (mean, variance)]
    terms = batch_norm_terms(scale, bias, mean, variance, node["epsilon"])
    gain, shift = (_per_channel(node, term) for term in terms)
    statistics = [ops.StopGradient()(vector) for vector in (*running, *saved)]  # as in TensorFlow
    unspecified = ops.full([], 0, scale.dtype)
    return [ops.cast(wide * gain + shift, x.dtype), *statistics, unspecified][: node.output_count]


@reads("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3", op=BatchNorm)
def read_batch_norm_gradient(
    node: SourceNode, grad: Value, x: Value, scale: Value, mean: Value, variance: Value, *_: Value
) -> Results:
    axes, wide, grad = _statistics_axes(node), ops.cast(x, scale.dtype), ops.cast(grad, scale.dtype)
    if node["is_training"]:
        _mean, centered, variance = moments(wide, axes)
    else:
        centered, variance = wide - _per_channel(node, mean), _per_channel(node, variance)
    inverse = ops.Rsqrt()(variance + node["epsilon"])
    standard, total, average = centered * inverse, ops.Sum(axes=axes), ops.Mean(axes=axes, keep_dims=True)
    flow = grad - average(grad) - standard * average(grad * standard) if node["is_training"] else grad
    unused = ops.full([0], 0, scale.dtype)
    return (
        ops.cast(flow * (inverse * _per_channel(node, scale)), x.dtype),
        total(grad * standard),
        total(grad),
        unused,
        unused,
    )


@reads("BatchNormWithGlobalNormalization", op=BatchNorm)
def read_global_norm(node: SourceNode, x: Value, mean: Value, variance: Value, bias: Value, scale: Value) -> Value:
    scale = scale if node["scale_after_normalization"] else ops.ones_like(scale)
    gain, shift = batch_norm_terms(scale, bias, mean, variance, node["variance_epsilon"])
    return x * gain + shift


@reads("BiasAddGrad", op=ops.Sum)
def read_bias_gradient(node: SourceNode, grad: Value) -> Value:
    channel = 1 if node["data_format"] == "NCHW" else grad.rank - 1
    return ops.Sum(axes=tuple(axis for axis in range(grad.rank) if axis != channel))(grad)


@reads("LRN", op=LocalResponseNorm)
def read_local_response_norm(node: SourceNode, x: Value) -> Value:
    layout, radius = Layout(node, 2), node["depth_radius"]
    op = LocalResponseNorm(before=radius, after=radius, bias=node["bias"], alpha=node["alpha"], beta=node["beta"])
    return layout.leave(op(layout.enter(x)))


@writes(LocalResponseNorm, "LRN")
def write_local_response_norm(op: LocalResponseNorm, x: Value) -> Value | None:
    if x.rank != 4 or op.before != op.after or x.dtype != FLOAT32:  # in half precision, the squares overflow
        return None
    return emit_channels_last("LRN", x, depth_radius=op.before, bias=op.bias, alpha=op.alpha, beta=op.beta)


@writes(GroupNorm)
def write_group_norm(op: GroupNorm, x: Value, scale: Value, bias: Value) -> Value | None:
    """With the channels last, so that the transposes around it cancel those of the convolutions."""
    if x.shape[1] == op.groups:  # the expansion has no reshape, and so takes any layout
        return None
    images, area = ops.channels_last(x), ops.Prod()(ops.shape_of(x)[2:])
    grouped = ops.reshape(images, [ops.dim(x, 0), area, op.groups, ops.dim(x, 1) // op.groups])
    return ops.channels_first(ops.reshape_like(standardize(grouped, (1, 3), op.epsilon), images) * scale + bias)
