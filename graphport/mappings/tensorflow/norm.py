"""Normalization."""

from __future__ import annotations

from graphport import ops
from graphport.ir import Results, Value
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads
from graphport.mappings.tensorflow.window import Layout
from graphport.ops.norm import BatchNorm, LocalResponseNorm, batch_norm_terms, moments


@reads("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", op=BatchNorm)
def read_batch_norm(node: SourceNode, x: Value, scale: Value, bias: Value, mean: Value, variance: Value) -> Results:
    rank, factor = len(node["data_format"]), node["exponential_avg_factor"]
    channel = node["data_format"].index("C")
    axes = tuple(axis for axis in range(rank) if axis != channel)
    wide, running = ops.cast(x, scale.dtype), [mean, variance]
    if node["is_training"]:
        mean, _, variance = moments(wide, axes)
        mean, variance = ops.squeeze(mean, *axes), ops.squeeze(variance, *axes)
        count = ops.cast(ops.Mean(axes=axes).count(x), scale.dtype)
        fresh = [mean, variance * (count / ops.Maximum()(count - 1, 1))]
        running = fresh if factor == 1 else [old * (1 - factor) + new * factor for old, new in zip(running, fresh)]
    terms = batch_norm_terms(scale, bias, mean, variance, node["epsilon"])
    gain, shift = (ops.expand_dims(term, *range(1, rank - channel)) for term in terms)
    unspecified = ops.full([], 0, scale.dtype)
    return [ops.cast(wide * gain + shift, x.dtype), *running, mean, variance, unspecified][: node.output_count]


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
