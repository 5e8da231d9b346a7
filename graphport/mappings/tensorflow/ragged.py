"""Ops on ragged tensors, which a graph holds as nested splits and flat values."""

from __future__ import annotations

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import INT64, Results, Value, is_float
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads
from graphport.ops.ragged import coordinates, lengths_of, locate, longest, splits_of, take_rows, uniform_levels
from graphport.ops.records import pack_rows, unpack_rows
from graphport.ops.segments import count_ids


@reads("RaggedRange", op=ops.Range)
def read_ragged_range(node: SourceNode, starts: Value, stops: Value, steps: Value) -> Results:
    counts = ops.Ceil()((stops - starts) / steps) if is_float(starts.dtype) else -((starts - stops) // steps)
    lengths = ops.Maximum()(ops.vector([ops.cast(counts, INT64)]), 0)
    rows, columns = locate(lengths)
    starts, steps = (ops.Gather()(ops.full(ops.shape_of(lengths), x), rows) for x in (starts, steps))
    return splits_of(lengths), starts + ops.cast(columns, starts.dtype) * steps


@reads("RaggedGather", op=ops.Gather)
def read_ragged_gather(node: SourceNode, *inputs: Value) -> Results:
    *splits, values, indices = inputs
    splits, values = take_rows(splits, values, ops.vector([indices]))
    outer = uniform_levels([ops.dim(indices, axis) for axis in range(node.output_count - len(splits))])
    return [*map(splits_of, outer), *splits, values]


@reads("RaggedTensorToSparse", op=ops.Gather)
def read_ragged_to_sparse(node: SourceNode, *inputs: Value) -> Results:
    *splits, values = inputs
    levels, row_count = [lengths_of(level) for level in splits], ops.dim(splits[0], 0) - 1
    shape = ops.vector([row_count, *map(longest, levels), *ops.dims(values)[1:]])
    return coordinates(row_count, levels + uniform_levels(ops.dims(values))), ops.reshape(values, [-1]), shape


def _levels(kinds: tuple[str, ...], partitions: tuple[Value, ...]) -> tuple[Value, list[Value]]:
    """The number of outermost rows, and the lengths of the rows on each level."""
    if kinds[0] == "FIRST_DIM_SIZE":
        row_count, kinds, partitions = ops.reshape(ops.cast(partitions[0], INT64), []), kinds[1:], partitions[1:]
    else:
        row_count = ops.dim(partitions[0], 0) - 1
    levels: list[Value] = []
    for kind, partition in zip(kinds, partitions):
        if kind == "ROW_SPLITS":
            levels.append(lengths_of(partition))
        elif kind == "VALUE_ROWIDS":
            levels.append(count_ids(partition, ops.Sum()(levels[-1]) if levels else row_count))
        else:
            raise UnsupportedError(f"rows given as {kind} are not supported")
    return row_count, levels


@reads("RaggedTensorToTensor", op=ops.ScatterNd)
def read_ragged_to_tensor(node: SourceNode, shape: Value, values: Value, default: Value, *partitions: Value) -> Value:
    """`shape` pads or cuts the result. A size of -1, or a scalar in place of the shape, takes what the data needs."""
    row_count, levels = _levels(node["row_partition_types"], partitions)
    sizes, at = [row_count, *map(longest, levels)], coordinates(row_count, levels)
    if shape.rank:
        shape = ops.cast(shape, INT64)
        sizes = [ops.Where()(shape[axis] < 0, size, shape[axis]) for axis, size in enumerate(sizes)]
        fits = ops.AllOf(axes=(1,))(at < ops.vector(sizes))
        at, values = ops.compress(at, fits), ops.compress(values, fits)
    return ops.ScatterNd()(ops.full([*sizes, ops.shape_of(values)[1:]], default), at, values)


# A variant that holds a ragged tensor is one of our records.


@reads("RaggedTensorToVariant", op=ops.Concat)
def read_ragged_to_variant(node: SourceNode, *inputs: Value) -> Value:
    *splits, values = inputs
    if node["batched_input"]:
        if not splits:  # each row of a dense tensor stands alone
            count, size, *inner = ops.dims(values)
            splits, values = [ops.arange(count + 1) * size], ops.reshape(values, [count * size, *inner])
        return pack_rows(splits, values)
    count = ops.dim(splits[0], 0) - 1 if splits else ops.dim(values, 0)
    return pack_rows([ops.vector([0, count]), *splits], values)[0]


@reads("RaggedTensorFromVariant", op=ops.GatherNd)
def read_ragged_from_variant(node: SourceNode, records: Value) -> Results:
    node.ignore("input_ragged_rank")  # it follows from the output's
    is_single = records.rank % 2
    splits, values = unpack_rows(
        records[None] if is_single else records, node.output_count - 1 + is_single, node["Tvalues"]
    )
    return [*splits[is_single:], values]
