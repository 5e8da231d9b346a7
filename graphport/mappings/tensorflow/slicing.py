"""Slices and reversal."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.ir import INT64, INT64_MAX, INT64_MIN, Value
from graphport.mappings import SourceNode, emit
from graphport.mappings.tensorflow import reads, writes

_MOST_SLICED_AXES = 8
_FARTHEST = 2**31 - 1  # a bound beyond any size that still fits int32


@reads("Slice", op=ops.Slice)
def read_slice(node: SourceNode, x: Value, begin: Value, size: Value) -> Value:
    begin, size = ops.cast(begin, INT64), ops.cast(size, INT64)
    count = ops.rank_of(x) if x.has_rank else ops.dim(begin, 0)
    return ops.Slice()(
        x, begin, ops.Where()(size < 0, INT64_MAX, begin + size), ops.arange(count), ops.full([count], 1)
    )


def strided_key(node: SourceNode, begin: Value, end: Value, strides: Value) -> tuple[Any, ...]:
    """The Python index that a StridedSlice's vectors and masks spell."""
    masks = [node[f"{name}_mask"] for name in ("ellipsis", "new_axis", "shrink_axis", "begin", "end")]
    vectors = [
        [vector[i] if not isinstance(item, int) else item for i, item in enumerate(vector.content)]
        for vector in (begin, end, strides)
    ]
    key: list[Any] = []
    for index, (start, stop, step) in enumerate(zip(*vectors)):
        is_ellipsis, is_new, is_index, from_start, to_end = (mask >> index & 1 for mask in masks)
        cut = slice(None if from_start else start, None if to_end else stop, None if step == 1 else step)
        key.append(... if is_ellipsis else None if is_new else start if is_index else cut)
    return tuple(key)


@reads("StridedSlice", op=ops.Slice)
def read_strided_slice(node: SourceNode, x: Value, begin: Value, end: Value, strides: Value) -> Value:
    return x[strided_key(node, begin, end, strides)]


@reads("ReverseV2", op=ops.Slice)
def read_reverse(node: SourceNode, x: Value, axes: Value) -> Value:
    backward = ops.full(ops.shape_of(axes), -1)
    return ops.Slice()(x, backward, ops.full(ops.shape_of(axes), INT64_MIN), axes, backward)


@writes(ops.Slice, "StridedSlice")
def write_slice(op: ops.Slice, x: Value, starts: Value, stops: Value, axes: Value, steps: Value) -> Value:
    starts, stops, axes, steps = (ops.cast(vector, INT64) for vector in (starts, stops, axes, steps))
    if x.has_rank and x.rank > _MOST_SLICED_AXES:
        for i, axis in enumerate(axes.constant.tolist()):
            x = ops.Gather(axis=axis)(x, ops.arange(ops.dim(x, axis))[starts[i] : stops[i] : steps[i]])
        return x
    if not (x.has_rank and axes.is_constant):
        rank = ops.rank_of(x)
        positions = ops.expand_dims(axes % rank, -1)
        given = zip((0, INT64_MAX, 1), (starts, stops, steps))
        return emit("StridedSlice", x, *[ops.ScatterNd()(ops.full([rank], fill), positions, v) for fill, v in given])
    index = {axis % x.rank: i for i, axis in enumerate(axes.constant.tolist())}
    order = [index.get(axis, len(index)) for axis in range(max(index) + 1)]
    whole = sum(1 << axis for axis in range(len(order)) if axis not in index)
    vectors = [ops.Gather()(ops.vector([v, fill]), order) for v, fill in ((starts, 0), (stops, 0), (steps, 1))]
    if all(size <= _FARTHEST for size in x.shape if isinstance(size, int)):
        vectors = [ops.Clip()(v, -_FARTHEST, _FARTHEST) if v.is_constant else v for v in vectors]
    return emit("StridedSlice", x, *vectors, begin_mask=whole, end_mask=whole)
