"""Rolls, partitions, and ops that work on shapes."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT64, Results, Value
from graphport.mappings import Attr, SourceNode
from graphport.mappings.tensorflow import reads, row
from graphport.mappings.tensorflow.slicing import strided_key
from graphport.ops.families import unrolled
from graphport.ops.rearranging import EnsureShape, ReverseSequence, roll
from graphport.ops.sparse import unravel

row("ReverseSequence", op=ReverseSequence, batch_axis=Attr("batch_dim"), time_axis=Attr("seq_dim"))


@reads("Roll", op=ops.Gather)
def read_roll(node: SourceNode, x: Value, shifts: Value, axes: Value) -> Value:
    shifts, axes = ops.vector([shifts]), ops.vector([axes])
    if not x.has_rank:
        for index, axis in enumerate(axes.constant.tolist()):
            x = roll(x, shifts[index], axis)
        return x
    for axis in range(x.rank):
        if not axes.is_constant or axis in axes.constant % x.rank:
            x = roll(x, ops.Sum()(ops.Where()(ops.Equal()(axes % x.rank, axis), shifts, 0)), axis)
    return x


@reads("DynamicPartition", op=ops.Gather)
def read_dynamic_partition(node: SourceNode, x: Value, partitions: Value) -> Results:
    rows = ops.reshape(x, [ops.size_of(partitions), ops.shape_of(x)[ops.rank_of(partitions) :]])
    partitions = ops.reshape(partitions, [-1])
    return [ops.compress(rows, ops.Equal()(partitions, index)) for index in unrolled(node["num_partitions"])]


@reads("ParallelConcat", op=ops.Concat)
def read_parallel_concat(node: SourceNode, *parts: Value) -> Value:
    node.ignore("shape")
    return ops.concat(parts, 0)


@reads("Empty", op=ops.BroadcastTo)
def read_empty(node: SourceNode, shape: Value) -> Value:
    node.ignore("init")  # without it, any contents will do
    return ops.full(shape, ops.zero(node["dtype"]))


@reads("EnsureShape", op=EnsureShape)
def read_ensure_shape(node: SourceNode, x: Value) -> Value:
    shape = node["shape"]
    return x if shape is None else EnsureShape(shape=shape)(x)


def _aligned(*shapes: Value) -> list[Value]:
    """The shapes with ones in front, so that they have one length."""
    rank = ops.Maximum()(*[ops.dim(shape, 0) for shape in shapes])
    return [ops.vector([ops.full([rank - ops.dim(shape, 0)], 1), shape]) for shape in shapes]


@reads("BroadcastArgs", op=ops.Where)
def read_broadcast_args(node: SourceNode, *shapes: Value) -> Value:
    first, second = _aligned(*shapes)
    return ops.Where()(ops.Equal()(first, 1), second, first)


@reads("BroadcastGradientArgs", op=ops.NonZero)
def read_broadcast_gradient_args(node: SourceNode, *shapes: Value) -> Results:
    """The axes of size 1, or none at all if the two shapes are the same."""
    aligned = _aligned(*shapes)
    differ = ops.NotEqual()(*[ops.dim(shape, 0) for shape in shapes]) | ops.AnyOf()(ops.NotEqual()(*aligned))
    return [ops.NonZero()(differ & ops.Equal()(shape, 1))[:, 0] for shape in aligned]


@reads("StridedSliceGrad", op=ops.ScatterNd)
def read_strided_slice_grad(
    node: SourceNode, shape: Value, begin: Value, end: Value, strides: Value, grad: Value
) -> Value:
    size = ops.Prod()(ops.cast(shape, INT64))
    positions = ops.reshape(ops.arange(size), shape)[strided_key(node, begin, end, strides)]
    return ops.reshape(ops.add_at(ops.reshape(grad, [-1]), ops.reshape(positions, [-1]), size, 0), shape)


@reads("UnravelIndex", op=ops.FloorMod)
def read_unravel_index(node: SourceNode, positions: Value, shape: Value) -> Value:
    found = ops.transpose(unravel(ops.vector([positions]), ops.vector([shape])), (1, 0))
    return found if positions.rank else found[:, 0]
