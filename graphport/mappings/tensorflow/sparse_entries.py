"""Ops that select, reorder or combine the entries of sparse tensors."""

from __future__ import annotations

from graphport import ops
from graphport.ir import Results, Value, normalize_axis
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads
from graphport.mappings.tensorflow.sparse import with_depth
from graphport.ops.segments import segment_extremum
from graphport.ops.sorting import TopK, Unique, argsort, unique
from graphport.ops.sparse import flat_positions, unravel


@reads("SparseReorder", op=TopK)
def read_reorder(node: SourceNode, indices: Value, values: Value, shape: Value) -> tuple[Value, Value]:
    order = argsort(flat_positions(indices, shape))
    return ops.Gather()(with_depth(indices, shape), order), ops.Gather()(values, order)


@reads("SparseConcat", op=ops.Concat)
def read_concat(node: SourceNode, *inputs: Value) -> Results:
    count = len(inputs) // 3
    indices, values, shapes = inputs[:count], inputs[count:-count], inputs[-count:]
    depth = shapes[0].static_dim(0)
    is_joined = ops.Equal()(ops.arange(depth), normalize_axis(node["concat_dim"], depth))
    offset, moved = ops.zeros_like(shapes[0]), []
    for at, shape in zip(indices, shapes):
        moved.append(at + offset)
        offset = offset + ops.Where()(is_joined, shape, 0)
    shape = ops.Where()(is_joined, offset, shapes[0])
    return [*read_reorder(node, ops.concat(moved, 0), ops.concat(values, 0), shape), shape]


@reads("SparseSlice", op=ops.Gather)
def read_slice(node: SourceNode, indices: Value, values: Value, shape: Value, start: Value, size: Value) -> Results:
    indices, size = indices - start, ops.Maximum()(ops.Minimum()(size, shape - start), 0)
    is_inside = ops.AllOf(axes=(1,))((indices >= 0) & (indices < size))
    return ops.compress(indices, is_inside), ops.compress(values, is_inside), size


@reads("SparseAdd", op=Unique)
def read_add(node: SourceNode, *inputs: Value) -> Results:
    """The threshold drops only sums of two entries."""
    a_at, a_values, shape, b_at, b_values, _, threshold = inputs
    positions, _, groups, counts = unique(flat_positions(ops.concat([a_at, b_at], 0), shape), sorted=True)
    sums = ops.add_at(ops.concat([a_values, b_values], 0), groups, ops.dim(positions, 0), 0)
    keep = (counts < 2) | (abs(sums) >= threshold)
    return unravel(ops.compress(positions, keep), shape), ops.compress(sums, keep), shape


@reads("SparseSoftmax", op=Unique)
def read_softmax(node: SourceNode, indices: Value, values: Value, shape: Value) -> Value:
    """The results are in row-major order, whatever that of the entries."""
    indices, values = read_reorder(node, indices, values, shape)
    rows, _, groups, _ = unique(flat_positions(indices[:, :-1], shape[:-1]))
    count = ops.dim(rows, 0)
    powers = ops.Exp()(
        values - ops.Gather()(segment_extremum("max", ops.StopGradient()(values), groups, count), groups)
    )
    return powers / ops.Gather()(ops.add_at(powers, groups, count, 0), groups)
