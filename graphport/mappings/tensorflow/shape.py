"""Shapes, joins and padding."""

from __future__ import annotations

from collections.abc import Sequence

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import FLOAT32, INT64, Results, Value, is_static, normalize_axes
from graphport.ir.folding import MOST_CONTENT
from graphport.ir.types import NARROW_FLOATS
from graphport.mappings import Input, SourceNode, emit, emit_all
from graphport.mappings.tensorflow import reads, row, writes
from graphport.mappings.tensorflow.emitted import MOST_BROADCAST_AXES, emitted_as
from graphport.mappings.tensorflow.lists import elementwise

_MOST_PADDED_AXES, _MOST_MIRRORED_AXES = 6, 5

row("Identity", "Snapshot", "DeepCopy", "GuaranteeConst", "RefIdentity", op=ops.Identity)
row("Copy", "CopyHost", op=ops.Identity, ignore=["tensor_name", "debug_ops_spec"], export=False)
row("StopGradient", "PreventGradient", op=ops.StopGradient, ignore=["message"])
row("Shape", op=ops.ShapeOf)
row("Reshape", op=ops.Reshape, export=False)
row("ExpandDims", op=ops.ExpandDims, axes=Input(1), export=False)
row("Transpose", op=ops.Transpose, perm=Input(1))
row("BroadcastTo", op=ops.BroadcastTo, export=False)
row("Range", op=ops.Range, export=False)
row("ConcatV2", op=ops.Concat, axis=Input(-1), export=False)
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
    return elementwise(node, ops.zeros_like, x)


@reads("OnesLike", op=ops.BroadcastTo)
def read_ones_like(node: SourceNode, x: Value) -> Value:
    if x.dtype.hasobject:
        raise GraphportError("strings have no ones")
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


@reads("MirrorPadGrad", op=ops.ScatterNd)
def read_mirror_pad_gradient(node: SourceNode, grad: Value, paddings: Value) -> Value:
    paddings = ops.cast(paddings, INT64)
    for axis in range(grad.rank):
        before, after = paddings[axis, :1], paddings[axis, 1:]
        size = ops.dim(grad, axis) - before[0] - after[0]
        grad = ops.add_at(grad, ops.pad(ops.arange(size), before, after, mode=node["mode"].lower()), size, axis)
    return grad


@writes(ops.Reshape, "Reshape")
def write_reshape(op: ops.Reshape, x: Value, shape: Value) -> Value:
    """With one open size the shape is a constant, which spares the nodes that compute it."""
    sizes = op.infer(x, shape).shape
    known = [size for size in sizes or () if isinstance(size, int) and size > 0]
    if sizes is not None and len(known) >= len(sizes) - 1:
        return emit("Reshape", x, [size if size in known else -1 for size in sizes])
    shape = ops.vector([shape])
    if sizes is not None and known:  # spelled out, so that TensorFlow knows them too
        shape = ops.vector([size if size in known else shape[axis] for axis, size in enumerate(sizes)])
    return emit("Reshape", x, shape)


@writes(ops.Concat, "ConcatV2", "Pack")
def write_concat(op: ops.Concat, *parts: Value) -> Value:
    """A vector of sizes becomes a Pack, the form in which TensorFlow's shape inference sees those that are known."""
    items = [_scalars_of(part) for part in parts]
    if all(items):
        return emit("Pack", *[item for group in items for item in group], axis=0)
    return emit("ConcatV2", *parts, op.axis)


def _scalars_of(part: Value) -> Sequence[Value]:
    """The elements of a short integer vector, if they are at hand."""
    if part.dtype.kind != "i" or part.size is None or part.shape != (part.size,) or part.size > MOST_CONTENT:
        return []
    if part.is_constant:
        return [part[index] for index in range(part.size)]
    if node := emitted_as(part, "ExpandDims"):
        return node.inputs[:1]
    return node.inputs if (node := emitted_as(part, "Pack")) else []


