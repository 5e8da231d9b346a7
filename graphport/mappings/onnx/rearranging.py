"""Reading the ops that measure, reshape, cut and pad tensors. Their writers are in `shape`."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.errors import GraphportError
from graphport.formats.onnx_tensors import decode_dtype
from graphport.ir import INT64, INT64_MAX, INT64_MIN, Results, Value, constant, normalize_axis
from graphport.ir.types import NARROW_FLOATS
from graphport.mappings import SourceNode
from graphport.mappings.onnx import reads

_INT32_MAX = 2**31 - 1


def _input_or_attribute(node: SourceNode, key: str, given: Value | None) -> Any:
    """A vector of integers, which older opsets have as an attribute; or None."""
    if given is not None:
        return ops.vector([given])
    return None if node.get(key) is None else constant(node[key], INT64)


@reads("Shape", op=ops.ShapeOf)
def read_shape(node: SourceNode, x: Value) -> Value:
    return ops.shape_of(x)[node.get("start") or None : node.get("end")]


@reads("Size", op=ops.ShapeOf)
def read_size(node: SourceNode, x: Value) -> Value:
    return ops.size_of(x)


@reads("Range", op=ops.Range)
def read_range(node: SourceNode, *bounds: Value) -> Value:
    dtype, stash = bounds[0].dtype, decode_dtype(node.get("stash_type", 1))
    wide = stash if dtype in NARROW_FLOATS else dtype
    return ops.cast(ops.Range()(*[ops.cast(ops.reshape(bound, []), wide) for bound in bounds]), dtype)


@reads("Reshape", op=ops.Reshape)
def read_reshape(node: SourceNode, x: Value, shape: Value | None = None) -> Value:
    """Unless `allowzero` is set, a 0 copies the input's size on that axis."""
    sizes = _input_or_attribute(node, "shape", shape)
    if node.get("allowzero"):
        return ops.reshape(x, sizes)
    if sizes.is_constant:
        return ops.reshape(x, [size or ops.dim(x, axis) for axis, size in enumerate(sizes.content)])
    own = x.tensor_type.shape or ()
    asked = (None,) if sizes.size is None else sizes.content
    if all(size is not None and (size == was or type(size) is int and size) for size, was in _pairs(asked, own)):
        return ops.reshape(x, sizes)
    count = ops.dim(sizes, 0)
    copied = ops.vector([ops.shape_of(x), ops.full([count], 0)])[:count]
    sizes_now = ops.Where()(ops.Equal()(sizes, 0), copied, sizes)
    if sizes.size is not None and not sizes_now.is_constant:
        # A symbol that is 0 comes from an empty tensor; short of that, the sizes are the ones asked for.
        content = tuple(was if size == 0 else size for size, was in _pairs(asked, own))
        sizes_now.type = sizes.tensor_type._replace(content=content)
    return ops.reshape(x, sizes_now)


def _pairs(asked: tuple[Any, ...], own: tuple[Any, ...]) -> Any:
    return zip(asked, own + (None,) * len(asked))


@reads("Flatten", op=ops.Reshape)
def read_flatten(node: SourceNode, x: Value) -> Value:
    axis, sizes = node["axis"], ops.shape_of(x)
    if x.has_rank and axis != x.rank:
        normalize_axis(axis, x.rank)
    return ops.reshape(x, [ops.Prod()(sizes[:axis]), ops.Prod()(sizes[axis:])])


@reads("Unsqueeze", op=ops.ExpandDims)
def read_unsqueeze(node: SourceNode, x: Value, axes: Value | None = None) -> Results:
    return ops.apply_with(ops.ExpandDims(axes=()), "axes", _input_or_attribute(node, "axes", axes), x)


@reads("Squeeze", op=ops.Squeeze)
def read_squeeze(node: SourceNode, x: Value, axes: Value | None = None) -> Results:
    chosen = _input_or_attribute(node, "axes", axes)
    if chosen is None or chosen.size == 0:
        return ops.Squeeze()(x)
    return ops.apply_with(ops.Squeeze(), "axes", chosen, x)


