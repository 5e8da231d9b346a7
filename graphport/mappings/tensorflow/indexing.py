"""Gathers and scatters."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT64, Value, normalize_axis
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads, row
from graphport.ops.segments import extent

row("Gather", op=ops.Gather, ignore=["validate_indices"], export=False)
row("Where", op=ops.NonZero)


def batched_gather(x: Value, indices: Value, axis: int, batch_dims: int) -> Value:
    """A Gather in which the first `batch_dims` axes of `x` and `indices` correspond."""
    if batch_dims == 0:
        return ops.Gather(axis=axis)(x, indices)
    axis, batch_dims = normalize_axis(axis, x.rank), batch_dims + indices.rank * (batch_dims < 0)
    found = ops.batched_gather_nd(ops.move_axis(x, axis, batch_dims), ops.expand_dims(indices, -1), batch_dims)
    between_end = indices.rank + axis - batch_dims
    order = [*range(batch_dims), *range(indices.rank, between_end), *range(batch_dims, indices.rank)]
    return ops.transpose(found, [*order, *range(between_end, found.rank)])


@reads("GatherV2", op=ops.Gather)
def read_gather(node: SourceNode, x: Value, indices: Value, axis: Value) -> list[Value]:
    return ops.on_any_axis(axis, x, lambda axis: batched_gather(x, indices, axis, node["batch_dims"]))


@reads("DynamicStitch", "ParallelDynamicStitch", op=ops.ScatterNd)
def read_dynamic_stitch(node: SourceNode, *inputs: Value) -> Value:
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    row_shape = ops.shape_of(parts[0])[ops.rank_of(indices[0]) :]
    rows = [ops.reshape(part, [ops.size_of(index), row_shape]) for index, part in zip(indices, parts)]
    positions = ops.vector([ops.cast(index, INT64) for index in indices])
    # Each position reads the last row that was sent to it, so that no gradient reaches the others; -1 reads zeros.
    sources = ops.ScatterNd()(ops.full([extent(positions)], -1), positions[:, None], ops.arange(ops.dim(positions, 0)))
    return ops.Gather()(ops.concat([*rows, ops.full([1, row_shape], ops.zero(parts[0].dtype))], 0), sources)
