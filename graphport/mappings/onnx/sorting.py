"""Top elements, distinct values, one-hot codes, and reordering along an axis."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT64, INT64, Results, Value, is_float, is_integer
from graphport.mappings import SourceNode, emit, emit_all, result_types, target
from graphport.mappings.onnx import reads, writes
from graphport.ops.rearranging import EnsureShape, ReverseSequence
from graphport.ops.sorting import OneHot, TopK, Unique, as_rows, unique


@reads("TopK", op=TopK)
def read_top_k(node: SourceNode, x: Value, k: Value | None = None) -> Results:
    node.ignore("sorted")  # without it, any order will do
    op = TopK(axis=node["axis"], largest=bool(node.get("largest", 1)))
    return op.apply(x, node["k"] if k is None else ops.reshape(k, []))


@writes(TopK, "TopK")
def write_top_k(op: TopK, x: Value, k: Value) -> Results:
    if x.dtype == "uint64":  # shifted into the range of int64, which keeps the order
        indices = op.apply(ops.cast(x + 2**63, INT64), k)[1]
        return ops.GatherElements(axis=op.axis)(x, indices), indices
    return emit_all("TopK", x, [k], axis=op.axis, largest=op.largest)


@reads("Unique", op=Unique)
def read_unique(node: SourceNode, x: Value) -> Results:
    return unique(x, node.get("axis"), bool(node["sorted"]))[: node.output_count]


@writes(Unique, "Unique")
def write_unique(op: Unique, x: Value) -> Results | None:
    if x.dtype == "uint64" and op.sorted:
        return None
    if is_integer(x.dtype):
        x = ops.cast(x, INT64)
    elif is_float(x.dtype) and target().source != "onnx":
        # NaN upsets ONNX Runtime's search tree. A leading column tells apart the slices that have one.
        rows = ops.cast(as_rows(x), FLOAT64)
        is_nan = ops.IsNan()(rows)
        tags = ops.Where()(ops.AnyOf(axes=(1,), keep_dims=True)(is_nan), ops.position_along(rows, 0) + 1, 0)
        x = ops.concat([ops.cast(tags, FLOAT64), ops.Where()(is_nan, 0, rows)], 1)
    if x.has_rank and not all(isinstance(size, int) and size for size in x.shape[1:]):
        x = ops.concat([as_rows(x), ops.full([ops.dim(x, 0), 1], ops.zero(x.dtype))], 1)  # empty slices crash it
    types = [ops.with_dim(x, 0, None), *result_types()]
    return emit_all("Unique", x, out=types, axis=None if x.has_rank and x.rank == 1 else 0, sorted=op.sorted)[1:]


@reads("OneHot", op=OneHot)
def read_one_hot(node: SourceNode, indices: Value, depth: Value, values: Value) -> Value:
    indices, depth = ops.cast(indices, INT64), ops.reshape(ops.cast(depth, INT64), [])
    indices = ops.Where()(indices < 0, indices + depth, indices)
    return OneHot(axis=node["axis"])(indices, depth, values[1], values[0])


@reads("Compress", op=ops.Gather)
def read_compress(node: SourceNode, x: Value, keep: Value) -> Value:
    axis = node.get("axis")
    if axis is None:
        x, axis = ops.reshape(x, [-1]), 0
    return ops.compress(x, keep[: ops.dim(x, axis)], axis)


@reads("ReverseSequence", op=ReverseSequence)
def read_reverse_sequence(node: SourceNode, x: Value, lengths: Value) -> Value:
    return ReverseSequence(batch_axis=node["batch_axis"], time_axis=node["time_axis"])(x, lengths)


@writes(ReverseSequence, "ReverseSequence")
def write_reverse_sequence(op: ReverseSequence, x: Value, lengths: Value) -> Value:
    if {op.batch_axis, op.time_axis} == {0, 1}:
        return emit("ReverseSequence", x, lengths, batch_axis=op.batch_axis, time_axis=op.time_axis)
    perm = op.batch_then_time(x.rank)
    return ops.transpose(ReverseSequence(batch_axis=0, time_axis=1)(ops.transpose(x, perm), lengths), ops.inverse(perm))


@writes(EnsureShape, "Identity")
def write_ensure_shape(op: EnsureShape, x: Value) -> Value:
    return emit("Identity", x)
