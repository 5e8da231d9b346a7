"""Shapes, joins and padding."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT64, Results, Value
from graphport.mappings import Input, SourceNode
from graphport.mappings.tensorflow import reads, row

row("Identity", "Snapshot", "DeepCopy", "RefIdentity", op=ops.Identity)
row("Copy", "CopyHost", op=ops.Identity, ignore=["tensor_name", "debug_ops_spec"], export=False)
row("StopGradient", "PreventGradient", op=ops.StopGradient, ignore=["message"])
row("Shape", op=ops.ShapeOf)
row("Reshape", op=ops.Reshape)
row("ExpandDims", op=ops.ExpandDims, axes=Input(1), export=False)
row("Transpose", op=ops.Transpose, perm=Input(1))
row("BroadcastTo", op=ops.BroadcastTo, export=False)
row("Range", op=ops.Range, export=False)
row("ConcatV2", op=ops.Concat, axis=Input(-1))
row("Concat", op=ops.Concat, axis=Input(0), export=False)
row("Tile", op=ops.Tile)


@reads("IdentityN", op=ops.Identity)
def read_identity_n(node: SourceNode, *inputs: Value) -> Results:
    return inputs


@reads("ShapeN", op=ops.ShapeOf)
def read_shape_n(node: SourceNode, *inputs: Value) -> Results:
    return [ops.shape_of(x) for x in inputs]


@reads("Size", op=ops.ShapeOf)
def read_size(node: SourceNode, x: Value) -> Value:
    return ops.size_of(x)


@reads("Rank", op=ops.ShapeOf)
def read_rank(node: SourceNode, x: Value) -> Value:
    return ops.rank_of(x)


@reads("Squeeze", op=ops.Squeeze)
def read_squeeze(node: SourceNode, x: Value) -> Value:
    return ops.Squeeze(axes=node["squeeze_dims"] or None)(x)


@reads("Fill", op=ops.BroadcastTo)
def read_fill(node: SourceNode, shape: Value, fill: Value) -> Value:
    return ops.full([shape], ops.reshape(fill, []))


@reads("ZerosLike", op=ops.BroadcastTo)
def read_zeros_like(node: SourceNode, x: Value) -> Value:
    return ops.zeros_like(x)


@reads("OnesLike", op=ops.BroadcastTo)
def read_ones_like(node: SourceNode, x: Value) -> Value:
    return ops.ones_like(x)


@reads("Pack", op=ops.Concat)
def read_pack(node: SourceNode, *parts: Value) -> Value:
    return ops.stack(parts, node["axis"])


@reads("Unpack", op=ops.Split)
def read_unpack(node: SourceNode, x: Value) -> Results:
    count, axis = node["num"], node["axis"]
    if x.tensor_type.content:  # each size keeps its symbol this way
        return [ops.Gather(axis=axis)(x, index) for index in range(count)]
    return ops.unstack(x, count, axis)


@reads("Split", op=ops.Split)
def read_split(node: SourceNode, axis: Value, x: Value) -> Results:
    return ops.on_any_axis(axis, x, lambda axis: ops.split(x, node["num_split"], axis))


@reads("SplitV", op=ops.Split)
def read_split_v(node: SourceNode, x: Value, sizes: Value, axis: Value) -> Results:
    sizes = ops.reshape(ops.cast(sizes, INT64), [node["num_split"]])

    def split(axis: int) -> Results:
        rest = ops.dim(x, axis) - ops.Sum()(sizes) - 1
        return ops.Split(axis=axis).apply(x, ops.Where()(sizes < 0, rest, sizes))

    return ops.on_any_axis(axis, x, split)


@reads("ConcatOffset", op=ops.CumSum)
def read_concat_offset(node: SourceNode, axis: Value, *shapes: Value) -> Results:
    on_axis = ops.axis_mask(axis, ops.dim(shapes[0], 0))
    starts = ops.CumSum(exclusive=True)(ops.Where()(on_axis, ops.stack(shapes), 0))
    return ops.unstack(starts, len(shapes))


@reads("Pad", "PadV2", "MirrorPad", op=ops.Pad)
def read_pad(node: SourceNode, x: Value, paddings: Value, fill: Value | None = None) -> Value:
    return ops.pad(x, paddings[:, 0], paddings[:, 1], fill, node.get("mode", "constant").lower())