@reads("Transpose", op=ops.Transpose)
def read_transpose(node: SourceNode, x: Value) -> Value:
    return ops.transpose(x, node.get("perm") or range(x.rank)[::-1])


@reads("Split", op=ops.Split)
def read_split(node: SourceNode, x: Value, split: Value | None = None) -> Results:
    axis, sizes = node.get("axis", 0), _input_or_attribute(node, "split", split)
    count = node.get("num_outputs", node.output_count)
    if count != node.output_count:
        raise GraphportError(f"num_outputs is {count}, but it has {node.output_count} outputs")
    if sizes is None or sizes.size == 0:
        total = ops.dim(x, axis)
        piece = (total + (count - 1)) / count
        sizes = ops.Clip()(total - piece * constant(range(count), INT64), 0, piece)
    return ops.Split(axis=axis).apply(x, sizes if sizes.size else ops.reshape(sizes, [count]))


@reads("Slice", op=ops.Slice)
def read_slice(
    node: SourceNode,
    x: Value,
    starts: Any = None,
    stops: Any = None,
    axes: Any = None,
    steps: Any = None,
) -> Value:
    starts, stops = _input_or_attribute(node, "starts", starts), _input_or_attribute(node, "ends", stops)
    axes = _input_or_attribute(node, "axes", axes)
    axes = ops.arange(ops.dim(starts, 0)) if axes is None else axes
    steps = ops.full(ops.shape_of(axes), 1) if steps is None else ops.vector([steps])
    if not (steps.is_constant and (steps.constant > 0).all()):
        # Going backward, a start before the first element moves onto it, and for ONNX Runtime the largest integer
        # as a stop is "to the beginning". Python has an empty slice in both cases.
        is_endless = ops.Equal()(stops, INT64_MAX) | ops.Equal()(stops, _INT32_MAX)
        stops = ops.Where()((steps < 0) & is_endless, INT64_MIN, stops)
        if not (starts.is_constant and (starts.constant >= -1).all()):
            starts = ops.Where()(starts < -ops.Gather()(ops.shape_of(x), axes), 0, starts)
    return ops.Slice()(x, starts, stops, axes, steps)


@reads("Pad", op=ops.Pad)
def read_pad(node: SourceNode, x: Value, pads: Any = None, fill: Any = None, axes: Value | None = None) -> Value:
    """A negative amount cuts."""
    mode = node["mode"]
    if mode not in ("constant", "reflect", "edge", "wrap"):
        raise GraphportError(f"{mode!r} is not a mode of padding")
    pads = _input_or_attribute(node, "pads" if node.version > 1 else "paddings", pads)
    fill = node.get("value") if fill is None or fill.size == 0 else ops.reshape(fill, [])
    half = ops.dim(pads, 0) / 2
    before, after = pads[:half], pads[half:]
    if axes is not None:
        nothing, axes = ops.full([ops.rank_of(x)], 0), ops.vector([axes])
        before, after = (ops.ScatterElements()(nothing, axes, side) for side in (before, after))
    if pads.is_constant and (pads.constant >= 0).all():
        return ops.pad(x, before, after, fill, mode)

    def grow(x: Value) -> Value:
        return ops.pad(x, ops.Maximum()(before, 0), ops.Maximum()(after, 0), fill, mode)

    def cut(x: Value) -> Value:
        every_axis = ops.arange(ops.rank_of(x))
        stops = ops.Where()(after < 0, after, INT64_MAX)
        return ops.Slice()(x, ops.Maximum()(-before, 0), stops, every_axis, ops.ones_like(every_axis))

    # A cut may reach into the other side's filling, but what is cut off is not mirrored or repeated.
    return cut(grow(x)) if mode == "constant" else grow(cut(x))