@writes(ops.ExpandDims, "ExpandDims")
def write_expand_dims(op: ops.ExpandDims, x: Value) -> Value:
    if len(op.axes) == 1:
        return emit("ExpandDims", x, op.axes[0])
    axes = normalize_axes(op.axes, x.rank + len(op.axes)) if x.has_rank else op.axes
    for axis in sorted(axes, key=lambda axis: abs(axis + 0.5)):  # from the ends inward, so that none shifts
        x = ops.expand_dims(x, axis)
    return x


@writes(ops.Squeeze, "Squeeze")
def write_squeeze(op: ops.Squeeze, x: Value) -> Value:
    return emit("Squeeze", x, squeeze_dims=op.axes)


@writes(ops.BroadcastTo, "BroadcastTo", "Fill")
def write_broadcast_to(op: ops.BroadcastTo, x: Value, shape: Value) -> Value:
    """TensorFlow stretches only `x`, so it is given the result's shape."""
    sizes, shape = op.infer(x, shape).shape, ops.vector([shape])
    if x.size == 1 and (x.rank == 0 or x.rank <= (shape.size or 0)):
        return emit("Fill", shape, ops.reshape(x, []))
    rank = ops.Maximum()(ops.rank_of(x), ops.dim(shape, 0)) if sizes is None else len(sizes)
    own, asked = (ops.vector([ops.full([rank - ops.dim(v, 0)], 1), v]) for v in (ops.shape_of(x), shape))
    if sizes is not None and len(sizes) > MOST_BROADCAST_AXES:
        return ops.Tile()(ops.reshape(x, own), ops.Where()(ops.Equal()(own, 1), asked, 1))
    if is_static(sizes):
        return emit("BroadcastTo", x, sizes)
    if sizes is not None and all(a == 1 or (a is not None and a == b) for a, b in zip(own.content, asked.content)):
        return emit("BroadcastTo", x, asked)
    return emit("BroadcastTo", x, ops.Where()(ops.Equal()(own, 1), asked, own))


@writes(ops.Range, "Range")
def write_range(op: ops.Range, start: Value, stop: Value, step: Value) -> Value:
    """TensorFlow fails on a stop that lies behind the start."""
    if start.dtype in NARROW_FLOATS:
        return ops.cast(op(*[ops.cast(value, FLOAT32) for value in (start, stop, step)]), start.dtype)
    start, stop, step = (ops.reshape(value, []) for value in (start, stop, step))
    if step.is_constant:
        return emit("Range", start, (ops.Maximum() if step.constant > 0 else ops.Minimum())(start, stop), step)
    return emit("Range", start, ops.Where()(ops.Equal()(step > 0, stop > start), stop, start), step)


@writes(ops.Split, "Split", "SplitV")
def write_split(op: ops.Split, x: Value, sizes: Value) -> Results:
    if sizes.is_constant and len(set(sizes.content)) == 1:
        return emit_all("Split", op.axis, x)
    return emit_all("SplitV", x, sizes, op.axis)


@writes(ops.Pad, "Pad", "PadV2", "MirrorPad")
def write_pad(op: ops.Pad, x: Value, before: Value, after: Value, fill: Value) -> Value | None:
    paddings = ops.stack([ops.cast(before, INT64), ops.cast(after, INT64)], 1)
    if op.mode == "constant" and (not x.has_rank or x.rank <= _MOST_PADDED_AXES):
        # oneDNN merges a Pad into the convolution after it, and forgets what it adds to the batch or the channels.
        is_image = x.has_rank and x.rank in (4, 5)
        is_safe = not is_image or (paddings.is_constant and not paddings.constant[[0, -1]].any())
        if is_safe and fill.is_constant and not any(fill.constant.tobytes()):
            return emit("Pad", x, paddings)
        return emit("PadV2", x, paddings, ops.reshape(fill, []))
    if op.mode in ("reflect", "symmetric") and paddings.is_constant and x.rank <= _MOST_MIRRORED_AXES:
        # It mirrors only once, so the padding must be known to fit.
        needed = paddings.constant.max(1) + (op.mode == "reflect") * paddings.constant.any(1)
        if all(least == 0 or (isinstance(size, int) and size >= least) for size, least in zip(x.shape, needed)):
            return emit("MirrorPad", x, paddings, mode=op.mode.upper())
    return None
