"""Gathers and scatters."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT64, TensorType, Value
from graphport.mappings import Attr, emit, target
from graphport.mappings.onnx import row, writes

row("Gather", op=ops.Gather, axis=Attr("axis"))
row("GatherElements", op=ops.GatherElements, axis=Attr("axis"))


@writes(ops.GatherNd, "GatherND")
def write_gather_nd(op: ops.GatherNd, x: Value, indices: Value) -> Value:
    if indices.has_rank and indices.shape[-1] == 0:
        return ops.BroadcastTo()(x, [ops.shape_of(indices)[:-1], ops.shape_of(x)])
    return emit("GatherND", x, indices)


def _reduction(op: ops.ScatterNd | ops.ScatterElements) -> str | None:
    target().require_opset({"none": 0, "add": 16, "mul": 16}.get(op.reduction, 18))
    return None if op.reduction == "none" else op.reduction


@writes(ops.ScatterNd, "ScatterND")
def write_scatter_nd(op: ops.ScatterNd, x: Value, indices: Value, updates: Value) -> Value:
    return emit("ScatterND", x, indices, updates, reduction=_reduction(op))


@writes(ops.ScatterElements, "ScatterElements")
def write_scatter_elements(op: ops.ScatterElements, x: Value, indices: Value, updates: Value) -> Value:
    return emit("ScatterElements", x, indices, updates, axis=op.axis, reduction=_reduction(op))


@writes(ops.NonZero, "NonZero")
def write_non_zero(op: ops.NonZero, x: Value) -> Value:
    if x.has_rank and x.rank == 0:
        return op(ops.expand_dims(x, 0))[:, 1:]
    flags = x if x.dtype.kind == "b" else ops.NotEqual()(x, 0)
    return ops.matrix_transpose(emit("NonZero", flags, out=TensorType(INT64, (x.rank if x.has_rank else None, None))))
