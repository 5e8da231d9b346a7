"""Softmax and losses."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT64, Results, Value
from graphport.mappings import SourceNode, emit
from graphport.mappings.tensorflow import reads, writes
from graphport.ops.norm import widened
from graphport.ops.softmax import AlongAxis, LogSoftmax, Softmax


@reads("Softmax", op=Softmax)
def read_softmax(node: SourceNode, x: Value) -> Value:
    return Softmax()(x)


@reads("LogSoftmax", op=LogSoftmax)
def read_log_softmax(node: SourceNode, x: Value) -> Value:
    return LogSoftmax()(x)


@writes(Softmax, "Softmax")
@writes(LogSoftmax, "LogSoftmax")
def write_softmax(op: AlongAxis, x: Value) -> Value:
    kind = "Softmax" if isinstance(op, Softmax) else "LogSoftmax"
    rows = widened(x) if kind == "LogSoftmax" else x  # in half precision, the kernel rounds small losses to 0
    if op.axis == -1:
        return ops.cast(emit(kind, rows, out=rows.type), x.dtype)
    rows = ops.move_axis(rows, op.axis, -1)
    return ops.cast(ops.move_axis(emit(kind, rows, out=rows.type), -1, op.axis), x.dtype)


@reads("L2Loss", op=ops.Sum)
def read_l2_loss(node: SourceNode, x: Value) -> Value:
    return ops.Sum()(x * x * 0.5)


@reads("SoftmaxCrossEntropyWithLogits", op=LogSoftmax)
def read_cross_entropy(node: SourceNode, logits: Value, labels: Value) -> Results:
    logits = ops.BroadcastTo()(logits, ops.shape_of(labels))
    logs, total = LogSoftmax()(logits), ops.Sum(axes=(-1,))
    # TensorFlow's gradient is `softmax - labels` even for labels that do not sum to 1. The term that makes up the
    # difference is 0 in value.
    normalizer = (logits - logs)[..., 0]
    excess = ops.StopGradient()(total(ops.BroadcastTo()(labels, ops.shape_of(logits))) - 1)
    correction = excess * (ops.StopGradient()(normalizer) - normalizer)
    return correction - total(labels * logs), Softmax()(logits) - labels


@reads("SparseSoftmaxCrossEntropyWithLogits", op=LogSoftmax)
def read_sparse_cross_entropy(node: SourceNode, logits: Value, labels: Value) -> Results:
    labels = ops.expand_dims(ops.cast(labels, INT64), 1)
    loss = -ops.squeeze(ops.GatherElements(axis=1)(LogSoftmax()(logits), labels), 1)
    one_hot = ops.cast(ops.Equal()(labels, ops.arange(ops.dim(logits, 1))), logits.dtype)
    return loss, Softmax()(logits) - one_hot
