"""Shapes, joins, slices and padding."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT64, Results, Shape, Value, is_float
from graphport.mappings import Attr, emit, emit_all, result_types, target
from graphport.mappings.onnx import row, writes

row("Concat", op=ops.Concat, axis=Attr("axis"))
row("Expand", op=ops.BroadcastTo)
row("Tile", op=ops.Tile)


@writes(ops.Identity)
@writes(ops.StopGradient)
def write_identity(op: ops.Identity, x: Value) -> Value:
    return x


@writes(ops.ShapeOf, "Shape")
def write_shape(op: ops.ShapeOf, x: Value) -> Value:
    return emit("Shape", x)


@writes(ops.Range, "Range")
def write_range(op: ops.Range, *bounds: Value) -> Value:
    start, stop, step = (ops.reshape(bound, []) for bound in bounds)
    if is_float(start.dtype) and target().source != "onnx":
        # ONNX Runtime adds the step up, which drifts, and may count one element more.
        count = ops.cast(ops.Ceil()((stop - start) / step), INT64)
        return start + ops.cast(ops.arange(count), start.dtype) * step
    return emit("Range", start, stop, step)


@writes(ops.Transpose, "Transpose")
def write_transpose(op: ops.Transpose, x: Value) -> Value:
    return emit("Transpose", x, perm=op.perm)


def _as_constants(sizes: Shape, own: Shape) -> list[int] | None:
    """The sizes with 0 for each that the input has on the same axis, if that leaves none to compute."""
    found = []
    for axis, size in enumerate(sizes):
        if isinstance(size, int) and size != 0:
            found.append(size)
        elif size is not None and own[axis : axis + 1] == (size,):
            found.append(0)
        else:
            return None
    return found


@writes(ops.Reshape, "Reshape")
def write_reshape(op: ops.Reshape, x: Value, shape: Value) -> Value:
    shape = ops.vector([shape])
    if shape.size is not None:
        told = result_types()[0].shape or shape.content
        wanted = tuple(known if isinstance(known, int) else size for size, known in zip(shape.content, told))
        sizes = _as_constants(wanted, x.tensor_type.shape or ())
        # ONNX Runtime cannot work out a -1 once a size that it copies is 0.
        if sizes is not None and (target().source == "onnx" or not {0, -1} <= set(sizes)):
            return emit("Reshape", x, sizes)
    if target().opset >= 14:
        return emit("Reshape", x, shape, allowzero=1)
    # A 0 copies the input's size here, so an empty result is made from scratch.
    empty = lambda: ops.full(ops.Maximum()(shape, 0), ops.zero(x.dtype))  # noqa: E731
    type = result_types()[0]
    return ops.cond(ops.AnyOf()(ops.Equal()(shape, 0)), empty, lambda: emit("Reshape", x, shape, out=type))[0]


@writes(ops.ExpandDims, "Unsqueeze")
def write_expand_dims(op: ops.ExpandDims, x: Value) -> Value:
    return emit("Unsqueeze", x, op.axes)


@writes(ops.Squeeze, "Squeeze")
def write_squeeze(op: ops.Squeeze, x: Value) -> Value:
    return emit("Squeeze", x, op.axes)


@writes(ops.Split, "Split")
def write_split(op: ops.Split, x: Value, sizes: Value) -> Results:
    return emit_all("Split", x, sizes, axis=op.axis)


@writes(ops.Slice, "Slice")
def write_slice(op: ops.Slice, x: Value, *vectors: Value) -> Value:
    starts, stops, axes, steps = (ops.cast(vector, INT64) for vector in vectors)
    is_plain = steps.is_constant and (steps.constant > 0).all()
    if starts.is_constant and stops.is_constant:
        is_plain |= (starts.constant >= -1).all() and (stops.constant < 2**31 - 1).all()
    if not is_plain:
        # Going backward, ONNX moves a start before the first element onto it, and ONNX Runtime takes a huge stop
        # for "the beginning". Python has an empty slice in both cases.
        sizes = ops.Gather()(ops.shape_of(x), axes)
        stops = ops.Where()((steps < 0) & (starts < -sizes), 0, ops.Where()(stops > sizes, sizes, stops))
    return emit("Slice", x, starts, stops, axes, None if steps.is_constant and (steps.constant == 1).all() else steps)


@writes(ops.Pad, "Pad")
def write_pad(op: ops.Pad, x: Value, before: Value, after: Value, fill: Value) -> Value | None:
    if op.mode == "symmetric" or (op.mode == "wrap" and target().opset < 19):
        return None
    is_default = op.mode != "constant" or (fill.is_constant and not fill.constant.any())
    return emit("Pad", x, [before, after], None if is_default else fill, mode=op.mode)
