"""Slices, with Python's meaning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import (
    INT64,
    INT64_MAX,
    INT64_MIN,
    Array,
    Dim,
    Gradients,
    Node,
    TensorType,
    Value,
    any_rank,
    is_static,
    normalize_axis,
)
from graphport.ops.families import Rearrangement

_BEYOND_ANY_SIZE = 2**31 - 1


class Slice(Rearrangement):
    """`x[start:stop:step]` on each of `axes`. Inputs: `x`, then the vectors starts, stops, axes and steps."""

    def simplify(self, x: Value, starts: Value, stops: Value, axes: Value, steps: Value) -> Value | None:
        """Leave out the axes that are taken whole."""
        if not (x.has_rank and axes.is_constant and None not in (starts.size, stops.size, steps.size)):
            return None
        cuts = zip(axes.constant.tolist(), starts.content, stops.content, steps.content)
        kept = [i for i, (axis, *cut) in enumerate(cuts) if not _is_whole(x.shape[normalize_axis(axis, x.rank)], *cut)]
        if len(kept) == axes.size and kept:
            return None
        return self(x, *[ops.Gather()(vector, kept) for vector in (starts, stops, axes, steps)]) if kept else x

    @any_rank
    def infer(self, x: Value, starts: Value, stops: Value, axes: Value, steps: Value) -> TensorType:
        if not axes.is_constant:
            return TensorType(x.dtype, (None,) * x.rank)
        sizes, count = list(x.shape), axes.size or 0
        bounds = [(None,) * count if vector.size is None else vector.content for vector in (starts, stops, steps)]
        if any(len(vector) != count for vector in bounds) or 0 in bounds[2]:
            raise GraphportError("a slice needs one start, one stop and one step other than 0 for each axis")
        for axis, *cut in zip(axes.constant.tolist(), *bounds):
            axis = normalize_axis(axis, x.rank)
            sizes[axis] = _length(sizes[axis], *cut)
        return TensorType(x.dtype, tuple(sizes))

    def compute(self, x: Array, starts: Array, stops: Array, axes: Array, steps: Array) -> Array:
        key: list[Any] = [slice(None)] * x.ndim
        for axis, *cut in zip(axes.tolist(), starts.tolist(), stops.tolist(), steps.tolist()):
            key[axis] = slice(*cut)
        return x[(*key, ...)]

    def gradient(self, node: Node, grad: Value) -> Gradients:
        x, starts, stops, axes, steps = node.inputs
        if not axes.is_constant:
            positions = self(ops.reshape_like(ops.arange(ops.size_of(x)), x), starts, stops, axes, steps)
            flat = ops.add_at(ops.reshape(grad, [-1]), ops.reshape(positions, [-1]), ops.size_of(x), 0)
            return [ops.reshape_like(flat, x)]
        before: list[Any] = [0] * x.rank
        after: list[Any] = [0] * x.rank
        for i, axis in enumerate(axes.constant.tolist()):
            size, start = ops.dim(x, axis), ops.cast(starts[i], INT64)
            if steps[i].content == (1,):
                before[axis] = ops.Clip()(ops.Where()(start < 0, start + size, start), 0, size)
                after[axis] = size - before[axis] - ops.dim(grad, axis)
            else:
                grad = ops.add_at(grad, ops.arange(size)[start : stops[i] : steps[i]], size, axis)
        return [ops.pad(grad, before, after)]

    def layout_inputs(self, node: Node) -> int:
        return 1

    def permuted(self, perm: Sequence[int], x: Value, starts: Value, stops: Value, axes: Value, steps: Value) -> Value:
        return self(x, starts, stops, ops.Gather()(ops.inverse(perm), axes), steps)

    @staticmethod
    def index(x: Value, key: Sequence[Any]) -> Value:
        """`x[key]`. Axes after an Ellipsis are counted from the end, so the rank may be open."""
        middle = next((i for i, item in enumerate(key) if item is ...), len(key))

        def numbered(is_counted: Any) -> list[tuple[int, Any]]:
            head, tail = ([item for item in part if is_counted(item)] for part in (key[:middle], key[middle + 1 :]))
            return [*enumerate(head), *enumerate(tail, -len(tail))]

        items = numbered(lambda item: item is not None)
        cuts = [(axis, item) for axis, item in items if isinstance(item, slice) and not _is_colon(item)]
        if cuts:
            starts, stops, steps = zip(*[_bounds(cut) for _, cut in cuts])
            x = Slice()(x, starts, stops, [axis for axis, _ in cuts], steps)
        # Dropping an axis shifts those beyond it, so work inward from the far ones.
        for axis, item in sorted(items, key=lambda pair: -abs(pair[0] + 0.5)):
            if not isinstance(item, slice):
                x = ops.Gather(axis=axis)(x, item)
        kept = numbered(lambda item: item is None or isinstance(item, slice))
        return ops.expand_dims(x, *[axis for axis, item in kept if item is None])


def _is_colon(cut: slice) -> bool:
    return cut.start is None and cut.stop is None and cut.step is None


def _bounds(cut: slice) -> tuple[Any, Any, Any]:
    step = 1 if cut.step is None else cut.step
    first: Any
    last: Any
    if isinstance(step, Value):
        first, last = ops.Where()(step > 0, 0, -1), ops.Where()(step > 0, INT64_MAX, INT64_MIN)
    else:
        first, last = (0, INT64_MAX) if step > 0 else (-1, INT64_MIN)
    return first if cut.start is None else cut.start, last if cut.stop is None else cut.stop, step


def _is_whole(size: Dim, start: Dim, stop: Dim, step: Dim) -> bool:
    reaches_end = stop == size or (
        isinstance(stop, int) and stop >= (size if isinstance(size, int) else _BEYOND_ANY_SIZE)
    )
    return start == 0 and step == 1 and reaches_end


def _length(size: Any, start: Any, stop: Any, step: Any) -> Dim:
    if is_static((size, start, stop, step)):
        return len(range(size)[start:stop:step])
    is_reversal = start == -1 and step == -1 and isinstance(stop, int) and stop <= -_BEYOND_ANY_SIZE
    return size if is_reversal or size == 0 or _is_whole(size, start, stop, step) else None


def slice_axes(x: Value, starts: Any, stops: Any, axes: Sequence[int] | None = None) -> Value:
    """A slice with step 1; by default on every axis."""
    axes = range(x.rank) if axes is None else axes
    return Slice()(x, starts, stops, list(axes), [1] * len(axes))


def reverse(x: Value, *axes: int) -> Value:
    count = len(axes)
    return Slice()(x, [-1] * count, [INT64_MIN] * count, axes, [-1] * count)
