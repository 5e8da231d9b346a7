"""Reductions over segments, and counting."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT32, FLOAT64, INT64, Value, is_float
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads, row
from graphport.ops.ragged import lengths_of, locate
from graphport.ops.segments import ReduceSegments, count_ids, extent, segment_extremum, segment_sizes

row("UnsortedSegmentSum", op=ReduceSegments, reduction="add")
row("UnsortedSegmentProd", op=ReduceSegments, reduction="mul")
row("UnsortedSegmentMax", op=ReduceSegments, reduction="max")
row("UnsortedSegmentMin", op=ReduceSegments, reduction="min")


def _reduce(name: str, data: Value, ids: Value, count: Value | None) -> Value:
    """`name` is how the op's name ends."""
    count = extent(ids) if count is None else ops.reshape(ops.cast(count, INT64), [])
    if name in ("Max", "Min"):
        return segment_extremum(name.lower(), data, ids, count)
    if name in ("Sum", "Prod"):
        return ReduceSegments(reduction="add" if name == "Sum" else "mul")(data, ids, count)
    wide = FLOAT32 if is_float(data.dtype) and data.dtype.itemsize < FLOAT32.itemsize else data.dtype
    sizes = ops.cast(ops.Maximum()(segment_sizes(data, ids, count), 1), wide)
    total = ReduceSegments()(ops.cast(data, wide), ids, count)
    return ops.cast(total / (sizes if name == "Mean" else ops.Sqrt()(sizes)), data.dtype)


@reads("SegmentSum", "SegmentMean", "SegmentMax", "SegmentMin", "SegmentProd", op=ReduceSegments)
def read_segment(node: SourceNode, data: Value, ids: Value) -> Value:
    return _reduce(node.kind.removeprefix("Segment"), data, ids, None)


@reads("SparseSegmentSum", "SparseSegmentSumWithNumSegments", op=ReduceSegments)
@reads("SparseSegmentMean", "SparseSegmentMeanWithNumSegments", op=ReduceSegments)
@reads("SparseSegmentSqrtN", "SparseSegmentSqrtNWithNumSegments", op=ReduceSegments)
def read_sparse_segment(node: SourceNode, data: Value, indices: Value, ids: Value, count: Value | None = None) -> Value:
    node.ignore("sparse_gradient")
    name = node.kind.removeprefix("SparseSegment").removesuffix("WithNumSegments")
    return _reduce(name, ops.Gather()(data, indices), ids, count)


@reads("Bincount", "DenseBincount", op=ReduceSegments)
def read_bincount(node: SourceNode, values: Value, size: Value, weights: Value) -> Value:
    is_batched = node.kind == "DenseBincount" and values.rank == 2
    rows = (ops.position_along(values, 0), ops.dim(values, 0)) if is_batched else None
    return _bincount(node, values, size, weights, rows)


@reads("RaggedBincount", op=ReduceSegments)
def read_ragged_bincount(node: SourceNode, splits: Value, values: Value, size: Value, weights: Value) -> Value:
    lengths = lengths_of(splits)
    return _bincount(node, ops.reshape(values, [-1]), size, weights, (locate(lengths)[0], ops.dim(lengths, 0)))


@reads("SparseBincount", op=ReduceSegments)
def read_sparse_bincount(
    node: SourceNode, at: Value, values: Value, shape: Value, size: Value, weights: Value
) -> Value:
    return _bincount(node, values, size, weights, (at[:, 0], shape[0]) if shape.static_dim(0) > 1 else None)


def _bincount(node: SourceNode, values: Value, size: Value, weights: Value, rows: tuple[Value, Value] | None) -> Value:
    """Values from `size` on are dropped. To count rows apart, `rows` has the row of each value, and their number."""
    values, size = ops.cast(values, INT64), ops.reshape(ops.cast(size, INT64), [])
    is_binary = node.get("binary_output", False)
    shape = ops.vector([rows[1], size] if rows else [size])
    bins = values + rows[0] * size if rows else values
    bins = ops.reshape(ops.Where()(values < size, bins, -1), [-1])
    amounts = ones = ops.full(ops.shape_of(bins), 1, weights.dtype)
    if not is_binary and weights.size != 0:  # the weights may yet turn out empty, which stands for ones
        amounts = ops.concat([ops.reshape(weights, [-1]), ones], 0)[: ops.dim(bins, 0)]
    totals = ops.reshape(ReduceSegments()(amounts, bins, ops.Prod()(shape)), shape)
    return ops.Minimum()(totals, 1) if is_binary else totals


@reads("HistogramFixedWidth", op=ops.ScatterNd)
def read_histogram(node: SourceNode, values: Value, limits: Value, count: Value) -> Value:
    values, limits, bins = (ops.cast(value, FLOAT64) for value in (values, limits, count))
    position = (values - limits[0]) / (limits[1] / bins - limits[0] / bins)
    return count_ids(ops.cast(ops.Clip()(position, 0, bins - 1), INT64), ops.cast(count, INT64))
