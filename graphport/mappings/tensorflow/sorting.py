"""Top elements, distinct values, one-hot codes and buckets."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT32, INT32, INT64, Results, TensorType, Value, highest, is_float, lowest
from graphport.mappings import SourceNode, emit, emit_all, result_types, target
from graphport.mappings.tensorflow import reads, writes
from graphport.ops.sorting import Bucketize, NthElement, OneHot, TopK, Unique, argsort, invert_permutation, unique
from graphport.ops.tables import Find


@reads("TopK", "TopKV2", op=TopK)
def read_top_k(node: SourceNode, x: Value, k: Value | None = None) -> Results:
    node.ignore("sorted")  # without it, any order will do
    return TopK().apply(x, node["k"] if k is None else k)


def _top_k(x: Value, k: Value) -> list[Value]:
    values, _ = TopK().infer(x, k)
    found = emit_all("TopKV2", x, ops.cast(k, INT32), out=[values, TensorType(INT32, values.shape)])
    return [found[0], ops.cast(found[1], INT64)]


@writes(TopK, "TopKV2")
def write_top_k(op: TopK, x: Value, k: Value) -> Results:
    if op.axis != -1:
        found = op.replace(axis=-1).apply(ops.move_axis(x, op.axis, -1), k)
        return [ops.move_axis(value, -1, op.axis) for value in found]
    if op.largest and (target().source == "tensorflow" or not is_float(x.dtype)):
        return _top_k(x, k)
    if is_float(x.dtype):  # NaN leaves TensorFlow's order to chance
        key = ops.Where()(ops.IsNan()(x), highest(x.dtype), x)
        key = key if op.largest else -key
    else:
        key = (highest(x.dtype) if x.dtype.kind == "u" else -1) - x
    indices = _top_k(key, k)[1]
    return ops.GatherElements(axis=-1)(x, indices), indices


@reads("NthElement", op=NthElement)
def read_nth_element(node: SourceNode, x: Value, n: Value) -> Value:
    return NthElement(descending=node["reverse"])(x, n)


@reads("InTopK", "InTopKV2", op=ops.Greater)
def read_in_top_k(node: SourceNode, scores: Value, targets: Value, k: Value | None = None) -> Value:
    """False for a target that is out of range, and for a row with a score that is not finite."""
    is_target = ops.Equal()(ops.cast(targets, INT64)[:, None], ops.arange(ops.dim(scores, 1)))
    own = ops.Sum(axes=(1,), keep_dims=True)(ops.Where()(is_target, scores, 0))
    better = ops.Sum(axes=(1,))(ops.cast(scores > own, INT64))
    is_valid = ops.AnyOf(axes=(1,))(is_target) & ops.AllOf(axes=(1,))(ops.IsFinite()(scores))
    return is_valid & (better < (node["k"] if k is None else ops.cast(k, INT64)))


@reads("LowerBound", "UpperBound", op=TopK)
def read_bound(node: SourceNode, rows: Value, x: Value) -> Value:
    """An element's place once it is sorted in with the row, less its place among the other elements."""
    if node.kind == "UpperBound":
        places = invert_permutation(argsort(ops.concat([rows, x], 1)))[:, ops.dim(rows, 1) :]
    else:
        x = ops.Where()(ops.IsNan()(x), lowest(x.dtype), x) if is_float(x.dtype) else x
        places = invert_permutation(argsort(ops.concat([x, rows], 1)))[:, : ops.dim(x, 1)]
    return places - invert_permutation(argsort(x))


@reads("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2", op=Unique)
def read_unique(node: SourceNode, x: Value, axis: Value | None = None) -> Results:
    def build(axis: int) -> Results:
        values, _, groups, counts = unique(x, axis)
        return [values, groups, counts][: node.output_count]

    return build(0) if axis is None or axis.size == 0 else ops.on_any_axis(axis, x, build)


@writes(Unique, "UniqueWithCountsV2")
def write_unique(op: Unique, x: Value) -> Results | None:
    if op.sorted:
        return None
    _, groups, counts = emit_all("UniqueWithCountsV2", x, [0], out=[ops.with_dim(x, 0, None), *result_types()[1:]])
    size = ops.dim(x, 0)
    first = emit("UnsortedSegmentMin", ops.arange(size), groups, ops.dim(counts, 0), out=counts.type)
    return first, groups, counts


@reads("ListDiff", op=Find)
def read_list_diff(node: SourceNode, x: Value, unwanted: Value) -> Results:
    indices = ops.NonZero()(Find()(x, unwanted) < 0)[:, 0]
    return ops.Gather()(x, indices), indices


@reads("InvertPermutation", op=ops.ScatterElements)
def read_invert_permutation(node: SourceNode, order: Value) -> Value:
    return invert_permutation(order)


@reads("OneHot", op=OneHot)
def read_one_hot(node: SourceNode, indices: Value, depth: Value, on: Value, off: Value) -> Value:
    # TensorFlow lets no gradient reach the two values.
    on, off = (value if value.is_constant else ops.StopGradient()(value) for value in (on, off))
    return OneHot(axis=node["axis"])(indices, depth, on, off)


@writes(OneHot, "OneHot")
def write_one_hot(op: OneHot, indices: Value, depth: Value, on: Value, off: Value) -> Value:
    axis = op.axis if op.axis >= -1 else op.axis + indices.rank + 1
    return emit("OneHot", ops.cast(indices, INT64), ops.cast(depth, INT32), on, off, axis=axis)


@reads("Bucketize", op=Bucketize)
def read_bucketize(node: SourceNode, x: Value) -> Value:
    return Bucketize(boundaries=node["boundaries"])(x if is_float(x.dtype) else ops.cast(x, FLOAT32))


@writes(Bucketize, "Bucketize")
def write_bucketize(op: Bucketize, x: Value) -> Value:
    return ops.cast(emit("Bucketize", x, out=TensorType(INT32, x.tensor_type.shape), boundaries=op.boundaries), INT64)
