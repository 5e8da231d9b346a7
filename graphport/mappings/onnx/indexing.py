"""Gathers and scatters."""

from __future__ import annotations

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import FLOAT32, INT64, Op, TensorType, Value, is_float, normalize_axis
from graphport.mappings import Attr, SourceNode, emit
from graphport.mappings.onnx import reads, row, writes

row("Gather", op=ops.Gather, axis=Attr("axis"))
row("GatherElements", op=ops.GatherElements, axis=Attr("axis"))


@reads("GatherND", op=ops.GatherNd)
def read_gather_nd(node: SourceNode, x: Value, indices: Value) -> Value:
    return ops.batched_gather_nd(x, indices, node.get("batch_dims", 0))


def _choice(node: SourceNode, key: str, *allowed: str) -> str:
    if (setting := node.get(key, allowed[0])) not in allowed:
        raise GraphportError(f"{key} must be one of {', '.join(allowed)}, not {setting!r}")
    return setting


@reads("ScatterND", op=ops.ScatterNd)
def read_scatter_nd(node: SourceNode, x: Value, indices: Value, updates: Value) -> Value:
    return _scatter(node, ops.ScatterNd(), x, indices, updates)


@reads("ScatterElements", "Scatter", op=ops.ScatterElements)
def read_scatter_elements(node: SourceNode, x: Value, indices: Value, updates: Value) -> Value:
    return _scatter(node, ops.ScatterElements(axis=node["axis"]), x, indices, updates)


def _scatter(node: SourceNode, op: Op, x: Value, indices: Value, updates: Value) -> Value:
    reduction = _choice(node, "reduction", "none", "add", "mul", "max", "min", "mean")
    if reduction != "mean":
        return op.replace(reduction=reduction)(x, indices, updates)
    add, dtype = op.replace(reduction="add"), x.dtype
    wide = dtype if dtype.itemsize == INT64.itemsize else FLOAT32 if is_float(dtype) else INT64
    x, updates = ops.cast(x, wide), ops.cast(updates, wide)
    total, count = add(x, indices, updates), add(ops.ones_like(x), indices, ops.ones_like(updates))
    return ops.cast(total / count if is_float(dtype) else total // count, dtype)


@reads("TensorScatter", op=ops.ScatterElements)
def read_tensor_scatter(node: SourceNode, cache: Value, update: Value, starts: Value | None = None) -> Value:
    axis = normalize_axis(node["axis"], cache.rank)
    positions = ops.position_along(update, axis)
    if starts is not None:
        positions = positions + ops.expand_dims(starts, *range(1, cache.rank))
    if _choice(node, "mode", "linear", "circular") == "circular":
        positions = positions % ops.dim(cache, axis)
    return ops.ScatterElements(axis=axis)(cache, ops.BroadcastTo()(positions, ops.shape_of(update)), update)


@reads("NonZero", op=ops.NonZero)
def read_non_zero(node: SourceNode, x: Value) -> Value:
    flags = ops.NotEqual()(x, ops.zero(x.dtype)) if x.dtype.hasobject else x
    return ops.transpose(ops.NonZero()(flags), (1, 0))


@writes(ops.GatherNd, "GatherND")
def write_gather_nd(op: ops.GatherNd, x: Value, indices: Value) -> Value:
    if indices.has_rank and indices.shape[-1] == 0:
        return ops.BroadcastTo()(x, [ops.shape_of(indices)[:-1], ops.shape_of(x)])
    return emit("GatherND", x, indices)


@writes(ops.NonZero, "NonZero")
def write_non_zero(op: ops.NonZero, x: Value) -> Value:
    if x.has_rank and x.rank == 0:
        return op(ops.expand_dims(x, 0))[:, 1:]
    flags = x if x.dtype.kind == "b" else ops.NotEqual()(x, 0)
    return ops.matrix_transpose(emit("NonZero", flags, out=TensorType(INT64, (x.rank if x.has_rank else None, None))))
